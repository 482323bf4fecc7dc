//! Counts what happened to the transactions of a trial. Tallies add up across validators and load
//! generators.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use crate::{Failovers, Latency, LatencyOfAll, LoadSample, PhaseName, StageTotals, Transactions};

/// The resolution of the time series.
pub const INTERVAL: Duration = Duration::from_millis(500);

/// The resolution of the gaps between commits.
pub const SLOT: Duration = Duration::from_millis(10);
/// The number of slots in an interval.
pub const SLOTS: u128 = INTERVAL.as_millis() / SLOT.as_millis();

/// Unless a field says otherwise, it counts the transactions that were due in the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    pub transactions: Transactions,
    /// Transactions that were sent late, or never, by the generator's own fault.
    pub late: u64,
    /// Ids that were announced as committed twice, or were never sent. This covers the whole trial.
    pub spurious: u64,
    /// For each fault episode, the longest that a validator took to commit a transaction that was
    /// due after the episode's mark. It is [`Duration::MAX`] while some validator has not.
    pub recoveries: BTreeMap<usize, Duration>,
    /// Maps the upper bound of each histogram bucket, in microseconds, to its count.
    pub latencies: BTreeMap<u64, u64>,
    pub intervals: Vec<Interval>,
    #[serde(default)]
    pub stages: StageTotals,
    /// `None` unless clients fail over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failovers: Option<Failovers>,
    /// Empty unless the window has several phases. Each has only its `transactions` and `latencies`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub phases: BTreeMap<PhaseName, Tally>,
}

/// The counts for one [`INTERVAL`] of a trial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interval {
    pub commits: u64,
    /// A bit for each [`SLOT`] that had a commit, the first in the lowest.
    pub busy_slots: u64,
    /// How many of the transactions that were due in this interval have committed.
    pub resolved: u64,
    /// The sum of the latencies of the `resolved` transactions.
    pub latency_micros: u64,
    /// How many of the transactions that were due in this interval the committee has to commit: all
    /// but the unreachable and the lost. It is 0 in a closed loop, which can have no backlog.
    pub owed: u64,
    /// How many `owed` transactions were given up because their validator pushed back.
    pub rejected: u64,
    /// The commits of owed transactions in this interval, whenever they were due.
    pub paid: u64,
}

impl Interval {
    /// The start of each slot that had a commit, from the start of the interval.
    pub fn commit_times(self) -> impl DoubleEndedIterator<Item = Duration> {
        (0..SLOTS as u32)
            .filter(move |slot| self.busy_slots >> slot & 1 == 1)
            .map(|slot| SLOT * slot)
    }
}

/// An empty histogram whose buckets are at most a thousandth of their value wide.
pub fn histogram() -> Histogram<u64> {
    Histogram::new(3).unwrap_or_else(|error| unreachable!("three digits are in range: {error}"))
}

impl Tally {
    /// The interval that holds `time`, which is added if it is missing.
    pub fn interval(&mut self, time: Duration) -> &mut Interval {
        let index = (time.as_millis() / INTERVAL.as_millis()) as usize;
        if index >= self.intervals.len() {
            self.intervals.resize(index + 1, Interval::default());
        }
        &mut self.intervals[index]
    }

