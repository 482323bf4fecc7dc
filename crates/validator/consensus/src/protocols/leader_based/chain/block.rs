//! Blocks, their certificates, and the checkpoints that prove a commit.

use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Serialize};

use crate::{
    core::{BlockRef, FamilyRecord, Item, Key, Register, Round},
    parts::{
        counting::Voters,
        hashed::Hashed,
        mempool::{BatchList, Ledger},
    },
};

/// Certificates travel beside a block, so its id does not depend on who signed.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub round: Round,
    pub parent: BlockRef,
    pub batches: BatchList,
    /// Those whom its leader had seen voting. Empty unless leaders are drawn by reputation.
    pub voters: Voters,
    /// The digest of the [`Ledger`] after this block. It lets a certificate vouch for a checkpoint.
    pub ledger: Digest,
}

impl Contents {
    /// The ledger after this block, unless the block breaks a rule.
    pub fn apply_to(&self, parent: &Ledger) -> Option<Ledger> {
        let mut ledger = parent.apply(&self.batches)?;
        ledger.reports.add(self.round, &self.voters);
        self.voters.fits(ledger.next.len()).then_some(ledger)
    }
}

pub type Block = Hashed<Contents>;

impl Block {
    pub fn reference(&self) -> BlockRef {
        BlockRef {
            round: self.round,
            id: self.id(),
        }
    }
}

impl FamilyRecord for Block {
    const TAG: u32 = 1;

    fn key(&self) -> Key {
        Key::Log(Item::Block(self.reference()))
    }
}

/// A quorum's votes for a block. The default stands for genesis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Qc {
    pub kind: VoteKind,
    pub block: BlockRef,
    pub certificate: Certificate,
}

/// A certificate's votes are all of one kind. Jolteon and HotStuff have only the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum VoteKind {
    #[default]
    Normal,
    Optimistic,
    Fallback,
    Commit,
}

/// Why a block is committed: the blocks after it, oldest first, and the certificate of the last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommitProof {
    pub descendants: Vec<Block>,
    pub qc: Qc,
    /// Tendermint's view in which the votes were cast. Elsewhere that is the block's own round.
    pub view: Option<Round>,
}

impl CommitProof {
    pub fn new(descendants: Vec<Block>, qc: Qc) -> Self {
        Self {
            descendants,
            qc,
            view: None,
        }
    }

    /// A certificate of votes to commit `block` itself.
    pub fn by_commit_votes(block: BlockRef, certificate: Certificate) -> Self {
        let qc = Qc {
            kind: VoteKind::Commit,
            block,
            certificate,
        };
        Self::new(Vec::new(), qc)
    }

    pub fn is_by_commit_votes(&self) -> bool {
        self.qc.kind == VoteKind::Commit && self.descendants.is_empty()
    }
}

/// Enough to carry on from a committed block without anything that came before it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub block: Block,
    pub ledger: Ledger,
    pub proof: CommitProof,
}

impl Checkpoint {
    /// Whether hashes tie the ledger and every block to the proof's certificate.
    pub fn is_linked(&self) -> bool {
        let last = self
            .proof
            .descendants
            .iter()
            .try_fold(self.block.reference(), |parent, child| {
                (child.parent == parent).then(|| child.reference())
            });
        last == Some(self.proof.qc.block) && self.ledger.digest() == self.block.ledger
    }
}

impl FamilyRecord for Checkpoint {
    const TAG: u32 = 2;

    fn key(&self) -> Key {
        Key::Register(Register::Checkpoint)
    }
}
