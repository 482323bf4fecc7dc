//! From the trials of a run to its result. A fixed rate has one trial, and a search several.

use quorumbench_experiment::{
    plan::PlannedRun,
    quantity::{Rate, Span},
    results::{Measurement, Run, Status},
    search::Search,
    spec::{Spec, spelling},
};

use crate::publish;

/// The rate of the next trial, 0 for a closed loop, or nothing when the run is over.
pub fn next_rate(spec: &Spec, trials: &[Measurement]) -> Option<u64> {
    match spec.load.rate {
        Rate::Fixed(rate) => trials.is_empty().then_some(rate),
        Rate::ClosedLoop => trials.is_empty().then_some(0),
        Rate::Search if trials.iter().any(|trial| trial.status.is_failure()) => None,
        Rate::Search => {
            let mut search = Search::default();
            trials.iter().for_each(|trial| search.record(trial.offered_tps, passes(spec, trial)));
            search.next_rate()
        }
    }
}

fn passes(spec: &Spec, trial: &Measurement) -> bool {
    let in_time = |limit: Span| trial.latency_ms.is_some_and(|it| it.p99 <= limit.as_ms());
    trial.status == Status::Ok && spec.load.max_p99.is_none_or(in_time)
}

/// `ok, 9998 of 10000 tx/s, p50 35.2 ms`, with any reason on a second line.
pub fn describe(trial: &Measurement) -> String {
    let figures = trial.throughput_tps.zip(trial.latency_ms).map(|(throughput, latency)| {
        format!(", {throughput:.0} of {} tx/s, p50 {:.1} ms", trial.offered_tps, latency.p50)
    });
    let reason = trial.reason.as_ref().map(|reason| format!("\n  {reason}"));
    spelling(&trial.status) + &figures.unwrap_or_default() + &reason.unwrap_or_default()
}

/// The run, and the index of the trial that stands for it.
pub fn conclude(planned: &PlannedRun, started_at: String, trials: Vec<Measurement>) -> (Run, usize) {
    let spec = &planned.parameters;
    let searched = spec.load.rate == Rate::Search;
    let (best, measurement) = if searched { best_trial(spec, &trials) } else { None }
        .unwrap_or_else(|| (trials.len().saturating_sub(1), trials.last().cloned().unwrap_or_default()));
    let (id, parameters, trials) = (planned.id.clone(), spec.clone(), if searched { trials } else { Vec::new() });
    (
        Run {
            id,
            started_at,
            finished_at: Some(publish::now()),
            dashboard: None,
            parameters,
            repeat: planned.repeat,
            measurement,
            trials,
        },
        best,
    )
}

/// Nothing when the search ended in a failure.
fn best_trial(spec: &Spec, trials: &[Measurement]) -> Option<(usize, Measurement)> {
    trials.last().filter(|last| !last.status.is_failure())?;
    let (passed, failed): (Vec<_>, Vec<_>) = trials.iter().enumerate().partition(|(_, trial)| passes(spec, trial));
    let limit = failed.into_iter().min_by_key(|(_, trial)| trial.offered_tps);
    let Some((index, best)) = passed.into_iter().max_by_key(|(_, trial)| trial.offered_tps) else {
        let (index, lowest) = limit?;
        let reason = lowest.reason.as_deref().unwrap_or("Latency was over load.maxP99.");
        let reason = Some(format!("No rate passed. At {} tx/s: {reason}", lowest.offered_tps));
        return Some((index, Measurement { status: lowest.status.min(Status::Saturated), reason, ..lowest.clone() }));
    };
    let mut best = best.clone();
    if let Some((_, limit)) = limit.filter(|(_, limit)| limit.status == Status::Invalid) {
        let (rate, reason) = (limit.offered_tps, limit.reason.as_deref().unwrap_or_default());
        best.status = Status::Invalid;
        best.reason = Some(format!("The harness set this limit, so capacity may be higher. At {rate} tx/s: {reason}"));
    }
    Some((index, best))
}
