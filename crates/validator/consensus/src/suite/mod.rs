//! The safety suite: seeded scenarios in virtual time, with real signatures. `Audit` checks agreement
//! throughout. A failure names its seed; `SEED=n` runs that one alone, and `SEEDS=n` runs n times as many.
#![allow(clippy::unwrap_used)]

mod adversity;
mod asynchrony;
mod audit;
mod behaviour;
mod byzantine;
mod rewind;
mod twins;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

use quorumbench_crypto::Digest;
use quorumbench_spec::Spec;
use serde_json::{Value, json};
use world::World;

/// Settings of `protocol`.
const LEADER_BASED: &[&str] = &[
    r#"{"name": "jolteon"}"#,
    r#"{"name": "moonshot"}"#,
    r#"{"name": "moonshot", "commitVotes": true}"#,
    r#"{"name": "hotstuff"}"#,
    r#"{"name": "hotstuff", "leader": "stable"}"#,
];
const ASYNCHRONOUS: &[&str] = &[
    r#"{"name": "tusk"}"#,
    r#"{"name": "dumbo-ng"}"#,
    r#"{"name": "jumbo"}"#,
    r#"{"name": "fin"}"#,
    r#"{"name": "fin-ng"}"#,
];

/// Each with its number of seeds; cheap signatures get more.
fn schemes() -> Vec<(u64, Value)> {
    vec![
        (2, json!({"scheme": "ed25519", "verify": "optimistic"})),
        (2, json!({"scheme": "ed25519", "verify": "each"})),
        (1, json!({"scheme": "ecdsa"})),
        (1, json!({"scheme": "schnorr-half"})),
        (1, json!({"scheme": "ml-dsa"})),
        (1, json!({"scheme": "bls-multi", "verify": "optimistic"})),
        (
            1,
            json!({"scheme": "bls-multi", "verify": "each", "group": "g2", "keyAggregation": "recompute"}),
        ),
        (1, json!({"scheme": "bls-threshold"})),
    ]
}

fn resolve(mut settings: Value) -> Result<Spec, String> {
    if settings["protocol"]["timeout"].is_null() {
        settings["protocol"]["timeout"] = json!("1s");
    }
    serde_json::from_value::<Spec>(settings).unwrap().resolved()
}

fn spec(settings: Value) -> Spec {
    resolve(settings).unwrap()
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap())
}

fn over_everything(settings: Value, scenario: impl Fn(World)) {
    over(&[LEADER_BASED, ASYNCHRONOUS].concat(), settings, scenario);
}

/// Runs a scenario with each of `protocols` and every scheme, as far as they go with each other and with `settings`.
fn over(protocols: &[&str], settings: Value, scenario: impl Fn(World)) {
    let pairs = protocols
        .iter()
        .flat_map(|protocol| schemes().into_iter().map(move |scheme| (protocol, scheme)));
    let specs = pairs.filter_map(|(protocol, (seeds, signatures))| {
        let mut settings = settings.clone();
        let protocol = serde_json::from_str::<Value>(protocol).unwrap();
        settings["signatures"] = signatures;
        protocol
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(field, value)| settings["protocol"][field] = value.clone());
        Some((seeds, resolve(settings).ok()?))
    });
    let specs: Vec<_> = specs.collect();
    assert!(specs.len() >= protocols.len(), "{settings}");
    let turn =
        u64::from(Digest::of(std::thread::current().name().unwrap_or_default().as_bytes()).0[0]);
    for (pair, (seeds, spec)) in (0..).zip(specs) {
        // An asynchronous protocol signs n times as much, so the scenarios share out the schemes unless more is asked for.
        let is_default =
            spec.signatures.scheme == Default::default() && !spec.signatures.verifies_each();
        let is_skipped =
            spec.protocol.name.traits().has_coin && !is_default && !(pair + turn).is_multiple_of(3);
        let times = number_in("SEEDS").unwrap_or((!is_skipped).into());
        // A seed's last three digits choose the protocol and the scheme.
        let seeds = match number_in("SEED") {
            Some(seed) => Vec::from_iter((seed % 1_000 == pair).then_some(seed)),
            None => (0..seeds * times).map(|turn| 1_000 * turn + pair).collect(),
        };
        seeds
            .into_iter()
            .for_each(|seed| scenario(World::new(spec.clone(), seed)));
    }
}

/// Shows that the suite can fail: `scenario` must break the audit's `rule` under one of the first seeds,
/// and in the same way when that seed is replayed.
fn assert_caught(rule: &str, settings: Value, scenario: impl Fn(World)) {
    let complaint = |seed: u64| {
        let panic = catch_unwind(AssertUnwindSafe(|| {
            scenario(World::new(spec(settings.clone()), seed))
        }))
        .err()?;
        panic
            .downcast_ref::<String>()
            .filter(|text| text.contains(rule))
            .cloned()
    };
    let found = (0..24).find_map(|turn| Some((1_000 * turn, complaint(1_000 * turn)?)));
    let (seed, text) = found.unwrap_or_else(|| panic!("no seed found that a validator {rule}"));
    assert!(text.contains(&format!("SEED={seed} ")));
    assert_eq!(complaint(seed), Some(text));
}
