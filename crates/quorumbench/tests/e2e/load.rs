//! Uneven load, failover and execution on the local backend.

use quorumbench_results::{Measurement, RunStatus};

use crate::workspace::{Workspace, machine};

fn run(workspace: &Workspace) -> Measurement {
    let _machine = machine();
    workspace.run("run m.yaml --out out", 0);
    let run = workspace.timed_runs("out").remove(0).measurement;
    let counts = run.transactions.unwrap();
    assert!(
        run.status == RunStatus::Ok && counts.committed == counts.offered,
        "{run:?}"
    );
    run
}

#[test]
fn a_trace_of_mixed_sizes_commits_and_every_validator_spends_cpu_time_on_it() {
    let workspace = Workspace::new(
        "{duration: 4s, stake: [4, 3, 2, 1], execution: {perTransaction: 200us, threads: 2, mode: spin}, load: \
         {trace: rates.csv, ingress: stake, sizes: [{size: 100B, share: 90%}, {size: 20KB, share: 10%}]}}",
    );
    std::fs::write(workspace.path("rates.csv"), "100\n500\n0\n200\n").unwrap();
    let run = run(&workspace);
    assert!(
        run.transactions.unwrap().offered.abs_diff(800) <= 4,
        "{run:?}"
    );
    // Each of two threads has half of a batch, and few batches have under two transactions.
    assert!(run.stages_ms.unwrap().execution > 0.2, "{run:?}");
    // The counters are read at about the window's edges, so these are only bounds from below.
    assert!(
        run.busiest_percent.unwrap().execution > Some(1.0),
        "{run:?}"
    );
    let executed = run.cpu_seconds_by_activity.unwrap()["execution"] / 200e-6;
    assert!(executed > 4.0 * 500.0, "{executed}");
    assert!(run.sent_bytes_by_content.unwrap()["payload"] > 3 * 500 * 2_090);
}

#[test]
fn clients_of_two_validators_fail_over_past_a_crash_and_a_silence() {
    let run = run(&Workspace::new(
        "{validators: 7, duration: 4s, protocol: {timeout: 500ms}, execution: {perTransaction: 100us, mode: wait}, \
         load: {arrivals: poisson, failover: 1s}, faults: [{kind: crash, ids: [0], at: 2s}, {kind: silent, ids: [1], at: 2s}]}",
    ));
    assert!(run.failovers.unwrap().resent > 50, "{run:?}");
    assert!(run.latency_ms.unwrap().max > 2_000.0, "{run:?}");
    // Two sevenths of the load, for most of the window, wait a second or more to fail over.
    assert!(run.stages_ms.unwrap().admission > 100.0, "{run:?}");
}
