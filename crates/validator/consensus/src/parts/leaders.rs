//! Says who leads each round.

use quorumbench_spec::rotation::Rotation;

use crate::core::{Round, Setup};

/// The leader of each round.
#[derive(Clone, Debug)]
pub(crate) struct Leaders {
    rotation: Rotation,
    /// How many rounds in a row one leader has, unless one of them times out.
    term: Round,
}

impl Leaders {
    pub fn new(setup: &Setup, term: Round) -> Self {
        Self {
            rotation: setup.rotation.clone(),
            term,
        }
    }

    /// The first round of the next term.
    pub fn after_timeout(&self, round: Round) -> Round {
        (round / self.term)
            .saturating_add(1)
            .saturating_mul(self.term)
    }

    pub fn of(&self, round: Round) -> usize {
        self.rotation.leader(round / self.term)
    }
}
