//! Tendermint's messages, and the statements that their signatures are on.

use quorumbench_crypto::{Certificate, Signature};
use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use super::view::View;
use crate::{
    core::{BlockRef, ByteCounts, FamilyMessage, Kind, Statement, Task},
    parts::outbox::Signable,
    protocols::leader_based::chain::{Block, CommitProof},
};

/// A vote for no block.
pub const NIL: BlockRef = BlockRef {
    round: 0,
    id: quorumbench_crypto::Digest([0; 32]),
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// It has a polka if, and only if, the block is from an earlier round.
    Proposal {
        view: View,
        block: Block,
        evidence: Evidence,
        signature: Signature,
    },
    Vote {
        ballot: Ballot,
        signature: Signature,
    },
    Evidence(Evidence),
}

/// The certificates that stand in for the paper's gossip of votes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// The precommits that decided the height before.
    pub commit: Option<Certified>,
    /// The prevotes for the paper's `validValue`, from its `validRound`.
    pub polka: Option<Certified>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    Prevote,
    Precommit,
}

/// What a vote or a certificate is for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub view: View,
    pub step: Step,
    pub block: BlockRef,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certified {
    pub ballot: Ballot,
    pub certificate: Certificate,
}

impl Ballot {
    pub fn is_for_a_block(self, step: Step) -> bool {
        self.step == step && self.block != NIL
    }

    pub fn statement(self) -> Statement {
        Statement {
            kind: match self.step {
                Step::Prevote => Kind::Vote,
                Step::Precommit => Kind::CommitVote,
            },
            round: self.view.0,
            value: self.block.id,
            detail: self.block.round,
        }
    }

    /// The inverse of [`Self::statement`].
    pub fn of(statement: &Statement) -> Self {
        Self {
            view: View(statement.round),
            step: match statement.kind {
                Kind::Vote => Step::Prevote,
                _ => Step::Precommit,
            },
            block: BlockRef {
                round: statement.detail,
                id: statement.value,
            },
        }
    }
}

impl Certified {
    pub fn check(&self) -> Task {
        Task::VerifyCertificate(vec![self.ballot.statement()], self.certificate.clone())
    }

    pub fn from_proof(proof: &CommitProof) -> Option<Self> {
        let ballot = Ballot {
            view: View(proof.view?),
            step: Step::Precommit,
            block: proof.qc.block,
        };
        proof.is_by_commit_votes().then(|| Self {
            ballot,
            certificate: proof.qc.certificate.clone(),
        })
    }

    pub fn to_proof(&self) -> CommitProof {
        CommitProof {
            view: Some(self.ballot.view.0),
            ..CommitProof::by_commit_votes(self.ballot.block, self.certificate.clone())
        }
    }
}

impl Evidence {
    /// The block of the height before. Genesis needs no commit.
    pub fn decided(&self) -> BlockRef {
        let block = self.commit.as_ref().map(|commit| commit.ballot.block);
        block.unwrap_or_default()
    }

    pub fn is_well_formed(&self) -> bool {
        let is = |certified: &Option<Certified>, step| {
            certified.iter().all(|it| it.ballot.is_for_a_block(step))
        };
        is(&self.commit, Step::Precommit) && is(&self.polka, Step::Prevote)
    }

    fn bytes(&self) -> usize {
        let certificates = self.commit.iter().chain(&self.polka);
        certificates.map(|it| it.certificate.0.len()).sum()
    }
}

impl Signable for Message {
    fn signature_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Proposal { signature, .. } | Self::Vote { signature, .. } => Some(signature),
            Self::Evidence(_) => None,
        }
    }
}

impl FamilyMessage for Message {
    const TAG: u32 = 8;

    fn kind(&self) -> &'static str {
        match self {
            Self::Proposal { .. } => "proposal",
            Self::Vote { ballot, .. } if ballot.block == NIL => "timeout",
            Self::Vote { .. } => "vote",
            Self::Evidence(_) => "certificate",
        }
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::of_authenticators(match self {
            Self::Proposal {
                evidence,
                signature,
                ..
            } => evidence.bytes() + signature.0.len(),
            Self::Vote { signature, .. } => signature.0.len(),
            Self::Evidence(evidence) => evidence.bytes(),
        })
    }

    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Proposal { view, block, .. } => Some(Statement {
                round: view.0,
                ..Statement::on_block(Kind::Proposal, block.reference())
            }),
            Self::Vote { ballot, .. } => Some(ballot.statement()),
            Self::Evidence(_) => None,
        }
    }

    /// The audit takes statements with different details for different subjects, and these are not.
    #[cfg(test)]
    fn promise(&self, _recipient: usize) -> Option<crate::core::Promise> {
        let Self::Vote { ballot, .. } = self else {
            return None;
        };
        Some(crate::core::Promise {
            subject: crate::core::encode(&(ballot.view, ballot.step)),
            value: ballot.block.id,
        })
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
