//! Whatever happens, validators agree; once it stops, they commit.

use rand::RngExt;
use serde_json::json;

use super::{
    assert_caught, has_chain, has_lanes, has_leaders, once_over, over, over_everything,
    world::{World, ms},
};
use crate::core::{Message, Observation};

#[test]
fn reordering_loss_and_duplicates() {
    for settings in [
        json!({}),
        json!({"validators": 5}),
        json!({"validators": 6, "protocol": {"voteGrace": "30ms"}}),
    ] {
        over_everything(settings, |mut world| {
            world.delay = ms(1)..=ms(300);
            world.work = ms(40);
            world.loss = 0.08;
            world.duplication = 0.1;
            world.run_loaded(ms(8_000));
            world.assert_recovers();
        });
    }
}

#[test]
fn shifting_partitions() {
    for settings in [
        json!({}),
        json!({"validators": 5, "stake": [5, 4, 3, 2, 1]}),
    ] {
        over_everything(settings, |mut world| {
            for _ in 0..8 {
                let sides: Vec<bool> = (0..world.spec.validators)
                    .map(|_| world.rng.random_bool(0.3))
                    .collect();
                world.filter = Box::new(move |from, to, _| sides[from] == sides[to]);
                let span = world.rng.random_range(300..2_500);
                world.run_loaded(ms(span));
            }
            world.assert_recovers();
        });
    }
}

fn restart_often(mut world: World) {
    world.work = ms(60);
    world.duplication = 0.5;
    world.delay = ms(5)..=ms(200);
    for _ in 0..40 {
        let span = world.rng.random_range(100..900);
        world.run_loaded(ms(span));
        let validator = world.rng.random_range(0..4);
        world.crash(validator);
        world.run_for(ms(span / 20));
        world.start(validator);
    }
    world.assert_recovers();
}

#[test]
fn restarts_at_any_moment() {
    over_everything(json!({}), restart_often);
}

#[test]
fn a_restart_that_loses_the_voting_state_is_caught() {
    for name in [
        "jolteon",
        "tusk",
        "jumbo",
        "fin-ng",
        "simplex",
        "tendermint",
        "bullshark",
        "mysticeti",
    ] {
        assert_caught(
            "contradicted itself",
            json!({"protocol": {"name": name}}),
            |mut world| {
                world.is_forgetful = true;
                restart_often(world);
            },
        );
    }
}

#[test]
fn the_whole_committee_restarts() {
    over_everything(json!({}), |mut world| {
        world.run_loaded(ms(2_000));
        let before = world.audit.committed();
        for validator in 0..4 {
            world.crash(validator);
        }
        world.run_for(ms(500));
        for validator in 0..4 {
            world.start(validator);
        }
        world.assert_recovers();
        assert!(before > 0 && world.audit.committed() > before);
    });
}

#[test]
fn f_validators_are_down_for_good() {
    let cases = [
        (json!({}), vec![2]),
        (json!({"validators": 7}), vec![1, 4]),
        (
            json!({"validators": 6, "stake": [10, 1, 10, 1, 10, 1]}),
            vec![1, 3, 5],
        ),
    ];
    for (settings, down) in cases {
        over_everything(settings, |mut world| {
            for validator in down.iter() {
                world.crash(*validator);
            }
            world.run_loaded(ms(4_000));
            world.assert_recovers();
        });
    }
}

#[test]
fn nothing_commits_without_a_quorum_of_stake() {
    // Three of five is 2f + 1, and three of four is most of the validators; neither is n - f.
    for (settings, down) in [
        (json!({"validators": 5}), vec![3, 4]),
        (json!({"stake": [4, 3, 2, 1]}), vec![0]),
    ] {
        over_everything(settings, |mut world| {
            for validator in down.iter() {
                world.crash(*validator);
            }
            world.run_loaded(ms(5_000));
            assert!(world.audit.order.is_empty());
            world.start(down[0]);
            world.assert_recovers();
        });
    }
}

#[test]
fn a_validator_that_was_away_fetches_every_commit() {
    over_everything(json!({}), |mut world| {
        world.crash(3);
        world.run_loaded(ms(15_000));
        world.start(3);
        world.assert_recovers();
        assert_eq!(
            world.observed(|seen| matches!(seen, Observation::Rejoined { .. })),
            []
        );
    });
}

#[test]
fn a_validator_beyond_retention_rejoins_from_a_checkpoint() {
    over_everything(json!({}), |mut world| {
        world.retention = if has_lanes(world.spec.protocol.name) {
            60
        } else {
            120
        };
        world.run_loaded(ms(1_000));
        world.crash(3);
        world.run_loaded(ms(25_000));
        world.start(3);
        // The others now depend on it.
        world.crash(0);
        world.assert_recovers();
        let rejoined = world.observed(|seen| matches!(seen, Observation::Rejoined { .. }));
        assert!(
            !rejoined.is_empty() && rejoined.iter().all(|(validator, _)| *validator == 3),
            "{rejoined:?}"
        );
    });
}

#[test]
fn batches_that_reach_one_peer_are_fetched_by_the_rest() {
    over(has_chain, json!({}), |mut world| {
        world.filter = Box::new(|from, to, message| {
            from != 0 || to == 1 || !matches!(message, Message::Batch(_))
        });
        let withheld = world.submit(0, 1_000).unwrap();
        world.run_for(ms(6_000));
        let holds = |commit: &&crate::core::Commit| {
            commit.batches.iter().any(|batch| batch.handle == withheld)
        };
        let height = world.audit.order.values().find(holds).unwrap().height;
        assert!(world.audit.heights.iter().all(|reached| *reached >= height));
    });
}

#[test]
fn blocks_that_their_author_withholds_from_one_peer_are_fetched() {
    once_over(has_leaders, json!({}), |mut world| {
        world.filter =
            Box::new(|from, to, message| (from, to) != (0, 3) || message.kind() != "proposal");
        world.run_loaded(ms(4_000));
        world.run_for(ms(6_000));
        assert!(
            world.audit.committed() > 30 && world.audit.is_settled(&[0, 1, 2, 3]),
            "{}",
            world.audit.describe()
        );
        assert_eq!(
            world.observed(|seen| matches!(seen, Observation::Rejoined { .. })),
            []
        );
    });
}

#[test]
fn damaged_messages_from_a_member_do_no_harm() {
    over_everything(json!({}), |mut world| {
        world.forgers = vec![1];
        world.corruption = 0.7;
        world.duplication = 0.9;
        world.loss = 0.03;
        world.run_loaded(ms(15_000));
        world.crash(1);
        world.assert_recovers();
        let blocked =
            world.observed(|seen| matches!(seen, Observation::Blocklisted(signer) if *signer != 1));
        assert_eq!(blocked, []);
    });
}
