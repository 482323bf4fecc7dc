//! The command line around the simulator.

use std::{fs, os::unix::fs::symlink, process::Command};

use crate::workspace::{BINARY, Workspace, checkout, machine};

#[test]
fn a_simulation_says_what_it_is_and_its_stored_costs_give_the_same_result_again() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{network: {rtt: 20ms, jitter: 5ms}, faults: [{kind: slow, ids: [1], delay: 9ms}]}",
    );
    let run = |more: &str| {
        format!(
            "run m.yaml --backend sim --set matrix.signatures.scheme=[ed25519,bls-multi] {more}"
        )
    };
    let (table, _) = workspace.run(&run("--out first"), 0);
    assert!(
        table.contains("ok (simulated)")
            && table.contains("local runs")
            && table.contains("recovery"),
        "{table}"
    );
    workspace.run("report first --export paper", 0);
    let plots: Vec<_> = fs::read_dir(workspace.path("paper/plots"))
        .unwrap()
        .filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok())
        .collect();
    assert!(plots.len() > 5 && plots.iter().all(|plot| plot.contains("(simulated)")));
    assert!(plots.iter().any(|plot| plot.contains("red: slow")));

    workspace.run(
        &run("--out second --jobs 1 --set simulation.costs=first/costs.json"),
        0,
    );
    let [first, second] = ["first", "second"].map(|folder| workspace.results(folder));
    assert_eq!(first.costs["calibrated"], second.costs["first/costs.json"]);
    assert!(
        first
            .runs
            .iter()
            .map(|run| &run.measurement)
            .eq(second.runs.iter().map(|run| &run.measurement))
    );
    let [ed25519, bls] = [0, 1].map(|index| first.runs[index].measurement.certify_ms.unwrap());
    assert!(ed25519 > 0.0 && bls > 0.0 && ed25519 != bls);

    assert!(
        workspace
            .run(&run("--out first --resume --set repeats=2"), 0)
            .1
            .contains("2 of 4 runs to simulate")
    );
    assert_eq!(workspace.results("first").costs, first.costs);
    let larger = run("--out third --set simulation.costs=first/costs.json --set validators=50");
    assert!(workspace.run(&larger, 2).1.contains("around 50 validators"));
}

#[test]
fn what_a_backend_cannot_honour_is_refused_by_name_before_anything_starts() {
    let workspace = Workspace::new("{}");
    fs::write(
        workspace.path("bad.json"),
        r#"{"environment": {}, "host": {"message": "fast"}}"#,
    )
    .unwrap();
    for (arguments, complaint) in [
        (
            "--backend sim --set transport.name=quic",
            "spec.transport.name: the simulator does not support this; use `--backend local` or `--backend kubernetes`",
        ),
        (
            "--backend sim --set transport.congestionControl=bbr",
            "spec.transport.congestionControl: the simulator does not support `bbr`",
        ),
        (
            "--backend sim --set simulation.machine=t3.meduim",
            "did you mean `t3.medium`?",
        ),
        (
            "--backend sim --set simulation.disk.speed=100Mb/s",
            "write it like `125MB/s`",
        ),
        (
            "--set network.rtt=20ms --set network.emulator=builtin --set transport.noDelay=false",
            "spec.transport.noDelay: the built-in emulator",
        ),
        (
            "--backend sim --set resources.memory=1Gi",
            "spec.resources.memory",
        ),
        ("--backend sim --set image=other", "spec.image"),
        (
            "--backend sim --set simulation.costs=missing.json",
            "spec.simulation.costs: missing.json",
        ),
        (
            "--backend sim --set simulation.costs=bad.json",
            "host.message",
        ),
        ("--backend sim --scratch .", "--scratch"),
        ("--jobs 2", "--jobs"),
        (
            "--set simulation.costs=slow-bls",
            "spec.simulation: the local backend does not support this; use `--backend sim`",
        ),
        (
            "--backend kubernetes --set simulation.sharedCores=2",
            "spec.simulation: the Kubernetes backend does not support this; use `--backend sim`",
        ),
    ] {
        let (_, error) = workspace.run(&format!("run m.yaml --out out {arguments}"), 2);
        assert!(
            error.contains(complaint) && !workspace.path("out").exists(),
            "{error}"
        );
    }
}

