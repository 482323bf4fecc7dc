//! TCP, downloads, disks and named machines in whole trials.

use quorumbench_machine::costs::Costs;
use quorumbench_results::{Measurement, Resource, RunStatus};
use quorumbench_spec::Emulator;

use crate::{assert_near, costs, first_trial, plan};

fn measure_with(settings: &str, costs: &Costs) -> Measurement {
    let spec = format!("{{warmup: 4s, duration: 10s, repeats: 1, {settings}}}");
    first_trial(&plan(&spec).runs[0], costs).measurement
}

fn measure(settings: &str) -> Measurement {
    measure_with(settings, &costs())
}

fn latency(run: &Measurement) -> f64 {
    run.latency_ms.unwrap().mean
}

#[test]
fn large_batches_after_idle_times_pay_for_slow_start_unless_the_emulator_hides_it() {
    let with = |emulator: &str| {
        measure(&format!(
            "load: {{rate: 1000}}, protocol: {{batchDelay: 2s, batchSize: 1MB}}, network: {{rtt: 100ms, emulator: {emulator}}}"
        ))
    };
    let [tcp, builtin] = ["auto", "builtin"].map(with);
    assert_eq!(tcp.network.as_ref().unwrap().emulator, Emulator::Packets);
    // A batch has 179 segments, which take five flights.
    assert_near(Some(latency(&tcp) - latency(&builtin)), 400.0, 0.25);
}

#[test]
fn nagle_and_loss_each_add_latency_and_only_loss_is_sent_again() {
    let with = |no_delay: bool, loss: &str| {
        measure(&format!(
            "load: {{rate: 200}}, transport: {{noDelay: {no_delay}}}, network: {{rtt: 200ms, loss: {loss}}}"
        ))
    };
    let plain = with(true, "0%");
    let nagle = with(false, "0%");
    let lossy = with(true, "2%");
    assert!(latency(&nagle) > latency(&plain) + 20.0);
    assert!(latency(&lossy) > latency(&plain) + 20.0);
    assert!(nagle.retransmissions == Some(0) && lossy.retransmissions > Some(0));
}

#[test]
fn a_download_or_a_disk_caps_the_throughput() {
    let with = |limit: &str| {
        measure(&format!(
            "load: {{rate: 4000}}, protocol: {{batchSize: 20KB}}, network: {{rtt: 20ms}}, simulation: {{{limit}}}"
        ))
    };
    // A validator receives three quarters of the load, with headers, and stores all of it.
    let download = with("download: 8Mbit");
    assert_near(download.throughput_tps, 1e6 / 516.0 / 0.75 * 0.96, 0.05);
    let disk = with("disk: {speed: 1MB/s}");
    assert_near(disk.throughput_tps, 1e6 / 516.0, 0.05);
    assert_eq!(disk.bottleneck.unwrap().resource, Resource::Disk);
}

#[test]
fn a_named_machine_gives_what_the_manifest_leaves_out() {
    let with = |more: &str| {
        measure(&format!(
            "load: {{rate: 100000}}, simulation: {{machine: t3.medium}}, network: {{rtt: 20ms, {more}}}"
        ))
    };
    let run = with("");
    assert_eq!(run.status, RunStatus::Saturated);
    assert_near(run.throughput_tps, 256e6 / 8.0 / 516.0 / 0.75 * 0.95, 0.05);
    assert_near(
        with("bandwidth: 128Mbit").throughput_tps,
        run.throughput_tps.unwrap() / 2.0,
        0.05,
    );
}

#[test]
fn busy_cores_are_spared_the_cost_of_waking() {
    let settings = "validators: 10, load: {rate: 1000}, network: {rtt: 20ms}, resources: {cpu: 1}";
    // Sending and receiving 180 batches a second would take more than the core.
    let mut costs = costs().with_free_crypto();
    costs.host.message = 4_000.0;
    let always_paid = measure_with(settings, &costs);
    costs.host.message_wake = 3_000.0;
    let mostly_waking = measure_with(settings, &costs);
    assert_eq!(mostly_waking.status, RunStatus::Ok);
    assert!(2.0 * latency(&mostly_waking) < latency(&always_paid));
    costs.host.message_switch = 1_000.0;
    let partly_switching = measure_with(settings, &costs);
    assert!(latency(&partly_switching) > latency(&mostly_waking));
}

#[test]
fn shared_cores_pay_the_whole_cost_of_waking() {
    let settings =
        "validators: 10, load: {rate: 1000}, network: {rtt: 20ms}, simulation: {sharedCores: 1}";
    let mut costs = costs().with_free_crypto();
    costs.host.message = 200.0;
    costs.host.message_wake = 150.0;
    let free_switches = measure_with(settings, &costs);
    assert_eq!(free_switches.status, RunStatus::Ok);
    costs.host.message_switch = 150.0;
    let dear_switches = measure_with(settings, &costs);
    assert_eq!(latency(&free_switches), latency(&dear_switches));
}

#[test]
fn merkle_proofs_cost_only_a_protocol_that_has_them() {
    for (name, pays) in [("fin", true), ("jolteon", false)] {
        let settings =
            format!("load: {{rate: 1000}}, network: {{rtt: 20ms}}, protocol: {{name: {name}}}");
        let mut costs = costs();
        let free = measure_with(&settings, &costs);
        costs.host.merkle_step = 5_000.0;
        let paid = measure_with(&settings, &costs);
        assert_eq!(latency(&paid) > 1.05 * latency(&free), pays, "{name}");
    }
}
