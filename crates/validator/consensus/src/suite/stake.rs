//! Every protocol counts stake, and not heads.

use std::cell::Cell;

use serde_json::{Value, json};

use super::{
    assert_caught,
    byzantine::switch_on,
    cases::protocols,
    over_protocols,
    twins::split_brains,
    world::{World, ms},
};
use crate::core::Observation;

/// Beyond 2^64, and too large for a float to see a difference of one.
const UNIT: u128 = 10u128.pow(30);

fn committee(stakes: &[u128]) -> Value {
    let stake: Vec<_> = stakes.iter().map(u128::to_string).collect();
    json!({"validators": stakes.len(), "stake": stake})
}

/// [`LIGHT`] are most of the heads, and have exactly f of the stake.
fn light_majority() -> Value {
    committee(&[3 * UNIT + 1, UNIT, UNIT, 3 * UNIT, UNIT])
}

const LIGHT: [usize; 3] = [1, 2, 4];

/// Validator 0 has exactly f of the stake, and `more`.
fn one_near_a_third(more: u128) -> Value {
    committee(&[2 * UNIT + more, UNIT, UNIT + 1, UNIT, UNIT])
}

fn with(mut settings: Value, protocol: Value) -> Value {
    settings["protocol"] = protocol;
    settings
}

fn commit_without(down: &[usize], mut world: World) {
    for validator in down {
        world.crash(*validator);
    }
    world.run_loaded(ms(2_000));
    world.assert_recovers();
}

#[test]
fn twins_with_f_of_the_stake_split_nobody_whether_they_are_many_or_one() {
    for (settings, byzantine) in [(light_majority(), &LIGHT[..]), (one_near_a_third(0), &[0])] {
        let contradictions = Cell::new(0);
        over_protocols(settings, |world| {
            contradictions.set(contradictions.get() + split_brains(world, byzantine));
        });
        assert!(contradictions.get() > 0, "{byzantine:?} never equivocated");
    }
}

#[test]
fn a_count_of_heads_is_caught_when_the_light_majority_has_twins() {
    for protocol in protocols() {
        let settings = with(light_majority(), protocol);
        assert_caught("disagrees", settings, |world| {
            _ = split_brains(world.counting_heads(), &LIGHT)
        });
    }
}

#[test]
fn the_rest_commit_while_exactly_f_of_the_stake_is_down() {
    for (settings, down) in [(light_majority(), &LIGHT[..]), (one_near_a_third(0), &[0])] {
        let drawn = with(
            settings.clone(),
            json!({"leaderOrder": "stake", "timeout": "400ms"}),
        );
        for settings in [settings, drawn] {
            over_protocols(settings, |world| commit_without(down, world));
        }
    }
}

#[test]
fn a_count_of_heads_is_caught_when_the_light_majority_is_down() {
    for protocol in protocols() {
        let settings = with(light_majority(), protocol);
        assert_caught("no progress", settings, |world| {
            commit_without(&LIGHT, world.counting_heads())
        });
    }
}

#[test]
fn nothing_commits_while_one_unit_more_than_f_is_down() {
    over_protocols(one_near_a_third(1), |mut world| {
        world.crash(0);
        world.run_loaded(ms(4_000));
        assert!(world.audit.order.is_empty());
        world.start(0);
        world.assert_recovers();
    });
}

#[test]
fn a_validator_that_is_a_quorum_by_itself_carries_the_others() {
    over_protocols(committee(&[1, UNIT, 1, 1]), |mut world| {
        world.run_loaded(ms(1_000));
        world.assert_recovers();
    });
}

#[test]
fn a_light_majority_that_misbehaves_gets_only_itself_blocklisted() {
    let mut settings = light_majority();
    let kinds = ["bad-signatures", "withhold", "equivocate"];
    settings["faults"] = kinds.map(|kind| json!({"kind": kind, "ids": LIGHT})).into();
    over_protocols(settings, |mut world| {
        switch_on(&mut world);
        world.run_loaded(ms(3_000));
        world.assert_recovers();
        let blocked = world.observed(
            |seen| matches!(seen, Observation::Blocklisted(signer) if !LIGHT.contains(signer)),
        );
        assert!(
            blocked.iter().all(|(by, _)| LIGHT.contains(by)),
            "{blocked:?}"
        );
    });
}

#[test]
fn one_heavy_peer_is_enough_to_rejoin_from() {
    over_protocols(
        committee(&[5 * UNIT, UNIT, UNIT, 3 * UNIT + 1]),
        |mut world| {
            world.retention = 60;
            world.crash(3);
            world.run_loaded(ms(25_000));
            world.crash(1);
            world.crash(2);
            world.start(3);
            world.assert_recovers();
            let rejoined = world.observed(|seen| matches!(seen, Observation::Rejoined { .. }));
            assert!(rejoined.iter().any(|(validator, _)| *validator == 3));
        },
    );
}
