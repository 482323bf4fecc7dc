//! The status of a trial, and the result of a search.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_experiment::{
    plan::PlannedRun,
    quantity::{Rate, Span},
    results::{Latency, LoadSample, Measurement, Run, Series, Status, Transactions},
    spec::Spec,
};
use quorumbench_load::Tally;
use quorumbench_runner::{
    judge::{Evidence, judge},
    trials,
};

struct Trial {
    tally: Tally,
    latency: fn(f64) -> f64,
    divergence: Option<String>,
    network_fault: Option<String>,
}

/// Judges a healthy trial of the default spec after `change`.
fn status(change: impl FnOnce(&mut Trial)) -> (Status, String) {
    let transactions = Transactions { offered: 1_000, committed: 1_000, ..Transactions::default() };
    let tally = Tally { transactions, last_commit: Some(Duration::from_secs(35)), ..Tally::default() };
    let mut trial = Trial { tally, latency: |_| 100.0, divergence: None, network_fault: None };
    change(&mut trial);
    let sample = |seconds| LoadSample { seconds, committed_tps: 0.0, mean_latency_ms: Some((trial.latency)(seconds)) };
    let series = Series { load: (0..40).map(f64::from).map(sample).collect(), ..Series::default() };
    let (status, reason) = judge(&Evidence {
        spec: &Spec::default(),
        tally: &trial.tally,
        series: &series,
        measurement: &Measurement { timeouts: Some(3), ..Measurement::default() },
        divergence: trial.divergence,
        network_fault: trial.network_fault,
    });
    assert_eq!(status == Status::Ok, reason.is_none());
    (status, reason.unwrap_or_default())
}

fn leave_pending(trial: &mut Trial, count: u64) {
    (trial.tally.transactions.committed, trial.tally.transactions.pending) = (1_000 - count, count);
}

#[test]
fn a_hiccup_or_a_slow_warm_up_is_ok() {
    assert_eq!(status(|trial| leave_pending(trial, 10)).0, Status::Ok);
    assert_eq!(status(|trial| trial.latency = |seconds| if seconds == 30.0 { 5e3 } else { 100.0 }).0, Status::Ok);
    assert_eq!(status(|trial| trial.latency = |seconds| 100.0 * seconds.min(5.0)).0, Status::Ok);
}

#[test]
fn a_backlog_rejection_or_pushback_is_saturation() {
    assert_eq!(status(|trial| leave_pending(trial, 11)).0, Status::Saturated);
    assert_eq!(status(|trial| trial.tally.held_back = 200).0, Status::Saturated);
    assert!(status(|trial| trial.latency = |seconds| 100.0 + 10.0 * seconds).1.contains("latency rose"));
    let reject_one =
        |trial: &mut Trial| (trial.tally.transactions.committed, trial.tally.transactions.rejected) = (999, 1);
    assert_eq!(status(reject_one).0, Status::Saturated);
}

#[test]
fn no_progress_is_a_verdict_with_a_cause() {
    let (status, reason) = status(|trial| {
        leave_pending(trial, 1_000);
        trial.tally.last_commit = Some(Duration::from_secs(4));
    });
    assert!(status == Status::Stalled && reason.contains("3 rounds of the window timed out"));
}

#[test]
fn the_harness_s_own_faults_outrank_saturation_and_a_fork_outranks_all() {
    let saturated_and = |change: fn(&mut Trial)| {
        status(|trial| {
            leave_pending(trial, 500);
            change(trial);
        })
    };
    assert_eq!(saturated_and(|trial| trial.tally.late = 11).0, Status::Invalid);
    assert_eq!(saturated_and(|trial| trial.network_fault = Some("slow".into())), (Status::Invalid, "slow".into()));
    assert_eq!(saturated_and(|trial| trial.tally.transactions.pending -= 1).0, Status::Failed);
    assert_eq!(saturated_and(|trial| trial.tally.spurious = 1).0, Status::Unsafe);
    assert_eq!(
        saturated_and(|trial| (trial.tally.late, trial.divergence) = (99, Some("fork".into()))).0,
        Status::Unsafe
    );
}

/// Searches a committee whose p99 in milliseconds is a hundredth of the rate.
fn search(max_p99: Option<Span>, status_at: fn(u64) -> Status) -> Run {
    let mut spec = Spec::default();
    (spec.load.rate, spec.load.max_p99) = (Rate::Search, max_p99);
    let mut done = Vec::new();
    while let Some(offered_tps) = trials::next_rate(&spec, &done) {
        let latency_ms =
            Some(Latency { mean: 0.0, p50: 0.0, p90: 0.0, p99: 1.0 + offered_tps as f64 / 100.0, max: 0.0 });
        done.push(Measurement { status: status_at(offered_tps), offered_tps, latency_ms, ..Measurement::default() });
    }
    let (run, best) = trials::conclude(&PlannedRun::new(spec, 0), String::new(), done);
    assert_eq!(run.trials[best].offered_tps, run.measurement.offered_tps);
    run
}

#[test]
fn a_search_reports_its_best_trial_within_the_latency_limit() {
    let capacity = |rate| if rate <= 70_000 { Status::Ok } else { Status::Saturated };
    assert!((66_600..=70_000).contains(&search(None, capacity).measurement.offered_tps));
    assert!((28_400..=29_900).contains(&search(Some(Span::millis(300)), capacity).measurement.offered_tps));
    assert_eq!(search(Some(Span::millis(1)), capacity).measurement.status, Status::Saturated);
}

#[test]
fn a_search_is_no_better_than_the_trial_that_ended_it() {
    assert_eq!(
        search(None, |rate| if rate < 70_000 { Status::Ok } else { Status::Invalid }).measurement.status,
        Status::Invalid
    );
    let forked = search(None, |rate| if rate < 70_000 { Status::Ok } else { Status::Unsafe });
    assert_eq!((forked.measurement.status, forked.trials.len()), (Status::Unsafe, 3));
}
