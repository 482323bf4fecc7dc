//! Simplex's messages, and the statements that their signatures are on.

use quorumbench_crypto::{Certificate, Signature};
use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use crate::{
    core::{BlockRef, ByteCounts, FamilyMessage, Kind, Round, Statement, Task},
    parts::outbox::Signable,
    protocols::leader_based::chain::{Block, CommitProof},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Proposal {
        block: Block,
        signature: Signature,
    },
    Vote {
        ballot: Ballot,
        signature: Signature,
    },
    Certificates(Vec<Certified>),
    /// Asks for the certificates of the views after `above`, up to `highest`.
    Ask {
        above: Round,
        highest: Round,
    },
}

/// What a vote or a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ballot {
    Notarize(BlockRef),
    Nullify(Round),
    Finalize(BlockRef),
}

/// A notarization, a nullification or a finalization.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certified {
    pub ballot: Ballot,
    pub certificate: Certificate,
}

impl Ballot {
    pub fn view(self) -> Round {
        self.statement().round
    }

    pub fn block(self) -> Option<BlockRef> {
        match self {
            Self::Notarize(block) | Self::Finalize(block) => Some(block),
            Self::Nullify(_) => None,
        }
    }

    pub fn statement(self) -> Statement {
        match self {
            Self::Notarize(block) => Statement::on_block(Kind::Vote, block),
            Self::Finalize(block) => Statement::on_block(Kind::CommitVote, block),
            Self::Nullify(round) => Statement {
                kind: Kind::Timeout,
                round,
                value: Default::default(),
                detail: 0,
            },
        }
    }

    /// The inverse of [`Self::statement`].
    pub fn of(statement: &Statement) -> Self {
        let block = BlockRef {
            round: statement.round,
            id: statement.value,
        };
        match statement.kind {
            Kind::Vote => Self::Notarize(block),
            Kind::CommitVote => Self::Finalize(block),
            _ => Self::Nullify(statement.round),
        }
    }
}

impl Certified {
    pub fn finalization(proof: &CommitProof) -> Self {
        Self {
            ballot: Ballot::Finalize(proof.qc.block),
            certificate: proof.qc.certificate.clone(),
        }
    }

    pub fn check(&self) -> Task {
        Task::VerifyCertificate(vec![self.ballot.statement()], self.certificate.clone())
    }
}

impl Signable for Message {
    fn signature_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Proposal { signature, .. } | Self::Vote { signature, .. } => Some(signature),
            Self::Certificates(_) | Self::Ask { .. } => None,
        }
    }
}

impl FamilyMessage for Message {
    const TAG: u32 = 7;

    fn kind(&self) -> &'static str {
        match self {
            Self::Proposal { .. } => "proposal",
            Self::Vote { ballot, .. } if ballot.block().is_none() => "timeout",
            Self::Vote { .. } => "vote",
            Self::Certificates(all) if all.iter().all(|it| it.ballot.block().is_none()) => {
                "timeout"
            }
            Self::Certificates(_) => "certificate",
            Self::Ask { .. } => "fetch",
        }
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::of_authenticators(match self {
            Self::Proposal { signature, .. } | Self::Vote { signature, .. } => signature.0.len(),
            Self::Certificates(all) => all.iter().map(|it| it.certificate.0.len()).sum(),
            Self::Ask { .. } => 0,
        })
    }

    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Proposal { block, .. } => {
                Some(Statement::on_block(Kind::Proposal, block.reference()))
            }
            Self::Vote { ballot, .. } => Some(ballot.statement()),
            Self::Certificates(_) | Self::Ask { .. } => None,
        }
    }

    fn with_forged_share(&self, forgery: &Signature) -> Option<Self> {
        let Self::Vote { ballot, .. } = self else {
            return None;
        };
        Some(Self::Vote {
            ballot: *ballot,
            signature: forgery.clone(),
        })
    }
}
