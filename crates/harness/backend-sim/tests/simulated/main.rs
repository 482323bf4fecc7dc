//! Whole trials in the simulator, with round, made-up costs.
#![allow(clippy::unwrap_used)]

mod bottlenecks;
mod bursts;
mod intervals;
mod line_rate;
mod load;
mod machines;
mod phases;
mod protocols;
mod shipped;
mod stages;
mod stake;
mod statuses;
mod unlike;
mod workers;

use quorumbench_analysis::{TrialResult, trials};
use quorumbench_backend_sim as simulated;
use quorumbench_machine::costs::Costs;
use quorumbench_results::{Measurement, Run};
use quorumbench_spec::plan::{Plan, PlannedRun};
use serde_json::json;

/// Verifying takes 1 ms, whether it is a signature or a certificate, and nothing else takes any
/// time.
fn costs() -> Costs {
    let row = |scheme, validators: usize| {
        let [free, pairing] = [0, 1_000].map(|micros| json!({"micros": micros}));
        json!({
            "signatures": {"scheme": scheme}, "validators": validators, "signers": validators - (validators - 1) / 3,
            "signatureBytes": 0, "certificateBytes": 0,
            "sign": free, "verify": pairing, "combine": free, "verifyCertificate": pairing, "verifySplitCertificate": pairing,
            "aggregate": free, "verifyAggregate": pairing, "aggregateBytes": 0,
        })
    };
    let host = json!({"message": 0, "messagePerKb": 0, "emulation": 0, "hashPerKb": 0, "encode": 0, "encodePerKb": 0, "decode": 0, "decodePerKb": 0, "event": 0, "store": 0, "storePerKb": 0, "sync": 0});
    let schemes = ["ed25519", "ecdsa", "bls-multi", "bls-threshold"]
        .map(|scheme| [4, 40, 100].map(|size| row(scheme, size)))
        .concat();
    Costs::from_json(&json!({"environment": {}, "host": host, "schemes": schemes}).to_string())
        .unwrap()
}

/// `spec` is a flow map.
fn plan(spec: &str) -> Plan {
    let manifest = format!(
        "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {{name: test}}\nspec: {spec}"
    );
    Plan::from_yaml(&manifest, &[]).unwrap_or_else(|problems| panic!("{spec}: {problems:?}"))
}

fn first_trial(planned: &PlannedRun, costs: &Costs) -> TrialResult {
    let outcome = simulated::trial(
        planned,
        trials::next(&planned.parameters, &[]).unwrap(),
        costs,
        |_| Ok(()),
    )
    .unwrap();
    assert_eq!(
        outcome.tally.transactions.offered,
        outcome.tally.transactions.accounted()
    );
    assert_stages_add_up(&outcome.measurement);
    outcome
}

/// With every trial of a search.
fn run(planned: &PlannedRun, costs: &Costs) -> Run {
    let mut done = Vec::new();
    while let Some(trial) = trials::next(&planned.parameters, &done) {
        done.push(
            simulated::trial(planned, trial, costs, |_| Ok(()))
                .unwrap()
                .measurement,
        );
    }
    done.iter().for_each(assert_stages_add_up);
    trials::conclude(planned, String::new(), String::new(), done).0
}

fn assert_stages_add_up(trial: &Measurement) {
    if let Some(latency) = trial.latency_ms {
        let stages = trial.stages_ms.unwrap_or_else(|| panic!("{trial:?}"));
        assert_near(Some(stages.total()), latency.mean, 0.02);
        assert!(trial.signatures_ms.unwrap().total() <= 1.000_001 * stages.agreement);
    }
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        (found.unwrap() / expected - 1.0).abs() <= tolerance,
        "{found:?} is not near {expected}"
    );
}
