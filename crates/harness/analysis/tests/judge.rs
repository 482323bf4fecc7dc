//! The status of made-up trials, and the result of made-up searches.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_analysis::{
    judge::{Evidence, Observed, judge},
    trials,
};
use quorumbench_results::{
    Latency, Measurement, Run, RunStatus, Transactions,
    tally::{Interval, Tally},
};
use quorumbench_spec::{
    Spec,
    plan::PlannedRun,
    quantity::{Rate, Span},
};

/// The longest that load lasts with the default spec.
const SECONDS: u64 = 95;

struct Trial {
    tally: Tally,
    /// How far the commits lag behind the load at each time, in seconds.
    lag: fn(f64) -> f64,
    divergence: Option<String>,
    network_fault: Option<String>,
}

/// Judges a healthy trial of the default spec, at 1,000 tx/s, after `change`.
fn status(change: impl FnOnce(&mut Trial)) -> (RunStatus, String) {
    let transactions = Transactions {
        offered: 1_000,
        committed: 1_000,
        ..Transactions::default()
    };
    let intervals = vec![
        Interval {
            owed: 500,
            ..Interval::default()
        };
        2 * SECONDS as usize
    ];
    let tally = Tally {
        transactions,
        intervals,
        ..Tally::default()
    };
    let mut trial = Trial {
        tally,
        lag: |_| 0.1,
        divergence: None,
        network_fault: None,
    };
    change(&mut trial);
    let mut committed = 0;
    for (index, interval) in trial.tally.intervals.iter_mut().enumerate() {
        let time = index as f64 / 2.0;
        interval.paid =
            ((1e3 * (time - (trial.lag)(time))).round() as u64).saturating_sub(committed);
        interval.commits = interval.paid;
        interval.busy_slots = u64::from(interval.paid > 0);
        committed += interval.paid;
    }
    let now = Duration::from_secs(SECONDS);
    let observed = Observed {
        spec: &Spec::default(),
        rotation: &Spec::default().rotation(0),
        tally: &trial.tally,
        faults: &[],
        now,
    };
    let Trial {
        divergence,
        network_fault,
        ..
    } = trial;
    let mut measurement = Measurement {
        timeouts: Some(3),
        ..Measurement::default()
    };
    judge(
        &Evidence {
            observed,
            divergence,
            network_fault,
        },
        &mut measurement,
    );
    assert_eq!(
        measurement.status == RunStatus::Ok,
        measurement.reason.is_none()
    );
    (measurement.status, measurement.reason.unwrap_or_default())
}

fn leave_pending(trial: &mut Trial, count: u64) {
    trial.tally.transactions.committed = 1_000 - count;
    trial.tally.transactions.pending = count;
}

#[test]
fn a_hiccup_a_slow_warm_up_or_large_steps_are_ok() {
    assert_eq!(status(|trial| leave_pending(trial, 10)).0, RunStatus::Ok);
    assert_eq!(
        status(|trial| trial.lag = |time| if (30.0..34.0).contains(&time) {
            time - 29.0
        } else {
            0.1
        })
        .0,
        RunStatus::Ok
    );
    assert_eq!(
        status(|trial| trial.lag = |time| 0.1 * time.min(8.0)).0,
        RunStatus::Ok
    );
    assert_eq!(
        status(|trial| trial.lag = |time| 3.0 + time % 6.0).0,
        RunStatus::Ok
    );
}

#[test]
fn a_growing_backlog_or_a_rejection_is_saturation() {
    assert_eq!(
        status(|trial| leave_pending(trial, 11)).0,
        RunStatus::Saturated
    );
    let lags: [fn(f64) -> f64; 3] = [
        |time| 0.1 + 0.02 * time,
        |time| 3.0 + time % 6.0 + 0.1 * (time - time % 6.0),
        // A hump that drains makes the backlog fall for a while.
        |time| {
            0.1 + 0.05 * time
                + if time < 20.0 {
                    0.9 * time
                } else {
                    (38.0 - time).max(0.0)
                }
        },
    ];
    for lag in lags {
        let (status, reason) = status(|trial| trial.lag = lag);
        assert!(
            status == RunStatus::Saturated && reason.contains("backlog grew"),
            "{status:?} {reason}"
        );
    }
    let reject_one = |trial: &mut Trial| {
        trial.tally.transactions.committed = 999;
        trial.tally.transactions.rejected = 1;
        trial.tally.intervals[40].rejected = 1;
    };
    assert_eq!(status(reject_one).0, RunStatus::Saturated);
}

