//! Counts validators, each once. The coin and the erasure code cannot weigh them, so stake is equal here.

use quorumbench_crypto::Committee;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quorums {
    pub size: usize,
    /// f.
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

/// Only a validator's first vote counts.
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
    /// Gives the votes for `value` with this one, or 0 if this one does not count.
    pub fn add(&mut self, voter: usize, value: V) -> usize {
        if !self.voters.insert(voter) {
            return 0;
        }
        let place = self
            .counts
            .iter()
            .position(|(known, _)| *known == value)
            .unwrap_or(self.counts.len());
        self.counts
            .extend((place == self.counts.len()).then_some((value, 0)));
        self.counts[place].1 += 1;
        self.counts[place].1
    }
}
