//! A manifest is held to what its engine has.
#![allow(clippy::unwrap_used)]

use quorumbench_spec::{plan::Plan, settings::lookup};

fn plan(spec: &str) -> Result<Plan, String> {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: a}";
    let planned = Plan::from_yaml(&format!("{header}\nspec: {{{spec}}}"), &[]);
    planned.map_err(|problems| format!("{}: {}", problems[0].field, problems[0].message))
}

#[test]
fn what_a_shipped_engine_lacks_is_refused_by_name() {
    let cases = [
        (
            "cometbft",
            "protocol: {name: tusk}",
            "spec.protocol.name: applies only with",
        ),
        (
            "cometbft",
            "protocol: {timeout: 1s}",
            "spec.protocol.timeout: applies only with",
        ),
        (
            "cometbft",
            "protocol: {leaderOrder: shuffled}",
            "spec.protocol.leaderOrder",
        ),
        (
            "cometbft",
            "transport: {secure: true}",
            "spec.transport.secure",
        ),
        ("cometbft", "storage: {sync: all}", "spec.storage.sync"),
        (
            "cometbft",
            "signatures: {scheme: bls-multi}",
            "use `ed25519` or `ecdsa`",
        ),
        ("cometbft", "settings: {preset: tunned}", "`tuned`"),
        ("cometbft", "settings: {mode: fast}", "spec.settings.mode"),
        (
            "cometbft",
            "execution: {perTransaction: 1ms}",
            "spec.execution",
        ),
        (
            "cometbft",
            "faults: [{kind: equivocate, validators: 1}]",
            "spec.faults[0].kind",
        ),
        (
            "commonware",
            "signatures: {scheme: bls-multi, group: g2}",
            "spec.signatures.group",
        ),
        (
            "commonware",
            "stake: [1, 1, 1, 2]",
            "spec.stake: `commonware` counts validators",
        ),
        ("commonware", "settings: {preset: tuned}", "spec.settings"),
        ("CometBFT", "", "spec.engine.name: use 1 to 40 lower-case"),
    ];
    for (engine, rest, words) in cases {
        let error = plan(&format!("engine: {{name: {engine}}}, {rest}")).unwrap_err();
        assert!(error.contains(words), "{rest}: {error}");
    }
}

#[test]
fn in_a_matrix_each_engine_keeps_its_own_settings_and_shows_no_others() {
    let shared = "protocol: {name: moonshot, timeout: 2s}, settings: {preset: tuned}";
    let engines = "matrix: {engine.name: [quorumbench, cometbft, commonware]}";
    let planned = plan(&format!("repeats: 1, {shared}, {engines}")).unwrap();
    let values = |path| {
        let cells = planned.cells.iter();
        Vec::from_iter(cells.map(|spec| lookup(spec, path).unwrap_or_default()))
    };
    assert_eq!(values("protocol.name"), ["moonshot", "", ""]);
    assert_eq!(values("protocol.timeout"), ["2s", "", "2s"]);
    assert_eq!(values("settings.preset"), ["", "tuned", ""]);
    assert_eq!(planned.labels()[0], "engine=quorumbench repeat=0");
    assert!(!planned.warnings.is_empty());

    let again = Plan::from_yaml(&planned.resolved_manifest(), &[]).unwrap();
    assert!(again.runs == planned.runs && again.warnings.is_empty());
}

#[test]
fn naming_our_own_engine_or_the_default_preset_changes_no_run() {
    let id = |spec| plan(spec).unwrap().runs.remove(0).id;
    assert_eq!(id("engine: {name: quorumbench}"), id(""));
    let cometbft = "engine: {name: cometbft}";
    assert_eq!(
        id("engine: {name: cometbft}, settings: {preset: default}"),
        id(cometbft)
    );
}
