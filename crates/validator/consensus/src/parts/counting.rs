//! Counts validators, each once. It ignores stake, so it suits only protocols that need equal
//! stake, as those with a coin or an erasure code do. [`super::collector`] weighs stake.

use quorumbench_crypto::Committee;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quorums {
    pub size: usize,
    /// f, the most validators that may be faulty.
    pub tolerated: usize,
    /// n - f.
    pub quorum: usize,
}

impl Quorums {
    pub fn of(committee: &Committee) -> Self {
        let size = committee.size();
        let quorum = committee.quorum().div_ceil(committee.stake(0)) as usize;
        Self {
            size,
            tolerated: (size - 1) / 3,
            quorum,
        }
    }
}

/// A set of validators.
#[derive(Clone, Default)]
pub(crate) struct Voters {
    bits: Vec<u64>,
    count: usize,
}

impl Voters {
    /// Returns whether `voter` is new.
    pub fn insert(&mut self, voter: usize) -> bool {
        let is_new = !self.contains(voter);
        if is_new {
            self.bits.resize(self.bits.len().max(voter / 64 + 1), 0);
            self.bits[voter / 64] |= 1 << (voter % 64);
            self.count += 1;
        }
        is_new
    }

    pub fn contains(&self, voter: usize) -> bool {
        self.bits
            .get(voter / 64)
            .is_some_and(|word| word >> (voter % 64) & 1 == 1)
    }

    pub fn count(&self) -> usize {
        self.count
    }
}

/// The votes for each value. Only a validator's first vote counts.
#[derive(Clone)]
pub(crate) struct Votes<V> {
    voters: Voters,
    counts: Vec<(V, usize)>,
}

impl<V> Default for Votes<V> {
    fn default() -> Self {
        Self {
            voters: Voters::default(),
            counts: Vec::new(),
        }
    }
}

impl<V: PartialEq> Votes<V> {
    /// Returns how many votes `value` now has, or 0 if this one does not count.
    pub fn add(&mut self, voter: usize, value: V) -> usize {
        if !self.voters.insert(voter) {
            return 0;
        }
        if let Some((_, count)) = self.counts.iter_mut().find(|(known, _)| *known == value) {
            *count += 1;
            return *count;
        }
        self.counts.push((value, 1));
        1
    }
}