#[test]
fn simulations_are_compared_on_the_same_costs_and_can_be_rerun_without_their_file() {
    let _machine = machine();
    let workspace = Workspace::new("{network: {profile: aws-4-regions}, warmup: 2s, repeats: 3}");
    workspace.run("run m.yaml --backend sim --out base", 0);
    workspace.run(
        "run m.yaml --backend sim --out same --costs base/costs.json",
        0,
    );
    assert!(
        workspace
            .run("compare base same", 0)
            .0
            .starts_with("**No regression")
    );

    let mut slower = workspace.results("base").costs["calibrated"].clone();
    slower.host.event = 5_000.0;
    fs::write(
        workspace.path("slower.json"),
        serde_json::to_vec(&slower).unwrap(),
    )
    .unwrap();
    workspace.run(
        "run m.yaml --backend sim --out slower --set simulation.costs=slower.json",
        0,
    );
    let (text, _) = workspace.run("compare base slower", 3);
    assert!(
        text.contains("--costs BASELINE/costs.json") && !text.contains("**regression**"),
        "{text}"
    );

    fs::remove_file(workspace.path("slower.json")).unwrap();
    workspace.run("run slower/manifest.yaml --backend sim --out again", 0);
    let [first, again] = ["slower", "again"].map(|folder| workspace.results(folder).runs);
    assert!(
        first
            .iter()
            .map(|run| &run.measurement)
            .eq(again.iter().map(|run| &run.measurement))
    );
}

#[test]
fn every_experiment_of_a_file_runs_and_a_missed_requirement_exits_with_3() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{network: {rtt: 100ms}, require: {p99: 1s, throughput: 200, longestGap: 1s}}",
    );
    let met = fs::read_to_string(workspace.path("m.yaml")).unwrap();
    let missed = met
        .replace("name: test", "name: strict")
        .replace("p99: 1s", "p99: 100ms");
    fs::write(
        workspace.path("two.yaml"),
        format!("{missed}---\n{met}---\n"),
    )
    .unwrap();
    let (_, error) = workspace.run("run two.yaml --backend sim --out out", 3);
    assert_eq!(
        error.matches("1 of 1 runs missed a requirement").count(),
        1,
        "{error}"
    );
    assert!(error.contains("ms is over 100ms"), "{error}");
    assert_eq!(workspace.results("out/test").missed_requirements(), None);

    let stall = r#"--set faults=[{"kind":"crash","validators":2,"at":"1900ms"}]"#;
    let (_, error) = workspace.run(
        &format!("run m.yaml --backend sim --costs out/test/costs.json {stall}"),
        3,
    );
    assert!(
        error.contains("require.p99: the run ended stalled"),
        "{error}"
    );
    let (plans, _) = workspace.run("plan two.yaml --json", 0);
    assert_eq!(
        serde_json::from_str::<serde_json::Value>(&plans).unwrap()[1]["experiment"],
        "test"
    );
}

#[test]
fn the_sample_workflow_s_own_commands_pass_an_unchanged_pull_request() {
    let _machine = machine();
    let workspace = Workspace::new("{}");
    for side in ["base", "new"] {
        fs::create_dir_all(workspace.path(side).join("bin")).unwrap();
        symlink(BINARY, workspace.path(side).join("bin/quorumbench")).unwrap();
    }
    symlink(checkout().join("examples"), workspace.path("new/examples")).unwrap();
    let workflow = fs::read_to_string(checkout().join("examples/github-actions.yaml")).unwrap();
    let steps = workflow
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: "))
        .filter(|line| *line != "|");
    let mut shell = Command::new("bash");
    shell
        .args([
            "-eo",
            "pipefail",
            "-c",
            &steps.collect::<Vec<_>>().join("\n"),
        ])
        .current_dir(workspace.path(""));
    let output = shell
        .envs([
            ("MANIFEST", "examples/gate.yaml"),
            ("GITHUB_STEP_SUMMARY", "summary.md"),
        ])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(
        fs::read_to_string(workspace.path("summary.md"))
            .unwrap()
            .starts_with("**No regression")
    );
}
