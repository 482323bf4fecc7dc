//! The blocks above the last decided one.

use std::collections::BTreeMap;

use super::Block;
use crate::{
    core::BlockRef,
    parts::mempool::{Ledger, Mempool},
};

pub(super) struct Tree {
    pub root: BlockRef,
    root_ledger: Ledger,
    nodes: BTreeMap<BlockRef, Node>,
}

struct Node {
    block: Block,
    /// Set once the block is known to be a valid descendant of the root.
    ledger: Option<Ledger>,
    /// An ancestor with no gap in between. It keeps a long catch-up linear.
    shortcut: BlockRef,
    /// How many of its first batches are known to be stored.
    confirmed: usize,
}

pub(super) enum Link {
    Valid,
    Missing(BlockRef),
    /// The block breaks a rule, or forks off below the root.
    Invalid,
}

impl Tree {
    pub fn new(root: BlockRef, root_ledger: Ledger) -> Self {
        Self {
            root,
            root_ledger,
            nodes: BTreeMap::new(),
        }
    }

    pub fn get(&self, block: BlockRef) -> Option<&Block> {
        self.nodes.get(&block).map(|node| &node.block)
    }

    /// The ledger after `block`. `None` unless it is the root or has been linked to the root.
    pub fn ledger(&self, block: BlockRef) -> Option<&Ledger> {
        if block == self.root {
            return Some(&self.root_ledger);
        }
        self.nodes.get(&block)?.ledger.as_ref()
    }

    /// Returns whether the block is new.
    pub fn insert(&mut self, block: &Block) -> bool {
        let reference = block.reference();
        let fits = block.round > self.root.round && block.round > block.parent.round;
        let new = fits && !self.nodes.contains_key(&reference);
        if new {
            self.nodes.insert(
                reference,
                Node {
                    block: block.clone(),
                    ledger: None,
                    shortcut: block.parent,
                    confirmed: 0,
                },
            );
        }
        new
    }

    /// How many of the first batches of `block` are stored. A batch that was found stored is not
    /// checked again.
    pub fn confirm(&mut self, block: &Block, mempool: &Mempool) -> usize {
        self.nodes.get_mut(&block.reference()).map_or(0, |node| {
            node.confirmed += mempool.count_stored(&block.batches[node.confirmed..]);
            node.confirmed
        })
    }

    /// `tip` and its ancestors above the root, newest first, up to the first gap.
    pub fn path(&self, tip: BlockRef) -> impl Iterator<Item = &Block> {
        std::iter::successors(self.get(tip), |block| self.get(block.parent))
    }

    /// Follows `tip` back to the root, and checks each block on the way that was not checked
    /// before.
    pub fn link(&mut self, tip: BlockRef) -> Link {
        let mut lowest = tip;
        while let Some(node) = self.nodes.get(&lowest).filter(|node| node.ledger.is_none()) {
            lowest = node.shortcut;
        }
        if lowest.round > self.root.round && !self.nodes.contains_key(&lowest) {
            if let Some(node) = self.nodes.get_mut(&tip) {
                node.shortcut = lowest;
            }
            return Link::Missing(lowest);
        }
        let unchecked = self
            .path(tip)
            .take_while(|block| self.ledger(block.reference()).is_none());
        for block in unchecked.cloned().collect::<Vec<_>>().into_iter().rev() {
            let ledger = self
                .ledger(block.parent)
                .and_then(|parent| block.apply_to(parent));
            if let Some(node) = self.nodes.get_mut(&block.reference()) {
                node.ledger = ledger.filter(|ledger| ledger.digest() == block.ledger);
            }
        }
        if self.ledger(tip).is_some() {
            Link::Valid
        } else {
            Link::Invalid
        }
    }

    /// Forgets every block that does not come after `root`, and unlinks those that fork off below
    /// it.
    pub fn reroot(&mut self, root: BlockRef, ledger: Ledger) {
        self.root = root;
        self.root_ledger = ledger;
        let above = self.nodes.split_off(&BlockRef {
            round: root.round + 1,
            ..BlockRef::default()
        });
        self.nodes.clear();
        for (reference, mut node) in above {
            if self.ledger(node.block.parent).is_none() {
                node.ledger = None;
                node.shortcut = node.block.parent;
            }
            self.nodes.insert(reference, node);
        }
    }
}
