//! Joins a batch's times, which its validator took, with the due times of its transactions.

use std::time::Duration;

use quorumbench_contract::BatchTimes;
use quorumbench_results::{SignatureTime, StageTotals, Stages};

/// A batch's times as a client received them.
#[derive(Clone, Copy, Debug)]
pub struct TimedBatch {
    pub times: BatchTimes,
    /// When the notice arrived, on the validator's clock.
    pub received: Duration,
}

/// Divides the time that each transaction of one batch spent before the batch was ready. An age is
/// the microseconds from some moment until the notice arrived, so a latency is a due time's age.
pub(super) struct BatchSplit {
    batch: TimedBatch,
    opened_age: u64,
    ready_age: u64,
    /// From due until read, as measured on the batch's last transaction. It holds the generator's
    /// lateness, the way to the validator, and the wait before a client fails over.
    lag: u64,
    in_window: Sums,
    outside: Sums,
}

/// Over some transactions, in microseconds.
#[derive(Clone, Copy, Default)]
struct Sums {
    transactions: u64,
    until_read: u64,
    until_ready: u64,
    /// A batch that is ready may go on filling. These transactions missed that much of its wait.
    after_ready: u64,
}

impl BatchSplit {
    pub fn new(batch: TimedBatch, last_latency: Duration) -> Self {
        let TimedBatch { times, received } = batch;
        let opened_age = received.saturating_sub(times.opened);
        let last_read_age = opened_age.saturating_sub(times.reading);
        Self {
            batch,
            opened_age: opened_age.as_micros() as u64,
            ready_age: opened_age.saturating_sub(times.batching).as_micros() as u64,
            lag: last_latency.saturating_sub(last_read_age).as_micros() as u64,
            in_window: Sums::default(),
            outside: Sums::default(),
        }
    }

    pub fn add(&mut self, latency_micros: u64, is_in_window: bool) {
        let read_age = latency_micros.saturating_sub(self.lag).min(self.opened_age);
        let sums = if is_in_window {
            &mut self.in_window
        } else {
            &mut self.outside
        };
        sums.transactions += 1;
        sums.until_read += latency_micros - read_age;
        sums.until_ready += read_age.saturating_sub(self.ready_age);
        sums.after_ready = sums
            .after_ready
            .saturating_add(self.ready_age.saturating_sub(read_age));
    }

    pub fn in_window(&self) -> StageTotals {
        self.totals(self.in_window)
    }

    pub fn outside_window(&self) -> StageTotals {
        self.totals(self.outside)
    }

    fn totals(&self, sums: Sums) -> StageTotals {
        let TimedBatch { times, received } = self.batch;
        let ms = |micros: u64| micros as f64 / 1e3;
        let for_each = |time: Duration| 1e3 * time.as_secs_f64() * sums.transactions as f64;
        let way_back = received.saturating_sub(times.announced);
        let signatures = times.signatures.unwrap_or_default();
        StageTotals {
            timed: sums.transactions,
            stages_ms: Stages {
                admission: ms(sums.until_read) + for_each(times.admission),
                batching: ms(sums.until_ready),
                inclusion: (for_each(times.inclusion) - ms(sums.after_ready)).max(0.0),
                agreement: for_each(times.agreement),
                execution: for_each(times.execution + way_back),
            },
            with_signatures: times.signatures.map_or(0, |_| sums.transactions),
            signatures_ms: SignatureTime {
                signing: for_each(signatures.signing),
                verifying: for_each(signatures.verifying),
            },
        }
    }
}
