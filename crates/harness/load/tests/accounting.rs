//! The load generator's accounting.

#![allow(clippy::unwrap_used)]

use std::{collections::HashSet, time::Duration};

use quorumbench_load::{Account, Mark, Offer, Schedule};
use quorumbench_results::{Transactions, tally::Tally};
use quorumbench_spec::{Spec, trial::Timing};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// One transaction a millisecond, with a window from 1 s to 3 s.
fn account() -> Account {
    let timing = Timing {
        window: ms(1_000)..ms(3_000),
        drain_end: ms(10_000),
        end: ms(10_000),
        patience: ms(500),
    };
    Account::new(0, even_schedules(4_000, 4).remove(0), timing)
}

fn even_schedules(rate: u64, validators: usize) -> Vec<Schedule> {
    let spec = Spec {
        validators,
        ..Spec::default()
    };
    let offer = Offer {
        spec: &spec,
        rate,
        seed: 0,
        adds_distance: true,
    };
    offer.schedules()
}

/// Sends on time during `span`, and commits each transaction after `latency`.
fn serve(account: &mut Account, span: std::ops::Range<u64>, latency: u64) {
    for now in span {
        account.take_due(ms(now), u64::from(u32::MAX));
        if let Some(id) = now.checked_sub(latency) {
            account.committed(ms(now), &(id..id + 1));
        }
    }
}

#[test]
fn the_validators_shares_add_up_to_the_rate_and_agree_with_their_due_times() {
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..500 {
        let highest = 10u64.pow(rng.random_range(0..9));
        let rate = rng.random_range(1..=highest);
        let validators = rng.random_range(4..50);
        let shares = even_schedules(rate, validators);
        let seconds = rng.random_range(1..25_000);
        assert_eq!(
            shares
                .iter()
                .map(|share| share.due_before(ms(seconds * 1_000)))
                .sum::<u64>(),
            rate * seconds
        );
        let time = Duration::from_nanos(rng.random_range(0..10u64.pow(12)));
        for share in shares {
            let count = share.due_before(time);
            assert!(share.due(count) >= time && (count == 0 || share.due(count - 1) < time));
        }
    }
}

#[test]
fn a_healthy_run_commits_the_window_and_nothing_else_counts() {
    let mut account = account();
    serve(&mut account, 0..3_030, 40);
    assert!(!account.is_resolved(ms(3_030)));
    serve(&mut account, 3_030..3_100, 40);
    assert!(account.is_resolved(ms(3_100)));
    let tally = account.tally(ms(3_100));
    assert_eq!(
        tally.transactions,
        Transactions {
            offered: 2_000,
            committed: 2_000,
            ..Transactions::default()
        }
    );
    assert_eq!((tally.late, tally.spurious), (0, 0));
    assert_eq!(
        (tally.intervals[3].owed, tally.intervals[3].paid),
        (500, 500)
    );
    assert!((tally.latency_ms().unwrap().p99 - 40.0).abs() < 0.05);
    assert_eq!(tally.series(ms(3_100))[3].committed_tps, 1_000.0);
}

#[test]
fn latency_counts_from_the_due_time_when_the_validator_pushes_back() {
    let mut account = account();
    serve(&mut account, 0..1_000, 0);
    account.pushed_back();
    account.opened(ms(2_000));
    let ids = account.take_due(ms(2_000), 10_000);
    account.committed(ms(2_000), &ids);
    let tally = account.tally(ms(2_000));
    assert_eq!((ids, tally.transactions.rejected), (1_500..2_001, 500));
    assert_eq!((tally.late, tally.intervals[2].rejected), (0, 500));
    assert!((tally.latency_ms().unwrap().mean - 250.0).abs() < 0.5);
}

#[test]
fn a_generator_that_falls_behind_by_itself_takes_the_blame() {
    let mut account = account();
    serve(&mut account, 0..1_000, 0);
    account.take_due(ms(2_000), 10_000);
    let tally = account.tally(ms(2_000));
    assert_eq!(tally.late, 900);
}

#[test]
fn a_backlog_from_pushback_is_not_the_generators_fault_until_it_has_caught_up() {
    let mut account = account();
    serve(&mut account, 0..1_000, 0);
    account.pushed_back();
    account.opened(ms(1_400));
    account.take_due(ms(1_400), 10);
    account.take_due(ms(1_600), 10_000);
    assert_eq!(account.tally(ms(1_600)).late, 0);
    account.take_due(ms(1_900), 10_000);
    assert_eq!(account.tally(ms(1_900)).late, 199);
}

