//! Holds the crates to the imports that `docs/architecture.md` describes.
#![allow(clippy::unwrap_used)]

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    process::Command,
};

use serde_json::Value;

/// Each crate's folder, and the crates outside `shared/` that it may use. Any may use those in `shared/`.
const ALLOWED: &[(&str, &[&str])] = &[
    ("shared/contract", &[]),
    ("shared/listener", &[]),
    ("shared/machine", &[]),
    ("shared/metrics", &[]),
    ("shared/netmodel", &[]),
    ("shared/spec", &[]),
    ("shared/stats", &[]),
    ("validator/crypto", &[]),
    ("validator/consensus", &["crypto"]),
    ("validator/intake", &[]),
    ("validator/transport", &[]),
    (
        "validator/node",
        &["crypto", "consensus", "intake", "transport"],
    ),
    ("validator/adapter", &["transport"]),
    // A simulated validator's clients are the real generator's accounts.
    (
        "validator/sim",
        &["crypto", "consensus", "intake", "load", "results"],
    ),
    ("harness/results", &[]),
    ("harness/analysis", &["results"]),
    ("harness/shaper", &[]),
    ("harness/load", &["results", "shaper"]),
    // It deals the keys, which is all that it knows of a validator beyond the contract.
    (
        "harness/runner",
        &["results", "analysis", "load", "shaper", "crypto"],
    ),
    ("harness/report", &["results", "analysis"]),
    ("harness/publish", &["results", "runner", "report"]),
    ("harness/cloud", &["analysis"]),
    ("harness/backend-local", &["results", "runner"]),
    (
        "harness/backend-sim",
        &["results", "analysis", "load", "runner", "sim"],
    ),
    (
        "harness/backend-kubernetes",
        &[
            "results",
            "analysis",
            "runner",
            "report",
            "publish",
            "cloud",
            "shaper",
            "backend-sim",
        ],
    ),
    (
        "harness/testbed",
        &["results", "cloud", "backend-kubernetes"],
    ),
];

/// Every library of the workspace by its folder below `crates/`, with the folders of those that it uses.
fn workspace() -> BTreeMap<String, BTreeSet<String>> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let crates = Path::new(metadata["workspace_root"].as_str().unwrap()).join("crates");
    let folder = |path: &Path| path.strip_prefix(&crates).unwrap().display().to_string();

    let mut workspace = BTreeMap::new();
    for package in metadata["packages"].as_array().unwrap() {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        // Tests may use anything.
        let normal = dependencies.filter(|dependency| dependency["kind"] != "dev");
        let ours = normal.filter_map(|dependency| dependency["path"].as_str());
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        workspace.insert(
            folder(manifest.parent().unwrap()),
            ours.map(|path| folder(Path::new(path))).collect(),
        );
    }
    // The command line uses them all.
    workspace.remove("quorumbench").unwrap();
    workspace
}

#[test]
fn every_crate_uses_only_what_it_is_allowed_to() {
    let workspace = workspace();
    let listed = BTreeSet::from_iter(ALLOWED.iter().map(|(folder, _)| folder.to_string()));
    assert_eq!(BTreeSet::from_iter(workspace.keys().cloned()), listed);
    for (folder, allowed) in ALLOWED {
        for used in &workspace[*folder] {
            let (wing, name) = used.split_once('/').unwrap();
            assert!(
                wing == "shared" || allowed.contains(&name),
                "{folder} may not use {used}"
            );
        }
    }
}

#[test]
fn the_manifest_depends_on_nothing() {
    assert_eq!(workspace()["shared/spec"], BTreeSet::new());
}
