//! Pipelined Moonshot (Doidge, Ramesh, Shrestha and Tobkin, 2024), and with `commitVotes` Commit Moonshot.
//! Votes go to everyone, and the next leader proposes as soon as it has voted, so a view takes one delay.
//! The paper's view is a round here, and its lock is the high QC.
//!
//! Deviations from the paper, besides those of [`crate::rounds`]:
//! - A fallback proposal extends the leader's lock, which may be higher than any QC in its TC.
//! - A TC for a later view raises the timeout view without a timeout being sent for it.

mod commit_votes;

use commit_votes::CommitVotes;

use crate::{
    Effects, Round, Setup,
    chain::{Block, BlockRef, Chain, Checkpoint, CommitProof, Qc, VoteKind},
    rounds::{
        Core, Rules, is_two_chain,
        messages::{Tc, timeout},
        two_chain,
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

    fn held_on(&self, parent: BlockRef, view: Round) -> Option<&Block> {
        self.held
            .iter()
            .find(|block| block.round == view && block.parent == parent)
    }

    fn next_vote(&self, core: &Core) -> Option<(VoteKind, Block)> {
        let voter = &core.voter;
        let view = core.round();
        if !voter.may_vote() {
            return None;
        }
        // Optimistic vote: the lock certifies the parent, and the view before was not given up on.
        if let Some(block) = self.held_on(voter.high_qc().block, view)
            && voter.timed_out() + 1 < view
            && voter.optimistic_vote().is_none()
        {
            return Some((VoteKind::Optimistic, block.clone()));
        }
        let proposal = core.proposal.as_ref()?;
        match voter.optimistic_vote() {
            _ if proposal.after_timeout => Some((VoteKind::Fallback, proposal.block.clone())),
            Some(other) if other != proposal.block.reference() => None,
            _ => Some((VoteKind::Normal, proposal.block.clone())),
        }
    }

    /// Optimistic proposal: a child of the block just voted for, once for each parent.
    fn propose_optimistically(&mut self, core: &mut Core, fx: &mut Effects) {
        let next = core.round() + 1;
        if let Some(parent) = self
            .voted
            .filter(|block| core.leads[1] && block.round + 1 == next)
            && core.voter.may_propose_in(next)
            && self.held_on(parent, next).is_none()
            && let Some(block) = core.chain.build(next, parent, true, fx.now)
        {
            core.voter.propose_optimistically(block.clone(), fx);
            core.chain.keep(&block, fx);
            self.held.push(block);
        }
    }
}

impl Rules for Moonshot {
    const BROADCASTS_VOTES: bool = true;

    fn step(&mut self, core: &mut Core, fx: &mut Effects) {
        let view = core.round();
        self.held.retain(|block| block.round >= view);
        // With f + 1 timeouts, a correct validator has given up on this view.
        if core.voter.timed_out() < view
            && core.collector.stake_behind(timeout(view, 0)) > core.committee.tolerated()
        {
            core.time_out(fx);
        }
        // On the same parent, the proposal is the optimistic one's block, or its voters would refuse it.
        if core.is_to_propose() {
            core.try_propose(self.held_on(core.voter.high_qc().block, view).cloned(), fx);
        }
        while let Some((kind, block)) = self.next_vote(core)
            && core.await_availability(&block, fx)
        {
            core.voter.vote(kind, block.reference(), fx);
            self.voted = Some(block.reference());
        }
        self.propose_optimistically(core, fx);
    }

    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        match qc.kind {
            VoteKind::Commit if qc.block.round > chain.decided() => Some((
                qc.block,
                CommitProof {
                    descendants: Vec::new(),
                    qc: qc.clone(),
                },
            )),
            _ => two_chain(chain, qc),
        }
    }

    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        let CommitProof { descendants, qc } = &checkpoint.proof;
        (qc.kind == VoteKind::Commit && descendants.is_empty()) || is_two_chain(checkpoint)
    }

    fn wants_old_qc(&self, core: &Core, qc: &Qc) -> bool {
        self.commit_votes
            .as_ref()
            .is_some_and(|votes| votes.wants(core, qc.block))
    }

    fn on_qc(&mut self, core: &mut Core, qc: &Qc, view: Round, fx: &mut Effects) {
        if qc.block == core.voter.high_qc().block {
            fx.broadcast(core.advance_message());
        }
        if let Some(votes) = &mut self.commit_votes {
            votes.on_certified(core, qc.block, view, fx);
        }
    }

    fn on_tc(&mut self, core: &mut Core, tc: &Tc, fx: &mut Effects) {
        if tc.round == core.round() && core.voter.timed_out() < tc.round {
            core.time_out(fx);
        }
    }

    fn wants_optimistic(&self, core: &Core, block: &Block) -> bool {
        let rivals = self
            .held
            .iter()
            .filter(|held| held.round == block.round)
            .count();
        (core.round()..=core.round() + VIEWS_HELD).contains(&block.round)
            && block.parent.round == block.round - 1
            && rivals < PROPOSALS_PER_VIEW
            && self.held_on(block.parent, block.round).is_none()
    }

    fn on_optimistic(&mut self, core: &mut Core, block: &Block, fx: &mut Effects) {
        core.chain.keep(block, fx);
        self.held.push(block.clone());
    }
}
