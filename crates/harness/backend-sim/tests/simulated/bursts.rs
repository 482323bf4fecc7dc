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
    [63, 64].map(|validators| {
        let spec = format!(
            "{{validators: {validators}, network: {{rtt: 100ms}}, warmup: 2s, duration: 4s, repeats: 1, {settings}}}"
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
        let further_links = (64.0 * 63.0) / (63.0 * 62.0);
        let cpu = further_links * single.cpu_seconds.unwrap();
        assert_near(bursts.cpu_seconds, cpu, 0.05);
    }
}

#[test]
fn a_slow_disk_or_download_limits_them_alike() {
    for limit in ["disk: {speed: 2MB/s}", "download: 16Mbit"] {
        let [single, bursts] = measure(&format!(
            "load: {{rate: 8000}}, protocol: {{batchSize: 20KB, batchDelay: 200ms}}, simulation: {{{limit}}}"
        ));
        assert_eq!([single.status, bursts.status], [RunStatus::Saturated; 2]);
        assert_near(bursts.throughput_tps, single.throughput_tps.unwrap(), 0.1);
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
