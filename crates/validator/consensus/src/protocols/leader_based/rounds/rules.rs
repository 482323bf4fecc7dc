//! The trait that a protocol with Jolteon's rounds implements, and the two-chain commit rule.

use super::{State, messages::Tc};
use crate::{
    core::{BlockRef, Effects, Round},
    protocols::leader_based::chain::{Block, Chain, Checkpoint, CommitProof, Qc},
};

/// What sets one leader-based protocol apart from the others. The defaults are Jolteon's.
pub(crate) trait Rules: Send + 'static {
    /// Whether every validator collects votes. Otherwise they go to the next leader, and a new TC
    /// to all.
    const BROADCASTS_VOTES: bool = false;

    /// Whether a proposal after a timeout must extend a block as high as any that the TC reports.
    const EXTENDS_HIGHEST_REPORTED: bool = true;

    /// How many rounds in a row one leader has.
    fn term(&self) -> Round {
        1
    }

    /// Proposes and votes, as far as that is possible now.
    fn step(&mut self, state: &mut State, fx: &mut Effects);

    /// The block that `qc` commits, unless it is decided already: the parent of its own, if their
    /// rounds are consecutive.
    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        two_chain(chain, qc)
    }

    /// Whether a peer's checkpoint, whose hashes are linked, meets the commit rule.
    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        is_two_chain(checkpoint)
    }

    /// Whether a QC that is no higher than the high QC is worth verifying. Once the answer for a QC
    /// is no, it must stay no.
    fn wants_old_qc(&self, _core: &State, _qc: &Qc) -> bool {
        false
    }

    /// Called with a new, valid QC after it was applied. `round` is the round in which it arrived.
    fn on_qc(&mut self, _core: &mut State, _qc: &Qc, _round: Round, _fx: &mut Effects) {}

    /// Called with a valid TC for this round or a later one, before it is applied.
    fn on_tc(&mut self, _core: &mut State, _tc: &Tc, _fx: &mut Effects) {}

    /// Whether an optimistic proposal from the right leader is worth verifying.
    fn wants_optimistic(&self, _core: &State, _block: &Block) -> bool {
        false
    }

    fn on_optimistic(&mut self, _core: &mut State, _block: &Block, _fx: &mut Effects) {}
}

/// Jolteon's rule 6 and Moonshot's rule 10 (commit).
pub(crate) fn two_chain(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
    let child = chain.block(qc.block).filter(|child| {
        child.round == child.parent.round + 1 && child.parent.round > chain.decided()
    })?;
    Some((
        child.parent,
        CommitProof::new(vec![child.clone()], qc.clone()),
    ))
}

pub(crate) fn is_two_chain(checkpoint: &Checkpoint) -> bool {
    let follows = |child: &Block| checkpoint.block.round.checked_add(1) == Some(child.round);
    matches!(checkpoint.proof.descendants.as_slice(), [child] if follows(child))
}
