//! Pipelined Moonshot (Doidge, Ramesh, Shrestha and Tobkin, 2024), and with `commitVotes` Commit
//! Moonshot. Votes go to everyone, and the next leader proposes as soon as it has voted, so a view
//! takes one message delay. The paper's view is a round here, and its lock is the high QC.
//!
//! # Rules
//!
//! The numbers are this module's own. A QC is a quorum of votes of one kind for one block.
//!
//! 1. **Advance.** A QC that raises the lock is broadcast. One for this view or a later one starts
//!    the view after it.
//! 2. **Normal proposal.** A leader that entered its view by a QC extends the certified block.
//! 3. **Fallback proposal.** A leader that entered by a TC extends its lock, and attaches the TC.
//! 4. **Optimistic proposal.** When the next leader votes for a block, it proposes a child without
//!    waiting for the QC. A later proposal on the same parent repeats that child.
//! 5. **Optimistic vote.** It is a validator's first vote in the view. The lock must certify the
//!    block's parent, and the validator must not have timed out in the view before.
//! 6. **Normal vote.** It answers a normal proposal, unless the validator voted optimistically for
//!    a different block.
//! 7. **Fallback vote.** It answers a fallback proposal, whatever the optimistic vote was. A view
//!    gets one normal or fallback vote, and none after a timeout.
//! 8. **Time out.** A validator broadcasts a timeout when its timer expires, or when it sees f + 1
//!    timeouts or a TC for the view.
//! 9. **Form a TC.** A quorum of timeouts makes a TC, which is sent to the next leader.
//! 10. **Commit.** QCs for a block and for its child in the next view commit the block, and all
//!     before it.
//!
//! [`commit_votes`] has the rules that Commit Moonshot adds.
//!
//! # Deviations from the paper
//!
//! Besides those that [`super::rounds`] lists:
//!
//! - The lock that a fallback proposal extends may be higher than any QC in its TC.
//! - A TC for a later view raises the timeout view without a timeout being sent for it.

mod commit_votes;

use commit_votes::CommitVotes;

use crate::{
    core::{BlockRef, Effects, Round, Setup},
    protocols::leader_based::{
        chain::{Block, Chain, Checkpoint, CommitProof, Qc, VoteKind},
        rounds::{
            Rules, State, is_two_chain,
            messages::{Tc, timeout},
            two_chain,
        },
    },
};

/// A validator that is further behind than this catches up by certificates.
const VIEWS_HELD: Round = 4;
/// A correct leader votes for two blocks of a view at most, and so has two parents to build on.
const PROPOSALS_PER_VIEW: usize = 2;

pub(crate) struct Moonshot {
    /// Optimistic proposals for this view and later ones, this validator's own among them.
    held: Vec<Block>,
    /// The block that this validator last voted for.
    voted: Option<BlockRef>,
    commit_votes: Option<CommitVotes>,
}

impl Moonshot {
    pub fn new(setup: &Setup) -> Self {
        let commit_votes =
            (setup.spec.protocol.commit_votes == Some(true)).then(CommitVotes::default);
        Self {
            held: Vec::new(),
            voted: None,
            commit_votes,
        }
    }

    /// The optimistic proposal for `view` that extends `parent`.
    fn held_on(&self, parent: BlockRef, view: Round) -> Option<&Block> {
        self.held
            .iter()
            .find(|block| block.round == view && block.parent == parent)
    }

    /// Rules 5 to 7: the vote that is due now, if any.
    fn next_vote(&self, state: &State) -> Option<(VoteKind, Block)> {
        let voter = &state.voter;
        let view = state.round();
        if !voter.may_vote() {
            return None;
        }
        // Rule 5 (optimistic vote).
        if let Some(block) = self.held_on(voter.high_qc().block, view)
            && voter.timed_out() + 1 < view
            && voter.optimistic_vote().is_none()
        {
            return Some((VoteKind::Optimistic, block.clone()));
        }
        let proposal = state.proposal.as_ref()?;
        if proposal.after_timeout {
            // Rule 7 (fallback vote).
            return Some((VoteKind::Fallback, proposal.block.clone()));
        }
        // Rule 6 (normal vote).
        match voter.optimistic_vote() {
            Some(other) if other != proposal.block.reference() => None,
            _ => Some((VoteKind::Normal, proposal.block.clone())),
        }
    }

