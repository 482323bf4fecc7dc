//! The messages of a round, and the statements that their signatures are on.

use quorumbench_crypto::{Certificate, Digest, Signature};
use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use crate::{
    core::{BlockRef, ByteCounts, FamilyMessage, Kind, Round, Statement, Task},
    parts::{flaw::Flaw, outbox::Signable},
    protocols::leader_based::chain::{Block, Qc, VoteKind},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Proposal {
        block: Block,
        entry: Entry,
        signature: Signature,
    },
    /// For the round after its parent's, before the parent is certified.
    OptimisticProposal { block: Block, signature: Signature },
    Vote {
        kind: VoteKind,
        block: BlockRef,
        signature: Signature,
    },
    Timeout {
        round: Round,
        entry: Entry,
        signature: Signature,
    },
    /// Passes on the certificates that took the sender into `round`.
    Advance { round: Round, entry: Entry },
}

/// A quorum's timeouts for one round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tc {
    pub round: Round,
    /// The first round of the next leader.
    pub leads_to: Round,
    /// The distinct high-QC rounds that the signers reported: one for each group of the
    /// certificate.
    pub reported: Vec<Round>,
    pub certificate: Certificate,
}

/// The certificates that let a validator into a round.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub qc: Qc,
    /// Present only when `qc` is not for the round before.
    pub tc: Option<Tc>,
}

impl Entry {
    /// The round that these certificates lead into.
    pub fn round(&self) -> Round {
        self.tc
            .as_ref()
            .map_or(self.qc.block.round.saturating_add(1), |tc| tc.leads_to)
    }

    /// Whether `qc` is for the round before `round`, or else `tc` leads to it.
    pub fn leads_into(&self, round: Round) -> bool {
        self.round() == round
            && self
                .tc
                .as_ref()
                .is_none_or(|_| self.qc.block.round.saturating_add(1) < round)
    }

    /// The voting rule after a timeout: `qc` is at least as high as any that the timeouts reported.
    pub fn has_highest_reported(&self) -> bool {
        self.tc
            .iter()
            .flat_map(|tc| &tc.reported)
            .all(|reported| *reported <= self.qc.block.round)
            || Flaw::NoHighQcCheck.is_planted()
    }

    fn certificate_bytes(&self) -> usize {
        let tc_bytes = self.tc.as_ref().map_or(0, |tc| tc.certificate.0.len());
        self.qc.certificate.0.len() + tc_bytes
    }
}

pub fn proposal(block: BlockRef) -> Statement {
    Statement::on_block(Kind::Proposal, block)
}

/// A leader may make one optimistic proposal for each parent, so the detail names the parent.
pub fn optimistic_proposal(block: &Block) -> Statement {
    let detail = u64::from_be_bytes(std::array::from_fn(|at| block.parent.id.0[at]));
    Statement {
        detail,
        ..Statement::on_block(Kind::OptimisticProposal, block.reference())
    }
}

/// In the order of [`VoteKind`].
const VOTES: [(VoteKind, Kind); 4] = [
    (VoteKind::Normal, Kind::Vote),
    (VoteKind::Optimistic, Kind::OptimisticVote),
    (VoteKind::Fallback, Kind::FallbackVote),
    (VoteKind::Commit, Kind::CommitVote),
];

pub fn vote(kind: VoteKind, block: BlockRef) -> Statement {
    Statement::on_block(VOTES[kind as usize].1, block)
}

pub fn vote_kind(statement: &Statement) -> Option<VoteKind> {
    VOTES
        .iter()
        .find(|(_, kind)| *kind == statement.kind)
        .map(|(kind, _)| *kind)
}

pub fn timeout(round: Round, high_qc: Round) -> Statement {
    Statement {
        kind: Kind::Timeout,
        round,
        value: Digest::default(),
        detail: high_qc,
    }
}

pub fn verify_qc(qc: &Qc) -> Task {
    Task::VerifyCertificate(vec![vote(qc.kind, qc.block)], qc.certificate.clone())
}

pub fn verify_tc(tc: &Tc) -> Task {
    let statements = tc
        .reported
        .iter()
        .map(|high_qc| timeout(tc.round, *high_qc));
    Task::VerifyCertificate(statements.collect(), tc.certificate.clone())
}

impl Signable for Message {
    fn signature_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Proposal { signature, .. }
            | Self::OptimisticProposal { signature, .. }
            | Self::Vote { signature, .. }
            | Self::Timeout { signature, .. } => Some(signature),
            Self::Advance { .. } => None,
        }
    }
}

impl FamilyMessage for Message {
    const TAG: u32 = 5;

    fn kind(&self) -> &'static str {
        match self {
            Self::Proposal { .. } | Self::OptimisticProposal { .. } => "proposal",
            Self::Vote { .. } => "vote",
            Self::Advance { entry, .. } if entry.tc.is_none() => "certificate",
            Self::Timeout { .. } | Self::Advance { .. } => "timeout",
        }
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::of_authenticators(match self {
            Self::Proposal {
                entry, signature, ..
            }
            | Self::Timeout {
                entry, signature, ..
            } => entry.certificate_bytes() + signature.0.len(),
            Self::OptimisticProposal { signature, .. } | Self::Vote { signature, .. } => {
                signature.0.len()
            }
            Self::Advance { entry, .. } => entry.certificate_bytes(),
        })
    }

    fn statement(&self) -> Option<Statement> {
        match self {
            Self::Proposal { block, .. } => Some(proposal(block.reference())),
            Self::OptimisticProposal { block, .. } => Some(optimistic_proposal(block)),
            Self::Vote { kind, block, .. } => Some(vote(*kind, *block)),
            Self::Timeout { round, entry, .. } => Some(timeout(*round, entry.qc.block.round)),
            Self::Advance { .. } => None,
        }
    }

    fn with_forged_share(&self, forgery: &Signature) -> Option<Self> {
        if !matches!(self, Self::Vote { .. } | Self::Timeout { .. }) {
            return None;
        }
        let mut forged = self.clone();
        *forged.signature_mut()? = forgery.clone();
        Some(forged)
    }
}
