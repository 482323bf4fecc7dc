//! The asynchronous protocols with real validators.

use quorumbench_results::{Run, RunStatus};

use crate::workspace::{Workspace, machine};

fn run(settings: &str) -> Vec<Run> {
    let workspace = Workspace::new(
        "{protocol: {name: tusk}}, {protocol: {name: dumbo-ng}, signatures: {scheme: ecdsa}}, \
         {protocol: {name: jumbo}, signatures: {scheme: bls-multi}}, {protocol: {name: fin}}, {protocol: {name: fin-ng}}",
    );
    let _machine = machine();
    workspace.run(&format!("run m.yaml --out out {settings}"), 0);
    workspace.timed_runs("out")
}

#[test]
fn each_commits_everything_with_sixteen_validators() {
    for Run {
        parameters,
        measurement,
        ..
    } in run("--set validators=16 --set protocol.timeout=30s")
    {
        assert_eq!(
            measurement.transactions.unwrap().committed,
            200,
            "{:?}",
            parameters.protocol
        );
    }
}

#[test]
fn each_commits_everything_with_unequal_stake() {
    // Some hold several shares of the coin and some none, and two shards decode.
    for run in run("--set validators=7 --set stake=[1,9,1,9,1,8,1] --set protocol.timeout=30s") {
        let committed = run.measurement.transactions.unwrap().committed;
        assert_eq!(committed, 200, "{:?}", run.parameters.protocol);
    }
}

#[test]
fn each_goes_on_after_all_four_validators_were_killed() {
    let crash =
        "--set faults=[{\"kind\":\"crash\",\"validators\":4,\"at\":\"1500ms\",\"for\":\"200ms\"}]";
    for Run { measurement, .. } in run(&format!(
        "--set duration=3s --set protocol.timeout=1s {crash}"
    )) {
        assert!(
            measurement.status == RunStatus::Halted && measurement.recovery_ms().is_some(),
            "{measurement:?}"
        );
        assert_eq!(measurement.transactions.unwrap().pending, 0);
    }
}
