//! The size of each transaction, which follows from its id. The sizes of a mix are spread evenly
//! over the ids, so that any stretch of the load has the shares that were asked for.

use std::ops::Range;

use quorumbench_spec::{Load, limits::LENGTH_PREFIX_BYTES};

/// All sizes here include the length prefix.
#[derive(Clone)]
pub struct Sizes {
    /// Each size but the last, with its share of the ids that those before it leave, times 2^64.
    leading: Vec<(u64, u64)>,
    last: u64,
    mean: u64,
}

impl Sizes {
    pub fn of(load: &Load) -> Self {
        let prefix = LENGTH_PREFIX_BYTES as u64;
        let mut mix = load.size_mix();
        mix.retain(|part| part.share.0 > 0);
        let mut shares_left: u64 = mix.iter().map(|part| part.share.0).sum();
        let last = mix.pop().map_or(load.transaction_size, |part| part.size);
        let mut leading = Vec::new();
        for part in mix {
            let fraction = (u128::from(part.share.0) << 64) / u128::from(shares_left);
            leading.push((prefix + part.size.0, fraction as u64));
            shares_left -= part.share.0;
        }
        Self {
            leading,
            last: prefix + last.0,
            mean: prefix + load.mean_bytes().round() as u64,
        }
    }

    pub fn mean(&self) -> u64 {
        self.mean
    }

    pub fn bytes(&self, ids: &Range<u64>) -> u64 {
        let mut left = ids.clone();
        let mut bytes = 0;
        for (size, fraction) in &self.leading {
            let taken_below = |id: u64| ((u128::from(id) * u128::from(*fraction)) >> 64) as u64;
            let taken = taken_below(left.start)..taken_below(left.end);
            bytes += (taken.end - taken.start) * size;
            left = left.start - taken.start..left.end - taken.end;
        }
        bytes + (left.end - left.start) * self.last
    }

    /// The most transactions from `first` on that fit into `bytes`.
    pub fn count_within(&self, first: u64, bytes: u64) -> u64 {
        if self.leading.is_empty() {
            return bytes / self.last;
        }
        // A bisection: `fitting` fit, and `too_many` do not.
        let mut fitting = 0;
        let mut too_many = bytes / LENGTH_PREFIX_BYTES as u64 + 1;
        while too_many - fitting > 1 {
            let count = fitting.midpoint(too_many);
            if self.bytes(&(first..first + count)) <= bytes {
                fitting = count;
            } else {
                too_many = count;
            }
        }
        fitting
    }

    /// The fewest transactions from `first` on that make at least `bytes`, which must not be 0.
    pub fn count_to_fill(&self, first: u64, bytes: u64) -> u64 {
        self.count_within(first, bytes - 1) + 1
    }
}
