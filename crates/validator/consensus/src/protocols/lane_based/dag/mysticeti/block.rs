//! Mysticeti's block, which is its only signed message.

use quorumbench_crypto::{Signature, Signed};
use serde::{Deserialize, Serialize};

use crate::{
    core::{BatchRef, BlockRef, Handle, Kind, Round, Statement, Task},
    parts::{counting::Quorums, hashed::Hashed},
};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub author: usize,
    pub round: Round,
    /// How many blocks its author has made with this one. Its batches bear this number.
    pub slot: u64,
    /// At most one earlier block of each author. Those from the round before are its parents.
    pub links: Vec<Option<BlockRef>>,
    pub batches: Vec<Handle>,
}

pub type Block = Hashed<Contents>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SignedBlock {
    pub block: Block,
    pub signature: Signature,
}

impl Block {
    pub fn reference(&self) -> BlockRef {
        BlockRef {
            round: self.round,
            id: self.id(),
        }
    }

    pub fn statement(&self) -> Statement {
        Statement::on_block(Kind::Proposal, self.reference())
    }
}

impl Contents {
    /// Each link, after its author.
    pub fn all_links(&self) -> impl Iterator<Item = (usize, BlockRef)> {
        let by_author = self.links.iter().enumerate();
        by_author.filter_map(|(author, link)| Some((author, (*link)?)))
    }

    pub fn parents(&self) -> impl Iterator<Item = (usize, BlockRef)> {
        self.all_links()
            .filter(|(_, link)| link.round + 1 == self.round)
    }

    pub fn parent_by(&self, author: usize) -> Option<BlockRef> {
        self.links[author].filter(|link| link.round + 1 == self.round)
    }

    pub fn references(&self) -> impl Iterator<Item = BatchRef> {
        BatchRef::all_in_slot(self.author, self.slot, &self.batches)
    }

    pub fn has_transactions(&self) -> bool {
        self.batches.iter().any(|handle| handle.count > 0)
    }

    /// Rule 1 (build), as far as a block shows it by itself. The other methods rely on it.
    pub(super) fn is_well_formed(&self, quorums: &Quorums) -> bool {
        let parents = || quorums.stake_where(|author| self.parent_by(author).is_some());
        self.author < quorums.size
            && self.links.len() == quorums.size
            && (1..=self.round).contains(&self.slot)
            && self
                .all_links()
                .all(|(_, link)| (1..self.round).contains(&link.round))
            && (self.round == 1 || parents() >= quorums.quorum)
    }
}

impl SignedBlock {
    pub(super) fn check(&self) -> Task {
        let signed = Signed {
            signer: self.block.author,
            signature: self.signature.clone(),
        };
        Task::Verify(self.block.statement(), signed)
    }
}