#[test]
fn commits_that_stop_are_a_stall_and_a_halt_if_they_come_back() {
    let (stalled, reason) = status(|trial| {
        leave_pending(trial, 1_000);
        trial.lag = |time| (time - 3.9).max(0.1);
    });
    assert!(
        stalled == RunStatus::Stalled
            && reason.contains("from 4.0 s on: 3 rounds of the window timed out"),
        "{reason}"
    );
    let (halted, reason) = status(|trial| {
        trial.lag = |time| {
            if (10.0..30.0).contains(&time) {
                time
            } else {
                0.1
            }
        }
    });
    assert!(
        halted == RunStatus::Halted && reason.contains("for 20.5 s, from 9.5 s to 30.0 s"),
        "{reason}"
    );
}

#[test]
fn decisions_too_slow_to_tell_name_the_window_that_would() {
    let (status, reason) = status(|trial| trial.lag = |time| 20.0 + time % 20.0);
    assert!(
        status == RunStatus::Invalid && reason.contains("Use a duration of 160s"),
        "{status:?} {reason}"
    );
}

#[test]
fn the_harness_s_own_faults_outrank_saturation_and_a_fork_outranks_all() {
    let saturated_and = |change: fn(&mut Trial)| {
        status(|trial| {
            leave_pending(trial, 500);
            change(trial);
        })
    };
    assert_eq!(
        saturated_and(|trial| trial.tally.late = 11).0,
        RunStatus::Invalid
    );
    assert_eq!(
        saturated_and(|trial| trial.network_fault = Some("slow".into())),
        (RunStatus::Invalid, "slow".into())
    );
    assert_eq!(
        saturated_and(|trial| trial.tally.transactions.pending -= 1).0,
        RunStatus::Failed
    );
    assert_eq!(
        saturated_and(|trial| trial.tally.spurious = 1).0,
        RunStatus::Unsafe
    );
    assert_eq!(
        saturated_and(|trial| (trial.tally.late, trial.divergence) = (99, Some("fork".into()))).0,
        RunStatus::Unsafe
    );
}

/// Searches a committee whose p99 in milliseconds is a hundredth of the rate.
fn search(max_p99: Option<Span>, status_at: fn(u64) -> RunStatus) -> Run {
    let mut spec = Spec::default();
    spec.load.rate = Rate::Search;
    spec.load.max_p99 = max_p99;
    let mut done = Vec::new();
    while let Some(trial) = trials::next(&spec, &done) {
        let offered_tps = trial.rate;
        let latency_ms = Some(Latency {
            mean: 0.0,
            p50: 0.0,
            p90: 0.0,
            p99: 1.0 + offered_tps as f64 / 100.0,
            max: 0.0,
        });
        done.push(Measurement {
            status: status_at(offered_tps),
            offered_tps,
            latency_ms,
            ..Measurement::default()
        });
    }
    let (run, best) = trials::conclude(
        &PlannedRun::new(spec, 0),
        String::new(),
        String::new(),
        done,
    );
    assert_eq!(run.trials[best].offered_tps, run.measurement.offered_tps);
    run
}

#[test]
fn a_search_reports_the_trial_that_confirmed_it_and_its_limit() {
    let capacity = |rate| {
        if rate <= 70_000 {
            RunStatus::Ok
        } else {
            RunStatus::Saturated
        }
    };
    for (max_p99, most) in [(None, 70_000), (Some(Span::millis(300)), 29_900)] {
        let run = search(max_p99, capacity);
        let rate = run.measurement.offered_tps;
        let limit = run.limit.unwrap().offered_tps;
        assert!(
            rate <= most && most < limit && limit as f64 <= rate as f64 * 1.05 / 0.98 + 2.0,
            "{rate} {limit}"
        );
        assert_eq!(Some(&run.measurement), run.trials.last());
    }
    assert_eq!(
        search(Some(Span::millis(1)), capacity).measurement.status,
        RunStatus::Saturated
    );
}

#[test]
fn a_search_is_no_better_than_the_trial_that_ended_it() {
    assert_eq!(
        search(None, |rate| if rate < 70_000 {
            RunStatus::Ok
        } else {
            RunStatus::Invalid
        })
        .measurement
        .status,
        RunStatus::Invalid
    );
    let forked = search(None, |rate| {
        if rate < 70_000 {
            RunStatus::Ok
        } else {
            RunStatus::Unsafe
        }
    });
    assert_eq!(
        (forked.measurement.status, forked.trials.len()),
        (RunStatus::Unsafe, 3)
    );
}

#[test]
fn a_trial_whose_window_has_no_latency_is_still_described_by_its_rate() {
    let trial = Measurement {
        status: RunStatus::Saturated,
        offered_tps: 60_000,
        throughput_tps: Some(4_406.0),
        ..Measurement::default()
    };
    assert_eq!(trials::describe(&trial), "saturated, 4406 of 60000 tx/s");
}
