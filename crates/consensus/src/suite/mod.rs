//! The safety suite: seeded scenarios in virtual time, with real signatures. `Audit` checks agreement
//! throughout. A failure names its seed; `SEED=n` runs that one alone, and `SEEDS=n` runs n times as many.
#![allow(clippy::unwrap_used)]

mod adversity;
mod audit;
mod behaviour;
mod byzantine;
mod rewind;
mod twins;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use quorumbench_experiment::spec::Spec;
use serde_json::{Value, json};
use world::World;

fn protocols() -> Vec<Value> {
    vec![
        json!({"name": "jolteon"}),
        json!({"name": "moonshot"}),
        json!({"name": "moonshot", "commitVotes": true}),
        json!({"name": "hotstuff"}),
        json!({"name": "hotstuff", "leader": "stable"}),
    ]
}

/// Each with its number of seeds; cheap signatures get more.
fn schemes() -> Vec<(u64, Value)> {
    vec![
        (2, json!({"scheme": "ed25519", "verify": "optimistic"})),
        (2, json!({"scheme": "ed25519", "verify": "each"})),
        (1, json!({"scheme": "ecdsa"})),
        (1, json!({"scheme": "schnorr-half"})),
        (1, json!({"scheme": "ml-dsa"})),
        (1, json!({"scheme": "bls-multi", "verify": "optimistic"})),
        (1, json!({"scheme": "bls-multi", "verify": "each", "group": "g2", "keyAggregation": "recompute"})),
        (1, json!({"scheme": "bls-threshold"})),
    ]
}

fn spec(mut settings: Value) -> Spec {
    settings["protocol"]["timeout"] = json!("1s");
    serde_json::from_value::<Spec>(settings).unwrap().resolved().unwrap()
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap())
}

/// Runs a scenario with every protocol and every scheme, unless `settings` names the protocol.
fn over_everything(settings: Value, scenario: impl Fn(World)) {
    let named = settings["protocol"].get("name").map(|_| vec![json!({})]);
    let protocols = named.unwrap_or_else(protocols);
    let pairs = protocols.iter().flat_map(|protocol| schemes().into_iter().map(move |scheme| (protocol, scheme)));
    for (pair, (protocol, (seeds, signatures))) in pairs.enumerate() {
        let mut settings = settings.clone();
        if signatures["scheme"] == "bls-threshold" && settings.get("stake").is_some() {
            continue;
        }
        settings["signatures"] = signatures;
        protocol.as_object().unwrap().iter().for_each(|(field, value)| settings["protocol"][field] = value.clone());
        // A seed's last three digits choose the protocol and the scheme.
        let seeds = match number_in("SEED") {
            Some(seed) => Vec::from_iter((seed % 1_000 == pair as u64).then_some(seed)),
            None => (0..seeds * number_in("SEEDS").unwrap_or(1)).map(|turn| 1_000 * turn + pair as u64).collect(),
        };
        seeds.into_iter().for_each(|seed| scenario(World::new(spec(settings.clone()), seed)));
    }
}

/// Shows that the suite can fail: `scenario` must break the audit's `rule` under one of the first seeds,
/// and in the same way when that seed is replayed.
fn assert_caught(rule: &str, settings: Value, scenario: impl Fn(World)) {
    let complaint = |seed: u64| {
        let panic = catch_unwind(AssertUnwindSafe(|| scenario(World::new(spec(settings.clone()), seed)))).err()?;
        panic.downcast_ref::<String>().filter(|text| text.contains(rule)).cloned()
    };
    let found = (0..24).find_map(|turn| Some((1_000 * turn, complaint(1_000 * turn)?)));
    let (seed, text) = found.unwrap_or_else(|| panic!("no seed found that a validator {rule}"));
    assert!(text.contains(&format!("SEED={seed} ")));
    assert_eq!(complaint(seed), Some(text));
}
