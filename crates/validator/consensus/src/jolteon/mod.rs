//! Jolteon (Gelashvili, Kokoris-Kogias, Sonnino, Spiegelman and Xiang, 2021): two-chain HotStuff
//! with a quadratic view change. Its deviations from the paper are those of [`crate::rounds`].

use crate::{
    Effects,
    chain::VoteKind,
    rounds::{Core, Rules},
};

pub(crate) struct Jolteon;

impl Rules for Jolteon {
    fn step(&mut self, core: &mut Core, fx: &mut Effects) {
        core.try_propose(None, fx);
        if let Some(block) = core
            .proposal
            .as_ref()
            .map(|proposal| proposal.block.reference())
            && core.voter.may_vote()
            && core.chain.is_available(block)
        {
            core.voter.vote(VoteKind::Normal, block, fx);
        }
    }
}
