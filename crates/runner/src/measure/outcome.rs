//! The figures of a trial, worked out alike for real and simulated ones.

use std::collections::BTreeSet;

use quorumbench_experiment::{
    quantity::Rate,
    results::{FaultReport, Measurement, Series},
    spec::Spec,
};
use quorumbench_load::{Tally, Timing};

use super::usage::{self, Snapshot};
use crate::judge::{Evidence, judge};

pub struct Outcome {
    pub measurement: Measurement,
    pub tally: Tally,
    pub series: Series,
}

impl Outcome {
    /// The snapshots are from the two ends of the window and from the end of the drain.
    pub(crate) fn new(
        spec: &Spec,
        offered_tps: u64,
        tally: Tally,
        mut series: Series,
        [before, after, last]: [&Snapshot; 3],
        mut faults: Vec<FaultReport>,
    ) -> Self {
        for (number, fault) in faults.iter_mut().enumerate() {
            fault.recovery_ms = tally.recovery(number).map(|time| 1e3 * time.as_secs_f64());
        }
        let byzantine = spec.byzantine();
        let correct = last.statuses.iter().enumerate().filter(|(validator, _)| !byzantine.contains(validator));
        let shares = correct.clone().filter_map(|(_, status)| status.least_correct_share);
        let blocklisted = BTreeSet::from_iter(correct.flat_map(|(_, status)| &status.blocklist).copied());
        let issued = tally.transactions.offered as f64 / spec.duration.0.as_secs_f64();
        series.distribution = tally.distribution();
        let measurement = Measurement {
            offered_tps: if spec.load.rate == Rate::ClosedLoop { issued.round() as u64 } else { offered_tps },
            throughput_tps: Some(tally.committed_in_window as f64 / spec.duration.0.as_secs_f64()),
            latency_ms: tally.latency_ms(),
            transactions: Some(tally.transactions),
            peak_rss_bytes: last.statuses.iter().map(|status| status.peak_rss_bytes).max().filter(|bytes| *bytes > 0),
            longest_gap_ms: Some(tally.longest_gap(&Timing::of(spec).window).as_millis() as f64),
            // Another image need not say.
            blocklisted: (spec.image.is_none() || !blocklisted.is_empty()).then(|| blocklisted.into_iter().collect()),
            least_correct_share: shares.reduce(f64::min).filter(|_| !byzantine.is_empty()),
            faults,
            ..usage::between(before, after)
        };
        Self { measurement, tally, series }
    }

    pub(crate) fn judged(mut self, spec: &Spec, divergence: Option<String>, network_fault: Option<String>) -> Self {
        let Self { measurement, tally, series } = &self;
        let verdict = judge(&Evidence { spec, tally, series, measurement, divergence, network_fault });
        (self.measurement.status, self.measurement.reason) = verdict;
        self
    }
}
