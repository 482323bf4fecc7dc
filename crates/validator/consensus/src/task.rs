//! The costly work that a protocol hands to its driver.

use std::sync::Arc;

use bytes::Bytes;
use quorumbench_crypto::{BadSigners, Certificate, Digest, Group, Scheme, Signature, Signed};
use serde::{Deserialize, Serialize};

use crate::{Coded, Handle, Payload, Round, coding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Proposal,
    Vote,
    Timeout,
    OptimisticProposal,
    OptimisticVote,
    FallbackVote,
    CommitVote,
    /// The rest belong to the asynchronous protocols.
    Slot,
    Dispersed,
    Lock,
    Finish,
    Done,
    Unseen,
    Unlocked,
    /// Signed with the coin's key.
    Coin,
}

/// What a signature says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Statement {
    pub kind: Kind,
    pub round: Round,
    pub value: Digest,
    /// Only the signers of a timeout certificate may differ in this.
    pub detail: u64,
}

impl Statement {
    /// The bytes that are signed.
    fn bytes(&self, instance: &Digest) -> Vec<u8> {
        let round = self.round.to_be_bytes();
        let detail = self.detail.to_be_bytes();
        [
            &instance.0[..],
            &[self.kind as u8],
            &round,
            &self.value.0,
            &detail,
        ]
        .concat()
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
    /// Makes one of many certificates, each on a statement of its own.
    Aggregate(Vec<Certificate>),
    VerifyAggregate(Vec<Statement>, Certificate),
    Encode {
        payload: Payload,
        validators: usize,
    },
    /// A batch whose handle is known.
    Decode {
        whole: Handle,
        shards: Vec<(usize, Payload)>,
        validators: usize,
    },
    /// A dispersal, of which only the root is.
    Recast {
        root: Digest,
        shards: Vec<(usize, Bytes)>,
        validators: usize,
    },
}

/// What a validator signs and verifies with.
pub struct Keyring<'a> {
    pub scheme: &'a dyn Scheme,
    /// Threshold BLS. A protocol without a coin never touches it.
    pub coin: &'a dyn Scheme,
    /// Keeps a signature from counting in another run.
    pub instance: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Signed(Signature),
    Verified(bool),
    Assembled(Result<Certificate, BadSigners>),
    Encoded(Arc<Coded>),
    Decoded(Option<Payload>),
}

impl Task {
    pub const OPERATIONS: [&str; 8] = [
        "sign",
        "verify_proposal",
        "verify_vote",
        "assemble",
        "verify_certificate",
        "aggregate",
        "coin",
        "coding",
    ];
    /// The operations that make up a leader's cost of a certificate.
    pub const CERTIFYING: [&str; 2] = ["verify_vote", "assemble"];

    /// One of [`Self::OPERATIONS`].
    pub fn operation(&self) -> &'static str {
        match self {
            _ if self.is_for_coin() => "coin",
            Self::Sign(_) => "sign",
            Self::Verify(statement, _)
                if matches!(statement.kind, Kind::Proposal | Kind::OptimisticProposal) =>
            {
                "verify_proposal"
            }
            Self::Verify(..) => "verify_vote",
            Self::Assemble { .. } => "assemble",
            Self::VerifyCertificate(..) | Self::VerifyAggregate(..) => "verify_certificate",
            Self::Aggregate(_) => "aggregate",
            Self::Encode { .. } | Self::Decode { .. } | Self::Recast { .. } => "coding",
        }
    }

    fn is_for_coin(&self) -> bool {
        let statement = match self {
            Self::Sign(statement) | Self::Verify(statement, _) => Some(statement),
            Self::Assemble { groups, .. } => groups.first().map(|(statement, _)| statement),
            Self::VerifyCertificate(statements, _) => statements.first(),
            _ => None,
        };
        statement.is_some_and(|statement| statement.kind == Kind::Coin)
    }

    pub fn run(
        &self,
        Keyring {
            scheme,
            coin,
            instance,
        }: &Keyring,
    ) -> Outcome {
        let scheme = if self.is_for_coin() { coin } else { scheme };
        match self {
            Self::Sign(statement) => Outcome::Signed(scheme.sign(&statement.bytes(instance))),
            Self::Verify(statement, signed) => Outcome::Verified(scheme.verify(
                signed.signer,
                &statement.bytes(instance),
                &signed.signature,
            )),
            Self::Assemble { groups, verified } => {
                let messages: Vec<_> = groups
                    .iter()
                    .map(|(statement, _)| statement.bytes(instance))
                    .collect();
                let groups: Vec<_> = std::iter::zip(&messages, groups)
                    .map(|(message, (_, signatures))| Group {
                        message,
                        signatures,
                    })
                    .collect();
                Outcome::Assembled(match verified {
                    true => scheme.combine(&groups).ok_or(BadSigners(Vec::new())),
                    false => scheme.assemble(&groups),
                })
            }
            Self::VerifyCertificate(statements, certificate)
            | Self::VerifyAggregate(statements, certificate) => {
                let messages: Vec<_> = statements
                    .iter()
                    .map(|statement| statement.bytes(instance))
                    .collect();
                let messages: Vec<_> = messages.iter().map(Vec::as_slice).collect();
                Outcome::Verified(match self {
                    Self::VerifyAggregate(..) => scheme.verify_aggregate(&messages, certificate),
                    _ => scheme.verify_certificate(&messages, certificate),
                })
            }
            Self::Aggregate(certificates) => {
                Outcome::Assembled(scheme.aggregate(certificates).ok_or(BadSigners(Vec::new())))
            }
            Self::Encode {
                payload,
                validators,
            } => Outcome::Encoded(coding::encode(payload, *validators).into()),
            Self::Decode {
                whole,
                shards,
                validators,
            } => Outcome::Decoded(coding::decode(*whole, shards, *validators)),
            Self::Recast {
                root,
                shards,
                validators,
            } => Outcome::Decoded(coding::recast(root, shards, *validators)),
        }
    }
}
