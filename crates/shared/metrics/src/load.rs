//! What a load generator exports for each validator that it feeds.

use crate::{Labels, Page};

/// The upper bounds of the latency histogram's buckets.
const BOUNDS_MS: [u64; 27] = [
    2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, 300, 400, 500, 700, 1_000, 1_500, 2_000,
    3_000, 5_000, 7_000, 10_000, 15_000, 30_000, 60_000,
];

/// Transactions since the start of load, in and out of the measured window.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    pub offered: u64,
    pub pending: u64,
    pub rejected: u64,
    pub unreachable: u64,
    /// Sums over the commits, by stage. Empty while the validator has reported none.
    pub stage_seconds: Vec<(&'static str, f64)>,
    /// The same for the parts of agreement that went to signatures.
    pub signature_seconds: Vec<(&'static str, f64)>,
    buckets: [u64; BOUNDS_MS.len() + 1],
    /// The sum over all commits.
    latency_micros: u64,
}

impl Totals {
    pub fn record_commit(&mut self, latency_micros: u64) {
        let bucket = BOUNDS_MS.partition_point(|bound| bound * 1_000 < latency_micros);
        self.buckets[bucket] += 1;
        self.latency_micros += latency_micros;
    }

    pub fn committed(&self) -> u64 {
        self.buckets.iter().sum()
    }

    pub fn add_to(&self, page: &mut Page, labels: &Labels) {
        let counts = [
            (
                "load_offered_transactions_total",
                "Transactions that have fallen due.",
                self.offered,
            ),
            (
                "load_committed_transactions_total",
                "Transactions heard to have committed.",
                self.committed(),
            ),
            (
                "load_pending_transactions",
                "Transactions that are due and still waited for.",
                self.pending,
            ),
        ];
        for (name, help, count) in counts {
            page.add(name, help, labels, count as f64);
        }
        for (reason, count) in [
            ("rejected", self.rejected),
            ("unreachable", self.unreachable),
        ] {
            let labels = labels.with("reason", reason);
            page.add(
                "load_unsent_transactions_total",
                "Transactions that were given up.",
                &labels,
                count as f64,
            );
        }
        for (stage, seconds) in &self.stage_seconds {
            page.add(
                "load_stage_seconds_total",
                "The time that committed transactions spent in a stage.",
                &labels.with("stage", stage),
                *seconds,
            );
        }
        for (work, seconds) in &self.signature_seconds {
            page.add(
                "load_signature_wait_seconds_total",
                "The part of their agreement in which they waited for signatures.",
                &labels.with("work", work),
                *seconds,
            );
        }
        let bounds = BOUNDS_MS.map(|bound| bound as f64 / 1e3);
        let help = "From a transaction's due time to the notice of its commit.";
        page.add_histogram(
            "load_latency_seconds",
            help,
            labels,
            &bounds,
            &self.buckets,
            self.latency_micros as f64 / 1e6,
        );
    }
}
