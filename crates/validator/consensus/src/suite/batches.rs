//! What `batchAcks` and `optimisticBatches` change.

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    spec,
    world::{World, ms},
};
use crate::core::{Ack, Message};

const VALIDATORS: usize = 10;

fn world(protocol: Value) -> World {
    let settings = json!({"validators": VALIDATORS, "protocol": protocol});
    let mut world = World::with_stand_ins(spec(settings), 1);
    world.delay = ms(100)..=ms(100);
    world.work = Duration::ZERO;
    world
}

fn load(world: &mut World) {
    for step in 0..500 {
        world.submit(step % VALIDATORS, 100);
        world.run_for(ms(23));
    }
}

/// The mean latency, in one-way delays.
fn delays(protocol: Value) -> f64 {
    let mut world = world(protocol);
    load(&mut world);
    world.assert_recovers();
    let batches = world.audit.committed() as u64;
    assert_eq!(world.sent["batch"], 9 * batches, "each batch is sent once");
    let latencies = &world.audit.latencies;
    latencies.iter().sum::<Duration>().as_secs_f64() / latencies.len() as f64 / 0.1
}

#[test]
fn acknowledgements_add_a_round_trip() {
    for name in ["jolteon", "simplex", "bullshark"] {
        let with = |acks: bool| delays(json!({"name": name, "timeout": "2s", "batchAcks": acks}));
        let added = with(true) - with(false);
        assert!((added - 2.0).abs() < 0.3, "{name}: {added} delays");
    }
}

#[test]
fn with_optimistic_batches_only_a_leader_s_own_wait() {
    let optimistic = delays(json!({"batchAcks": true, "optimisticBatches": true}));
    let added = optimistic - delays(json!({}));
    // One batch in ten would have been in its own author's proposal, and waits for the next.
    assert!((0.1..0.3).contains(&added), "{added} delays");
}

#[test]
fn with_optimistic_batches_an_author_without_acknowledgements_asks_the_leader_for_its_batch() {
    let mut world = world(json!({"timeout": "8s", "batchAcks": true, "optimisticBatches": true}));
    world.filter = Box::new(|_, _, message| !matches!(message, Message::Ack(Ack::Received(_))));
    load(&mut world);
    // Too short for the last batches to go on without their acknowledgements.
    world.run_for(ms(3_000));
    assert_eq!(world.audit.committed(), 500);
    assert_eq!(world.sent["batch"], 10 * 500);
}

#[test]
fn batches_commit_although_every_acknowledgement_is_lost() {
    for name in ["jolteon", "bullshark"] {
        for timeout in ["1s", "8s"] {
            let mut world = world(json!({"name": name, "timeout": timeout, "batchAcks": true}));
            world.filter =
                Box::new(|_, _, message| !matches!(message, Message::Ack(Ack::Received(_))));
            load(&mut world);
            world.run_for(ms(12_000));
            assert_eq!(world.audit.committed(), 500, "{name}, {timeout}");
        }
    }
}
