//! Exact arithmetic on a committee's stakes, for whatever needs more than their sum.

mod coin;

use std::{cmp::Reverse, sync::Arc};

pub use coin::CoinShares;

/// How many orders of arrival [`Weights::usual_signers`] averages over.
const ARRIVAL_ORDERS: usize = 64;

/// Stakes in lowest terms, so that equal stake is 1 each whatever its unit. The sets that are a
/// quorum, or that may be faulty, stay the same.
#[derive(Clone, Debug)]
pub struct Weights {
    /// The weights lie end to end on a line, and these are where each one ends.
    ends: Arc<[u128]>,
}

/// A code with one shard for each validator, of which any `needed` give the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ErasureCode {
    pub shards: usize,
    pub needed: usize,
}

impl ErasureCode {
    /// The code of a committee with equal stake: n - 2f of n.
    pub fn among_equals(validators: usize) -> Self {
        Self {
            shards: validators,
            needed: validators - 2 * ((validators - 1) / 3),
        }
    }

    /// The size of all shards, as a multiple of what they encode.
    pub fn expansion(self) -> f64 {
        self.shards as f64 / self.needed as f64
    }
}

pub(crate) fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Weights {
    pub fn new(stakes: &[u128]) -> Self {
        let unit = stakes.iter().copied().fold(0, gcd).max(1);
        let ends = stakes.iter().scan(0, |end, stake| {
            *end += stake / unit;
            Some(*end)
        });
        Self {
            ends: ends.collect(),
        }
    }

    pub fn size(&self) -> usize {
        self.ends.len()
    }

    pub fn of(&self, validator: usize) -> u128 {
        let start = validator.checked_sub(1).map_or(0, |last| self.ends[last]);
        self.ends[validator] - start
    }

    pub fn total(&self) -> u128 {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn are_equal(&self) -> bool {
        self.total() == self.size() as u128
    }

    /// f: the most weight that may be faulty.
    pub fn tolerated(&self) -> u128 {
        self.total().saturating_sub(1) / 3
    }

    /// n - f.
    pub fn quorum(&self) -> u128 {
        self.total() - self.tolerated()
    }

    /// The validator whose stretch of the line holds `position`, which must be below the total.
    pub fn owner(&self, position: u128) -> usize {
        self.ends.partition_point(|end| *end <= position)
    }

    /// The owner of the position that is `fraction` / 2^64 along the line. A random `fraction`
    /// picks each validator with the chance of its share.
    pub fn pick(&self, fraction: u64) -> usize {
        // The whole product has up to 187 bits, so it is taken in two halves.
        let fraction = u128::from(fraction);
        let high = self.total() >> 64;
        let low = self.total() & u128::from(u64::MAX);
        self.owner(high * fraction + ((low * fraction) >> 64))
    }

    /// The code that the correct members of any quorum can decode. They hold n - 2f of the weight,
    /// and may be the heaviest validators.
    pub fn erasure_code(&self) -> ErasureCode {
        let correct = self.quorum() - self.tolerated();
        ErasureCode {
            shards: self.size(),
            needed: self.heads_to_reach(correct, |validator| Reverse(self.of(validator))),
        }
    }

    /// The most validators that it can take to make a quorum.
    pub fn most_signers(&self) -> usize {
        self.heads_to_reach(self.quorum(), |validator| self.of(validator))
    }

    /// How many validators make a quorum on average, when their votes come in a random order.
    pub fn usual_signers(&self) -> usize {
        let in_order = |order: usize| {
            self.heads_to_reach(self.quorum(), |validator| {
                let input = [order as u64, validator as u64].map(u64::to_be_bytes);
                *blake3::hash(input.as_flattened()).as_bytes()
            })
        };
        let sum: usize = (0..ARRIVAL_ORDERS).map(in_order).sum();
        (sum + ARRIVAL_ORDERS / 2) / ARRIVAL_ORDERS
    }

    /// How many validators it takes to hold `weight`, when they come by rising `rank`.
    fn heads_to_reach<K: Ord>(&self, weight: u128, rank: impl Fn(usize) -> K) -> usize {
        let mut validators = Vec::from_iter(0..self.size());
        validators.sort_by_cached_key(|validator| rank(*validator));
        let mut held = 0;
        let needed = validators.into_iter().take_while(|validator| {
            let is_short = held < weight;
            held += self.of(*validator);
            is_short
        });
        needed.count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quantity::Stake;

    #[test]
    fn equal_stake_of_any_size_counts_as_heads() {
        for size in 4..40 {
            let weights = Weights::new(&vec![Stake::MAX_UNITS; size]);
            let quorum = size - (size - 1) / 3;
            assert!(weights.are_equal());
            assert_eq!(weights.erasure_code(), ErasureCode::among_equals(size));
            assert_eq!(weights.most_signers(), quorum);
            assert_eq!(weights.usual_signers(), quorum);
        }
    }

    #[test]
    fn heavy_validators_bound_the_code_and_light_ones_the_certificate() {
        // f is 9, a quorum is 21, and its correct members hold 12.
        let weights = Weights::new(&[1, 9, 1, 9, 1, 8, 1]);
        assert_eq!(weights.erasure_code().needed, 2);
        assert_eq!(weights.most_signers(), 6);
    }

    #[test]
    fn a_pick_is_exact_at_the_largest_stakes() {
        let mut stakes = vec![Stake::MAX_UNITS; 1_000];
        stakes[999] -= 1;
        let weights = Weights::new(&stakes);
        let picks = [0, (1 << 63) - 1, 1 << 63, (1 << 63) + 1, u64::MAX];
        // The middle of the line is half a unit before the end of validator 499.
        assert_eq!(picks.map(|it| weights.pick(it)), [0, 499, 499, 500, 999]);
    }
}
