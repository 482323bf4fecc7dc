//! Counts one validator's load by the phase in which it was due.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use hdrhistogram::Histogram;
use quorumbench_results::{
    PhaseName, Transactions,
    tally::{Tally, histogram},
};

use super::buckets;

#[derive(Default)]
pub(super) struct Phases {
    /// In order. Empty unless there are several, since the window's own tally would do for one.
    stretches: Vec<Stretch>,
    latencies: BTreeMap<PhaseName, Histogram<u64>>,
}

struct Stretch {
    phase: PhaseName,
    time: Range<Duration>,
    /// The transactions that are due in that time.
    numbers: Range<u64>,
}

impl Phases {
    pub fn new(
        timetable: &[(PhaseName, Range<Duration>)],
        due_before: impl Fn(Duration) -> u64,
    ) -> Self {
        if timetable.len() < 2 {
            return Self::default();
        }
        let stretch = |(phase, time): &(PhaseName, Range<Duration>)| Stretch {
            phase: *phase,
            time: time.clone(),
            numbers: due_before(time.start)..due_before(time.end),
        };
        Self {
            stretches: timetable.iter().map(stretch).collect(),
            latencies: BTreeMap::new(),
        }
    }

    /// In a closed loop, the transactions below `end` have fallen due by `now`.
    pub fn released(&mut self, now: Duration, end: u64) {
        for stretch in &mut self.stretches {
            if now < stretch.time.start {
                stretch.numbers = end..end;
            } else if now < stretch.time.end {
                stretch.numbers.end = end;
            }
        }
    }

    /// Takes the latency of a transaction of the window.
    pub fn record(&mut self, number: u64, micros: u64) {
        let index = self
            .stretches
            .partition_point(|stretch| stretch.numbers.end <= number);
        if let Some(stretch) = self.stretches.get(index) {
            let latencies = self.latencies.entry(stretch.phase);
            // The histogram grows to fit, so this cannot fail.
            _ = latencies.or_insert_with(histogram).record(micros);
        }
    }

    /// `uncommitted` gives all other counts for some numbers of transactions.
    pub fn tallies(
        &self,
        uncommitted: impl Fn(&Range<u64>) -> Transactions,
    ) -> BTreeMap<PhaseName, Tally> {
        let mut tallies = BTreeMap::<_, Tally>::new();
        for stretch in &self.stretches {
            tallies.entry(stretch.phase).or_default().transactions += uncommitted(&stretch.numbers);
        }
        for (phase, latencies) in &self.latencies {
            let tally = tallies.entry(*phase).or_default();
            tally.transactions.committed = latencies.len();
            tally.latencies = buckets(latencies);
        }
        tallies
    }
}
