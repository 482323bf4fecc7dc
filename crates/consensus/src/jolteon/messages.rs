use std::sync::Arc;

use quorumbench_crypto::{Certificate, Digest, Signature};
use serde::{Deserialize, Serialize};

use crate::{
    Kind, Round, Statement, Task,
    chain::{Block, BlockRef, Qc},
    flaw::Flaw,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    Proposal {
        block: Block,
        entry: Entry,
        signature: Signature,
    },
    Vote {
        block: BlockRef,
        signature: Signature,
    },
    Timeout {
        round: Round,
        entry: Entry,
        signature: Signature,
    },
    /// Spreads a timeout certificate that has just formed.
    Advance {
        round: Round,
        entry: Entry,
    },
}

/// A quorum's timeouts for one round.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tc {
    pub round: Round,
    /// The distinct high-QC rounds that the signers reported: one for each group of the certificate.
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
        self.tc.as_ref().map_or(self.qc.block.round, |tc| tc.round).saturating_add(1)
    }

    /// The voting rule: `qc` is for the round before, or that round timed out and `qc` is at least
    /// as high as any that its timeouts reported.
    pub fn justifies(&self, round: Round) -> bool {
        let high = self.qc.block.round;
        let is_highest = |tc: &Tc| tc.reported.iter().all(|reported| *reported <= high);
        let covers = |tc: &Tc| high < tc.round && (is_highest(tc) || Flaw::NoHighQcCheck.is_planted());
        self.round() == round && self.tc.as_ref().is_none_or(covers)
    }
}

pub fn proposal(block: BlockRef) -> Statement {
    Statement { kind: Kind::Proposal, ..vote(block) }
}

pub fn vote(block: BlockRef) -> Statement {
    Statement { kind: Kind::Vote, round: block.round, value: block.id, detail: 0 }
}

pub fn timeout(round: Round, high_qc: Round) -> Statement {
    Statement { kind: Kind::Timeout, round, value: Digest::default(), detail: high_qc }
}

pub fn verify_qc(qc: &Qc) -> Task {
    Task::VerifyCertificate(vec![vote(qc.block)], qc.certificate.clone())
}

pub fn verify_tc(tc: &Tc) -> Task {
    let statements = tc.reported.iter().map(|high_qc| timeout(tc.round, *high_qc));
    Task::VerifyCertificate(statements.collect(), tc.certificate.clone())
}

impl Message {
    pub fn statement(&self) -> Option<Statement> {
        match self {
            Self::Proposal { block, .. } => Some(proposal(block.reference())),
            Self::Vote { block, .. } => Some(vote(*block)),
            Self::Timeout { round, entry, .. } => Some(timeout(*round, entry.qc.block.round)),
            Self::Advance { .. } => None,
        }
    }

    pub fn share_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Vote { signature, .. } | Self::Timeout { signature, .. } => Some(signature),
            Self::Proposal { .. } | Self::Advance { .. } => None,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Proposal { .. } => "proposal",
            Self::Vote { .. } => "vote",
            Self::Timeout { .. } | Self::Advance { .. } => "timeout",
        }
    }
}

impl From<Message> for crate::Message {
    fn from(message: Message) -> Self {
        Self::Jolteon(Arc::new(message))
    }
}