    /// Rule 4 (optimistic proposal), once for each parent.
    fn propose_optimistically(&mut self, state: &mut State, fx: &mut Effects) {
        let next = state.round() + 1;
        if state.leads_next_round
            && let Some(parent) = self.voted
            && parent.round + 1 == next
            && state.voter.may_propose_in(next)
            && self.held_on(parent, next).is_none()
            && let Some(block) = state.chain.build(next, parent, true, fx.now)
        {
            state.voter.propose_optimistically(block.clone(), fx);
            state.chain.keep(&block, fx);
            self.held.push(block);
        }
    }
}

impl Rules for Moonshot {
    const BROADCASTS_VOTES: bool = true;

    fn step(&mut self, state: &mut State, fx: &mut Effects) {
        let view = state.round();
        self.held.retain(|block| block.round >= view);
        // Rule 8: with f + 1 timeouts, a correct validator has given up on this view.
        if state.voter.timed_out() < view
            && state.collector.stake_behind(timeout(view, 0)) > state.committee.tolerated()
        {
            state.time_out(fx);
        }
        // Rules 2 and 3. On the same parent, the proposal is the optimistic one's block, or its
        // voters would refuse it.
        if state.should_propose() {
            state.try_propose(self.held_on(state.voter.high_qc().block, view).cloned(), fx);
        }
        while let Some((kind, block)) = self.next_vote(state)
            && state.chain.await_availability(&block, fx)
        {
            state.voter.vote(kind, block.reference(), fx);
            self.voted = Some(block.reference());
        }
        self.propose_optimistically(state, fx);
    }

    /// Rule 10 (commit), and rule 3 of Commit Moonshot.
    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        match qc.kind {
            VoteKind::Commit if qc.block.round > chain.decided() => {
                Some((qc.block, CommitProof::new(Vec::new(), qc.clone())))
            }
            _ => two_chain(chain, qc),
        }
    }

    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        checkpoint.proof.is_by_commit_votes() || is_two_chain(checkpoint)
    }

    fn wants_old_qc(&self, state: &State, qc: &Qc) -> bool {
        self.commit_votes
            .as_ref()
            .is_some_and(|votes| votes.wants(state, qc.block))
    }

    /// Rule 1 (advance): the QC is passed on.
    fn on_qc(&mut self, state: &mut State, qc: &Qc, view: Round, fx: &mut Effects) {
        if qc.block == state.voter.high_qc().block {
            fx.broadcast(state.advance_message());
        }
        if let Some(votes) = &mut self.commit_votes {
            votes.on_certified(state, qc.block, view, fx);
        }
    }

    /// Rule 8 (time out), on a TC.
    fn on_tc(&mut self, state: &mut State, tc: &Tc, fx: &mut Effects) {
        if tc.round == state.round() && state.voter.timed_out() < tc.round {
            state.time_out(fx);
        }
    }

    /// Optimistic proposals usually come before their view, so a few are held for rule 5.
    fn wants_optimistic(&self, state: &State, block: &Block) -> bool {
        let rivals = self
            .held
            .iter()
            .filter(|held| held.round == block.round)
            .count();
        (state.round()..=state.round() + VIEWS_HELD).contains(&block.round)
            && block.parent.round == block.round - 1
            && rivals < PROPOSALS_PER_VIEW
            && self.held_on(block.parent, block.round).is_none()
    }

    fn on_optimistic(&mut self, state: &mut State, block: &Block, fx: &mut Effects) {
        state.chain.keep(block, fx);
        self.held.push(block.clone());
    }
}
