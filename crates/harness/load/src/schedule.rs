//! When each transaction is due. Times count from the start of load.

use std::time::Duration;

const NANOS_PER_SECOND: u128 = 1_000_000_000;

/// One validator's share of evenly spaced transactions, which go to the validators in turn.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// Transactions a second, over the whole committee.
    pub rate: u64,
    pub validators: usize,
    pub validator: usize,
}

impl Schedule {
    /// When this validator's transaction `number` is due.
    pub fn due(&self, number: u64) -> Duration {
        let turn = number * self.validators as u64 + self.validator as u64;
        Duration::new(
            turn / self.rate,
            (turn % self.rate * NANOS_PER_SECOND as u64 / self.rate) as u32,
        )
    }

    /// How many are due before `time`.
    pub fn due_before(&self, time: Duration) -> u64 {
        let turns = (time.as_nanos() * u128::from(self.rate)).div_ceil(NANOS_PER_SECOND) as u64;
        turns
            .saturating_sub(self.validator as u64)
            .div_ceil(self.validators as u64)
    }
}
