//! Gives a trial its status. `docs/method.md` states these rules.

use quorumbench_experiment::{
    results::{Measurement, Series, Status},
    spec::Spec,
    stats::median,
};
use quorumbench_load::Tally;

const MIN_COMMITTED_SHARE: f64 = 0.99;
const MAX_LATE_SHARE: f64 = 0.01;
const MAX_HELD_BACK_SHARE: f64 = 0.10;
/// Latency trends upward when it rises through the window by both of these.
const TREND_SHARE: f64 = 0.25;
const TREND_MS: f64 = 50.0;
const FULL_STORE_QUEUE_BYTES: f64 = 16e6;
const FULL_UPLOAD_SHARE: f64 = 0.85;

pub struct Evidence<'a> {
    pub spec: &'a Spec,
    pub tally: &'a Tally,
    pub series: &'a Series,
    /// All but its status and reason.
    pub measurement: &'a Measurement,
    pub divergence: Option<String>,
    pub network_fault: Option<String>,
}

/// The first status that fits, and the reason for any but `ok`.
pub fn judge(evidence: &Evidence) -> (Status, Option<String>) {
    let findings = [
        (Status::Unsafe, evidence.divergence.clone().or_else(|| evidence.spurious_commits())),
        (Status::Failed, evidence.miscount()),
        (Status::Invalid, evidence.network_fault.clone().or_else(|| evidence.late_generator())),
        (Status::Stalled, evidence.stall()),
        (Status::Saturated, evidence.overload().map(|symptom| symptom + evidence.bottleneck())),
    ];
    findings.into_iter().find(|(_, reason)| reason.is_some()).unwrap_or((Status::Ok, None))
}

impl Evidence<'_> {
    /// Of what was offered to live validators.
    fn share(&self, count: u64) -> f64 {
        let transactions = &self.tally.transactions;
        count as f64 / transactions.offered.saturating_sub(transactions.unreachable + transactions.lost).max(1) as f64
    }

    fn spurious_commits(&self) -> Option<String> {
        let count = self.tally.spurious;
        (count > 0).then(|| format!("{count} transactions were committed twice, or committed but never sent."))
    }

    fn miscount(&self) -> Option<String> {
        let (offered, accounted) = (self.tally.transactions.offered, self.tally.transactions.accounted());
        (offered != accounted).then(|| format!("{offered} transactions were offered, but {accounted} accounted for."))
    }

    fn late_generator(&self) -> Option<String> {
        let share = self.share(self.tally.late);
        (share > MAX_LATE_SHARE).then(|| {
            format!(
                "The load generator was over 100 ms late with {:.1}% of the transactions, though no validator pushed \
                 back. Give it more CPU, or lower the rate.",
                100.0 * share
            )
        })
    }

    /// The start of the window, or the last time that a fault began or ended.
    fn judged_from(&self) -> f64 {
        let changes = self.measurement.faults.iter().map(|fault| fault.end_seconds.unwrap_or(fault.start_seconds));
        changes.fold(self.spec.warmup.0.as_secs_f64(), f64::max)
    }

    fn stall(&self) -> Option<String> {
        // What was decided as a fault began is still announced for a moment.
        let is_stuck = !self.measurement.faults.is_empty() && self.tally.transactions.pending > 0;
        let from = self.judged_from() + if is_stuck { self.spec.protocol.timeout.0.as_secs_f64() } else { 0.0 };
        if self.tally.last_commit.is_some_and(|time| time.as_secs_f64() >= from) {
            return None;
        }
        let stakes = self.spec.stakes();
        let lasting = self.spec.victims_of(|fault| fault.length.is_none() && fault.kind.silences());
        let cause = match self.measurement.timeouts {
            _ if 3 * lasting.iter().map(|validator| stakes[*validator]).sum::<u64>() >= stakes.iter().sum() => {
                "faults that last took more than f of the stake".into()
            }
            Some(count @ 1..) if !self.measurement.faults.is_empty() => {
                format!("{count} rounds of the window timed out")
            }
            Some(count @ 1..) => {
                format!("{count} rounds of the window timed out, so protocol.timeout may be too short")
            }
            _ if self.measurement.round_ms.is_some() => "rounds went on without the transactions".into(),
            _ => "no round ended in the window".into(),
        };
        let since = if self.measurement.faults.is_empty() { "the start of the window" } else { "the last fault" };
        Some(format!("Nothing committed from {since} to the end of the drain: {cause}."))
    }

    fn overload(&self) -> Option<String> {
        let transactions = &self.tally.transactions;
        let percent = |count| 100.0 * self.share(count);
        // Around a fault validators may push back without being overloaded, and a dead leader costs a timeout.
        let calm = self.measurement.faults.is_empty();
        let least_rise = if calm { TREND_MS } else { self.spec.protocol.timeout.as_ms() };
        if transactions.rejected > 0 && (calm || self.share(transactions.committed) < MIN_COMMITTED_SHARE) {
            Some(format!(
                "Validators pushed back until {:.1}% of the load was rejected.",
                percent(transactions.rejected)
            ))
        } else if self.share(transactions.committed) < MIN_COMMITTED_SHARE {
            Some(format!("{:.1}% of the load was still pending after the drain.", percent(transactions.pending)))
        } else if calm && self.share(self.tally.held_back) > MAX_HELD_BACK_SHARE {
            Some(format!("Validators held back {:.1}% of the load for over 100 ms.", percent(self.tally.held_back)))
        } else {
            let [first, middle, last] = self.latency_by_thirds()?;
            let rising = first < middle && middle < last && last - first > least_rise.max(TREND_SHARE * first);
            rising.then(|| format!("A backlog built up: latency rose from {first:.0} ms to {last:.0} ms."))
        }
    }

    fn in_window(&self, seconds: f64) -> bool {
        let start = self.spec.warmup.0.as_secs_f64();
        (self.judged_from()..start + self.spec.duration.0.as_secs_f64()).contains(&seconds)
    }

    fn latency_by_thirds(&self) -> Option<[f64; 3]> {
        let window = self.series.load.iter().filter(|sample| self.in_window(sample.seconds));
        let latencies: Vec<f64> = window.filter_map(|sample| sample.mean_latency_ms).collect();
        let third = |part: usize| latencies[part * latencies.len() / 3..(part + 1) * latencies.len() / 3].to_vec();
        // A backlog lifts the whole last third, and a hiccup only part of it.
        Some([median(third(0))?, median(third(1))?, third(2).into_iter().reduce(f64::min)?])
    }

    fn bottleneck(&self) -> &'static str {
        let samples = self.series.validators.iter().filter(|sample| self.in_window(sample.seconds));
        let unstored = median(samples.filter_map(|sample| sample.queued_bytes.get("store").map(|bytes| *bytes as f64)));
        let sent: u64 = self.measurement.sent_bytes_by_kind.iter().flat_map(|kinds| kinds.values()).sum();
        let upload = 8.0 * sent as f64 / self.spec.validators as f64 / self.spec.duration.0.as_secs_f64();
        if self.spec.network.bandwidth.is_some_and(|limit| upload > FULL_UPLOAD_SHARE * limit.0 as f64) {
            " The validators' uploads were full."
        } else if unstored.is_some_and(|bytes| bytes > FULL_STORE_QUEUE_BYTES) {
            " The disk did not keep up."
        } else if self.measurement.host_saturated == Some(true) {
            " The validators competed for the host's cores."
        } else if self.measurement.timeouts.is_some_and(|count| count > 0) {
            " Rounds timed out."
        } else {
            ""
        }
    }
}
