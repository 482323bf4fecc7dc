//! When each transaction is due. Times count from the start of load.

use std::{ops::Range, time::Duration};

use quorumbench_experiment::spec::Spec;
use serde::{Deserialize, Serialize};

const NANOS: u128 = 1_000_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    pub window: Range<Duration>,
    pub drain_end: Duration,
    /// The end of the longest extension, at which load stops.
    pub end: Duration,
    /// A transaction that its validator has not taken this long after it was due is rejected.
    pub patience: Duration,
}

impl Timing {
    pub fn of(spec: &Spec) -> Self {
        let window = spec.warmup.0..spec.warmup.0 + spec.duration.0;
        Self {
            drain_end: window.end + spec.drain(),
            end: window.end + spec.longest_extension(),
            window,
            // One silent leader must not turn waiting transactions into rejected ones.
            patience: spec.protocol.timeout.0.max(Duration::from_secs(2)),
        }
    }
}

/// One validator's share of evenly spaced transactions, which go to the validators in turn.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    pub rate: u64,
    pub validators: usize,
    pub validator: usize,
}

impl Schedule {
    /// When this validator's transaction `number` is due.
    pub fn due(&self, number: u64) -> Duration {
        let turn = number * self.validators as u64 + self.validator as u64;
        Duration::new(turn / self.rate, (turn % self.rate * NANOS as u64 / self.rate) as u32)
    }

    /// How many are due before `time`.
    pub fn due_before(&self, time: Duration) -> u64 {
        let turns = (time.as_nanos() * u128::from(self.rate)).div_ceil(NANOS) as u64;
        turns.saturating_sub(self.validator as u64).div_ceil(self.validators as u64)
    }
}
