//! Chained HotStuff (Yin, Malkhi, Reiter, Gueta and Abraham, 2019). The paper's view is a round
//! here.
//!
//! # Rules
//!
//! The numbers are this module's own. A proposal's parent is the block that its QC certifies.
//!
//! 1. **High QC.** A validator keeps the QC of the highest round, and a leader builds on it.
//! 2. **Lock.** A validator that votes for a block locks on its grandparent, unless its lock is
//!    higher.
//! 3. **Vote** (the paper's `safeNode`). A validator votes once in a round, for a block that
//!    extends its lock or whose QC is from a later round than the lock. The vote goes to the next
//!    leader.
//! 4. **Commit.** Three certified blocks from consecutive rounds commit the first, and all before
//!    it.
//!
//! # Deviations from the paper
//!
//! Besides those that [`super::rounds`] lists:
//!
//! - There are no filler blocks for skipped rounds, which is why rule 4 asks for consecutive
//!   rounds.
//! - The pacemaker is Jolteon's (its rules 1, 4 and 5): timeouts go to everyone, and their
//!   certificate ends a leader's term.
//! - A rotating leader keeps two rounds. A commit takes four rounds in a row under correct leaders,
//!   and with one round each, four validators with one down would never have those.

use quorumbench_spec::Leader;

use crate::{
    core::{BlockRef, Effects, Round, Setup},
    parts::flaw::Flaw,
    protocols::leader_based::{
        chain::{Block, Chain, Checkpoint, CommitProof, Qc, VoteKind},
        rounds::{Rules, State},
    },
};

pub(crate) struct HotStuff {
    leader: Leader,
}

impl HotStuff {
    pub fn new(setup: &Setup) -> Self {
        Self {
            leader: setup.spec.protocol.leader.unwrap_or_default(),
        }
    }
}

fn directly_follows_parent(block: &Block) -> bool {
    block.parent.round.checked_add(1) == Some(block.round)
}

impl Rules for HotStuff {
    const EXTENDS_HIGHEST_REPORTED: bool = false;

    fn term(&self) -> Round {
        match self.leader {
            Leader::Rotating => 2,
            Leader::Stable => 1 << 32,
        }
    }

    /// Rules 1 to 3: propose on the high QC, lock and vote.
    fn step(&mut self, state: &mut State, fx: &mut Effects) {
        state.try_propose(None, fx);
        let Some(proposal) = &state.proposal else {
            return;
        };
        let block = proposal.block.reference();
        let parent = proposal.block.parent;
        let is_safe = parent == state.voter.locked() || parent.round > state.voter.locked().round;
        if state.voter.may_vote()
            && (is_safe || Flaw::NoLock.is_planted())
            && state.chain.is_available(block)
        {
            // A parent that is not in the tree is committed, and needs no lock.
            if let Some(parent) = state.chain.block(parent) {
                state.voter.lock(parent.parent);
            }
            state.voter.vote(VoteKind::Normal, block, fx);
        }
    }

    /// Rule 4 (commit).
    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        let third = chain
            .block(qc.block)
            .filter(|block| directly_follows_parent(block))?;
        let second = chain.block(third.parent).filter(|block| {
            directly_follows_parent(block) && block.parent.round > chain.decided()
        })?;
        Some((
            second.parent,
            CommitProof::new(vec![second.clone(), third.clone()], qc.clone()),
        ))
    }

    /// Rule 4, applied to a peer's checkpoint.
    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        checkpoint.proof.descendants.len() == 2
            && checkpoint
                .proof
                .descendants
                .iter()
                .all(directly_follows_parent)
    }
}
