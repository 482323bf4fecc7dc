//! The costly work that a protocol hands to its driver.

use std::sync::Arc;

use bytes::Bytes;
use quorumbench_contract::SignatureWork;
use quorumbench_crypto::{BadSigners, Certificate, Digest, Signature, Signed};
use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use super::{BlockRef, Handle, Payload, Round};

/// What a signature is for. All families share these names, and one run has only one protocol, so a
/// new protocol picks those that fit its steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Proposal,
    Vote,
    Timeout,
    OptimisticProposal,
    OptimisticVote,
    FallbackVote,
    CommitVote,
    /// An endorsement of one slot of a lane.
    Slot,
    /// The signer holds its fragment of a dispersal.
    Dispersed,
    /// This and the next four are steps of sMVBA.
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
    /// Whatever else a protocol needs signed, such as the round that a timeout reports. Only the
    /// signers of a timeout certificate may differ in it.
    pub detail: u64,
}

impl Statement {
    pub(crate) fn on_block(kind: Kind, block: BlockRef) -> Self {
        Self {
            kind,
            round: block.round,
            value: block.id,
            detail: 0,
        }
    }

    /// The bytes that are signed.
    pub(crate) fn bytes(&self, instance: &Digest) -> Vec<u8> {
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
    /// Merges certificates on different statements into one.
    Aggregate(Vec<Certificate>),
    VerifyAggregate(Vec<Statement>, Certificate),
    /// Erasure-codes a payload into one shard for each validator.
    Encode {
        payload: Payload,
        code: ErasureCode,
    },
    /// Rebuilds a batch from shards, and checks it against its handle.
    Decode {
        whole: Handle,
        shards: Vec<(usize, Payload)>,
        code: ErasureCode,
    },
    /// Rebuilds dispersed bytes from shards, and checks them against their Merkle root.
    Recast {
        root: Digest,
        shards: Vec<(usize, Bytes)>,
        code: ErasureCode,
    },
}

/// What a driver answers a [`Task`] with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskResult {
    Signed(Signature),
    Verified(bool),
    Assembled(Result<Certificate, BadSigners>),
    Encoded(Arc<Coded>),
    Decoded(Option<Payload>),
}

/// A payload as erasure-coded shards under a Merkle root.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coded {
    pub root: Digest,
    /// One shard for each validator, with its Merkle proof.
    pub shards: Vec<(Payload, Bytes)>,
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

    pub fn signature_work(&self) -> Option<SignatureWork> {
        match self {
            Self::Sign(_) => Some(SignatureWork::Signing),
            Self::Verify(..)
            | Self::Assemble { .. }
            | Self::VerifyCertificate(..)
            | Self::Aggregate(_)
            | Self::VerifyAggregate(..) => Some(SignatureWork::Verifying),
            Self::Encode { .. } | Self::Decode { .. } | Self::Recast { .. } => None,
        }
    }

    pub(crate) fn is_for_coin(&self) -> bool {
        let statement = match self {
            Self::Sign(statement) | Self::Verify(statement, _) => Some(statement),
            Self::Assemble { groups, .. } => groups.first().map(|(statement, _)| statement),
            Self::VerifyCertificate(statements, _) => statements.first(),
            _ => None,
        };
        statement.is_some_and(|statement| statement.kind == Kind::Coin)
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_contract::SIGNATURE_ACTIVITIES;

    use super::*;

    #[test]
    fn the_harness_knows_every_operation_on_signatures() {
        assert_eq!(
            Task::OPERATIONS[..],
            [&SIGNATURE_ACTIVITIES[..], &["coding"]].concat()
        );
    }
}
