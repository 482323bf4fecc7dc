//! The figures of a trial, worked out alike for real and simulated ones.

use std::collections::BTreeSet;

use quorumbench_experiment::{
    quantity::Rate,
    results::{Measurement, Series},
};
use quorumbench_load::{Tally, Timing};

use super::usage::{self, Snapshot};
use crate::judge::Observed;

pub struct Outcome {
    pub measurement: Measurement,
    pub tally: Tally,
    pub series: Series,
}

/// All that is counted and needs no judging. The snapshots are from the two ends of the window and from the end of load.
pub(crate) fn count(observed: &Observed, [before, after, last]: [&Snapshot; 3]) -> Measurement {
    let Observed { spec, tally, faults, now, .. } = *observed;
    let byzantine = spec.byzantine();
    let correct = last.statuses.iter().enumerate().filter(|(validator, _)| !byzantine.contains(validator));
    let shares = correct.clone().filter_map(|(_, status)| status.least_correct_share);
    let blocklisted = BTreeSet::from_iter(correct.flat_map(|(_, status)| &status.blocklist).copied());
    let window_seconds = spec.duration.0.as_secs_f64();
    Measurement {
        window_seconds: Some(window_seconds),
        extension_seconds: Some(now.saturating_sub(Timing::of(spec).window.end).as_millis() as f64 / 1e3),
        offered_tps: match spec.load.rate {
            Rate::Fixed(rate) => rate,
            Rate::Search | Rate::ClosedLoop => (tally.transactions.offered as f64 / window_seconds).round() as u64,
        },
        latency_ms: tally.latency_ms(),
        transactions: Some(tally.transactions),
        peak_rss_bytes: last.statuses.iter().map(|status| status.peak_rss_bytes).max().filter(|bytes| *bytes > 0),
        // Another image need not say.
        blocklisted: (spec.image.is_none() || !blocklisted.is_empty()).then(|| blocklisted.into_iter().collect()),
        least_correct_share: shares.reduce(f64::min).filter(|_| !byzantine.is_empty()),
        faults: faults.into(),
        ..usage::between(before, after)
    }
}
