//! The commands that start nothing, and what stops a run from starting.

use std::{fs, process::Command};

use crate::workspace::{BINARY, Workspace, checkout, machine};

#[test]
fn every_shipped_manifest_is_valid_without_a_warning() {
    let mut folders = vec![checkout().join("experiments")];
    let mut checked = 0;
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            if path.is_dir() {
                folders.push(path);
                continue;
            }
            if path.extension().is_some_and(|it| it == "csv") {
                continue;
            }
            let output = Workspace::new("{}")
                .command("validate")
                .arg(&path)
                .output()
                .unwrap();
            assert!(
                output.status.success() && output.stderr.is_empty(),
                "{output:?}"
            );
            checked += 1;
        }
    }
    assert!(checked > 1);
}

#[test]
fn the_manual_lists_the_fields_as_they_are() {
    let (table, _) = Workspace::new("{}").run("schema --markdown", 0);
    assert!(
        fs::read_to_string(checkout().join("docs/manifest.md"))
            .unwrap()
            .contains(&table),
        "run `make generate`"
    );
}

#[test]
fn the_manual_lists_the_figures_as_they_are() {
    let (table, _) = Workspace::new("{}").run("schema --figures", 0);
    assert!(
        fs::read_to_string(checkout().join("docs/figures.md"))
            .unwrap()
            .contains(&table),
        "run `make generate`"
    );
}

#[test]
fn the_chart_has_the_crd_as_it_is() {
    let (crd, _) = Workspace::new("{}").run("schema --crd", 0);
    assert!(
        fs::read_to_string(checkout().join("charts/quorumbench/crd.json")).unwrap() == crd,
        "run `make generate`"
    );
}

#[test]
fn plan_lists_runs_as_text_and_as_json() {
    let workspace = Workspace::new("{}");
    let (text, _) = workspace.run("plan m.yaml --set matrix.validators=[4,7]", 0);
    assert!(
        text.contains("validators=7 repeat=0") && text.contains("runs: 2"),
        "{text}"
    );
    let (json, _) = workspace.run("plan m.yaml --json --set repeats=3", 0);
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["runs"][2]["parameters"]["load"]["rate"], 200);
    assert!(json["expectedSeconds"].as_f64().unwrap() >= 6.0);
}

#[test]
fn a_bad_call_exits_with_2_names_the_cause_and_creates_nothing() {
    let workspace = Workspace::new("{}");
    fs::write(workspace.path("binary.yaml"), [0xff, 0xfe, 0]).unwrap();
    fs::create_dir(workspace.path("future")).unwrap();
    fs::write(
        workspace.path("future/results.json"),
        r#"{"formatVersion": 99}"#,
    )
    .unwrap();
    for (arguments, cause) in [
        ("validate missing.yaml m.yaml", "missing.yaml"),
        ("validate binary.yaml", "UTF-8"),
        ("run m.yaml --set validtors=4", "did you mean `validators`"),
        (
            "run m.yaml --set validators=500",
            "spec.validators: the local backend",
        ),
        (
            "run m.yaml --set resources.memory=2Gi",
            "spec.resources.memory: the local backend",
        ),
        (
            "run m.yaml --backend sim --set transport.name=quic",
            "spec.transport.name: the simulator",
        ),
        (
            "run m.yaml --namespace bench",
            "--namespace applies only with --backend kubernetes",
        ),
        (
            "plan m.yaml --backend kubernetes --set cases=[{\"network\":{\"loss\":\"1%\"}},{\"faults\":[{\"kind\":\"network\",\"rtt\":\"1s\"}]}]",
            "only Chaos Mesh drops packets",
        ),
        ("run m.yaml --backend cloud", "--backend"),
        ("run m.yaml --scratch nowhere", "--scratch"),
        ("run m.yaml --out .", "is not empty"),
        ("run m.yaml --resume", "no results of test"),
        ("report future", "formatVersion is 99"),
        ("report nowhere", "results.json"),
        ("validator --data store", "QUORUMBENCH_TOKEN"),
    ] {
        let (_, error) = workspace.run(arguments, 2);
        assert!(error.contains(cause), "{arguments}: {error}");
    }
    assert_eq!(fs::read_dir(workspace.path("")).unwrap().count(), 3);
}

/// Runs the binary from a shell, as `$0`.
fn in_shell(workspace: &Workspace, shell: &[&str], script: &str) -> (Option<i32>, String) {
    let mut command = Command::new(shell[0]);
    let output = command
        .args(&shell[1..])
        .args(["-c", script, BINARY])
        .current_dir(workspace.path(""))
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn output_that_is_lost_is_a_failure_unless_its_reader_has_left() {
    let workspace = Workspace::new("{repeats: 100}");
    let (code, error) = in_shell(&workspace, &["bash"], "$0 plan m.yaml --json >/dev/full");
    assert!(
        code == Some(1) && error.contains("standard output: No space left"),
        "{error}"
    );
    assert_eq!(
        in_shell(
            &workspace,
            &["bash"],
            "set -o pipefail; $0 plan m.yaml --json | true"
        )
        .0,
        Some(0)
    );
}

#[test]
fn too_few_open_files_are_refused_and_the_number_named_is_enough() {
    let _machine = machine();
    let workspace = Workspace::new("{validators: 7}");
    let (code, error) = in_shell(
        &workspace,
        &["bash"],
        "ulimit -n 32; $0 run m.yaml --out out",
    );
    assert!(
        code == Some(2) && error.contains("`ulimit -n 99`"),
        "{error}"
    );
    let (code, error) = in_shell(
        &workspace,
        &["bash"],
        "ulimit -n 99; $0 run m.yaml --out out",
    );
    assert_eq!(code, Some(0), "{error}");
}

#[test]
fn a_full_disk_at_the_start_blocks_no_later_attempt() {
    let _machine = machine();
    let workspace = Workspace::new("{}");
    // With no page free the results cannot be written, and with one the manifest cannot.
    let script = "set -e; mkdir disk; mount -t tmpfs -o size=4m tmpfs disk
        for attempt in '4096 a' '4096 b --resume' '4092 c' '4092 d --resume'; do
          set -- $attempt
          head -c $1K /dev/zero >disk/filler
          if $0 run m.yaml --out disk/$2 --scratch .; then exit 9; fi
          rm disk/filler
          $0 run m.yaml --out disk/$2 --scratch . $3
          rm -r disk/$2
        done";
    let (code, error) = in_shell(
        &workspace,
        &["unshare", "--map-root-user", "--mount", "bash"],
        script,
    );
    assert!(
        code == Some(0) && error.matches("No space left").count() == 4,
        "{error}"
    );
}
