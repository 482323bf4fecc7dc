//! Manifests as users write them, and the plans or the errors that they give.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use quorumbench_spec::{
    plan::{Plan, PlannedRun},
    settings::lookup,
    trial::Trial,
};

const HEADER: &str =
    "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}\nspec:\n";

/// `spec` starts on line 5.
fn plan_with(spec: &str, sets: &[&str]) -> Result<Plan, String> {
    let body: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    let sets: Vec<_> = sets.iter().map(|set| set.to_string()).collect();
    Plan::from_yaml(&format!("{HEADER}{body}"), &sets).map_err(|problems| {
        problems
            .iter()
            .map(|problem| problem.render("m.yaml") + "\n")
            .collect()
    })
}

fn values(spec: &str, sets: &[&str], path: &str) -> Vec<String> {
    plan_with(spec, sets)
        .unwrap()
        .cells
        .iter()
        .map(|cell| lookup(cell, path).unwrap_or_default())
        .collect()
}

#[test]
fn common_spellings_are_understood() {
    for (spec, path, value) in [
        (
            "protocol: {batchSize: 500kb}",
            "protocol.batchSize",
            "500KB",
        ),
        (
            "protocol: {batchSize: 1.5MiB}",
            "protocol.batchSize",
            "1536KiB",
        ),
        (
            "network: {bandwidth: 100Mbps}",
            "network.bandwidth",
            "100Mbit",
        ),
        ("load: {rate: 10k}", "load.rate", "10000"),
        ("load:\n  rate: 10,000", "load.rate", "10000"),
        (
            "load: {transactionSize: 250}",
            "load.transactionSize",
            "250B",
        ),
        (
            "resources: {cpu: 0.5, memory: 4Gi}",
            "resources.cpu",
            "500m",
        ),
        (
            "resources: {cpu: 2, memory: 4Gi}",
            "resources.memory",
            "4GiB",
        ),
        ("duration: 0.5m", "duration", "30s"),
        ("network: {profile: global}", "network.rtt", "400ms"),
        (
            "network: {profile: regional, rtt: 10ms}",
            "network.bandwidth",
            "1Gbit",
        ),
        (
            "signatures: {scheme: bls-multi}",
            "signatures.keyAggregation",
            "cached",
        ),
    ] {
        assert_eq!(values(spec, &[], path), [value], "{spec}");
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_keep_their_line_numbers() {
    let windows =
        |field: &str| format!("\u{feff}{HEADER}  seed: 2\n  {field}: 7\n").replace('\n', "\r\n");
    assert_eq!(
        Plan::from_yaml(&windows("validators"), &[]).unwrap().cells[0].validators,
        7
    );
    assert!(
        Plan::from_yaml(&windows("validtors"), &[]).unwrap_err()[0]
            .render("m")
            .starts_with("m:6: spec.validtors")
    );
}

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
fn values_apply_in_the_order_file_set_case_matrix() {
    let spec = "seed: 1\nvalidators: 5\nwarmup: 1s\nduration: 1s\ncases: [{warmup: 3s, duration: 3s}]\nmatrix: {duration: [4s]}";
    let found = ["seed", "validators", "warmup", "duration"]
        .map(|path| values(spec, &["validators=6"], path).concat());
    assert_eq!(found, ["1", "6", "3s", "4s"]);
}

#[test]
fn a_case_s_name_is_short_labels_its_runs_and_survives_in_the_stored_manifest() {
    let plan = plan_with("cases: [{name: calm}, {name: big, validators: 7}]", &[]).unwrap();
    assert_eq!(plan.labels()[1], "name=big repeat=0");
    let again = Plan::from_yaml(&plan.resolved_manifest(), &[]).unwrap();
    assert_eq!(again.runs, plan.runs);

    let long = plan_with(&format!("cases: [{{name: {}}}]", "a".repeat(41)), &[]);
    assert!(
        long.unwrap_err()
            .contains("spec.cases[0].name: use 1 to 40")
    );
    let twins = plan_with("cases: [{name: a}, {name: b}]", &[]).unwrap();
    assert!(
        twins.warnings[0]
            .message
            .contains("`b` repeats the settings")
    );
}

#[test]
fn set_removes_its_axis_resets_with_null_and_is_never_lost_silently() {
    assert_eq!(
        values(
            "matrix: {validators: [4, 10]}",
            &["validators=7"],
            "validators"
        ),
        ["7"]
    );
    assert_eq!(
        values("validators: 9", &["validators=null"], "validators"),
        ["4"]
    );
    assert_eq!(
        values("seed: 1", &["matrix.validators=[5,6]"], "validators"),
        ["5", "6"]
    );
    assert!(
        plan_with("cases: [{seed: 2}]", &["seed=3"])
            .unwrap_err()
            .starts_with("--set: spec.seed")
    );
    assert!(
        plan_with("seed: 1", &["seed"])
            .unwrap_err()
            .contains("path=value")
    );
}

#[test]
fn a_matrix_drops_what_does_not_apply_and_interleaves_repeats() {
    let plan = plan_with(
        "repeats: 2\nmatrix: {signatures.scheme: [ed25519, bls-multi], signatures.group: [g1, g2]}",
        &[],
    );
    let plan = plan.unwrap();
    assert!(plan.warnings[0].to_string().contains("signatures.group"));
    let settings = [
        "scheme=ed25519",
        "scheme=bls-multi group=g1",
        "scheme=bls-multi group=g2",
    ];
    let expected: Vec<_> = (0..2)
        .flat_map(|repeat| settings.map(|it| format!("{it} repeat={repeat}")))
        .collect();
    assert_eq!(plan.labels(), expected);
}

#[test]
fn the_resolved_manifest_plans_the_same_runs() {
    for spec in [
        "seed: 1",
        "matrix: {network.profile: [lan, global, aws-4-regions], signatures.scheme: [ed25519, bls-multi]}",
    ] {
        let plan = plan_with(spec, &[]).unwrap();
        assert_eq!(
            Plan::from_yaml(&plan.resolved_manifest(), &[])
                .unwrap()
                .runs,
            plan.runs
        );
    }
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

fn warnings(spec: &str) -> String {
    plan_with(spec, &[])
        .unwrap()
        .warnings
        .iter()
        .map(ToString::to_string)
        .collect()
}

#[test]
fn only_a_number_that_may_be_misread_is_questioned() {
    for spec in [
        "matrix: {validators: [40,100]}",
        "matrix: {load.rate: [100,200,400]}",
        "resources: {cpu: 2.000}",
    ] {
        assert_eq!(warnings(spec), "", "{spec}");
    }
    for spec in [
        "matrix: {load.rate: [2,500]}",
        "matrix: {load.rate: [12,500, 17,500]}",
    ] {
        assert!(warnings(spec).contains("as two numbers"), "{spec}");
    }
    assert!(
        plan_with("seed: 1", &["load.rate=10.000"])
            .unwrap_err()
            .contains("ambiguous")
    );
}

#[test]
fn the_plan_warns_of_faults_whose_figures_would_mislead() {
    let dead = "validators: 160\nnetwork: {rtt: 400ms}\nfaults: [{kind: crash, validators: f}]";
    assert!(warnings(dead).contains("cannot hold the turns of 53 dead leaders among 160"));
    assert_eq!(warnings(&format!("{dead}\nduration: 573s")), "");
    assert_eq!(
        warnings(&format!("{dead}\nprotocol: {{name: tusk}}\nwarmup: 10s")),
        ""
    );
    for fault in [
        "{kind: network, rtt: 2500ms}",
        "{kind: slow, validators: 1, delay: 400ms}",
    ] {
        assert!(
            warnings(&format!("protocol: {{timeout: 1s}}\nfaults: [{fault}]"))
                .contains("passes protocol.timeout")
        );
        assert_eq!(warnings(&format!("faults: [{fault}]")), "");
    }
}

#[test]
fn manifests_as_kubernetes_users_keep_them_plan_like_clean_ones() {
    let experiment = |metadata: &str| {
        format!(
            "{{apiVersion: quorumbench.io/v1alpha1, kind: Experiment, metadata: {{{metadata}}}, spec: {{validators: 7}}}}"
        )
    };
    let clean = experiment("name: a");
    let from_kubectl =
        experiment("name: a, uid: x, generation: 1, resourceVersion: '9', managedFields: [{fieldsV1: {'f:spec': {}}}]")
            .replace("spec: {val", "status: {phase: Succeeded}, spec: {val");
    let expected = Plan::from_yaml(&clean, &[]).unwrap();
    for text in [
        format!("---\n{clean}\n---\n"),
        format!("{clean}\n---\n# nothing more\n...\n"),
        format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: n}}}}\n---\n{clean}"),
        format!(
            "{{apiVersion: v1, kind: List, metadata: {{resourceVersion: ''}}, items: [{from_kubectl}]}}"
        ),
        from_kubectl.clone(),
        experiment("generateName: a-"),
    ] {
        let plan =
            Plan::from_yaml(&text, &[]).unwrap_or_else(|problems| panic!("{text}\n{problems:?}"));
        assert_eq!(
            (&plan.name, &plan.runs, &plan.warnings),
            (&expected.name, &expected.runs, &Vec::new()),
            "{text}"
        );
        assert_eq!(
            Plan::from_yaml(&plan.manifest, &[]).unwrap().runs,
            expected.runs
        );
    }

    let with_second = |second: &str| {
        Plan::all_from_yaml(&format!("{clean}\n---\n{second}"), &["seed=5".into()], None)
    };
    let plans = with_second(&experiment("name: b")).unwrap();
    assert_eq!(
        Vec::from_iter(plans.iter().map(|plan| (&*plan.name, plan.cells[0].seed))),
        [("a", 5), ("b", 5)]
    );
    for (second, complaint) in [
        (
            clean.clone(),
            "m:3: metadata.name: an earlier Experiment has this name",
        ),
        (
            experiment("name: b").replace("Experiment", "Expriment"),
            "m:3: kind",
        ),
        (
            experiment("name: b").replace('7', "3"),
            "m:3: spec.validators",
        ),
    ] {
        assert!(
            with_second(&second).unwrap_err()[0]
                .render("m")
                .starts_with(complaint),
            "{second}"
        );
    }
}

