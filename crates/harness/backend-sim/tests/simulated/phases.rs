//! The figures before, during and after faults and bursts.

use quorumbench_results::{
    Measurement,
    PhaseName::{self, After, Before, During},
    Resource, RunStatus, Transactions,
};

use crate::{assert_near, costs, first_trial, plan};

/// Also checks that the phases share out the window's load and its latency.
fn simulate(settings: &str) -> Measurement {
    let spec = format!("{{warmup: 2s, duration: 20s, {settings}}}");
    let run = first_trial(&plan(&spec).runs[0], &costs()).measurement;
    let mut counts = Transactions::default();
    let mut total_ms = 0.0;
    for phase in &run.phases {
        counts += phase.transactions;
        total_ms +=
            phase.latency_ms.map_or(0.0, |it| it.mean) * phase.transactions.committed as f64;
    }
    if !run.phases.is_empty() {
        assert_eq!(Some(counts), run.transactions);
        assert_near(
            Some(total_ms / counts.committed as f64),
            run.latency_ms.unwrap().mean,
            0.002,
        );
    }
    run
}

fn with_faults(faults: &str) -> Measurement {
    simulate(&format!(
        "network: {{rtt: 20ms}}, load: {{rate: 1000}}, faults: [{faults}]"
    ))
}

fn spans(run: &Measurement) -> Vec<(PhaseName, f64, f64)> {
    let phases = run.phases.iter();
    phases
        .map(|it| (it.name, it.start_seconds, it.end_seconds))
        .collect()
}

fn median(run: &Measurement, name: PhaseName) -> Option<f64> {
    Some(run.phase(name)?.latency_ms?.p50)
}

#[test]
fn each_phase_has_the_latency_of_its_own_network() {
    let healthy = with_faults("");
    assert!(healthy.phases.is_empty() && healthy.back_to_normal_ms.is_none());
    let slow = with_faults("{kind: network, rtt: 100ms}");
    assert_eq!(spans(&slow), [(During, 2.0, 22.0)]);
    assert_eq!(slow.phases[0].latency_ms, slow.latency_ms);

    let run = with_faults("{kind: network, rtt: 100ms, at: 6s, for: 8s}");
    assert_eq!(
        spans(&run),
        [(Before, 2.0, 6.0), (During, 6.0, 14.0), (After, 14.0, 22.0)]
    );
    assert_near(median(&run, Before), healthy.latency_ms.unwrap().p50, 0.05);
    assert_near(median(&run, During), slow.latency_ms.unwrap().p50, 0.05);
    assert_near(median(&run, After), healthy.latency_ms.unwrap().p50, 0.05);
    assert!(
        run.phases
            .iter()
            .all(|phase| phase.throughput_tps == 1_000.0)
    );
    assert!(run.back_to_normal_ms.unwrap() <= 500.0);
}

#[test]
fn faults_that_repeat_that_last_and_that_begin_with_the_load() {
    let repeated = with_faults("{kind: network, rtt: 100ms, at: 4s, for: 2s, every: 7s}");
    assert_eq!(
        spans(&repeated),
        [(Before, 2.0, 4.0), (During, 4.0, 20.0), (After, 6.0, 22.0)]
    );
    assert_eq!(repeated.phases[1].transactions.offered, 6_000);
    assert!(repeated.back_to_normal_ms.is_some());

    let lasting = with_faults("{kind: network, rtt: 100ms, at: 10s}");
    assert_eq!(spans(&lasting), [(Before, 2.0, 10.0), (During, 10.0, 22.0)]);
    assert_eq!(lasting.back_to_normal_ms, None);

    let early = with_faults("{kind: network, rtt: 100ms, for: 8s}");
    assert_eq!(spans(&early), [(During, 2.0, 8.0), (After, 8.0, 22.0)]);
    assert!(early.back_to_normal_ms.unwrap() <= 500.0);

    let background = with_faults(
        "{kind: slow, ids: [0], delay: 5ms}, {kind: network, rtt: 100ms, at: 6s, for: 8s}",
    );
    assert_eq!(spans(&background)[1], (During, 6.0, 14.0));
}

#[test]
fn latency_is_normal_once_a_bursts_backlog_is_gone() {
    // Executors take 2,000 tx/s. The burst leaves 4,000 waiting, which drain at 1,000 a second.
    let run = simulate(
        "execution: {perTransaction: 500us}, load: {rate: 1000, bursts: [{at: 6s, for: 2s, times: 4}]}",
    );
    let during = run.phase(During).unwrap();
    assert_eq!(during.throughput_tps, 4_000.0);
    assert_near(Some(during.committed_tps), 2_000.0, 0.1);
    assert_near(run.back_to_normal_ms, 4_000.0, 0.15);
    assert_eq!(run.bottleneck.unwrap().resource, Resource::Execution);
}

#[test]
fn a_closed_loop_has_phases_too() {
    let run = simulate(
        "network: {rtt: 20ms}, load: {rate: closed-loop, outstanding: 100}, \
         faults: [{kind: network, rtt: 200ms, at: 6s, for: 8s}]",
    );
    let [before, during, after] = [0, 1, 2].map(|index| run.phases[index].throughput_tps);
    assert!(during < before / 4.0);
    assert_near(Some(after), before, 0.1);
}

#[test]
fn load_that_never_committed_counts_as_the_latest() {
    // The validator that is cut off pushes back once its clients' socket is full.
    let run = simulate(
        "network: {rtt: 20ms}, protocol: {name: dumbo-ng}, load: {rate: 8000, transactionSize: 2KB}, \
         faults: [{kind: partition, ids: [3], at: 4s, for: 12s}]",
    );
    let during = run.phase(During).unwrap();
    let of_all = during.latency_of_all();
    assert!(
        (10.0..25.0).contains(&during.missing_percent()),
        "{during:?}"
    );
    assert!(of_all.p50 > median(&run, During), "{during:?}");
    assert_eq!((of_all.p90, of_all.mean), (None, None));
    let found = run.bottleneck.unwrap();
    assert_eq!(
        (found.validators, found.setting.as_str()),
        (vec![3], "load.failover")
    );
}

#[test]
fn nothing_is_blamed_for_a_lost_quorum() {
    let run = with_faults("{kind: partition, ids: [0, 1], at: 6s, for: 6s}");
    assert_eq!((run.status, &run.bottleneck), (RunStatus::Halted, &None));
    let during = run.phase(During).unwrap();
    assert!(
        during.committed_tps < 20.0 && median(&run, During) > Some(3_000.0),
        "{during:?}"
    );
}
