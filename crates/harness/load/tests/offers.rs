//! Arrivals, sizes, ingress and failover, from a manifest's `load` to the accounts.

#![allow(clippy::unwrap_used)]

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
    time::Duration,
};

use quorumbench_load::{Account, Mark, Offer, Sizes};
use quorumbench_results::{Failovers, tally::Tally};
use quorumbench_spec::{Spec, plan::Plan, quantity::Rate};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

const SITES: &str = "network: {regions: [us-east-1, ap-southeast-2, us-east-2]}";

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// `settings` is the inside of a flow map.
fn spec(settings: &str) -> Spec {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}";
    let plan = Plan::from_yaml(&format!("{header}\nspec: {{{settings}}}"), &[]);
    plan.unwrap().cells.remove(0)
}

fn offer(spec: &Spec, seed: u64) -> Offer<'_> {
    let rate = match spec.load.rate {
        Rate::Fixed(rate) => rate,
        Rate::Search | Rate::ClosedLoop => 0,
    };
    Offer {
        spec,
        rate,
        seed,
        adds_distance: true,
    }
}

/// Six validators, with a window from 1 s to 3 s, under any kind of open loop.
fn random_spec(rng: &mut StdRng, more_load: &str) -> Spec {
    let rate = rng.random_range(1..5_000);
    let arrivals = ["even", "poisson"].choose(rng).unwrap();
    let ingress = ["even", "stake", "[us-east-1, us-east-2]"]
        .choose(rng)
        .unwrap();
    let shapes = [
        "bursts: []",
        "bursts: [{at: 1200ms, for: 333ms, times: 3.7}, {at: 1533ms, for: 1s, times: 0}]",
        "trace: [0, 7]",
    ];
    let shape = shapes.choose(rng).unwrap();
    spec(&format!(
        "validators: 6, stake: [900000000000000000000, 70000000000000000000, 1, 300000000000000000000, 5, 800000000000000000000], \
         {SITES}, warmup: 1s, duration: 2s, load: {{rate: {rate}, arrivals: {arrivals}, ingress: {ingress}, {shape}, {more_load}}}"
    ))
}

