//! What only the asynchronous protocols promise, and what all on lanes do.

use std::cell::Cell;

use quorumbench_spec::FaultKind;
use rand::seq::index::sample;
use serde_json::json;

use super::{
    byzantine::{planning, switch_on},
    has_lanes, is_asynchronous, over, spec,
    world::{World, ms},
};
use crate::core::{Message, Observation};

/// No scenario lasts this long, so nothing is ever repeated.
const NEVER: &str = "10m";

#[test]
fn the_rest_commit_without_a_timeout_while_f_are_starved() {
    for validators in [4, 7] {
        over(
            is_asynchronous,
            json!({"validators": validators, "protocol": {"timeout": NEVER}}),
            |mut world| {
                world.delay = ms(1)..=ms(80);
                world.starved = sample(&mut world.rng, validators, (validators - 1) / 3).into_vec();
                // Each toss of a coin that picks a starved validator costs time.
                for _ in 0..20 {
                    world.run_loaded(ms(if world.audit.order.len() < 3 {
                        1_000
                    } else {
                        0
                    }));
                }
                assert!(world.audit.order.len() >= 3, "{}", world.audit.describe());
                world.starved.clear();
                world.run_for(ms(80_000));
                world.assert_recovers();
            },
        );
    }
}

#[test]
fn a_healthy_committee_sends_each_batch_once_and_then_falls_silent() {
    over(
        has_lanes,
        json!({"protocol": {"timeout": NEVER}}),
        |mut world| {
            world.run_loaded(ms(2_000));
            world.assert_recovers();
            world.run_for(ms(5_000));
            let sent = world.sent.clone();
            world.run_for(ms(20_000));
            assert_eq!(sent, world.sent, "{}", world.audit.describe());
            let slots: usize = world
                .audit
                .order
                .values()
                .map(|commit| commit.batches.len())
                .sum();
            let copies = if world.spec.protocol.name == quorumbench_spec::ProtocolName::Fin {
                15
            } else {
                3
            };
            assert!(
                sent["batch"] as usize <= copies * (slots + 16),
                "{sent:?} for {slots}: {}",
                world.audit.describe()
            );
        },
    );
}

#[test]
fn a_validator_that_an_author_leaves_out_pulls_its_batches() {
    over(has_lanes, json!({}), |mut world| {
        world.filter = Box::new(|from, to, message| {
            (from, to) != (0, 3) || !matches!(message, Message::Batch(_))
        });
        world.submit(0, 1_000).unwrap();
        world.run_for(ms(8_000));
        assert!(
            world.audit.is_settled(&[0, 1, 2, 3]),
            "{}",
            world.audit.describe()
        );
        assert_eq!(
            world.observed(|seen| matches!(seen, Observation::Rejoined { .. })),
            []
        );
    });
}

/// The lowest share of a decision's slots that the correct validators had.
fn share_under_flood(fairness: f64, seed: u64) -> f64 {
    let mut settings = planning(7, &[FaultKind::Flood], json!("f"));
    settings["protocol"] =
        json!({"name": "jumbo", "fairness": fairness, "batchDelay": "1s", "timeout": "10s"});
    let mut world = World::new(spec(settings), seed);
    switch_on(&mut world);
    world.run_loaded(ms(4_000));
    world.assert_recovers();
    let share = |commit: &crate::core::Commit| {
        commit.batches.iter().filter(|it| it.author < 5).count() as f64
            / commit.batches.len() as f64
    };
    world.audit.order.values().map(share).fold(1.0, f64::min)
}

#[test]
fn the_fairness_limit_keeps_a_share_of_every_decision_for_correct_validators() {
    for seed in 0..2 {
        assert!(
            [0.5, 0.9]
                .into_iter()
                .all(|beta| share_under_flood(beta, seed) >= beta / (1.0 + beta))
        );
        assert!(share_under_flood(0.0, seed) < 1.0 / 3.0);
    }
}

#[test]
fn floods_and_minimal_inputs_only_delay() {
    let smallest = Cell::new(0);
    over(
        is_asynchronous,
        planning(4, &[FaultKind::Flood, FaultKind::MinimalInputs], json!("f")),
        |mut world| {
            switch_on(&mut world);
            world.run_loaded(ms(4_000));
            world.assert_recovers();
            smallest.update(|count| {
                count
                    + world
                        .audit
                        .order
                        .values()
                        .filter(|commit| commit.batches.len() == 3)
                        .count()
            });
        },
    );
    assert!(smallest.get() > 0);
}
