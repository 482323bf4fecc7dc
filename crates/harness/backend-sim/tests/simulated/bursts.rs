//! From 64 validators on, a chain's batches arrive in bursts. That must not show in the results.

use quorumbench_results::{Measurement, RunStatus};

use crate::{assert_near, costs, first_trial, plan};

/// Without bursts, and with them.
fn measure(settings: &str) -> [Measurement; 2] {
    let mut costs = costs();
    costs.host.message = 40.0;
    costs.host.message_wake = 25.0;
    costs.host.store = 100.0;
    costs.host.store_wake = 80.0;
    // A store that syncs every batch gets no bursts, and a sync takes no time here.
    ["all", "votes"].map(|sync| {
        let spec = format!(
            "{{validators: 64, storage: {{sync: {sync}}}, network: {{rtt: 100ms}}, warmup: 2s, duration: 4s, repeats: 1, {settings}}}"
        );
        first_trial(&plan(&spec).runs[0], &costs).measurement
    })
}

#[test]
fn latency_and_cpu_time_are_those_of_single_batches() {
    for protocol in ["jolteon", "hotstuff"] {
        let [single, bursts] = measure(&format!(
            "protocol: {{name: {protocol}}}, load: {{rate: 6000}}"
        ));
        assert_eq!([single.status, bursts.status], [RunStatus::Ok; 2]);
        let latency = single.latency_ms.unwrap().mean;
        assert_near(bursts.latency_ms.map(|it| it.mean), latency, 0.02);
        assert_near(bursts.cpu_seconds, single.cpu_seconds.unwrap(), 0.05);
    }
}

#[test]
fn a_slow_disk_or_download_is_used_to_its_limit() {
    for limit in ["disk: {speed: 2MB/s}", "download: 16Mbit"] {
        let spec = format!(
            "{{validators: 64, network: {{rtt: 100ms}}, duration: 30s, repeats: 1, load: {{rate: 8000}}, \
             protocol: {{batchSize: 20KB, batchDelay: 200ms}}, simulation: {{{limit}}}}}"
        );
        let run = first_trial(&plan(&spec).runs[0], &costs()).measurement;
        assert_eq!(run.status, RunStatus::Saturated);
        let used = run.throughput_tps.unwrap() * 516.0 / 2e6;
        assert!((0.8..1.05).contains(&used), "{limit}: {used}");
    }
}

#[test]
fn a_restarted_validator_gets_the_batches_that_it_missed() {
    let [single, bursts] = measure(
        "load: {rate: 6000}, protocol: {timeout: 1s}, faults: [{kind: crash, ids: [5], at: 3s, for: 1s}]",
    );
    for run in [single, bursts] {
        assert_eq!(run.status, RunStatus::Ok);
        assert!(run.faults[0].recovery_ms.unwrap() < 4_000.0, "{run:?}");
    }
}
