//! How the generator joins a validator's times with its own.

#![allow(clippy::unwrap_used, clippy::single_range_in_vec_init)]

use std::time::Duration;

use quorumbench_contract::BatchTimes;
use quorumbench_load::{Account, Offer, TimedBatch};
use quorumbench_results::tally::Tally;
use quorumbench_spec::{Spec, trial::Timing};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The validator's clock is this far ahead of the time since the start of load.
const AHEAD: Duration = Duration::from_secs(7_000);

/// Transactions 0 to 10 are due at 0 to 10 ms. Each is read 2 ms late, and their notice takes 1 ms.
fn times() -> BatchTimes {
    BatchTimes {
        opened: AHEAD + ms(2),
        reading: ms(10),
        batching: ms(10),
        admission: ms(3),
        inclusion: ms(20),
        agreement: ms(60),
        execution: ms(4),
        announced: AHEAD + ms(99),
        signatures: None,
    }
}

fn tally(window_start: Duration, times: Option<BatchTimes>) -> Tally {
    let offer = Offer {
        spec: &Spec::default(),
        rate: 4_000,
        seed: 0,
        adds_distance: true,
    };
    let timing = Timing {
        window: window_start..ms(1_000),
        drain_end: ms(2_000),
        end: ms(2_000),
        patience: ms(500),
    };
    let mut account = Account::new(0, offer.schedules().remove(0), timing);
    let ids = account.take_due(ms(10), 100);
    assert_eq!(ids, 0..11);
    let batch = times.map(|times| TimedBatch {
        times,
        received: AHEAD + ms(100),
    });
    // A repeated notice must count for nothing.
    for _ in 0..2 {
        account.batch_committed(ms(100), &[0..11], batch);
    }
    account.tally(ms(100))
}

fn means(tally: &Tally) -> [f64; 5] {
    let stages = tally.stages.mean_stages(tally.transactions.committed);
    stages.unwrap().named().map(|(_, time)| time.round())
}

#[test]
fn lateness_is_admission_the_way_back_is_execution_and_only_the_window_counts() {
    let whole = tally(ms(0), Some(times()));
    assert_eq!(means(&whole), [5.0, 5.0, 20.0, 60.0, 5.0]);
    assert_eq!(whole.latency_ms().unwrap().mean.round(), 95.0);
    assert_eq!(whole.stages.mean_signatures(11), None);

    let last_three = tally(ms(8), Some(times()));
    assert_eq!(means(&last_three), [5.0, 1.0, 20.0, 60.0, 5.0]);
}

#[test]
fn time_that_a_validator_leaves_out_is_in_no_stage() {
    let forgetful = BatchTimes {
        inclusion: ms(0),
        ..times()
    };
    assert_eq!(
        means(&tally(ms(0), Some(forgetful))),
        [5.0, 5.0, 0.0, 60.0, 5.0]
    );
}

#[test]
fn a_notice_without_times_commits_its_transactions_and_gives_no_stages() {
    let tally = tally(ms(0), None);
    assert_eq!(tally.transactions.committed, 11);
    assert_eq!(tally.stages.mean_stages(11), None);
}
