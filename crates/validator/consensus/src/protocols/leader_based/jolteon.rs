//! Jolteon (Gelashvili, Kokoris-Kogias, Sonnino, Spiegelman and Xiang, 2021): HotStuff with a
//! two-chain commit and a quadratic view change.
//!
//! # Rules
//!
//! A QC is a quorum's votes for one block, and a TC is a quorum's timeouts for one round. The
//! numbers are this module's own, and the handlers in [`super::rounds`] refer to them.
//!
//! 1. **Advance.** Every valid QC is a candidate for the high QC. A QC or a TC for this round or a
//!    later one takes the validator into the round after it.
//! 2. **Propose.** A round's leader builds on its high QC, and adds the TC if a timeout ended the
//!    round before.
//! 3. **Vote.** A validator votes once in a round, for a block whose QC is from the round before.
//!    After a TC, the block's QC must instead be as high as any that the TC reports. The vote goes
//!    to the next leader.
//! 4. **Time out.** When the timer expires, a validator stops voting in the round and broadcasts a
//!    signed report of its high QC's round.
//! 5. **Form a TC.** A quorum of timeouts makes a TC, which is broadcast.
//! 6. **Commit.** A certified block commits its parent, and all before that, if the two are from
//!    consecutive rounds.
//!
//! # Deviations from the paper
//!
//! Only those that [`super::rounds`] lists.

use crate::{
    core::Effects,
    protocols::leader_based::{
        chain::VoteKind,
        rounds::{Rules, State},
    },
};

pub(crate) struct Jolteon;

impl Rules for Jolteon {
    /// Rules 2 (propose) and 3 (vote). The proposal's certificates were checked on admission.
    fn step(&mut self, state: &mut State, fx: &mut Effects) {
        state.try_propose(None, fx);
        let Some(proposal) = &state.proposal else {
            return;
        };
        let block = proposal.block.reference();
        if state.voter.may_vote() && state.chain.is_available(block) {
            state.voter.vote(VoteKind::Normal, block, fx);
        }
    }
}
