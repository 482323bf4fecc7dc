//! From the trials of a run to its result. A fixed rate has one trial, and a search several.

use quorumbench_results::{Bottleneck, Limit, Measurement, Run, RunStatus};
use quorumbench_spec::{
    Spec,
    plan::PlannedRun,
    quantity::{Rate, Span},
    spelling,
    trial::Trial,
};

use crate::search::Search;

/// The trial that follows `trials`, or `None` when the run is over.
pub fn next(spec: &Spec, trials: &[Measurement]) -> Option<Trial> {
    let single_trial = |rate| {
        trials.is_empty().then_some(Trial {
            rate,
            window: spec.duration,
        })
    };
    match spec.load.rate {
        Rate::Fixed(rate) => single_trial(rate),
        Rate::ClosedLoop => single_trial(0),
        Rate::Search if trials.iter().any(|trial| trial.status.is_failure()) => None,
        Rate::Search => replay_search(spec, trials).next_trial(),
    }
}

/// The state of a search after `trials`.
fn replay_search(spec: &Spec, trials: &[Measurement]) -> Search {
    let mut search = Search::new(spec);
    for trial in trials {
        search.record(passes(spec, trial));
    }
    search
}

fn passes(spec: &Spec, trial: &Measurement) -> bool {
    let in_time = |limit: Span| trial.latency_ms.is_some_and(|it| it.p99 <= limit.as_ms());
    trial.status == RunStatus::Ok && spec.load.max_p99.is_none_or(in_time)
}

/// `ok, 9998 of 10000 tx/s, p50 35.2 ms`, with any reason and warnings on further lines.
pub fn describe(trial: &Measurement) -> String {
    let mut text = spelling(&trial.status);
    if let Some(throughput) = trial.throughput_tps.filter(|tps| *tps > 0.0) {
        let unreachable = match trial.unreachable_percent() {
            Some(percent) if percent > 0.0 => format!(" ({percent:.1}% unreachable)"),
            _ => String::new(),
        };
        text += &format!(
            ", {throughput:.0} of {} tx/s{unreachable}",
            trial.offered_tps
        );
    }
    // Far behind its load, a committee commits nothing of the window's, and has a rate but no latency.
    if let Some(latency) = trial.latency_ms {
        text += &format!(", p50 {:.1} ms", latency.p50);
    }
    if let Some(reason) = &trial.reason {
        text += &format!("\n  {reason}");
    }
    for warning in &trial.warnings {
        text += &format!("\n  warning: {warning}");
    }
    text
}

/// A search's answer, with the latency at that rate and what kept it from going higher.
pub fn describe_search(run: &Run) -> Option<String> {
    let limit = run.limit.as_ref()?;
    let latency = run.measurement.latency_ms?;
    Some(format!(
        "confirmed {} tx/s at p50 {:.1} ms and p99 {:.1} ms\n  At {} tx/s: {}",
        run.measurement.offered_tps, latency.p50, latency.p99, limit.offered_tps, limit.reason
    ))
}

/// Builds the run from its finished trials. Also returns the index of the trial whose figures the
/// run reports.
pub fn conclude(
    planned: &PlannedRun,
    started_at: String,
    finished_at: String,
    trials: Vec<Measurement>,
) -> (Run, usize) {
    let spec = &planned.parameters;
    let mut run = Run {
        id: planned.id.clone(),
        started_at,
        finished_at: Some(finished_at),
        dashboard: None,
        parameters: spec.clone(),
        repeat: planned.repeat,
        // A search ends with its confirmation, its lowest rate, or a failure.
        measurement: trials.last().cloned().unwrap_or_default(),
        trials: Vec::new(),
        limit: None,
    };
    let last = trials.len().saturating_sub(1);
    if spec.load.rate == Rate::Search {
        if replay_search(spec, &trials).is_confirmed() {
            add_limit(&mut run, &trials);
            if !spec.load.bursts.is_empty()
                && let Some(Trial { rate, .. }) = replay_search(spec, &trials[..last]).next_trial()
            {
                run.measurement.warnings.push(format!(
                    "the rates that the search reports are means over the window; between the bursts, load.rate was {rate}"
                ));
            }
        } else if !run.measurement.status.is_failure() {
            let lowest = &mut run.measurement;
            lowest.reason = Some(format!(
                "No rate passed. At {} tx/s: {}",
                lowest.offered_tps,
                failure_reason(lowest)
            ));
            lowest.status = lowest.status.min(RunStatus::Saturated);
        }
        let without_details = |trial| Measurement {
            validators: None,
            sites: Vec::new(),
            ..trial
        };
        run.trials = trials.into_iter().map(without_details).collect();
    }
    (run, last)
}

fn failure_reason(trial: &Measurement) -> String {
    trial
        .reason
        .clone()
        .unwrap_or("Latency was over load.maxP99.".into())
}

/// Records the lowest rate that failed. If the harness caused that failure, the run is invalid.
fn add_limit(run: &mut Run, trials: &[Measurement]) {
    let failed = trials
        .iter()
        .filter(|trial| !passes(&run.parameters, trial));
    let Some(limit) = failed.clone().min_by_key(|trial| trial.offered_tps) else {
        return;
    };
    let offered_tps = limit.offered_tps;
    let reason = failure_reason(limit);
    // A trial that could not tell was at the edge of the capacity, which is no fault of the
    // harness.
    if limit.status == RunStatus::Invalid && limit.needed_window_seconds.is_none() {
        run.measurement.status = RunStatus::Invalid;
        run.measurement.reason = Some(format!(
            "The harness set this limit, so capacity may be higher. At {offered_tps} tx/s: {reason}"
        ));
    }
    // The confirming trial kept up, so only one that failed can show what limits the rate.
    let explained =
        failed.filter_map(|trial| Some((trial.offered_tps, trial.bottleneck.as_ref()?)));
    let lowest = explained.min_by_key(|(rate, _)| *rate);
    run.measurement.bottleneck = lowest.map(|(rate, bottleneck)| Bottleneck {
        reason: format!("At {rate} tx/s: {}", bottleneck.reason),
        ..bottleneck.clone()
    });
    run.limit = Some(Limit {
        offered_tps,
        reason,
    });
}
