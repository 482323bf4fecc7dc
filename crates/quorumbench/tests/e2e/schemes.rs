//! Every scheme and protocol with real validators, and the commands that time and rank the schemes.

use std::fs;

use quorumbench_crypto::schemes;
use quorumbench_machine::costs::Costs;
use quorumbench_spec::Signatures;
use serde_json::{Value, json};

use crate::{
    browser::Browser,
    workspace::{Workspace, machine},
};

#[test]
fn each_protocol_commits_with_each_scheme_and_through_a_timeout() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{signatures: {scheme: ecdsa}}, {signatures: {scheme: ml-dsa}, protocol: {name: moonshot}}, \
         {signatures: {scheme: schnorr-half}, protocol: {name: moonshot, commitVotes: true}}, \
         {signatures: {scheme: bls-threshold}, protocol: {name: moonshot, timeout: 400ms}, faults: [{kind: crash, ids: [1]}]}",
    );
    workspace.run("run m.yaml --out out", 0);
    let runs = workspace
        .timed_runs("out")
        .into_iter()
        .map(|run| run.measurement);
    let found = runs.map(|run| {
        (
            run.certificate_bytes.unwrap(),
            run.transactions.unwrap().committed,
        )
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        [(193.0, 200), (7_261.0, 200), (129.0, 200), (48.0, 150)]
    );
}

#[test]
fn timings_cover_every_variant_and_serve_the_simulator() {
    let _machine = machine();
    let workspace = Workspace::new("{validators: 5, signatures: {scheme: schnorr-half}}");
    let (table, _) = workspace.run("crypto --validators 7,4 --out timed", 0);
    assert!(
        table.contains("bls-threshold g2") && table.contains('±'),
        "{table}"
    );
    let costs =
        Costs::from_json(&fs::read_to_string(workspace.path("timed/costs.json")).unwrap()).unwrap();
    for variant in Signatures::variants() {
        let sizes = costs
            .of(&variant)
            .into_iter()
            .map(|row| row.certificate_bytes);
        assert!(
            sizes.eq([(4, 3), (7, 5)]
                .map(|(all, signers)| schemes::sizes(&variant).certificate(all, 1, signers)))
        );
        assert!(
            costs
                .of(&variant)
                .iter()
                .all(|row| row.verify.micros > 0.0 && row.verify.margin.is_some())
        );
    }
    let browser = Browser::start();
    browser.open(&workspace.path("timed/crypto.html"));
    assert_eq!(browser.value("all('figure svg').length"), 10);
    browser.assert_flawless();
    drop(browser);
    workspace.run(
        "run m.yaml --backend sim --set simulation.costs=timed/costs.json",
        0,
    );
    assert!(
        workspace
            .run("crypto --out timed", 2)
            .1
            .contains("not empty")
    );
    assert!(
        workspace
            .run("crypto --validators 1001", 2)
            .1
            .contains("--validators")
    );
    assert!(
        workspace
            .run("crypto --schemes rsa", 2)
            .1
            .contains("schnorr-half")
    );
}

/// Multi-signatures are cheaper to combine, threshold signatures to verify, and Ed25519 is cheap but large.
pub fn made_up_costs() -> Value {
    let row = |validators: usize, (scheme, combine, verify, bytes)| {
        let [free, slow, combine, verify] =
            [0, 1_000, combine, verify].map(|micros| json!({"micros": micros}));
        json!({
            "signatures": {"scheme": scheme}, "validators": validators, "signers": validators - (validators - 1) / 3,
            "signatureBytes": 50, "certificateBytes": bytes, "aggregateBytes": 0, "sign": free, "verify": slow,
            "combine": combine, "verifyCertificate": verify, "verifySplitCertificate": free, "aggregate": free, "verifyAggregate": free,
        })
    };
    let schemes = [
        ("bls-multi", 1_000, 1_200, 60),
        ("bls-threshold", 5_000, 1_000, 50),
        ("ed25519", 0, 1_100, 5_000),
    ];
    let host = [
        "message",
        "messagePerKb",
        "emulation",
        "hashPerKb",
        "encode",
        "encodePerKb",
        "decode",
        "decodePerKb",
        "event",
        "store",
        "storePerKb",
        "sync",
    ]
    .map(|it| (it, 1));
    let rows = [4, 200]
        .map(|validators| schemes.map(|scheme| row(validators, scheme)))
        .concat();
    json!({"environment": {}, "host": Value::from_iter(host), "schemes": rows})
}

