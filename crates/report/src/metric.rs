//! The figures that reports show, each defined once.

use quorumbench_experiment::{
    quantity::Rate,
    results::{Measurement, Run},
    spec::{RankBy, Spec},
};

#[derive(Clone, Copy)]
pub(crate) struct Metric {
    pub name: &'static str,
    /// For the head of a column.
    pub short: &'static str,
    pub unit: &'static str,
    /// A saturated run gives only a lower bound on it.
    pub is_latency: bool,
    pub more_is_better: bool,
    pub of: fn(&Run) -> Option<f64>,
}

impl Metric {
    const fn new(name: &'static str, short: &'static str, unit: &'static str, of: fn(&Run) -> Option<f64>) -> Self {
        Self { name, short, unit, is_latency: false, more_is_better: false, of }
    }

    const fn latency(name: &'static str, short: &'static str, of: fn(&Run) -> Option<f64>) -> Self {
        Self { is_latency: true, ..Self::new(name, short, "ms", of) }
    }

    pub fn ranking(rank_by: RankBy) -> Self {
        match rank_by {
            RankBy::P50 => MEDIAN,
            RankBy::P90 => Self::latency("p90 latency", "p90", |run| Some(run.measurement.latency_ms?.p90)),
            RankBy::P99 => TAIL,
            RankBy::Mean => Self::latency("mean latency", "mean", |run| Some(run.measurement.latency_ms?.mean)),
            RankBy::Throughput => THROUGHPUT,
            RankBy::LongestGap => GAP,
            RankBy::Recovery => RECOVERY,
            RankBy::Cpu => CPU,
            RankBy::CertificateBytes => CERTIFICATE,
        }
    }

    pub fn axis(&self) -> String {
        format!("{} ({})", self.name, self.unit)
    }
}

/// Where the committee sets the rate, latencies are at different loads and say little.
pub(crate) fn rank_by(spec: &Spec) -> RankBy {
    spec.rank_by.unwrap_or(if matches!(spec.load.rate, Rate::Fixed(_)) { RankBy::P50 } else { RankBy::Throughput })
}

pub(crate) const THROUGHPUT: Metric = Metric {
    more_is_better: true,
    ..Metric::new("throughput", "throughput", "tx/s", |run| run.measurement.throughput_tps)
};
pub(crate) const UNREACHABLE: Metric =
    Metric::new("load at validators that were down", "unreachable", "%", |run| run.measurement.unreachable_percent());
pub(crate) const MEDIAN: Metric = Metric::latency("median latency", "p50", |run| Some(run.measurement.latency_ms?.p50));
pub(crate) const TAIL: Metric = Metric::latency("p99 latency", "p99", |run| Some(run.measurement.latency_ms?.p99));
pub(crate) const ROUND: Metric = Metric::new("round time", "round", "ms", |run| run.measurement.round_ms);
pub(crate) const CERTIFY: Metric =
    Metric::new("leader's CPU per certificate", "certify", "ms", |run| run.measurement.certify_ms);
pub(crate) const CERTIFICATE: Metric =
    Metric::new("certificate size", "certificate", "B", |run| run.measurement.certificate_bytes);
pub(crate) const STORAGE: Metric = Metric::new("certificates stored per year", "per year", "GB", |run| {
    Measurement::certificate_bytes_per_year(&run.measurement).map(|bytes| bytes / 1e9)
});
pub(crate) const CPU: Metric = Metric::new("CPU of all validators", "CPU", "cores", |run| {
    Some(run.measurement.cpu_seconds? / run.window_seconds())
});
pub(crate) const MEMORY: Metric = Metric::new("peak memory", "memory", "MiB", |run| {
    Some(run.measurement.peak_rss_bytes? as f64 / f64::from(1 << 20))
});
pub(crate) const GAP: Metric =
    Metric::new("longest gap between commits", "longest gap", "ms", |run| run.measurement.longest_gap_ms);
pub(crate) const RECOVERY: Metric =
    Metric::new("longest time to recover", "recovery", "ms", |run| run.measurement.recovery_ms());
pub(crate) const TIMEOUTS: Metric =
    Metric::new("rounds that timed out", "timeouts", "rounds", |run| Some(run.measurement.timeouts? as f64));
pub(crate) const BLOCKLISTED: Metric = Metric::new("blocklisted validators", "blocklisted", "validators", |run| {
    Some(run.measurement.blocklisted.as_ref()?.len() as f64)
});
pub(crate) const RETRANSMISSIONS: Metric = Metric::new("retransmissions", "retransmitted", "packets/s", |run| {
    Some(run.measurement.retransmissions? as f64 / run.window_seconds())
});
pub(crate) const SHARE: Metric =
    Metric::new("correct validators' least share of a decision", "correct slots", "%", |run| {
        Some(100.0 * run.measurement.least_correct_share?)
    });
