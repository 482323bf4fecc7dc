//! Counts votes that have no signature, by stake and each validator once. [`super::collector`]
//! does so for signed ones.

use std::cmp::Reverse;

use quorumbench_crypto::Committee;
use quorumbench_spec::weights::{ErasureCode, Weights};
use serde::{Deserialize, Serialize};

/// A committee's thresholds. All stake here is in the units of `weights`.
#[derive(Clone, Debug)]
pub(crate) struct Quorums {
    /// The number of validators.
    pub size: usize,
    pub weights: Weights,
    /// f, the most stake that may be faulty.
    pub tolerated: u128,
    /// n - f.
    pub quorum: u128,
    pub code: ErasureCode,
}

impl Quorums {
    pub fn of(committee: &Committee) -> Self {
        let weights = committee.weights().clone();
        let unit = committee.total() / weights.total();
        Self {
            size: committee.size(),
            tolerated: weights.tolerated(),
            quorum: committee.quorum().div_ceil(unit),
            code: committee.erasure_code(),
            weights,
        }
    }

    #[cfg(test)]
    pub fn with_stakes(stakes: &[u128]) -> Self {
        Self::of(&Committee::new(stakes))
    }

    pub fn stake(&self, validator: usize) -> u128 {
        self.weights.of(validator)
    }

    /// The stake of the validators for which `is_counted` holds.
    pub fn stake_where(&self, is_counted: impl Fn(usize) -> bool) -> u128 {
        let counted = (0..self.size).filter(|validator| is_counted(*validator));
        counted.map(|validator| self.stake(validator)).sum()
    }

    /// Whether `voters` have more than f of the stake, so that one of them is correct.
    pub fn has_a_correct_one(&self, voters: &Voters) -> bool {
        self.stake_where(|validator| voters.contains(validator)) > self.tolerated
    }

    /// The highest level that validators with `stake` have reached. `levels` has each one's.
    pub fn level_reached_by(&self, stake: u128, levels: &[u64]) -> u64 {
        let mut ranked: Vec<_> = levels.iter().copied().enumerate().collect();
        ranked.sort_unstable_by_key(|(_, level)| Reverse(*level));
        let mut held = 0;
        for (validator, level) in ranked {
            held += self.stake(validator);
            if held >= stake {
                return level;
            }
        }
        0
    }
}

/// A set of validators.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Voters {
    bits: Vec<u64>,
}

impl Voters {
    /// Returns whether `voter` is new.
    pub fn insert(&mut self, voter: usize) -> bool {
        let is_new = !self.contains(voter);
        if is_new {
            self.bits.resize(self.bits.len().max(voter / 64 + 1), 0);
            self.bits[voter / 64] |= 1 << (voter % 64);
        }
        is_new
    }

    pub fn contains(&self, voter: usize) -> bool {
        self.bits
            .get(voter / 64)
            .is_some_and(|word| word >> (voter % 64) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    /// Whether a set from a peer is no larger than one of `validators` can be.
    pub fn fits(&self, validators: usize) -> bool {
        self.bits.len() <= validators.div_ceil(64)
    }
}

/// The votes for each value. Only a validator's first vote counts.
#[derive(Clone)]
pub(crate) struct Votes<V> {
    voters: Voters,
    stakes: Vec<(V, u128)>,
}

impl<V> Default for Votes<V> {
    fn default() -> Self {
        Self {
            voters: Voters::default(),
            stakes: Vec::new(),
        }
    }
}

impl<V: PartialEq> Votes<V> {
    /// Returns the stake that `value` now has, or 0 if this vote does not count.
    pub fn add(&mut self, voter: usize, value: V, quorums: &Quorums) -> u128 {
        if !self.voters.insert(voter) {
            return 0;
        }
        let own = quorums.stake(voter);
        if let Some((_, stake)) = self.stakes.iter_mut().find(|(known, _)| *known == value) {
            *stake += own;
            return *stake;
        }
        self.stakes.push((value, own));
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_validators_alone_vouch_for_no_level() {
        let quorums = Quorums::with_stakes(&[10, 1, 10, 1, 10, 1]);
        let levels = [5, 99, 3, 99, 4, 99];
        assert_eq!(quorums.level_reached_by(quorums.tolerated + 1, &levels), 5);
        assert_eq!(quorums.level_reached_by(quorums.quorum, &levels), 4);
    }
}
