//! Merges the observations of all validators into the figures of one trial.

use std::{collections::BTreeSet, time::Duration};

use quorumbench_results::{
    FaultReport, Measurement, Series,
    observations::{Observations, Snapshot},
    tally::Tally,
};
use quorumbench_spec::{ExecutionMode, Spec, engines, plan::PlannedRun, trial::Timing};

use crate::{
    bottleneck, first_commit,
    judge::{Evidence, Observed, Progress, judge},
    order, phases, stages, usage,
    utilisation::Uses,
    validators,
};

pub struct TrialResult {
    pub measurement: Measurement,
    /// The sum over the whole committee.
    pub tally: Tally,
    pub series: Series,
}

/// Whether the trial has shown by `now` if the committee keeps up, so that its load can stop.
pub fn is_decided(
    run: &PlannedRun,
    tallies: &[Tally],
    faults: &[FaultReport],
    now: Duration,
) -> bool {
    let observed = Observed {
        spec: &run.parameters,
        rotation: &run.rotation(),
        tally: &Tally::sum(tallies),
        faults,
        now,
    };
    Progress::new(observed).is_clear()
}

/// Derives a trial's figures and status. `run` must have the trial's own rate, window and victims.
pub fn analyse(run: &PlannedRun, observations: &Observations) -> TrialResult {
    let Observations {
        snapshots,
        last_snapshot,
        ..
    } = observations;
    let spec = &run.parameters;
    let tally = Tally::sum(&observations.tallies);
    let series = Series {
        load: tally.series(observations.end),
        validators: snapshots
            .over_time
            .iter()
            .filter_map(usage::largest_queues_and_memory)
            .collect(),
        distribution: tally.distribution(),
    };
    let observed = Observed {
        spec,
        rotation: &run.rotation(),
        tally: &tally,
        faults: &observations.faults,
        now: observations.end,
    };

    let before = snapshots.at_window_start.as_ref().unwrap_or(last_snapshot);
    let after = snapshots.at_window_end.as_ref().unwrap_or(last_snapshot);
    let mut measurement = Measurement {
        network: observations.network.clone(),
        ..usage::between(before, after)
    };
    add_totals(&mut measurement, &observed, last_snapshot);
    match &observations.placement {
        Some(placement) => usage::add_hosts(&mut measurement, before, after, placement),
        None => usage::add_simulated_host(&mut measurement, spec),
    }

    let evidence = Evidence {
        observed,
        divergence: observations.divergence.clone(),
        network_fault: observations.network_fault.clone(),
    };
    judge(&evidence, &mut measurement);
    order::add(&mut measurement, spec, observations.compared);
    usage::add_adapter(&mut measurement, before, after, last_snapshot);
    stages::add(&mut measurement, &tally);
    first_commit::add(&mut measurement, observations);
    measurement
        .warnings
        .extend(execution_warning(spec, observations));

    let uses = Uses::new(spec, observations, before, after);
    validators::add(&mut measurement, spec, observations, &uses.in_window);
    phases::add(&mut measurement, &observed);
    bottleneck::add(&mut measurement, observed, &observations.tallies, &uses);
    TrialResult {
        measurement,
        tally,
        series,
    }
}

/// Says so when `auto` has made the executors wait.
fn execution_warning(spec: &Spec, observations: &Observations) -> Option<String> {
    let waits = match &observations.placement {
        Some(placement) => placement.waits_out_execution(spec),
        None => spec.waits_out_simulated_execution(),
    };
    (waits && spec.execution.mode == ExecutionMode::Auto).then(|| {
        "the validators share too few cores for their execution, so each executor waited for as long as cores of \
         its own would have taken, and the CPU figures leave that time out"
            .into()
    })
}

/// Adds what is only counted, and needs no judging.
fn add_totals(measurement: &mut Measurement, observed: &Observed, last: &Snapshot) {
    let Observed {
        spec,
        tally,
        faults,
        now,
        ..
    } = *observed;
    let window_seconds = spec.duration.0.as_secs_f64();
    let extension = now.saturating_sub(Timing::of(spec).window.end);
    measurement.window_seconds = Some(window_seconds);
    measurement.extension_seconds = Some(extension.as_millis() as f64 / 1e3);
    let counted_tps = tally.transactions.offered as f64 / window_seconds;
    measurement.offered_tps = spec.mean_rate().unwrap_or(counted_tps).round() as u64;
    measurement.failovers = tally.failovers;
    measurement.latency_ms = tally.latency_ms();
    measurement.transactions = Some(tally.transactions);
    measurement.faults = faults.into();

    let peak_memory = last
        .statuses
        .iter()
        .map(|status| status.peak_rss_bytes)
        .max();
    measurement.peak_rss_bytes = peak_memory.filter(|bytes| *bytes > 0);

    // What a Byzantine validator reports is no evidence.
    let byzantine = spec.byzantine();
    let correct = last
        .statuses
        .iter()
        .enumerate()
        .filter(|(validator, _)| !byzantine.contains(validator));
    let correct: Vec<_> = correct.map(|(_, status)| status).collect();
    let blocklisted =
        BTreeSet::from_iter(correct.iter().flat_map(|status| &status.blocklist).copied());
    // Another validator need not report its blocklist, so there an empty one is no answer.
    if spec.engine_name() == engines::OURS || !blocklisted.is_empty() {
        measurement.blocklisted = Some(blocklisted.into_iter().collect());
    }
    if !byzantine.is_empty() {
        let shares = correct
            .iter()
            .filter_map(|status| status.least_correct_share);
        measurement.least_correct_share = shares.reduce(f64::min);
    }
}
