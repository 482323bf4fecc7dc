//! Chained HotStuff (Yin, Malkhi, Reiter, Gueta and Abraham, 2019): a lock on the second block of a chain
//! keeps it safe, and the third commits. The paper's view is a round here.
//!
//! Deviations from the paper, besides those of [`crate::rounds`]:
//! - There are no filler blocks for skipped rounds, so a commit needs three consecutive rounds.
//! - The pacemaker is Jolteon's: timeouts go to everyone, and their certificate ends a leader's term.
//! - A rotating leader keeps two rounds. A commit takes four rounds in a row under correct leaders,
//!   which one round each would never give four validators with one down.

use quorumbench_spec::Leader;

use crate::{
    Effects, Round, Setup,
    chain::{Block, BlockRef, Chain, Checkpoint, CommitProof, Qc, VoteKind},
    flaw::Flaw,
    rounds::{Core, Rules},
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

fn follows_on(block: &Block) -> bool {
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

    fn step(&mut self, core: &mut Core, fx: &mut Effects) {
        core.try_propose(None, fx);
        let Some((block, parent)) = core
            .proposal
            .as_ref()
            .map(|it| (it.block.reference(), it.block.parent))
        else {
            return;
        };
        // safeNode: the proposal extends the locked block, or has a certificate from a later round.
        let is_safe = parent == core.voter.locked() || parent.round > core.voter.locked().round;
        if core.voter.may_vote()
            && (is_safe || Flaw::NoLock.is_planted())
            && core.chain.is_available(block)
        {
            // A parent that is not in the tree is committed, and needs no lock.
            core.chain
                .block(parent)
                .inspect(|parent| core.voter.lock(parent.parent));
            core.voter.vote(VoteKind::Normal, block, fx);
        }
    }

    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        let third = chain.block(qc.block).filter(|block| follows_on(block))?;
        let second = chain
            .block(third.parent)
            .filter(|block| follows_on(block) && block.parent.round > chain.decided())?;
        Some((
            second.parent,
            CommitProof {
                descendants: vec![second.clone(), third.clone()],
                qc: qc.clone(),
            },
        ))
    }

    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        checkpoint.proof.descendants.len() == 2
            && checkpoint.proof.descendants.iter().all(follows_on)
    }
}
