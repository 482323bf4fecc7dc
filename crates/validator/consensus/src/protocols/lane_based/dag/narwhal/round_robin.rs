//! Tusk as its authors measured it, with `coin: round-robin`: leaders take turns, and nobody waits
//! for them. They are known in advance, so a network that targets them could stop all commits.
//!
//! # Rules
//!
//! In place of [`super::tusk`]'s rule 5: the votes for the leader of round r are counted once round
//! r + 3 has a vertex, which is when the authors' code counts them.

use super::{Dag, Election};
use crate::{
    core::{Round, Setup},
    parts::leaders::Leaders,
    protocols::lane_based::ordering::Context,
};

pub(crate) struct RoundRobin {
    leaders: Leaders,
}

impl RoundRobin {
    pub fn new(setup: &Setup) -> Self {
        Self {
            leaders: Leaders::new(setup, 1),
        }
    }
}

impl Election for RoundRobin {
    fn leader(&self, round: Round, dag: &Dag) -> Option<usize> {
        (dag.highest_round() >= round + 3).then(|| self.leaders.of(round / 2))
    }

    fn on_committed(&mut self, _: &Dag, _: &mut Context) {}
}