#[test]
fn every_schedule_agrees_with_its_due_times_and_with_its_share_of_the_rate() {
    for seed in 0..150 {
        let mut rng = StdRng::seed_from_u64(seed);
        let spec = random_spec(&mut rng, "");
        let expected = 2.0 * spec.mean_rate().unwrap();
        for (schedule, share) in offer(&spec, seed)
            .schedules()
            .iter()
            .zip(spec.load_shares())
        {
            for _ in 0..20 {
                let time = Duration::from_nanos(rng.random_range(0..10_000_000_000));
                let count = schedule.due_before(time);
                assert!(schedule.due(count) >= time, "seed {seed}");
                assert!(count == 0 || schedule.due(count - 1) < time, "seed {seed}");
                // A transaction's own due time is the edge at which rounding could tell.
                let edge = schedule.due(count).min(ms(10_000));
                assert_eq!(schedule.due_before(edge), count, "seed {seed}");
            }
            let offered = schedule.due_before(ms(3_000)) - schedule.due_before(ms(1_000));
            let tolerance = match spec.load.arrivals {
                quorumbench_spec::Arrivals::Even => 1.001,
                quorumbench_spec::Arrivals::Poisson => 2.0 + 5.0 * (share * expected).sqrt(),
            };
            assert!(
                (offered as f64 - share * expected).abs() <= tolerance,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn poisson_gaps_are_exponential_and_counts_vary_as_much_as_their_mean_at_every_scale() {
    let spec = spec("load: {rate: 4000, arrivals: poisson}");
    let schedules = offer(&spec, 1).schedules();
    let times: Vec<_> = (0..100_001)
        .map(|number| schedules[0].due(number))
        .collect();
    for means in [0.1, 1.0, 3.0] {
        let is_longer = |pair: &&[Duration]| pair[1] - pair[0] > ms(1).mul_f64(means);
        let share = times.windows(2).filter(is_longer).count() as f64 / 1e5;
        assert!((share - f64::exp(-means)).abs() < 0.005, "{means}: {share}");
    }
    for mean in [10, 256, 3_000] {
        let count = |step: u64| {
            schedules[0].due_before(ms(mean * (step + 1)))
                - schedules[0].due_before(ms(mean * step))
        };
        let squares = (0..4_000).map(|step| count(step).abs_diff(mean).pow(2));
        let dispersion = squares.sum::<u64>() as f64 / 4e3 / mean as f64;
        assert!((dispersion - 1.0).abs() < 0.1, "{mean}: {dispersion}");
    }
    assert_ne!(
        schedules[1].due(1_000) - schedules[1].due(999),
        times[1_000] - times[999]
    );
    assert_ne!(offer(&spec, 2).schedules()[0].due(999), times[999]);
    assert_eq!(offer(&spec, 1).schedules()[0].due(99_999), times[99_999]);
}

#[test]
fn any_stretch_of_ids_has_the_mix_of_sizes() {
    let mix = "[{size: 8B, share: 89.9%}, {size: 1KB, share: 0%}, {size: 1MiB, share: 0.1%}, {size: 20KB, share: 10%}]";
    let sizes = Sizes::of(&spec(&format!("load: {{sizes: {mix}}}")).load);
    let mut rng = StdRng::seed_from_u64(1);
    for _ in 0..20 {
        let first = rng.random_range(0..1_000 << 48);
        let ids = first..first + 5_000;
        let each: Vec<_> = ids.clone().map(|id| sizes.bytes(&(id..id + 1))).collect();
        assert_eq!(each.iter().sum::<u64>(), sizes.bytes(&ids));
        for (size, expected) in [(8, 4_495), (1 << 20, 5), (20_000, 500)] {
            let count = each.iter().filter(|bytes| **bytes == size + 4).count();
            assert!(count.abs_diff(expected) <= 1, "{size}: {count}");
        }
        let bytes = rng.random_range(1..3_000_000);
        let count = sizes.count_to_fill(first, bytes);
        assert!(sizes.bytes(&(first..first + count - 1)) < bytes);
        assert!(sizes.bytes(&(first..first + count)) >= bytes);
    }
}

#[test]
fn a_closed_loop_shares_out_exactly_its_outstanding_transactions() {
    let spec =
        spec("stake: [5, 3, 1, 1], load: {rate: closed-loop, outstanding: 14, ingress: stake}");
    let accounts = offer(&spec, 0).accounts(|_| true);
    let sent = accounts
        .into_iter()
        .map(|mut it| it.take_due(ms(0), 100).count());
    assert_eq!(Vec::from_iter(sent), [7, 4, 2, 1]);
}

#[test]
fn a_recovery_leaves_out_the_wait_for_load_and_needs_nothing_of_a_validator_without_any() {
    let spec = spec(&format!(
        "{SITES}, warmup: 0s, load: {{trace: [0, 0, 1000], ingress: [us-east-2]}}"
    ));
    let mut accounts = offer(&spec, 0).accounts(|_| true);
    for account in &mut accounts {
        account.mark(
            ms(500),
            &Mark {
                number: 0,
                excused: [].into(),
            },
        );
        let ids = account.take_due(ms(2_000), 10);
        account.committed(ms(2_300), &ids);
    }
    let tallies: Vec<_> = accounts.iter_mut().map(|it| it.tally(ms(2_300))).collect();
    assert_eq!(Tally::sum(&tallies).recovery(0), Some(ms(300)));
}

/// Validator 0 of six, with a transaction every 10 ms, after it has sent the first and gone down.
fn stranded(network: &str) -> Account {
    let spec = spec(&format!(
        "validators: 6, {network}, warmup: 0s, load: {{rate: 600, failover: 1s}}"
    ));
    let mut account = offer(&spec, 0).accounts(|it| it == 0).remove(0);
    assert_eq!(account.take_due(ms(0), 10), 0..1);
    account.disconnected(ms(0));
    account
}

#[test]
fn clients_try_one_validator_of_each_site_nearest_first_and_pass_over_those_that_are_down() {
    let mut account = stranded(SITES);
    assert_eq!(account.backups_with_copies(ms(999)), [0; 0]);
    assert_eq!(account.backups_with_copies(ms(1_500)), [3]);
    assert_eq!(account.backups_with_copies(ms(9_000)), [3, 2, 1, 5, 4]);
    account.set_backup_up(3, false);
    assert_eq!(account.backups_with_copies(ms(2_500)), [2, 1]);
}

#[test]
fn a_copy_waits_out_the_round_trip_and_counts_once_from_its_first_due_time() {
    let mut account = stranded("network: {rtt: 100ms}");
    assert_eq!(account.take_copies(ms(1_100), 1, 100), None);
    assert_eq!(account.take_copies(ms(1_115), 1, 100), Some(0..2));
    assert_eq!(account.take_copies(ms(1_115), 1, 100), None);
    account.committed(ms(1_400), &(0..2));
    account.committed(ms(1_900), &(0..1));
    // Another validator's clients use the same backup.
    account.committed(ms(1_900), &(5 << 48..(5 << 48) + 9));
    let tally = account.tally(ms(2_000));
    let counts = tally.transactions;
    assert_eq!(
        (
            counts.committed,
            counts.unreachable,
            counts.lost,
            tally.spurious
        ),
        (2, 0, 0, 0)
    );
    assert_eq!(
        tally.failovers,
        Some(Failovers {
            resent: 2,
            duplicates: 1
        })
    );
    assert!((tally.latency_ms().unwrap().mean - 1_395.0).abs() < 2.0);

    account.opened(ms(2_000));
    let once = account.take_due(ms(2_000), 1);
    account.committed(ms(2_100), &once);
    account.committed(ms(2_100), &once);
    assert_eq!(
        account.tally(ms(2_100)).spurious,
        1,
        "what was sent once may commit only once"
    );
}

/// One validator's clients, and the copies that each validator holds and has not announced.
struct World {
    account: Account,
    held: Vec<Vec<Range<u64>>>,
    /// What each validator was sent since it last went down.
    sent: Vec<HashSet<u64>>,
    down: BTreeSet<usize>,
    announced: Vec<u64>,
}

impl World {
    fn send(&mut self, now: Duration, validator: usize, limit: u64) {
        let ids = if validator != 0 {
            self.account
                .take_copies(now, validator, limit)
                .unwrap_or(0..0)
        } else if self.down.contains(&0) {
            0..0
        } else {
            self.account.take_due(now, limit)
        };
        assert!(ids.is_empty() || !self.down.contains(&validator));
        assert!(ids.clone().all(|id| self.sent[validator].insert(id)));
        self.held[validator].push(ids);
    }

    fn announce(&mut self, now: Duration, validator: usize) {
        for ids in std::mem::take(&mut self.held[validator]) {
            self.account.committed(now, &ids);
            self.announced.extend(ids);
        }
    }

    fn set_up(&mut self, now: Duration, validator: usize, is_up: bool) {
        if is_up {
            self.down.remove(&validator);
        } else {
            self.down.insert(validator);
            self.held[validator].clear();
            self.sent[validator].clear();
        }
        match (validator, is_up) {
            (0, true) => self.account.opened(now),
            (0, false) => self.account.disconnected(now),
            _ => self.account.set_backup_up(validator, is_up),
        }
    }
}

#[test]
fn every_transaction_counts_once_under_any_load_and_none_is_lost_if_clients_fail_over() {
    let mut duplicates = 0;
    for seed in 0..120 {
        let mut rng = StdRng::seed_from_u64(seed);
        let fails_over = seed % 3 > 0;
        let spec = random_spec(&mut rng, if fails_over { "failover: 200ms" } else { "" });
        let schedule = offer(&spec, seed).schedules().remove(0);
        let window = schedule.due_before(ms(1_000))..schedule.due_before(ms(3_000));
        let mut world = World {
            account: offer(&spec, seed).accounts(|it| it == 0).remove(0),
            held: vec![Vec::new(); 6],
            sent: vec![HashSet::new(); 6],
            down: BTreeSet::new(),
            announced: Vec::new(),
        };
        let check = |world: &mut World, now| {
            let tally = world.account.tally(now);
            let announced = world.announced.iter().filter(|id| window.contains(id));
            let distinct = HashSet::<&u64>::from_iter(announced.clone()).len() as u64;
            let counts = tally.transactions;
            assert_eq!(counts.accounted(), window.end - window.start, "seed {seed}");
            assert_eq!(
                (counts.committed, tally.spurious),
                (distinct, 0),
                "seed {seed}"
            );
            let duplicates = tally.failovers.unwrap_or_default().duplicates;
            assert_eq!(
                duplicates,
                announced.count() as u64 - distinct,
                "seed {seed}"
            );
            tally
        };
        for step in 0..400 {
            let now = ms(10 * step);
            let validator = rng.random_range(0..9usize).saturating_sub(3);
            match rng.random_range(0..20) {
                0 => world.set_up(now, validator, false),
                1..=3 => world.set_up(now, validator, true),
                4..=6 => world.announce(now, validator),
                _ => world.send(now, validator, rng.random_range(1..300)),
            }
            if step % 40 == 0 {
                check(&mut world, now);
            }
        }
        // One validator that works is enough for all that is left.
        let end = ms(9_000);
        world.set_up(end, 4, true);
        while world.account.backups_with_copies(end).contains(&4) {
            world.send(end, 4, 1_000);
        }
        world.announce(end, 4);
        let tally = check(&mut world, end);
        if fails_over {
            assert_eq!(
                tally.transactions.committed, tally.transactions.offered,
                "seed {seed}"
            );
            duplicates += tally.failovers.unwrap().duplicates;
        }
    }
    assert!(duplicates > 0);
}
