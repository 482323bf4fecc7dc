//! Manifests that are refused, and what their errors say.

use crate::plan_with;

#[test]
fn mistakes_are_placed_named_and_explained() {
    let hundreds = format!("{:?}", (100..400).collect::<Vec<_>>());
    let millions =
        format!("matrix:\n  seed: {hundreds}\n  validators: {hundreds}\n  load.rate: {hundreds}");
    let mut wrong = Vec::new();
    for (spec, place, advice) in [
        (
            "seed: 1\nvalidtors: 4",
            "m.yaml:6: spec.validtors",
            "did you mean `validators`",
        ),
        (
            "signatures:\n  scheme: BLS",
            "m.yaml:6: spec.signatures.scheme",
            "`bls-multi`",
        ),
        (
            "signatures: {scheme: EdDSA}",
            "m.yaml:5: spec.signatures.scheme",
            "`ed25519`",
        ),
        (
            "matrix:\n  load.rate: [10,000]",
            "m.yaml:6: spec.matrix.load.rate",
            "write `10000`",
        ),
        (
            "matrix:\n  validators:\n    - 4\n    - 3",
            "m.yaml:8: spec.matrix.validators[1]",
            "4 to 1000",
        ),
        (
            "matrix: {load.rte: [1]}",
            "m.yaml:5: spec.matrix.load.rte",
            "`rate`",
        ),
        (
            "validators: [4, 10]",
            "m.yaml:5: spec.validators",
            "under `matrix`",
        ),
        ("rate: 100", "m.yaml:5: spec.rate", "`spec.load.rate`"),
        ("duration: 30", "m.yaml:5: spec.duration", "`30s`"),
        ("stake: [1, 2]", "m.yaml:5: spec.stake", "one for each"),
        (
            "signatures: {group: g2}",
            "m.yaml:5: spec.signatures.group",
            "only with `scheme: bls-multi`",
        ),
        (
            "load: {maxP99: 1s}",
            "m.yaml:5: spec.load.maxP99",
            "only with `rate: search`",
        ),
        (
            "network: {regions: [us-esat-1]}",
            "m.yaml:5: spec.network.regions[0]",
            "`us-east-1`",
        ),
        (
            "network: {rtt: 400ms}\nprotocol: {timeout: 500ms}",
            "m.yaml:6: spec.protocol.timeout",
            "use 1200ms or more",
        ),
        (
            "network: {rtt: 10ms, emulator: none}",
            "m.yaml:5: spec.network.emulator",
            "use `auto`",
        ),
        (
            "simulate: 3",
            "m.yaml:5: spec.simulate",
            "`true` or `false`",
        ),
        ("maxCost: 5 EUR", "m.yaml:5: spec.maxCost", "US dollars"),
        (
            "matrix: {maxCost: [1, 2]}",
            "m.yaml:5: spec.matrix.maxCost[0]",
            "directly under `spec`",
        ),
        (
            "protocol: {name: tusk, voteGrace: 1ms}",
            "m.yaml:5: spec.protocol.voteGrace",
            "leader-based",
        ),
        (
            "protocol: {name: mysticeti, voteGrace: 1ms}",
            "m.yaml:5: spec.protocol.voteGrace",
            "on a chain",
        ),
        (
            "{protocol: {name: mysticeti}, signatures: {verify: optimistic}}",
            "m.yaml:5: spec.signatures.verify",
            "has certificates",
        ),
        (
            "{protocol: {name: mysticeti}, signatures: {scheme: bls-threshold}}",
            "m.yaml:5: spec.signatures.scheme",
            "has certificates",
        ),
        (
            "{protocol: {name: mysticeti}, signatures: {scheme: bls-multi, keyAggregation: recompute}}",
            "m.yaml:5: spec.signatures.keyAggregation",
            "has certificates",
        ),
        (
            "protocol: {name: mysticeti, leadersPerRound: 5}",
            "m.yaml:5: spec.protocol.leadersPerRound",
            "1 to 4",
        ),
        (
            "protocol: {name: bullshark, leadersPerRound: 2}",
            "m.yaml:5: spec.protocol.leadersPerRound",
            "mysticeti",
        ),
        (
            "protocol: {name: simplex, headerDelay: 1s}",
            "m.yaml:5: spec.protocol.headerDelay",
            "bullshark",
        ),
        (
            "protocol: {name: tusk, headerDelay: 6s}",
            "m.yaml:5: spec.protocol.headerDelay",
            "5s",
        ),
        (
            "protocol: {name: bullshark, headerDelay: 2s, timeout: 1s}",
            "m.yaml:5: spec.protocol.timeout",
            "headerDelay",
        ),
        (
            "protocol: {name: jumbo, batchAcks: true}",
            "m.yaml:5: spec.protocol.batchAcks",
            "on a chain",
        ),
        (
            "protocol: {name: tusk, batchAcks: true, inlineBatches: true}",
            "m.yaml:5: spec.protocol.batchAcks",
            "without `inlineBatches`",
        ),
        (
            "protocol: {optimisticBatches: true}",
            "m.yaml:5: spec.protocol.optimisticBatches",
            "batchAcks",
        ),
        (
            "protocol: {inlineBatches: true}",
            "m.yaml:5: spec.protocol.inlineBatches",
            "mysticeti",
        ),
        (
            "protocol: {name: tusk, headerBatches: 0}",
            "m.yaml:5: spec.protocol.headerBatches",
            "1 to ",
        ),
        (
            "protocol: {name: jumbo, coin: round-robin}",
            "m.yaml:5: spec.protocol.coin",
            "tusk",
        ),
        (
            "protocol: {timeoutBackoff: 0.5}",
            "m.yaml:5: spec.protocol.timeoutBackoff",
            "to 4",
        ),
        (
            "protocol: {name: tusk, timeoutBackoff: 2}",
            "m.yaml:5: spec.protocol.timeoutBackoff",
            "waits for leaders",
        ),
        (
            "protocol: {name: tusk, leaderOrder: reputation}",
            "m.yaml:5: spec.protocol.leaderOrder",
            "take turns",
        ),
        (
            "protocol: {name: hotstuff, leader: stable, leaderOrder: reputation}",
            "m.yaml:5: spec.protocol.leaderOrder",
            "take turns",
        ),
        (
            "protocol: {name: jumbo, fairness: 1.5}",
            "m.yaml:5: spec.protocol.fairness",
            "to 1",
        ),
        (
            "{protocol: {name: fin}, signatures: {scheme: ecdsa}}",
            "m.yaml:5: spec.signatures",
            "has certificates",
        ),
        (
            "{protocol: {name: tusk}, signatures: {scheme: bls-threshold}, stake: [2, 1, 1, 1]}",
            "m.yaml:5: spec.stake",
            "make the stake equal",
        ),
        (
            "{protocol: {name: dumbo-ng}, validators: 500}",
            "m.yaml:4: spec.signatures.scheme",
            "8 MiB",
        ),
        (
            "faults: [{kind: flood, ids: [0]}]",
            "m.yaml:5: spec.faults[0].kind",
            "`jumbo`",
        ),
        (
            "transport: {name: udp, minRto: 50ms}",
            "m.yaml:5: spec.transport.minRto",
            "applies only with `tcp`",
        ),
        (
            "transport: {minRto: 1s}",
            "m.yaml:5: spec.transport.minRto",
            "use 10ms to 200ms",
        ),
        (
            "transport: {name: sctp, minRto: 1s, maxRto: 50ms}",
            "m.yaml:5: spec.transport.minRto",
            "lower it",
        ),
        (
            "transport: {timers: s50}",
            "m.yaml:5: spec.transport.timers",
            "`rudp` and `sctp`",
        ),
        (
            "load: {outstanding: 10}",
            "m.yaml:5: spec.load.outstanding",
            "`rate: closed-loop`",
        ),
        (
            "transport: {name: quic, secure: false}",
            "m.yaml:5: spec.transport.secure",
            "other than `quic`",
        ),
        (
            "network: {loss: 0.5}",
            "m.yaml:5: spec.network.loss",
            "`0.5%`",
        ),
        (
            "network: {loss: 1%, emulator: builtin}",
            "m.yaml:5: spec.network.loss",
            "emulator: auto",
        ),
        (
            "faults: [{kind: crash}]",
            "m.yaml:5: spec.faults[0].validators",
            "either `validators`",
        ),
        (
            "faults:\n  - {kind: crash, ids: [4]}",
            "m.yaml:6: spec.faults[0].ids",
            "0 to 3",
        ),
        (
            "faults: [{kind: partition, validators: 4}]",
            "m.yaml:5: spec.faults[0].validators",
            "1 to 3",
        ),
        (
            "faults: [{kind: crash, validators: f, at: 1m}]",
            "m.yaml:5: spec.faults[0].at",
            "ends at 35s",
        ),
        (
            "faults: [{kind: crash, ids: [3]}, {kind: crash, validators: 1, at: 9s}]",
            "m.yaml:5: spec.faults[1].at",
            "earlier crash",
        ),
        (
            "faults: [{kind: lazy, validators: 1}]",
            "m.yaml:5: spec.faults[0].kind",
            "`lazy`",
        ),
        (
            "faults: [{kind: slow, validators: 1}]",
            "m.yaml:5: spec.faults[0].kind",
            "`delay: 200ms`",
        ),
        (
            "faults: [{kind: slow, validators: 1, rtt: 1s}]",
            "m.yaml:5: spec.faults[0].rtt",
            "takes a `delay`",
        ),
        (
            "faults: [{kind: silent, ids: [1], delay: 1s}]",
            "m.yaml:5: spec.faults[0].delay",
            "`kind: slow`",
        ),
        (
            "faults: [{kind: network, ids: [1], rtt: 1s}]",
            "m.yaml:5: spec.faults[0].ids",
            "every link",
        ),
        (
            "faults: [{kind: network, bandwidth: 1Kbit}]",
            "m.yaml:5: spec.faults[0].bandwidth",
            "100Kbit",
        ),
        (
            "faults: [{kind: crash, ids: [1], pick: last}]",
            "m.yaml:5: spec.faults[0].pick",
            "`validators`",
        ),
        (
            "faults: [{kind: crash, ids: [1], every: 0s}]",
            "m.yaml:5: spec.faults[0].every",
            "`for`",
        ),
        (
            "faults: [{kind: crash, ids: [1], for: 1s, every: 2s}]\nduration: 1h",
            "m.yaml:5: spec.faults[0].every",
            "200 times",
        ),
        (
            "faults: [{kind: crash, ids: [1], for: 1s, every: 4s}, {kind: crash, ids: [1], at: 8.5s, for: 1s}]",
            "m.yaml:5: spec.faults[1].at",
            "earlier crash",
        ),
        (
            "simulation: {costs: slow_bls}",
            "m.yaml:5: spec.simulation.costs",
            "did you mean `slow-bls`",
        ),
        (
            "simulation: {sharedCores: 2}\nresources: {cpu: 2}",
            "m.yaml:5: spec.simulation.sharedCores",
            "remove one",
        ),
        (
            "image: \"a b\"",
            "m.yaml:5: spec.image",
            "not an image reference",
        ),
        (
            "settings: {mode: fast}",
            "m.yaml:5: spec.settings",
            "only with `image` or another `engine`",
        ),
        (
            "placement: {nodeSelector: {pool: \"{{x}}\"}}",
            "m.yaml:5: spec.placement.nodeSelector",
            "letters, digits",
        ),
        (
            "load: {rate: 10.000}",
            "m.yaml:5: spec.load.rate",
            "ambiguous; write `10000` or `10`",
        ),
        (
            "matrix:\n  protocol.batchSize: [1KB, \"500.000\"]",
            "m.yaml:6: spec.matrix.protocol.batchSize[1]",
            "ambiguous",
        ),
        (
            "stake: [1, 1, 1, 10]\nfaults: [{kind: crash, validators: f}]",
            "m.yaml:6: spec.faults[0].validators",
            "none of the last validators, which `f` picks; name lighter ones, as in `ids: [0]`",
        ),
        (
            "require: {throughput: search}",
            "m.yaml:5: spec.require.throughput",
            "whole transactions",
        ),
        (
            "rankBy: recovery",
            "m.yaml:5: spec.rankBy",
            "only with `faults`",
        ),
        ("rankBy: P99", "m.yaml:5: spec.rankBy", "did you mean `p99`"),
        ("seed: 1\nseed: 2", "m.yaml:6", "seed"),
        (
            "matrix: {load: [{rate: 1}], load.rate: [2]}",
            "m.yaml:5: spec.matrix.load.rate",
            "keep it in one",
        ),
        (&millions, "m.yaml:5: spec.matrix", "27000000 runs"),
    ] {
        let error = plan_with(spec, &[]).err().unwrap_or_default();
        if !(error.starts_with(place) && error.contains(advice)) {
            wrong.push(format!("{spec:.60} gave {error}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| {
        format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 9].join(", ")
        )
    };
    assert!(
        plan_with(
            &format!("a0: &a0 [x]\n{}", (1..12).map(level).collect::<String>()),
            &[]
        )
        .is_err()
    );
}

#[test]
fn a_long_name_is_refused_before_its_values_multiply_it() {
    let error = plan_with(
        &format!("? {}\n: [{}]", "k".repeat(100_000), "{}, ".repeat(30_000)),
        &[],
    )
    .unwrap_err();
    assert!(
        error.contains("this name is too long") && error.len() < 300,
        "{error:.300}"
    );
}
