//! The behaviours that a manifest can ask for.

use std::cell::Cell;

use quorumbench_spec::FaultKind;
use rand::RngExt;
use serde_json::{Value, json};

use super::{
    assert_caught, over_everything,
    world::{World, ms},
};
use crate::core::Observation;

pub(super) fn planning(validators: usize, kinds: &[FaultKind], count: Value) -> Value {
    let faults: Vec<_> = kinds
        .iter()
        .map(|kind| json!({"kind": kind, "validators": count}))
        .collect();
    json!({"validators": validators, "faults": faults})
}

pub(super) fn switch_on(world: &mut World) {
    let kinds: Vec<_> = world.spec.faults.iter().map(|fault| fault.kind).collect();
    for validator in world.spec.byzantine() {
        world.misbehave(validator, kinds.clone());
    }
}

/// The misbehaviour goes on while the others have to commit.
fn endure(kind: FaultKind, check: impl Fn(&World)) {
    over_everything(planning(4, &[kind], json!("f")), |mut world| {
        switch_on(&mut world);
        world.run_loaded(ms(8_000));
        world.assert_recovers();
        check(&world);
    });
}

fn blocklisted(world: &World) -> Vec<usize> {
    let by_correct = world
        .observations
        .iter()
        .filter(|(validator, _)| world.audit.is_correct(*validator));
    by_correct
        .filter_map(|(_, seen)| {
            if let Observation::Blocklisted(signer) = seen {
                Some(*signer)
            } else {
                None
            }
        })
        .collect()
}

#[test]
fn a_silent_validator_gets_nothing_committed() {
    endure(FaultKind::Silent, |world| {
        assert!(
            world
                .audit
                .order
                .values()
                .flat_map(|commit| &commit.batches)
                .all(|batch| batch.author != 3)
        );
    });
}

#[test]
fn withheld_batches_are_fetched() {
    let fetches = Cell::new(0);
    endure(FaultKind::Withhold, |world| {
        fetches.set(fetches.get() + world.sent.get("fetch").unwrap_or(&0))
    });
    assert!(fetches.get() > 0);
}

#[test]
fn bad_signatures_get_only_their_sender_blocklisted() {
    endure(FaultKind::BadSignatures, |world| {
        let blocked = blocklisted(world);
        assert!(blocked.iter().all(|signer| *signer == 3), "{blocked:?}");
        // The coin's shares are always checked optimistically.
        assert_eq!(
            blocked.is_empty(),
            world.spec.signatures.verifies_each() && !world.spec.protocol.name.traits().has_coin
        );
    });
}

#[test]
fn an_equivocator_splits_nobody() {
    let equivocations = Cell::new(0);
    endure(FaultKind::Equivocate, |world| {
        equivocations.set(equivocations.get() + world.audit.equivocations)
    });
    assert!(equivocations.get() > 0);
}

#[test]
fn behaviours_come_and_go_among_loss_and_restarts() {
    over_everything(
        planning(7, &FaultKind::BYZANTINE[..5], json!("f")),
        |mut world| {
            world.delay = ms(1)..=ms(150);
            world.work = ms(20);
            world.loss = 0.02;
            for _ in 0..8 {
                let restarted = world.rng.random_range(0..7);
                world.crash(restarted);
                world.start(restarted);
                for validator in world.spec.byzantine() {
                    let kinds = FaultKind::BYZANTINE
                        .into_iter()
                        .filter(|_| world.rng.random_bool(0.4))
                        .collect();
                    world.misbehave(validator, kinds);
                }
                world.run_loaded(ms(1_000));
            }
            world.assert_recovers();
            assert!(
                blocklisted(&world)
                    .iter()
                    .all(|signer| !world.audit.is_correct(*signer))
            );
        },
    );
}

#[test]
fn one_equivocator_too_many_is_caught() {
    assert_caught(
        "disagrees",
        planning(7, &[FaultKind::Equivocate], json!(3)),
        |mut world| {
            switch_on(&mut world);
            world.run_loaded(ms(20_000));
        },
    );
}
