//! Deals the shares of the coin's threshold key by stake.
//!
//! A threshold key counts shares, so stake has to be rounded to a few of them. The rounding is that
//! of Swiper (Tonkikh and Freitas, 2024). It may favour some validators, but never so much that f
//! of the stake has half of the shares.

use std::ops::Range;

use super::Weights;

/// Which shares each validator holds. With equal stake, validator i holds share i.
#[derive(Clone, Debug)]
pub struct CoinShares {
    /// Each validator's first share, and then the number of shares.
    starts: Vec<usize>,
    /// The most shares that validators with at most f of the stake hold.
    pub most_faulty: usize,
}

impl CoinShares {
    /// As many shares as validators if that is sound, and otherwise a third more, which Swiper
    /// proves to be enough for any stakes.
    pub fn new(weights: &Weights) -> Self {
        let few = Self::deal(weights, weights.size());
        if few.most_faulty < few.threshold() {
            few
        } else {
            Self::deal(weights, (4 * weights.size()).div_ceil(3))
        }
    }

    pub fn total(&self) -> usize {
        self.starts.last().copied().unwrap_or(0)
    }

    /// How many shares toss the coin. It is the most that every quorum is sure to hold.
    pub fn threshold(&self) -> usize {
        self.total() - self.most_faulty
    }

    /// `None` for anyone who is not a member. A light member may hold no share.
    pub fn of(&self, validator: usize) -> Option<Range<usize>> {
        Some(*self.starts.get(validator)?..*self.starts.get(validator + 1)?)
    }

    /// Gives each validator ⌊s × weight + 1/3⌋ shares, and raises s until there are `total`.
    fn deal(weights: &Weights, total: usize) -> Self {
        let mut counts = vec![0; weights.size()];
        for _ in 0..total {
            // A validator's next share is due at s = (count + 2/3) / weight. These products stay
            // below 4,004 times the largest stake, and so fit.
            let due = |validator: usize| 3 * counts[validator] as u128 + 2;
            let next = (0..weights.size())
                .min_by(|a, b| (due(*a) * weights.of(*b)).cmp(&(due(*b) * weights.of(*a))));
            if let Some(validator) = next {
                counts[validator] += 1;
            }
        }
        let mut starts = vec![0];
        for count in &counts {
            starts.push(starts[starts.len() - 1] + count);
        }
        Self {
            starts,
            most_faulty: most_within_f(weights, &counts, total),
        }
    }
}

/// Solves the knapsack problem exactly: the most shares that fit into f of the weight.
fn most_within_f(weights: &Weights, counts: &[usize], total: usize) -> usize {
    // By a number of shares, the least weight that holds exactly so many.
    let mut lightest = vec![u128::MAX; total + 1];
    lightest[0] = 0;
    for (validator, count) in counts.iter().enumerate() {
        let weight = weights.of(validator);
        for shares in (*count..=total).rev() {
            let with_it = lightest[shares - count].saturating_add(weight);
            lightest[shares] = lightest[shares].min(with_it);
        }
    }
    let fits = |weight: &u128| *weight <= weights.tolerated();
    lightest.iter().rposition(fits).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quantity::Stake;

    #[test]
    fn equal_stake_gives_one_share_each_and_needs_a_quorum() {
        for size in 4..40 {
            let shares = CoinShares::new(&Weights::new(&vec![7; size]));
            assert!((0..size).all(|member| shares.of(member) == Some(member..member + 1)));
            assert_eq!(shares.threshold(), size - (size - 1) / 3);
        }
    }

    #[test]
    fn every_quorum_can_toss_and_no_faulty_set_can() {
        let mut with_more_shares = 0;
        for seed in 0..4_000u32 {
            let random = *blake3::hash(&seed.to_be_bytes()).as_bytes();
            let size = 4 + usize::from(random[0] % 6);
            let stake = |byte: &u8| 1 + u128::from(*byte).pow(1 + seed % 4);
            let weights = Weights::new(&Vec::from_iter(random[1..=size].iter().map(stake)));
            let shares = CoinShares::new(&weights);
            with_more_shares += usize::from(shares.total() > size);
            let mut most_faulty = 0;
            for set in 0..1 << size {
                let members = (0..size).filter(|member| set >> member & 1 == 1);
                let weight: u128 = members.clone().map(|member| weights.of(member)).sum();
                let held = members.flat_map(|it| shares.of(it)).flatten().count();
                assert!(weight < weights.quorum() || held >= shares.threshold());
                if weight <= weights.tolerated() {
                    most_faulty = most_faulty.max(held);
                }
            }
            assert_eq!(most_faulty, shares.most_faulty, "{weights:?}");
            assert!(most_faulty < shares.threshold(), "{weights:?}");
        }
        assert!(with_more_shares > 0);
    }

    #[test]
    fn the_largest_stakes_do_not_overflow() {
        let mut stakes = vec![1; 1_000];
        stakes[..2].fill(Stake::MAX_UNITS);
        let shares = CoinShares::new(&Weights::new(&stakes));
        assert_eq!(shares.of(1), Some(500..1_000));
        assert_eq!(shares.threshold(), 1_000);
    }
}
