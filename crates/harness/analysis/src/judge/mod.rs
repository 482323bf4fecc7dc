//! Gives a trial its status and the reason for it. `docs/method.md` states these rules.

mod backlog;
mod outages;
mod peaks;
mod progress;

use std::ops::Range;

use outages::length;
use progress::Finding;
pub use progress::{Observed, Progress};
use quorumbench_results::{Measurement, RunStatus};
use quorumbench_spec::trial::Timing;

/// A run is invalid if the generator sent more than this share of its load late.
const MAX_LATE_SHARE: f64 = 0.01;

/// Everything on which a trial's status depends.
pub struct Evidence<'a> {
    pub observed: Observed<'a>,
    pub divergence: Option<String>,
    pub network_fault: Option<String>,
}

/// Completes `measurement`, which has the validators' own counts, with all that follows from the
/// commits over time.
pub fn judge(evidence: &Evidence, measurement: &mut Measurement) {
    let progress = Progress::new(evidence.observed);
    measurement.throughput_tps = Some(progress.throughput_tps());
    measurement.longest_gap_ms = Some(progress.longest_gap_ms());
    measurement.burst_drain_ms = progress.burst_drain_ms();
    for (number, fault) in measurement.faults.iter_mut().enumerate() {
        fault.recovery_ms = progress.recovery_ms(number);
    }
    measurement.warnings = evidence.warnings(&progress, measurement);

    if let Some((status, reason)) = evidence.disqualification(&progress) {
        measurement.status = status;
        measurement.reason = Some(reason);
        return;
    }
    (measurement.status, measurement.reason) = match progress.finding() {
        Finding::KeptUp => (RunStatus::Ok, None),
        Finding::FellBehind(symptom) => (RunStatus::Saturated, Some(symptom)),
        Finding::Halted { gap, explained } => {
            (RunStatus::Halted, Some(describe_halt(&gap, explained)))
        }
        Finding::Stalled { gap, is_beyond_f } => (
            RunStatus::Stalled,
            Some(describe_stall(&gap, is_beyond_f, measurement)),
        ),
        Finding::Unclear { needed } => {
            measurement.needed_window_seconds = Some(needed);
            (RunStatus::Invalid, Some(evidence.short_window(needed)))
        }
    };
}

fn describe_halt(gap: &Range<f64>, explained: Option<f64>) -> String {
    let cause = match explained {
        None => "faults took more than f of the stake".into(),
        Some(seconds) => {
            format!("dead leaders' turns and the usual pace explain {seconds:.1} s at most")
        }
    };
    format!(
        "Nothing committed for {:.1} s, from {:.1} s to {:.1} s: {cause}.",
        length(gap),
        gap.start,
        gap.end
    )
}

fn describe_stall(gap: &Range<f64>, is_beyond_f: bool, measurement: &Measurement) -> String {
    let cause = match measurement.timeouts {
        _ if is_beyond_f => ": faults that last took more than f of the stake".into(),
        Some(count @ 1..) => format!(
            ": {count} rounds of the window timed out, so protocol.timeout may be too short"
        ),
        _ if measurement.round_ms.is_none() => ": no round ended in the window".into(),
        _ => String::new(),
    };
    format!(
        "Nothing committed in the last {:.1} s of the run, from {:.1} s on{cause}.",
        length(gap),
        gap.start
    )
}

impl Evidence<'_> {
    /// The status and the reason of a trial whose figures cannot be trusted.
    fn disqualification(&self, progress: &Progress) -> Option<(RunStatus, String)> {
        if let Some(reason) = self.divergence.clone().or_else(|| self.spurious_commits()) {
            return Some((RunStatus::Unsafe, reason));
        }
        if let Some(reason) = self.miscount() {
            return Some((RunStatus::Failed, reason));
        }
        let reason = self
            .network_fault
            .clone()
            .or_else(|| self.late_generator(progress))?;
        Some((RunStatus::Invalid, reason))
    }

    fn spurious_commits(&self) -> Option<String> {
        let count = self.observed.tally.spurious;
        (count > 0).then(|| {
            format!("{count} transactions were committed twice, or committed but never sent.")
        })
    }

    fn miscount(&self) -> Option<String> {
        let counts = self.observed.tally.transactions;
        let offered = counts.offered;
        let accounted = counts.accounted();
        (offered != accounted)
            .then(|| format!("{offered} transactions were offered, but {accounted} accounted for."))
    }

    fn late_generator(&self, progress: &Progress) -> Option<String> {
        let share = progress.share(self.observed.tally.late);
        (share > MAX_LATE_SHARE).then(|| {
            format!(
                "The load generator was over 100 ms late with {:.1}% of the transactions, though no validator pushed \
                 back. Give it more CPU, or lower the rate.",
                100.0 * share
            )
        })
    }

    fn short_window(&self, needed: f64) -> String {
        let spec = self.observed.spec;
        format!(
            "A window of {} has too few decisions to tell whether the committee keeps up, even with {:.0} s more of load. \
             Use a duration of {needed:.0}s or more.",
            spec.duration,
            self.observed
                .now
                .saturating_sub(Timing::of(spec).window.end)
                .as_secs_f64(),
        )
    }

    fn warnings(&self, progress: &Progress, measurement: &Measurement) -> Vec<String> {
        let spec = self.observed.spec;
        let mut warnings = Vec::new();
        if spec.rotates_leaders() && progress.had_a_dead_leader() && measurement.timeouts == Some(0)
        {
            let warning = "no dead leader's turn timed out in the window, so the figures leave out what that costs";
            warnings.push(warning.to_owned());
        }
        warnings.extend(spec.rotation_warning());
        if self
            .observed
            .tally
            .failovers
            .is_some_and(|it| it.duplicates > 0)
        {
            let warning = "clients that failed over had some transactions committed more than once; each counts \
                           once, but every copy took bandwidth and execution";
            warnings.push(warning.to_owned());
        }
        warnings
    }
}
