//! When each transaction of an open loop is due. Times count from the start of load.
//!
//! A due time is worked out in three steps, each of which can also be run backwards, so nothing is
//! stored for each transaction:
//!
//! 1. The arrivals give a transaction's number a position in its validator's own stream.
//! 2. The validator's [`Share`] makes that a position in the whole committee's load.
//! 3. The [`RateProfile`] says when that much load has been offered.

use std::{sync::Arc, time::Duration};

use quorumbench_spec::rates::{PARTS_PER_TRANSACTION, RateProfile};

use crate::{pace::NEVER, poisson::Poisson};

/// The mean distance between two positions in a validator's stream.
pub(crate) const MEAN_GAP: u64 = 1 << 16;

/// One validator's part of the load.
pub struct Schedule {
    profile: Arc<RateProfile>,
    share: Share,
    /// `None` for even arrivals.
    poisson: Option<Poisson>,
}

/// A validator gets `weight` of every `total` transactions.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    weight: u64,
    total: u64,
    /// Delays its stream by `offset / total` of a gap, so that the validators take turns.
    offset: u64,
}

impl Share {
    pub fn of_each(weights: &[u64]) -> Vec<Self> {
        let total: u64 = weights.iter().sum();
        let takers = weights.iter().filter(|weight| **weight > 0).count() as u64;
        let mut place = 0;
        let share = |&weight: &u64| {
            let offset = total * place / takers;
            place += u64::from(weight > 0);
            Self {
                weight,
                total,
                offset,
            }
        };
        weights.iter().map(share).collect()
    }

    /// The parts of transactions that the committee is offered before this position.
    fn offered_before(self, position: u64) -> u128 {
        let scaled = u128::from(position) * u128::from(self.total) + self.scaled_offset();
        scaled * PARTS_PER_TRANSACTION / u128::from(self.weight * MEAN_GAP)
    }

    /// The first position before which at least `offered` parts are offered.
    fn position_after(self, offered: u128) -> u64 {
        let scaled = (offered * u128::from(self.weight * MEAN_GAP)).div_ceil(PARTS_PER_TRANSACTION);
        let position = scaled.saturating_sub(self.scaled_offset());
        position.div_ceil(self.total.into()) as u64
    }

    fn scaled_offset(self) -> u128 {
        (self.offset * MEAN_GAP).into()
    }
}

impl Schedule {
    pub(crate) fn new(profile: Arc<RateProfile>, share: Share, poisson: Option<Poisson>) -> Self {
        Self {
            profile,
            share,
            poisson,
        }
    }

    /// When this validator's transaction `number` is due.
    pub fn due(&self, number: u64) -> Duration {
        if self.share.weight == 0 {
            return NEVER;
        }
        let position = match &self.poisson {
            Some(poisson) => poisson.position(number),
            None => number * MEAN_GAP,
        };
        let offered = self.share.offered_before(position);
        self.profile.time_of(offered).min(NEVER)
    }

    /// How many are due before `time`.
    pub fn due_before(&self, time: Duration) -> u64 {
        let position = self.share.position_after(self.profile.offered_before(time));
        match &self.poisson {
            Some(poisson) => poisson.count_before(position),
            None => position.div_ceil(MEAN_GAP),
        }
    }
}
