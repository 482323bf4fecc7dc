//! What a healthy committee does under a leader, and what each setting changes.

use std::time::Duration;

use quorumbench_spec::{Leader, ProtocolName};
use serde_json::json;

use super::{
    has_chain, over, spec,
    world::{World, ms},
};
use crate::core::Observation;

fn certificate_sizes(world: &World) -> Vec<usize> {
    let sizes = world
        .observations
        .iter()
        .filter_map(|(_, seen)| match seen {
            Observation::Certified { bytes } => Some(*bytes),
            _ => None,
        });
    sizes.collect()
}

#[test]
fn a_healthy_committee_never_times_out_or_sends_a_batch_twice() {
    over(has_chain, json!({}), |mut world| {
        world.run_loaded(ms(4_000));
        world.assert_recovers();
        assert_eq!(
            world.observed(|seen| matches!(
                seen,
                Observation::EnteredRound {
                    after_timeout: true,
                    ..
                }
            )),
            []
        );
        assert_eq!(world.sent["batch"], 3 * world.audit.committed() as u64);
    });
}

#[test]
fn the_same_seed_gives_the_same_run() {
    let run = |seed| {
        let mut world = World::new(spec(json!({})), seed);
        world.loss = 0.1;
        world.run_loaded(ms(10_000));
        (world.audit.order, world.observations)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn an_idle_committee_makes_four_blocks_a_timeout() {
    let mut world = World::new(spec(json!({})), 1);
    world.delay = ms(1)..=ms(1);
    world.work = Duration::ZERO;
    world.run_for(ms(10_000));
    assert!((35..=40).contains(&certificate_sizes(&world).len()));
    assert!(!world.sent.contains_key("timeout"));

    world.submit(2, 100).unwrap();
    world.run_for(ms(8));
    assert_eq!(
        world.audit.latencies.len(),
        1,
        "a lone batch must not wait for a heartbeat"
    );
    assert!(world.audit.is_settled(&[0, 1, 2, 3]));
}

#[test]
fn latency_is_the_count_of_delays_that_the_docs_derive() {
    for validators in [4, 10] {
        let mut world = World::new(spec(json!({"validators": validators})), 1);
        world.delay = ms(100)..=ms(100);
        world.work = Duration::ZERO;
        for step in 0..3_000 {
            world.submit(step % validators, 100);
            world.run_for(ms(7));
        }
        let latencies = &world.audit.latencies;
        let mean = latencies.iter().sum::<Duration>().as_secs_f64() / latencies.len() as f64 / 0.1;
        let derived = 7.0 - 2.0 / validators as f64;
        assert!(
            (mean - derived).abs() < 0.1,
            "{mean} delays with {validators} validators"
        );
    }
}

#[test]
fn vote_grace_gathers_every_vote_but_not_for_longer() {
    let sizes = |grace: &str, down: Option<usize>| {
        let mut world = World::new(
            spec(json!({"validators": 7, "protocol": {"voteGrace": grace}})),
            1,
        );
        if let Some(validator) = down {
            world.crash(validator);
        }
        world.run_loaded(ms(3_000));
        let mut sizes = certificate_sizes(&world);
        sizes.dedup();
        sizes
    };
    assert_eq!(sizes("0ms", None), [1 + 5 * 64]);
    assert_eq!(sizes("150ms", None), [1 + 7 * 64]);
    assert_eq!(sizes("150ms", Some(6)), [1 + 6 * 64]);
}

#[test]
fn each_verifies_a_quorum_of_votes_and_optimistic_none() {
    over(
        |name| name == ProtocolName::Jolteon,
        json!({"validators": 7}),
        |mut world| {
            world.run_loaded(ms(1_500));
            let certificates = certificate_sizes(&world).len() as u64;
            let verified = world.operations.get("verify_vote").copied().unwrap_or(0);
            assert!(certificates > 5);
            match world.spec.signatures.verifies_each() {
                false => assert_eq!(verified, 0),
                true => assert!((4 * certificates..=5 * (certificates + 1)).contains(&verified)),
            }
        },
    );
}

#[test]
fn a_bad_signer_is_blocklisted_once_and_nobody_else_is() {
    over(has_chain, json!({}), |mut world| {
        world.forgers = vec![2];
        world.run_loaded(ms(10_000));
        assert!(world.audit.committed() > 50);
        let mut blocked = world.observed(|seen| matches!(seen, Observation::Blocklisted(_)));
        blocked.retain(|(validator, _)| *validator != 2);
        blocked.sort_by_key(|(validator, _)| *validator);
        let collectors: &[usize] = match world.spec.protocol.leader {
            _ if world.spec.signatures.verifies_each() => &[],
            Some(Leader::Stable) => &[0],
            _ => &[0, 1, 3],
        };
        assert_eq!(
            blocked,
            Vec::from_iter(
                collectors
                    .iter()
                    .map(|validator| (*validator, Observation::Blocklisted(2)))
            )
        );
    });
}

#[test]
fn a_stalled_validator_stops_taking_payloads() {
    let mut world = World::new(spec(json!({"storage": {"retention": "16MiB"}})), 1);
    world.filter = Box::new(|_, _, _| false);
    let large = (0..100).filter_map(|_| world.submit(0, 1 << 18)).count();
    let small = (0..5_000).filter_map(|_| world.submit(1, 1)).count();
    assert_eq!((large, small), (4, 1_024));
    world.assert_recovers();
}
