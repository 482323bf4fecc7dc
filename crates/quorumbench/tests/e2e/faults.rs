//! Faults on the local backend.

use std::fs;

use quorumbench_results::{Measurement, RunStatus, Series};

use crate::workspace::{Workspace, machine};

fn run(spec: &str, code: i32) -> (Measurement, Series) {
    let _machine = machine();
    let workspace = Workspace::new(spec);
    workspace.run("run m.yaml --out out", code);
    let run = workspace.timed_runs("out").remove(0);
    let series = fs::read(workspace.path(&format!("out/runs/{}/series.json", run.id))).unwrap();
    (run.measurement, serde_json::from_slice(&series).unwrap())
}

#[test]
fn a_planned_crash_is_recovered_from_and_its_transactions_are_accounted_for() {
    let crash = "faults: [{kind: crash, validators: f, at: 2s, for: 2s}]";
    let (run, _) = run(
        &format!("{{duration: 6s, protocol: {{timeout: 500ms, leaderOrder: listed}}, {crash}}}"),
        0,
    );
    let transactions = run.transactions.unwrap();
    assert_eq!(
        (
            run.faults[0].ids.as_slice(),
            transactions.pending,
            transactions.accounted()
        ),
        (&[3][..], 0, 1_200)
    );
    assert!(
        transactions.unreachable >= 90 && transactions.committed >= 900 && run.timeouts > Some(0),
        "{run:?}"
    );
    assert!(
        run.status == RunStatus::Ok && run.recovery_ms().is_some(),
        "{run:?}"
    );
    let offered: Vec<_> = run
        .phases
        .iter()
        .map(|it| it.transactions.offered)
        .collect();
    assert_eq!(
        (offered.len(), offered[1], offered.iter().sum::<u64>()),
        (3, 400, 1_200)
    );
    // Some of the outage's load waits for most of a timeout. A busy machine can only add time.
    let during = &run.phases[1];
    assert!(
        during.transactions.unreachable >= 80 && during.latency_ms.unwrap().max > 400.0,
        "{during:?}"
    );
}

#[test]
fn a_partition_stops_commits_also_across_a_restart_and_slow_links_delay_them() {
    let (run, series) = run(
        "{duration: 11s, protocol: {timeout: 2s}, faults: [{kind: partition, ids: [0, 1], at: 1s, for: 3s}, \
         {kind: crash, ids: [0], at: 2s, for: 200ms}, {kind: slow, validators: 2, delay: 60ms, at: 6s, for: 2s}, \
         {kind: network, rtt: 240ms, at: 9s}]}",
        0,
    );
    assert!(
        run.longest_gap_ms >= Some(2_500.0) && run.recovery_ms().is_some(),
        "{run:?}"
    );
    assert_eq!(
        (run.status, run.transactions.unwrap().pending),
        (RunStatus::Halted, 0),
        "{run:?}"
    );
    // A busy machine can only add time. A commit takes two quorums, each of which has a slow link.
    for (fault, least_ms) in [(&run.faults[2], 120.0), (&run.faults[3], 480.0)] {
        let sample = series
            .load
            .iter()
            .find(|sample| sample.seconds > fault.start_seconds + 0.3)
            .unwrap();
        assert!(
            sample.mean_latency_ms > Some(least_ms),
            "{fault:?} {sample:?}"
        );
    }
}

#[test]
fn a_byzantine_validator_is_survived_and_its_bad_signatures_get_it_alone_blocklisted() {
    let (run, _) = run(
        "{duration: 6s, protocol: {timeout: 500ms, voteGrace: 100ms}, signatures: {scheme: bls-multi}, faults: [\
         {kind: equivocate, ids: [3], for: 1500ms}, {kind: withhold, ids: [3], at: 1500ms, for: 1500ms}, \
         {kind: silent, ids: [3], at: 3s, for: 1s}, {kind: bad-signatures, ids: [3], at: 4s}]}",
        0,
    );
    assert!(
        run.status == RunStatus::Ok && run.recovery_ms().is_some(),
        "{run:?}"
    );
    assert_eq!(
        (run.blocklisted, run.transactions.unwrap().pending),
        (Some(vec![3]), 0)
    );
    assert!(run.sent_bytes_by_kind.unwrap()["fetch"] > 0 && run.timeouts > Some(0));
}

#[test]
fn too_many_equivocators_make_a_run_unsafe() {
    let (run, _) = run(
        "{validators: 7, duration: 6s, protocol: {timeout: 500ms}, faults: [{kind: equivocate, validators: 5}]}",
        1,
    );
    assert!(
        run.status == RunStatus::Unsafe
            && run.reason.as_ref().unwrap().contains("different orders"),
        "{run:?}"
    );
}