#[test]
fn advice_follows_the_pattern_the_bandwidth_and_the_stake_and_can_be_tested() {
    let workspace = Workspace::new("{}");
    fs::write(workspace.path("costs.json"), made_up_costs().to_string()).unwrap();
    let advise = |arguments: &str, code| {
        workspace.run(&format!("advise --costs costs.json {arguments}"), code)
    };
    let best = |arguments: &str| {
        serde_json::from_str::<Value>(&advise(&format!("{arguments} --json"), 0).0).unwrap()["ranking"][0].take()
    };
    for (arguments, scheme) in [
        ("splm", "bls-multi"),
        ("jolteon --bandwidth 100Gbit", "ed25519"),
        ("moonshot", "bls-multi"),
        ("mpqm", "bls-threshold"),
        ("bullshark", "bls-threshold"),
        ("mpcm", "ed25519"),
    ] {
        assert_eq!(
            best(&format!("--validators 100 --pattern {arguments}"))["signatures"]["scheme"],
            scheme,
            "{arguments}"
        );
    }
    let threshold = best("--validators 100 --pattern mpqm --rtt 1s");
    let figures = ["cpuMs", "bytesPerRound", "storageBytesPerYear"]
        .map(|field| threshold[field].as_f64().unwrap());
    assert_eq!(
        figures,
        [5.0 + 1.0 + 99.0, 99.0 * 100.0, 100.0 * 50.0 * 31_557_600.0]
    );

    // Both sign, form and send votes twice as often as Moonshot, and Simplex its certificates too.
    let terms = |protocol: &str| {
        let best = best(&format!("--validators 100 --pattern {protocol}"));
        ["cpuTerms", "byteTerms"]
            .map(|terms| [0, 1].map(|at| best[terms][at]["count"].as_f64().unwrap()))
    };
    assert_eq!(terms("moonshot"), [[1.0, 1.0], [99.0, 99.0]]);
    assert_eq!(terms("simplex"), [[2.0, 2.0], [198.0, 198.0]]);
    assert_eq!(terms("tendermint"), [[2.0, 2.0], [198.0, 99.0]]);

    let (text, _) = advise(
        "--protocol moonshot --validators 4 --stake 4,3,2,1 --manifest test.yaml",
        0,
    );
    assert!(
        text.contains("bls-threshold is left out") && text.contains("3 × 50.0 B (signature)"),
        "{text}"
    );
    workspace.run(
        "run test.yaml --backend sim --set simulation.costs=costs.json --set repeats=1 --out out",
        0,
    );
    let tried: Vec<_> = workspace
        .results("out")
        .runs
        .into_iter()
        .map(|run| run.parameters)
        .collect();
    assert!(
        tried.len() == 2
            && tried
                .iter()
                .all(|spec| spec.stake.is_some() && spec.protocol.commit_votes.is_some())
    );
    for (arguments, complaint) in [
        (
            "--pattern splm --validators 4 --manifest test.yaml",
            "exists",
        ),
        (
            "--pattern mpcm --validators 4 --manifest other.yaml",
            "no protocol",
        ),
        ("--pattern splm --validators 500", "around 500"),
        (
            "--pattern splm --validators 5 --stake 1,2",
            "--stake: 2 weights",
        ),
        (
            "--pattern splm --validators 5 --bandwidth 1Kbit",
            "--bandwidth",
        ),
        ("--pattern mysticeti --validators 4", "no certificates"),
        ("--pattern slpm --validators 5", "splm"),
    ] {
        assert!(advise(arguments, 2).1.contains(complaint), "{arguments}");
    }
}
