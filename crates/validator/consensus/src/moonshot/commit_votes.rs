//! Commit Moonshot's second vote. A quorum of them commits a block without waiting for a child.

use std::collections::BTreeSet;

use crate::{
    Effects, Round,
    chain::{BlockRef, VoteKind},
    rounds::Core,
};

#[derive(Default)]
pub(super) struct CommitVotes {
    /// The views with a known QC, among those that may still get a vote.
    certified: BTreeSet<Round>,
    /// The highest block that got one.
    highest: Option<BlockRef>,
}

/// Views up to this one are committed, or were given up on.
fn closed(core: &Core) -> Round {
    core.chain.decided().max(core.voter.timed_out())
}

impl CommitVotes {
    pub fn wants(&self, core: &Core, block: BlockRef) -> bool {
        block.round > closed(core) && !self.certified.contains(&block.round)
    }

    /// The QC of `block` came in `view`.
    pub fn on_certified(
        &mut self,
        core: &mut Core,
        block: BlockRef,
        view: Round,
        fx: &mut Effects,
    ) {
        self.certified.insert(block.round);
        self.certified.retain(|round| *round > closed(core));
        let is_timely = view <= block.round;
        let has_voted_beyond = self
            .highest
            .is_some_and(|tip| core.chain.descends(tip, block));
        if block.round > closed(core) && (is_timely || has_voted_beyond) {
            self.highest = self.highest.max(Some(block));
            core.voter.vote(VoteKind::Commit, block, fx);
        }
    }
}
