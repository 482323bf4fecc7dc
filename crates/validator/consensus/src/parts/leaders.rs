//! Says who leads each round.

use quorumbench_spec::rotation::Rotation;

use crate::core::{Round, Setup};

/// The eligible always have a quorum of the stake, so this many draws all but surely find one.
const MAX_DRAWS: u64 = 32;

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

    pub fn start_of_term(&self, round: Round) -> Round {
        round - round % self.term
    }

    /// Like [`Self::of`], but it draws again until the leader `is_eligible`. Those who are eligible
    /// keep their own turns, so two sets that differ a little give mostly the same leaders.
    pub fn among(&self, round: Round, is_eligible: impl Fn(usize) -> bool) -> usize {
        let turn = round / self.term;
        (0..MAX_DRAWS)
            .map(|draw| self.rotation.leader(turn ^ (draw << 56)))
            .find(|leader| is_eligible(*leader))
            .unwrap_or_else(|| self.of(round))
    }

    pub fn of(&self, round: Round) -> usize {
        self.rotation.leader(round / self.term)
    }
}
