//! Who leads on a DAG whose leaders are known in advance.
//!
//! With `leaderOrder: reputation`, only validators with a vertex in the last few committed rounds
//! lead. Unlike on a chain, validators that disagreed on a leader would disagree on the order. So,
//! as in Shoal (Spiegelman, Arun, Gelashvili and Li, 2023), they commit only the oldest leader round
//! that they can, take the schedule from that decision, and judge all later rounds anew.

use crate::{
    core::{Round, Setup},
    parts::leaders::Leaders,
};

/// A validator keeps its turns while its last ordered vertex is at most this many rounds old.
const ACTIVE_FOR: Round = 8;
/// After this many rounds without a commit, anyone may lead again.
const STALE_AFTER: Round = 100;

pub(super) struct Schedule {
    leaders: Leaders,
    has_reputation: bool,
    /// The marks of the last decision, and the highest of them.
    marks: Vec<Round>,
    committed: Round,
}

impl Schedule {
    pub fn new(setup: &Setup) -> Self {
        Self {
            leaders: Leaders::new(setup, 1),
            has_reputation: setup.spec.protocol.has_reputation(),
            marks: vec![0; setup.committee.size()],
            committed: 0,
        }
    }

    pub fn on_committed(&mut self, marks: &[Round]) {
        self.marks = marks.into();
        self.committed = marks.iter().copied().max().unwrap_or(0);
    }

    /// The leader of a turn that lies in `round`.
    pub fn leader(&self, turn: u64, round: Round) -> usize {
        if !self.has_reputation || round > self.committed + STALE_AFTER {
            return self.leaders.of(turn);
        }
        let is_active = |validator: usize| self.marks[validator] + ACTIVE_FOR >= self.committed;
        self.leaders.among(turn, is_active)
    }
}