#[test]
fn many_cases_may_merge_one_anchor() {
    let cases: String = (2..=300)
        .map(|seed| format!("- {{<<: *a, seed: {seed}}}\n"))
        .collect();
    assert_eq!(
        values(
            &format!("cases:\n- &a {{validators: 7}}\n{cases}"),
            &[],
            "validators"
        ),
        ["7"; 300]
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

#[test]
fn the_largest_schedule_of_faults_is_planned() {
    let crash = |at| {
        format!(
            "- {{kind: crash, validators: f, pick: scattered, at: {at}s, for: 1s, every: 110s}}\n"
        )
    };
    let faults: String = (0..32).map(|index| crash(3 * index)).collect();
    let spec =
        format!("validators: 1000\nprotocol: {{batchSize: 10KB}}\nduration: 6h\nfaults:\n{faults}");
    assert_eq!(
        plan_with(&spec, &["matrix.seed=[1, 2, 3]"])
            .unwrap()
            .cells
            .len(),
        3
    );
}

#[test]
fn each_repeat_draws_its_leaders_and_all_contenders_meet_the_same() {
    let spec = "validators: 10\nrepeats: 5\nmatrix: {protocol.name: [jolteon, tusk]}\n\
                faults: [{kind: crash, validators: 2}, {kind: slow, ids: [0], delay: 1ms}]";
    let drawn = |sets: &[&str]| {
        let draw = |run: &PlannedRun| {
            let faults = run
                .for_trial(Trial {
                    rate: 1,
                    window: run.parameters.duration,
                })
                .parameters
                .faults;
            (
                run.leader_order(),
                faults[0].victims(run.parameters.topology()),
                faults[1].victims(run.parameters.topology()),
            )
        };
        plan_with(spec, sets)
            .unwrap()
            .runs
            .iter()
            .map(draw)
            .collect::<Vec<_>>()
    };
    let shuffled = drawn(&[]);
    assert!(
        shuffled
            .chunks(2)
            .all(|contenders| contenders[0] == contenders[1])
    );
    assert_eq!(BTreeSet::from_iter(&shuffled).len(), 5);
    for (order, crashed, slowed) in shuffled {
        let last = BTreeSet::from_iter(
            order
                .into_iter()
                .rev()
                .filter(|validator| *validator != 0)
                .take(2),
        );
        assert_eq!((crashed, slowed), (Vec::from_iter(last), vec![0]));
    }
    assert_eq!(
        drawn(&["protocol.leaderOrder=listed"]),
        vec![(Vec::from_iter(0..10), vec![8, 9], vec![0]); 10]
    );
    assert_eq!(
        values("image: theirs", &[], "protocol.leaderOrder"),
        ["listed"]
    );
}
