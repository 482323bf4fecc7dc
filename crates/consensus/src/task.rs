//! The costly work that a protocol hands to its driver.

use quorumbench_crypto::{BadSigners, Certificate, Digest, Group, Scheme, Signature, Signed};

use crate::Round;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Proposal,
    Vote,
    Timeout,
    OptimisticProposal,
    OptimisticVote,
    FallbackVote,
    CommitVote,
}

/// What a signature says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Statement {
    pub kind: Kind,
    pub round: Round,
    pub value: Digest,
    /// The one part on which the signers of a certificate may differ.
    pub detail: u64,
}

impl Statement {
    /// The bytes that are signed. `instance` keeps a signature from counting in another run.
    fn bytes(&self, instance: &Digest) -> Vec<u8> {
        let (round, detail) = (self.round.to_be_bytes(), self.detail.to_be_bytes());
        [&instance.0[..], &[self.kind as u8], &round, &self.value.0, &detail].concat()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TaskId(pub(crate) u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Task {
    Sign(Statement),
    Verify(Statement, Signed),
    /// Forms a certificate, and checks it unless every signature is `verified` already.
    Assemble {
        groups: Vec<(Statement, Vec<Signed>)>,
        verified: bool,
    },
    VerifyCertificate(Vec<Statement>, Certificate),
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Signed(Signature),
    Verified(bool),
    Assembled(Result<Certificate, BadSigners>),
}

impl Task {
    pub const OPERATIONS: [&str; 5] = ["sign", "verify_proposal", "verify_vote", "assemble", "verify_certificate"];
    /// The operations that make up a leader's cost of a certificate.
    pub const CERTIFYING: [&str; 2] = ["verify_vote", "assemble"];

    /// One of [`Self::OPERATIONS`].
    pub fn operation(&self) -> &'static str {
        match self {
            Self::Sign(_) => "sign",
            Self::Verify(statement, _) if matches!(statement.kind, Kind::Proposal | Kind::OptimisticProposal) => {
                "verify_proposal"
            }
            Self::Verify(..) => "verify_vote",
            Self::Assemble { .. } => "assemble",
            Self::VerifyCertificate(..) => "verify_certificate",
        }
    }

    pub fn run(&self, scheme: &dyn Scheme, instance: &Digest) -> Outcome {
        match self {
            Self::Sign(statement) => Outcome::Signed(scheme.sign(&statement.bytes(instance))),
            Self::Verify(statement, signed) => {
                Outcome::Verified(scheme.verify(signed.signer, &statement.bytes(instance), &signed.signature))
            }
            Self::Assemble { groups, verified } => {
                let messages: Vec<_> = groups.iter().map(|(statement, _)| statement.bytes(instance)).collect();
                let groups: Vec<_> = std::iter::zip(&messages, groups)
                    .map(|(message, (_, signatures))| Group { message, signatures })
                    .collect();
                Outcome::Assembled(match verified {
                    true => scheme.combine(&groups).ok_or(BadSigners(Vec::new())),
                    false => scheme.assemble(&groups),
                })
            }
            Self::VerifyCertificate(statements, certificate) => {
                let messages: Vec<_> = statements.iter().map(|statement| statement.bytes(instance)).collect();
                let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
                Outcome::Verified(scheme.verify_certificate(&messages, certificate))
            }
        }
    }
}
