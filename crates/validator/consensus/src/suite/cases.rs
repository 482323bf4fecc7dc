//! Which protocols and schemes a scenario runs with. Traits decide that, and a case that they
//! allow must pass validation. `--show-output` prints the cases of each scenario.

use quorumbench_crypto::Digest;
use quorumbench_spec::{Protocol, ProtocolName, SchemeName, Signatures, Spec, Verify, spelling};
use serde_json::{Value, json};

use super::world::World;
use crate::protocols::SUITE_VARIANTS;

/// A seed's last three digits are the number of its case.
const MAX_CASES: u64 = 1_000;

struct Case {
    spec: Spec,
    seeds: u64,
}

pub fn has_leaders(protocol: ProtocolName) -> bool {
    protocol.traits().has_leaders
}

pub fn has_chain(protocol: ProtocolName) -> bool {
    protocol.traits().has_chain()
}

pub fn has_lanes(protocol: ProtocolName) -> bool {
    !has_chain(protocol)
}

/// Whether each round ends in a certificate of votes or of timeouts, which the next proposal carries.
pub fn has_jolteon_s_rounds(protocol: ProtocolName) -> bool {
    use ProtocolName::{Hotstuff, Jolteon, Moonshot};
    matches!(protocol, Jolteon | Moonshot | Hotstuff)
}

pub fn is_asynchronous(protocol: ProtocolName) -> bool {
    protocol.traits().has_coin
}

/// The settings of `protocol` to try: each name with its defaults, and then its variants.
pub fn protocols() -> Vec<Value> {
    // Postcard numbers an enum's variants from 0, so this finds a new protocol by itself.
    let names = (0..).map_while(|index| postcard::from_bytes::<ProtocolName>(&[index]).ok());
    let variants: Vec<Value> = SUITE_VARIANTS
        .iter()
        .map(|text| serde_json::from_str(text).unwrap())
        .collect();
    let mut protocols = Vec::new();
    for name in names {
        protocols.push(json!({"name": name}));
        protocols.extend(
            variants
                .iter()
                .filter(|it| it["name"] == json!(name))
                .cloned(),
        );
    }
    protocols
}

/// The settings of `signatures` to try, each with its number of seeds. Cheap schemes get more.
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

fn has_default_scheme(spec: &Spec) -> bool {
    let traits = spec.protocol.name.traits();
    let must_verify_each = traits.has_signatures && !traits.has_certificates;
    spec.signatures.scheme == Default::default()
        && spec.signatures.verifies_each() == must_verify_each
}

/// Whether these settings mean anything only for certificates.
fn needs_certificates(signatures: &Signatures) -> bool {
    signatures.verify == Some(Verify::Optimistic)
        || signatures.key_aggregation.is_some()
        || signatures.scheme == SchemeName::BlsThreshold
}

/// Whether the protocol and the scheme have every trait that the other settings call for.
fn applies(spec: &Spec) -> bool {
    let protocol = spec.protocol.name;
    let traits = protocol.traits();
    let takes_the_scheme = traits.has_certificates
        || has_default_scheme(spec)
        || (traits.has_signatures && !needs_certificates(&spec.signatures));
    takes_the_scheme
        && (traits.has_chain() || spec.protocol.vote_grace.0.is_zero())
        && (!spec.signatures.scheme.needs_equal_stake() || spec.topology().has_equal_stake())
        && spec
            .faults
            .iter()
            .all(|fault| fault.kind.applies_to(protocol))
}

fn name(spec: &Spec) -> String {
    format!("{} with {}", spelling(&spec.protocol), spec.signatures)
}

fn parse(mut settings: Value) -> Spec {
    if settings["protocol"]["timeout"].is_null() {
        settings["protocol"]["timeout"] = json!("1s");
    }
    serde_json::from_value(settings).unwrap()
}

fn validate(spec: Spec) -> Spec {
    let name = name(&spec);
    spec.resolved()
        .unwrap_or_else(|problem| panic!("{name} does not validate: {problem}"))
}

pub fn spec(settings: Value) -> Spec {
    validate(parse(settings))
}

