use std::collections::BTreeSet;

use super::*;
use crate::quantity::Stake;

fn random(seed: u64, index: usize) -> u64 {
    let hash = blake3::hash([seed, index as u64].map(u64::to_be_bytes).as_flattened());
    u64::from_be_bytes(std::array::from_fn(|at| hash.as_bytes()[at]))
}

/// Committees in base units: nearly equal, falling off steeply, with one near a third, and with
/// Sui's voting power, which adds up to 10,000.
fn committees() -> Vec<Vec<u128>> {
    let nearly_equal = |size| Vec::from_iter((0..size).map(|it| Stake::MAX_UNITS - it));
    let steep = (1..=200).map(|rank| (1 << 100) / (rank * rank + 30));
    let one_large = [49 << 70].into_iter().chain([(1 << 70) + 1; 99]);
    let voting_power = (0..100).map(|it| if it < 50 { 51 + it } else { 50 + it });
    vec![
        nearly_equal(4),
        nearly_equal(100),
        steep.collect(),
        one_large.collect(),
        voting_power.collect(),
    ]
}

/// How many turns each validator has among `turns`, less its share of them.
fn surpluses(rotation: &Rotation, stakes: &[u128], turns: std::ops::Range<u64>) -> Vec<f64> {
    let each = (turns.end - turns.start) as f64 / stakes.iter().sum::<u128>() as f64;
    let mut surpluses: Vec<f64> = stakes.iter().map(|stake| -each * *stake as f64).collect();
    for turn in turns {
        surpluses[rotation.leader(turn)] += 1.0;
    }
    surpluses
}

/// The most turns in a row, of `turns`, without three live leaders one after another.
fn longest_wait(rotation: &Rotation, dead: &BTreeSet<usize>, turns: u64) -> u64 {
    let is_live = |turn: u64| !dead.contains(&rotation.leader(turn));
    let mut last = 0;
    let mut longest = 0;
    for turn in 0..turns {
        if (turn..turn + 3).all(is_live) {
            last = turn;
        }
        longest = longest.max(turn - last);
    }
    longest
}

#[test]
fn equal_stake_is_round_robin_in_the_order_given() {
    let rotation = Rotation::new(&[7; 4], &[2, 0, 3, 1]);
    assert_eq!(
        [0, 1, 2, 3, 4].map(|turn| rotation.leader(turn)),
        [2, 0, 3, 1, 2]
    );
}

#[test]
fn turns_follow_stake() {
    let rotation = Rotation::new(&[10, 1, 10, 1, 10, 1], &[5, 0, 1, 4, 2, 3]);
    let led = |validator| {
        (0..33)
            .filter(|turn| rotation.leader(*turn) == validator)
            .count()
    };
    assert_eq!([0, 1, 2, 3, 4, 5].map(led), [10, 1, 10, 1, 10, 1]);
}

#[test]
fn dead_leaders_cost_one_stretch_unless_three_live_ones_part_them() {
    let with = |dead: &[usize]| {
        Rotation::listed(&[1; 10]).timeouts_in_a_row(&dead.iter().copied().collect())
    };
    assert_eq!(
        [
            with(&[]),
            with(&[7, 8, 9]),
            with(&[1, 5]),
            with(&[1, 4]),
            with(&[9, 0])
        ],
        [0, 4, 2, 4, 3]
    );
}

#[test]
fn small_whole_weights_keep_their_schedule() {
    let rotation = Rotation::listed(&[40, 30, 20, 11]);
    let leaders = Vec::from_iter((0..12).map(|turn| rotation.leader(turn)));
    assert_eq!(leaders, [0, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2]);
}

#[test]
fn in_base_units_any_whole_laps_give_everyone_its_share_within_a_few_turns() {
    for stakes in committees() {
        let rotation = Rotation::listed(&stakes);
        for (first, laps) in [(0, 1), (0, 3), (77, 50), (u64::MAX - 100_000, 400)] {
            let turns = (f64::from(laps) * (stakes.len() as f64 + 0.618_034)).round() as u64;
            let surpluses = surpluses(&rotation, &stakes, first..first + turns);
            assert!(surpluses.iter().all(|it| it.abs() < 4.0), "{surpluses:?}");
        }
    }
}

