//! What the simulator cannot show: validators that report little, and disks that differ.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_analysis::analyse;
use quorumbench_contract::ValidatorStatus;
use quorumbench_results::{
    Measurement, OrderReport, Resource, RunStatus, Transactions, Utilisation,
    observations::{Observations, Snapshot, Snapshots},
    tally::{Interval, Tally},
};
use quorumbench_spec::plan::Plan;

/// Four validators at 1,000 tx/s, all of which commits after `latency_ms`. `status` gives a
/// validator's counters after some seconds.
fn measure(
    settings: &str,
    latency_ms: u64,
    status: fn(usize, f64) -> ValidatorStatus,
) -> Measurement {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}";
    let spec = format!("{{warmup: 2s, duration: 10s, load: {{rate: 1000}}, {settings}}}");
    let plan = Plan::from_yaml(&format!("{header}\nspec: {spec}"), &[]).unwrap();
    let run = &plan.runs[0];
    let interval = Interval {
        commits: 125,
        owed: 125,
        paid: 125,
        busy_slots: 1 << 49,
        ..Interval::default()
    };
    let tally = Tally {
        transactions: Transactions {
            offered: 2_500,
            committed: 2_500,
            ..Transactions::default()
        },
        latencies: [(1_000 * latency_ms, 2_500)].into(),
        intervals: vec![interval; 40],
        ..Tally::default()
    };
    let snapshot = |seconds: u64| Snapshot {
        taken: Duration::from_secs(seconds),
        statuses: (0..4).map(|id| status(id, seconds as f64)).collect(),
        machine_time: None,
    };
    let mut snapshots = Snapshots::new(&run.parameters);
    for seconds in 0..20 {
        snapshots.record(Duration::from_secs(seconds), snapshot(seconds));
    }
    let observations = Observations {
        tallies: vec![tally; 4],
        snapshots,
        last_snapshot: snapshot(20),
        end: Duration::from_secs(20),
        faults: Vec::new(),
        divergence: None,
        compared: OrderReport {
            heights: 100,
            validators: 4,
        },
        first_commit_lead_ms: None,
        network: None,
        network_fault: None,
        placement: None,
    };
    let measurement = analyse(run, &observations).measurement;
    assert_eq!(measurement.status, RunStatus::Ok, "{measurement:?}");
    measurement
}

#[test]
fn validators_without_counters_give_no_use_and_still_get_a_bottleneck() {
    let silent = |_, _| ValidatorStatus::default();
    let network = "network: {rtt: 100ms, bandwidth: 1Gbit, linkBandwidth: 1Gbit}";
    for (delay, latency_ms, resource) in [
        ("800ms", 750, Resource::Batching),
        ("50ms", 375, Resource::RoundTrips),
        ("50ms", 3_000, Resource::Pipeline),
    ] {
        let run = measure(
            &format!("{network}, protocol: {{batchDelay: {delay}}}"),
            latency_ms,
            silent,
        );
        assert_eq!(run.bottleneck.unwrap().resource, resource);
        assert_eq!(run.busiest_percent, Some(Utilisation::default()));
        let stored = serde_json::to_value(&run.validators.unwrap()[0]).unwrap();
        let mut fields: Vec<_> = stored.as_object().unwrap().keys().collect();
        fields.sort();
        assert_eq!(fields, ["latencyMs", "throughputTps", "usePercent"]);
    }
}

#[test]
fn one_full_disk_is_named() {
    let run = measure("network: {rtt: 100ms}", 900, |id, seconds| {
        ValidatorStatus {
            disk_seconds: [("log".into(), seconds * if id == 2 { 0.95 } else { 0.1 })].into(),
            ..ValidatorStatus::default()
        }
    });
    let found = run.bottleneck.unwrap();
    assert_eq!(
        (found.resource, found.validators),
        (Resource::Disk, vec![2])
    );
    assert_eq!(run.busiest_percent.unwrap().disk, Some(95.0));
}