fn cases(is_wanted: fn(ProtocolName) -> bool, settings: &Value) -> Vec<Case> {
    let mut cases = Vec::new();
    for protocol in protocols() {
        for (seeds, signatures) in schemes() {
            let mut settings = settings.clone();
            settings["signatures"] = signatures;
            for (field, value) in protocol.as_object().unwrap() {
                settings["protocol"][field] = value.clone();
            }
            let spec = parse(settings);
            if is_wanted(spec.protocol.name) && applies(&spec) {
                cases.push(Case {
                    spec: validate(spec),
                    seeds,
                });
            }
        }
    }
    assert!(!cases.is_empty(), "no protocol goes with {settings}");
    cases
}

pub fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable)
        .ok()
        .map(|text| text.parse().unwrap())
}

/// Whether it has a setting that changes nothing about the certificates, so that one scheme will do.
fn has_unsigned_variant(protocol: &Protocol) -> bool {
    protocol.batch_acks || protocol.inline_batches || protocol.coin.is_some()
}

/// Protocols that sign more than Jolteon take longer, and some sign n times as much. So by default
/// each scenario gives an asynchronous one the default scheme and a third of the others, and the rest
/// the default and a seventh. The test's name chooses which. Schemes weigh stake alike under every
/// protocol, so with unequal stake they get only the default.
fn runs_by_default(number: u64, spec: &Spec) -> bool {
    let protocol = spec.protocol.name;
    if has_unsigned_variant(&spec.protocol) {
        return has_default_scheme(spec);
    }
    let thread = std::thread::current();
    let offset = u64::from(Digest::of(thread.name().unwrap_or_default().as_bytes()).0[0]);
    let one_in = if is_asynchronous(protocol) { 3 } else { 7 };
    let is_its_turn = (number + offset).is_multiple_of(one_in) && spec.topology().has_equal_stake();
    has_jolteon_s_rounds(protocol) || has_default_scheme(spec) || is_its_turn
}

fn seeds(number: u64, case: &Case) -> Vec<u64> {
    if let Some(seed) = number_in("SEED") {
        return if seed % MAX_CASES == number {
            vec![seed]
        } else {
            Vec::new()
        };
    }
    let factor = number_in("SEEDS").unwrap_or(u64::from(runs_by_default(number, &case.spec)));
    (0..case.seeds * factor)
        .map(|turn| MAX_CASES * turn + number)
        .collect()
}

pub fn over_everything(settings: Value, scenario: impl Fn(World)) {
    over(|_| true, settings, scenario);
}

/// Runs `scenario` with every protocol that `is_wanted` and every scheme, where their traits go
/// with `settings`.
pub fn over(is_wanted: fn(ProtocolName) -> bool, settings: Value, scenario: impl Fn(World)) {
    run(cases(is_wanted, &settings), scenario);
}

/// Runs `scenario` once with every protocol and the default scheme. It suits rules that are the
/// same under every scheme.
pub fn over_protocols(settings: Value, scenario: impl Fn(World)) {
    once_over(|_| true, settings, scenario);
}

/// The same for every protocol that `is_wanted`.
pub fn once_over(is_wanted: fn(ProtocolName) -> bool, settings: Value, scenario: impl Fn(World)) {
    let mut cases = cases(is_wanted, &settings);
    cases.retain(|case| has_default_scheme(&case.spec));
    let once = |case| Case { seeds: 1, ..case };
    run(cases.into_iter().map(once).collect(), scenario);
}

fn run(cases: Vec<Case>, scenario: impl Fn(World)) {
    for (number, case) in (0..).zip(cases) {
        let seeds = seeds(number, &case);
        if seeds.is_empty() {
            println!("skipped {}; SEEDS=1 runs it", name(&case.spec));
        }
        for seed in seeds {
            println!("running {}, SEED={seed}", name(&case.spec));
            scenario(World::new(case.spec.clone(), seed));
        }
    }
}

#[test]
fn every_protocol_and_variant_is_found() {
    let protocols = protocols();
    assert!(protocols.contains(&json!({"name": "fin-ng"})));
    for variant in SUITE_VARIANTS {
        assert!(protocols.contains(&serde_json::from_str(variant).unwrap()));
    }
}

#[test]
#[should_panic(expected = "does not validate: protocol.batchDelay")]
fn a_case_that_does_not_validate_fails_the_scenario() {
    over_everything(json!({"protocol": {"batchDelay": "6s"}}), |_| {});
}
