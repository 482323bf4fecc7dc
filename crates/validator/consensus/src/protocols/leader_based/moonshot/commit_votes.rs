//! Commit Moonshot's second vote, which commits a block without waiting for a child.
//!
//! 1. **Timely vote.** A validator that gets a block's QC before it has left that view, or timed
//!    out in it, broadcasts a commit vote.
//! 2. **Late vote.** It does so later too, if it has not timed out in that view or a later one, and
//!    has sent a commit vote for a descendant.
//! 3. **Commit.** A quorum of commit votes commits the block, and all before it.

use std::collections::BTreeSet;

use crate::{
    core::{BlockRef, Effects, Round},
    protocols::leader_based::{chain::VoteKind, rounds::State},
};

#[derive(Default)]
pub(super) struct CommitVotes {
    /// The views with a known QC, among those that may still get a vote.
    certified: BTreeSet<Round>,
    /// The highest block that this validator sent a commit vote for.
    highest: Option<BlockRef>,
}

/// Views up to this one are committed or timed out, and get no commit vote.
fn closed(state: &State) -> Round {
    state.chain.decided().max(state.voter.timed_out())
}

impl CommitVotes {
    pub fn wants(&self, state: &State, block: BlockRef) -> bool {
        block.round > closed(state) && !self.certified.contains(&block.round)
    }

    /// Rules 1 and 2. The QC of `block` arrived while this validator was in `view`.
    pub fn on_certified(
        &mut self,
        state: &mut State,
        block: BlockRef,
        view: Round,
        fx: &mut Effects,
    ) {
        self.certified.insert(block.round);
        self.certified.retain(|round| *round > closed(state));
        let is_timely = view <= block.round;
        let has_voted_beyond = self
            .highest
            .is_some_and(|tip| state.chain.descends(tip, block));
        if block.round > closed(state) && (is_timely || has_voted_beyond) {
            self.highest = self.highest.max(Some(block));
            state.voter.vote(VoteKind::Commit, block, fx);
        }
    }
}
