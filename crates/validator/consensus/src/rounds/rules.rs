use super::{Core, messages::Tc};
use crate::{
    Effects, Round,
    chain::{Block, BlockRef, Chain, Checkpoint, CommitProof, Qc},
};

/// What sets one leader-based protocol apart from the others. The defaults are Jolteon's.
pub(crate) trait Rules: Send + 'static {
    /// Whether every validator collects votes. Otherwise they go to the next leader, and a new TC to all.
    const BROADCASTS_VOTES: bool = false;

    /// Whether a proposal after a timeout must extend a block as high as any that the TC reports.
    const EXTENDS_HIGHEST_REPORTED: bool = true;

    /// How many rounds in a row one leader has.
    fn term(&self) -> Round {
        1
    }

    /// Proposes and votes, as far as that is possible now.
    fn step(&mut self, core: &mut Core, fx: &mut Effects);

    /// The block that `qc` commits, unless it is decided already: the parent of its own, if their rounds are consecutive.
    fn commit_rule(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
        two_chain(chain, qc)
    }

    /// The same rule, on a checkpoint whose hashes are linked.
    fn proves_commit(checkpoint: &Checkpoint) -> bool {
        is_two_chain(checkpoint)
    }

    /// Whether a QC that is no higher than the high QC is worth verifying. Once it is not, it never is.
    fn wants_old_qc(&self, _core: &Core, _qc: &Qc) -> bool {
        false
    }

    /// A valid QC that is new. It came in `round`, and has been applied.
    fn on_qc(&mut self, _core: &mut Core, _qc: &Qc, _round: Round, _fx: &mut Effects) {}

    /// A valid TC for this round or a later one, which is about to be applied.
    fn on_tc(&mut self, _core: &mut Core, _tc: &Tc, _fx: &mut Effects) {}

    /// Whether an optimistic proposal from the right leader is worth verifying.
    fn wants_optimistic(&self, _core: &Core, _block: &Block) -> bool {
        false
    }

    fn on_optimistic(&mut self, _core: &mut Core, _block: &Block, _fx: &mut Effects) {}
}

pub(crate) fn two_chain(chain: &Chain, qc: &Qc) -> Option<(BlockRef, CommitProof)> {
    let child = chain.block(qc.block).filter(|child| {
        child.round == child.parent.round + 1 && child.parent.round > chain.decided()
    })?;
    Some((
        child.parent,
        CommitProof {
            descendants: vec![child.clone()],
            qc: qc.clone(),
        },
    ))
}

pub(crate) fn is_two_chain(checkpoint: &Checkpoint) -> bool {
    let follows = |child: &Block| checkpoint.block.round.checked_add(1) == Some(child.round);
    matches!(checkpoint.proof.descendants.as_slice(), [child] if follows(child))
}