#[test]
fn in_base_units_three_live_leaders_come_in_a_row_whichever_f_are_dead() {
    for stakes in committees() {
        let size = stakes.len();
        let rotation = Rotation::listed(&stakes);
        // Every third is the worst for round robin. The lightest are the most heads.
        let ranks = (0..12).map(|seed| -> Vec<u128> {
            let rank = |validator: usize| match seed {
                0..3 => ((validator + seed) % 3) as u128,
                3 => stakes[validator],
                _ => random(seed as u64, validator).into(),
            };
            (0..size).map(rank).collect()
        });
        for rank in ranks {
            let mut candidates = Vec::from_iter(0..size);
            candidates.sort_by_key(|validator| rank[*validator]);
            let mut left = (stakes.iter().sum::<u128>() - 1) / 3;
            let mut dead = BTreeSet::new();
            for validator in candidates {
                if stakes[validator] <= left {
                    left -= stakes[validator];
                    dead.insert(validator);
                }
            }
            let wait = longest_wait(&rotation, &dead, 100 * size as u64);
            assert!(wait <= 3 * size as u64, "{wait} turns with {dead:?} dead");
        }
    }
}

#[test]
fn draws_follow_stake_and_their_seed() {
    const TURNS: u64 = 20_000;
    for stakes in committees() {
        let rotation = Rotation::drawn(&stakes, [1; 32]);
        let total = stakes.iter().sum::<u128>() as f64;
        for (surplus, stake) in surpluses(&rotation, &stakes, 0..TURNS).iter().zip(&stakes) {
            let deviation = (TURNS as f64 * *stake as f64 / total).sqrt();
            assert!(surplus.abs() < 5.0 * deviation + 1.0, "{surplus}");
        }
        let other = Rotation::drawn(&stakes, [2; 32]);
        assert!((0..20).any(|turn| rotation.leader(turn) != other.leader(turn)));
    }
}

#[test]
fn the_bound_for_draws_is_passed_by_about_one_outage_in_ten_thousand() {
    let rotation = Rotation::drawn(&[1; 4], [3; 32]);
    let bound = rotation.timeouts_in_a_row(&BTreeSet::from([0]));
    let mut outages = vec![0];
    let mut live_in_a_row = 0;
    for turn in 0..1_000_000 {
        if rotation.leader(turn) != 0 {
            live_in_a_row += 1;
            continue;
        }
        if live_in_a_row >= 3 {
            outages.push(0);
        }
        let last = outages.len() - 1;
        outages[last] += if live_in_a_row > 0 { 2 } else { 1 };
        live_in_a_row = 0;
    }
    let beyond = outages.iter().filter(|it| **it > bound).count();
    let share = beyond as f64 / outages.len() as f64;
    assert!((2e-5..2e-4).contains(&share), "{share} pass {bound}");
}

#[test]
fn a_rotation_lasts_as_long_as_the_dead_have_stake() {
    let timeouts = |dead: &str| {
        let stake = [vec![30, 30, 20], vec![1; 20]].concat();
        let spec = format!(
            r#"{{"validators": 23, "stake": {stake:?}, "faults": [{{"kind": "crash", "ids": {dead}}}]}}"#
        );
        let spec: Spec = serde_json::from_str(&spec).ok()?;
        Some(spec.dead_leaders()?.longest_rotation.as_secs() / spec.protocol.timeout.0.as_secs())
    };
    assert_eq!(timeouts("[0]"), Some(14));
    assert_eq!(timeouts("[3, 4, 5, 6, 7, 8, 9, 10, 11]"), Some(4));
    assert_eq!(timeouts("[0, 1]"), None);
}
