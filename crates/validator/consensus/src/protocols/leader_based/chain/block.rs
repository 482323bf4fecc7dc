//! Blocks, their certificates, and the checkpoints that prove a commit.

use std::{ops::Deref, sync::Arc};

use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    core::{BatchRef, BlockRef, FamilyRecord, Item, Key, Register, Round, encode},
    parts::mempool::Ledger,
};

/// Certificates travel beside a block, so its id does not depend on who signed.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub round: Round,
    pub parent: BlockRef,
    pub batches: Vec<BatchRef>,
    /// The digest of the [`Ledger`] after this block. It lets a certificate vouch for a checkpoint.
    pub ledger: Digest,
}

/// A block with its id, which is computed from the contents and never taken from the wire.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    id: Digest,
    contents: Arc<Contents>,
}

impl Block {
    pub fn new(contents: Contents) -> Self {
        Self {
            id: Digest::of(&encode(&contents)),
            contents: Arc::new(contents),
        }
    }

    pub fn reference(&self) -> BlockRef {
        BlockRef {
            round: self.round,
            id: self.id,
        }
    }
}

impl FamilyRecord for Block {
    const TAG: u32 = 1;

    fn key(&self) -> Key {
        Key::Log(Item::Block(self.reference()))
    }
}

impl Deref for Block {
    type Target = Contents;

    fn deref(&self) -> &Contents {
        &self.contents
    }
}

impl Serialize for Block {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.contents.serialize(output)
    }
}

impl<'de> Deserialize<'de> for Block {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Contents::deserialize(input).map(Self::new)
    }
}

/// A quorum's votes for a block. The default stands for genesis.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Qc {
    pub kind: VoteKind,
    pub block: BlockRef,
    pub certificate: Certificate,
}

/// A certificate's votes are all of one kind. Only Moonshot has more than the first.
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