    /// The tally of all of their load together.
    pub fn sum<'a>(tallies: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for tally in tallies {
            sum.add(tally);
        }
        sum
    }

    fn add(&mut self, other: &Self) {
        self.transactions += other.transactions;
        self.late += other.late;
        self.stages += other.stages;
        self.spurious += other.spurious;
        if let Some(theirs) = other.failovers {
            let ours = self.failovers.get_or_insert_default();
            ours.resent += theirs.resent;
            ours.duplicates += theirs.duplicates;
        }
        for (episode, theirs) in &other.recoveries {
            let ours = self.recoveries.entry(*episode).or_default();
            *ours = (*ours).max(*theirs);
        }
        for (name, theirs) in &other.phases {
            self.phases.entry(*name).or_default().add(theirs);
        }
        self.add_latencies(&other.latencies);
        for (index, theirs) in other.intervals.iter().enumerate() {
            let ours = self.interval(INTERVAL * index as u32);
            ours.commits += theirs.commits;
            ours.busy_slots |= theirs.busy_slots;
            ours.resolved += theirs.resolved;
            ours.latency_micros += theirs.latency_micros;
            ours.owed += theirs.owed;
            ours.rejected += theirs.rejected;
            ours.paid += theirs.paid;
        }
    }

    /// One walk through both, since a large committee has hundreds of tallies with the same buckets.
    fn add_latencies(&mut self, theirs: &BTreeMap<u64, u64>) {
        let mut ours = self.latencies.iter_mut().peekable();
        let mut new = Vec::new();
        for (bound, count) in theirs {
            while ours.next_if(|(own, _)| *own < bound).is_some() {}
            match ours.next_if(|(own, _)| *own == bound) {
                Some((_, sum)) => *sum += count,
                None => new.push((*bound, *count)),
            }
        }
        self.latencies.extend(new);
    }

    fn latency_histogram(&self) -> Histogram<u64> {
        let mut latencies = histogram();
        for (bound, count) in &self.latencies {
            // The histogram grows to fit, so this cannot fail.
            _ = latencies.record_n(*bound, *count);
        }
        latencies
    }

    /// Quantiles with their latency in milliseconds. There are thirty for each further nine (90%,
    /// 99%, 99.9%), as far as there are enough transactions to tell them apart.
    pub fn distribution(&self) -> Vec<(f64, f64)> {
        let latencies = self.latency_histogram();
        let tails = (0..=150).map(|step| 10f64.powf(-f64::from(step) / 30.0));
        let quantiles = tails
            .take_while(|tail| tail * latencies.len() as f64 >= 1.0)
            .map(|tail| 1.0 - tail);
        quantiles
            .map(|quantile| (quantile, latencies.value_at_quantile(quantile) as f64 / 1e3))
            .collect()
    }

    pub fn latency_ms(&self) -> Option<Latency> {
        let latencies = self.latency_histogram();
        let at = |quantile| latencies.value_at_quantile(quantile) as f64 / 1e3;
        if latencies.is_empty() {
            return None;
        }
        Some(Latency {
            mean: latencies.mean() / 1e3,
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
            max: at(1.0),
        })
    }

    /// The latency if the missing transactions count as later than all that committed.
    pub fn latency_of_all_ms(&self) -> LatencyOfAll {
        const MIN_SHARE_FOR_MEAN: f64 = 0.99;
        let latencies = self.latency_histogram();
        let all = latencies.len() + self.transactions.missing();
        let committed_share = latencies.len() as f64 / all.max(1) as f64;
        let at = |quantile: f64| {
            (quantile <= committed_share)
                .then(|| latencies.value_at_quantile(quantile / committed_share) as f64 / 1e3)
        };
        LatencyOfAll {
            mean: (committed_share >= MIN_SHARE_FOR_MEAN).then(|| latencies.mean() / 1e3),
            p50: at(0.5),
            p90: at(0.9),
            p99: at(0.99),
        }
    }

    /// The commits in `time`. An interval that it cuts counts in proportion.
    pub fn commits_in(&self, time: &Range<Duration>) -> f64 {
        let part = |(index, interval): (usize, &Interval)| {
            let start = INTERVAL * index as u32;
            let end = time.end.min(start + INTERVAL);
            let overlap = end.saturating_sub(time.start.max(start));
            interval.commits as f64 * overlap.div_duration_f64(INTERVAL)
        };
        self.intervals.iter().enumerate().map(part).sum()
    }

    /// `None` while some validator has not committed since that mark.
    pub fn recovery(&self, mark: usize) -> Option<Duration> {
        self.recoveries
            .get(&mark)
            .copied()
            .filter(|time| *time < Duration::MAX)
    }

    /// The times between commits, from the start of load to `end`. The last is still open then.
    pub fn gaps(&self, end: Duration) -> impl Iterator<Item = Range<Duration>> {
        let commits = self
            .intervals
            .iter()
            .enumerate()
            .flat_map(|(index, interval)| {
                interval
                    .commit_times()
                    .map(move |offset| INTERVAL * index as u32 + offset)
            });
        let ends = commits.take_while(move |time| *time < end).chain([end]);
        ends.scan(Duration::ZERO, |last, time| {
            let gap = *last..time;
            *last = time;
            Some(gap)
        })
    }

    /// One sample for each whole interval before `end`.
    pub fn series(&self, end: Duration) -> Vec<LoadSample> {
        let sample = |index: usize| {
            let interval = self.intervals.get(index).copied().unwrap_or_default();
            let mean = || interval.latency_micros as f64 / interval.resolved as f64 / 1e3;
            LoadSample {
                seconds: INTERVAL.as_secs_f64() * (index as f64 + 0.5),
                committed_tps: interval.commits as f64 / INTERVAL.as_secs_f64(),
                mean_latency_ms: (interval.resolved > 0).then(mean),
            }
        };
        (0..(end.as_millis() / INTERVAL.as_millis()) as usize)
            .map(sample)
            .collect()
    }
}
