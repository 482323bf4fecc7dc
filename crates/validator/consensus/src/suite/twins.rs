//! Twins (Bano et al., 2021): two instances share a validator's keys, and the network is split anew
//! in every round.

use std::{cell::Cell, rc::Rc};

use rand::RngExt;
use serde_json::json;

use super::{
    assert_caught, has_jolteon_s_rounds, over_everything,
    world::{World, ms},
};

const ROUNDS: usize = 64;

/// Gives twins to `count` validators in a row, from a random one on.
fn split_any(mut world: World, count: usize) -> usize {
    let size = world.spec.validators;
    let first = world.rng.random_range(0..size);
    split_brains(
        world,
        &Vec::from_iter((first..first + count).map(|at| at % size)),
    )
}

/// Gives how often a pair of twins contradicted each other.
pub(super) fn split_brains(mut world: World, byzantine: &[usize]) -> usize {
    let instances = world.spec.validators + byzantine.len();
    let pairs: Vec<_> = byzantine
        .iter()
        .map(|it| (*it, world.add_twin(*it)))
        .collect();
    let mut sides = vec![vec![false; instances]];
    while sides.len() < ROUNDS {
        let mut side = sides[sides.len() - 1].clone();
        // A fork needs a split that lasts for some rounds.
        if world.rng.random_bool(0.3) {
            side.fill_with(|| world.rng.random());
            for (one, other) in pairs.iter() {
                side[*other] = !side[*one];
            }
        }
        sides.push(side);
    }
    let mut rounds = vec![0; instances];
    let step = Rc::new(Cell::new(0));
    let follows_rounds = has_jolteon_s_rounds(world.spec.protocol.name);
    let clock = step.clone();
    world.filter = Box::new(move |from, to, message| {
        rounds[from] = message
            .statement()
            .map_or(rounds[from], |statement| statement.round as usize);
        // Elsewhere statements do not number their rounds alike, so time changes the split.
        sides
            .get(if follows_rounds {
                rounds[from]
            } else {
                clock.get() / 2
            })
            .is_none_or(|side| side[from] == side[to])
    });
    for _ in 0..40 {
        step.update(|step| step + 1);
        // Different payloads make the twins' blocks differ.
        for (_, twin) in pairs.iter() {
            world.submit(*twin, 1_000);
        }
        world.run_loaded(ms(400));
    }
    for instance in pairs.iter().flat_map(|(one, other)| [*one, *other]) {
        world.crash(instance);
    }
    if !world
        .spec
        .topology()
        .exceeds_f(&byzantine.iter().copied().collect())
    {
        world.assert_recovers();
    }
    pairs
        .iter()
        .map(|(one, other)| world.audit.contradictions(*one, *other))
        .sum()
}

#[test]
fn f_pairs_of_twins_split_nobody() {
    for (validators, byzantine) in [(4, 1), (5, 1), (7, 2)] {
        let contradictions = Cell::new(0);
        over_everything(json!({"validators": validators}), |world| {
            contradictions.set(contradictions.get() + split_any(world, byzantine));
        });
        assert!(
            contradictions.get() > 0,
            "the twins of {validators} validators never equivocated"
        );
    }
}

#[test]
fn one_pair_too_many_is_caught() {
    for name in [
        "jolteon",
        "tusk",
        "dumbo-ng",
        "jumbo",
        "fin",
        "fin-ng",
        "simplex",
        "tendermint",
        "bullshark",
        "mysticeti",
    ] {
        assert_caught("disagrees", json!({"protocol": {"name": name}}), |world| {
            _ = split_any(world, 2)
        });
    }
}

#[test]
fn a_quorum_that_is_one_too_small_is_caught() {
    for validators in [4, 5] {
        assert_caught("disagrees", json!({"validators": validators}), |world| {
            _ = split_any(world.with_smaller_quorum(), 1)
        });
    }
}