#[test]
fn a_crash_makes_transactions_lost_or_unreachable_unless_a_notice_is_replayed() {
    let mut account = account();
    serve(&mut account, 0..1_500, 100);
    account.disconnected(ms(1_500));
    account.opened(ms(2_000));
    account.committed(ms(2_000), &(1_400..1_430));
    let expected = Transactions {
        offered: 2_000,
        committed: 430,
        pending: 1_000,
        rejected: 0,
        unreachable: 500,
        lost: 70,
    };
    let tally = account.tally(ms(2_000));
    assert_eq!(tally.transactions, expected);
    assert_eq!(
        (tally.intervals[2].owed, tally.intervals[3].owed),
        (430, 0),
        "neither is part of a backlog"
    );
}

#[test]
fn a_repeated_or_invented_commit_adds_no_throughput() {
    let mut account = account();
    serve(&mut account, 0..2_000, 0);
    account.committed(ms(2_000), &(1_000..1_010));
    account.committed(ms(2_000), &(5_000..5_005));
    let tally = account.tally(ms(2_000));
    assert_eq!((tally.transactions.committed, tally.spurious), (1_000, 15));
}

#[test]
fn percentiles_come_from_the_merged_histogram() {
    let tally = |latency, until| {
        let mut account = account();
        serve(&mut account, 0..until + latency, latency);
        account.tally(ms(until + latency))
    };
    let merged = Tally::sum(&[tally(10, 3_000), tally(900, 1_100)])
        .latency_ms()
        .unwrap();
    assert_eq!(
        [merged.p50, merged.p90, merged.p99].map(f64::round),
        [10.0, 10.0, 900.0]
    );
}

#[test]
fn every_transaction_is_counted_once_whatever_happens() {
    for seed in 0..200 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut account = account();
        let mut sent = HashSet::new();
        let mut committed = HashSet::new();
        let mut now = ms(0);
        while now < ms(4_000) {
            now += ms(rng.random_range(0..60));
            match rng.random_range(0..20) {
                0 => account.disconnected(now),
                1 => account.pushed_back(),
                2..=5 => account.opened(now),
                6..=12 => assert!(
                    account
                        .take_due(now, rng.random_range(1..300))
                        .all(|id| sent.insert(id))
                ),
                _ => {
                    let first = rng.random_range(0..=now.as_millis() as u64);
                    let ids = first..first + rng.random_range(0..200);
                    account.committed(now, &ids);
                    committed
                        .extend(ids.filter(|id| sent.contains(id) && (1_000..3_000).contains(id)));
                }
            }
            let transactions = account.tally(now).transactions;
            assert_eq!(transactions.accounted(), 2_000, "seed {seed}");
            assert_eq!(
                transactions.committed,
                committed.len() as u64,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_gap_is_a_time_without_commits_anywhere_and_a_recovery_waits_for_the_last_validator() {
    let with_outage = |from: u64, to: u64| {
        let mut account = account();
        serve(&mut account, 0..from, 0);
        account.mark(
            ms(from + 100),
            &Mark {
                number: 0,
                excused: [].into(),
            },
        );
        account.take_due(ms(from + 400), 1_000);
        account.committed(ms(to - 50), &(from..from + 1));
        account.committed(ms(to), &(from + 1..from + 401));
        account.mark(
            ms(to),
            &Mark {
                number: 1,
                excused: [].into(),
            },
        );
        account.tally(ms(to))
    };
    let one = with_outage(1_200, 2_950);
    let other = with_outage(1_700, 2_500);
    let longest_gap = |tally: &Tally| {
        tally
            .gaps(ms(3_000))
            .map(|gap| gap.end - gap.start)
            .max()
            .unwrap()
    };
    assert_eq!(
        (longest_gap(&one), other.recovery(0)),
        (ms(1_710), Some(ms(700)))
    );
    let both = Tally::sum(&[one, other]);
    assert_eq!(
        (longest_gap(&both), both.recovery(0), both.recovery(1)),
        (ms(760), Some(ms(1_650)), None)
    );
}
