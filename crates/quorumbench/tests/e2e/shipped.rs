//! Simplex, Tendermint, Bullshark and Mysticeti with real validators.

use quorumbench_results::{Run, RunStatus};

use crate::workspace::{Workspace, machine};

#[test]
fn each_goes_on_after_all_four_validators_were_killed() {
    let workspace = Workspace::new(
        "{protocol: {name: simplex, leaderOrder: reputation}, signatures: {scheme: bls-threshold}}, \
         {protocol: {name: tendermint, timeoutBackoff: 1.2}, signatures: {scheme: bls-multi}}, \
         {protocol: {name: bullshark}}, \
         {protocol: {name: mysticeti, leaderOrder: reputation}, signatures: {scheme: ecdsa}}",
    );
    let crash = r#"faults=[{"kind":"crash","validators":4,"at":"1500ms","for":"200ms"}]"#;
    let _machine = machine();
    let settings = format!("--set duration=3s --set protocol.timeout=1s --set {crash}");
    workspace.run(&format!("run m.yaml --out out {settings}"), 0);
    for Run { measurement, .. } in workspace.timed_runs("out") {
        assert!(
            measurement.status == RunStatus::Halted && measurement.recovery_ms().is_some(),
            "{measurement:?}"
        );
        assert_eq!(measurement.transactions.unwrap().pending, 0);
        assert!(measurement.stages_ms.is_some());
    }
}
