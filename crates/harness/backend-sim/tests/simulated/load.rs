//! Bursts, traces, Poisson arrivals, sizes, ingress, failover and execution, against arithmetic.

use quorumbench_results::{Measurement, RunStatus};

use crate::{assert_near, costs, first_trial, plan, run};

/// Carries 20,000 tx/s.
const SERIAL: &str = "network: {rtt: 20ms}, execution: {perTransaction: 50us}";
const WORLDWIDE: &str =
    "validators: 16, network: {profile: aws-4-regions}, execution: {perTransaction: 50us}";
/// Carries 3,255 tx/s of 512 B.
const NARROW: &str = "network: {rtt: 100ms, bandwidth: 10Mbit}";
const TWO_SITES: &str = "network: {regions: [us-east-1, eu-central-1]}";

#[track_caller]
fn simulate(spec: &str, status: RunStatus) -> Measurement {
    let run = run(&plan(&format!("{{{spec}}}")).runs[0], &costs()).measurement;
    assert_eq!(run.status, status, "{spec}: {run:?}");
    let counts = run.transactions.unwrap();
    assert_eq!(counts.offered, counts.accounted());
    run
}

#[track_caller]
fn assert_all_commit(run: &Measurement) {
    let counts = run.transactions.unwrap();
    assert_eq!(counts.committed, counts.offered, "{run:?}");
}

#[test]
fn a_search_finds_the_capacity_of_execution() {
    for (settings, capacity) in [
        (SERIAL, 20_000),
        (&format!("{SERIAL}, simulation: {{sharedCores: 2}}"), 20_000),
        (&format!("{SERIAL}, protocol: {{name: tusk}}"), 20_000),
        (
            "network: {profile: aws-4-regions}, execution: {perTransaction: 50us}",
            20_000,
        ),
        (
            "network: {rtt: 20ms}, execution: {perTransaction: 1ms, threads: 3}, resources: {cpu: 8}",
            3_000,
        ),
        (
            "network: {rtt: 100ms}, execution: {perTransaction: 1ms, threads: 8}, resources: {cpu: 4}",
            4_000,
        ),
    ] {
        let search = format!("{settings}, load: {{rate: search}}, warmup: 2s, duration: 5s");
        let found = simulate(&search, RunStatus::Ok).offered_tps;
        assert!(
            (capacity * 9 / 10..=capacity).contains(&found),
            "{settings}: {found}"
        );
    }
}

#[test]
fn execution_takes_cores_at_every_validator_unless_the_results_say_that_it_waited() {
    let load = format!("{SERIAL}, load: {{rate: 5000}}, duration: 4s");
    let spun = simulate(&load, RunStatus::Ok);
    let seconds = spun.cpu_seconds_by_activity.unwrap()["execution"];
    assert_near(Some(seconds), 4.0 * 4.0 * 5_000.0 * 50e-6, 0.03);
    assert_eq!(spun.warnings, [""; 0]);
    let waited = simulate(
        &format!("{load}, simulation: {{sharedCores: 2}}"),
        RunStatus::Ok,
    );
    assert!(
        !waited
            .cpu_seconds_by_activity
            .unwrap()
            .contains_key("execution")
    );
    assert!(waited.warnings[0].contains("each executor waited"));
}

#[test]
fn a_slow_executor_pushes_back_also_where_it_has_no_clients() {
    let overloaded = simulate(
        &format!("{SERIAL}, load: {{rate: 40000}}"),
        RunStatus::Saturated,
    );
    assert_near(overloaded.throughput_tps, 20_000.0, 0.03);
    assert!(overloaded.transactions.unwrap().rejected > 0);
    assert!(
        overloaded
            .reason
            .unwrap()
            .contains("Execution did not keep up")
    );

    let members = "[{site: us-east-1, cpu: 8}, {count: 3, site: us-east-2, cpu: 1}]";
    let held_back = simulate(
        &format!(
            "committee: {{members: {members}}}, execution: {{perTransaction: 200us, threads: 4, mode: wait}}, \
             load: {{rate: 10000, ingress: [us-east-1]}}, duration: 60s"
        ),
        RunStatus::Saturated,
    );
    assert_near(held_back.throughput_tps, 5_000.0, 0.15);
}

#[test]
fn the_executor_stays_busy_through_the_large_commit_that_follows_a_halt() {
    let halt = "faults: [{kind: partition, validators: 2, at: 10s, for: 15s}]";
    // TCP would push back during the partition, and no commit would be large.
    let whole_messages = "cases: [{network: {emulator: builtin}}]";
    let planned = plan(&format!(
        "{{{SERIAL}, load: {{rate: 12000}}, {halt}, duration: 60s, {whole_messages}}}"
    ));
    let trial = first_trial(&planned.runs[0], &costs());
    assert_eq!(trial.measurement.status, RunStatus::Halted);
    // From 27 s to 45 s, while it clears 180,000 transactions with 8,000 tx/s to spare.
    let commits: u64 = trial.tally.intervals[54..90]
        .iter()
        .map(|it| it.commits)
        .sum();
    assert_near(Some(commits as f64), 18.0 * 20_000.0, 0.03);
}

#[test]
fn a_burst_above_capacity_drains_in_the_time_that_arithmetic_gives() {
    for (limit, capacity, rate, seconds, times) in [
        (SERIAL, 20_000.0, 10_000.0, 5.0, 4.0),
        (SERIAL, 20_000.0, 5_000.0, 2.0, 8.0),
        (SERIAL, 20_000.0, 2_000.0, 5.0, 50.0),
        (SERIAL, 20_000.0, 10_000.0, 0.2, 50.0),
        (WORLDWIDE, 20_000.0, 2_000.0, 5.0, 50.0),
        (NARROW, 3_255.0, 1_500.0, 5.0, 5.0),
    ] {
        let burst = format!("{{at: 10s, for: {seconds}s, times: {times}}}");
        let spec = format!("{limit}, load: {{rate: {rate}, bursts: [{burst}]}}, duration: 40s");
        let run = simulate(&spec, RunStatus::Ok);
        let backlog = seconds * (times * rate - capacity);
        assert_near(run.burst_drain_ms, 1e3 * backlog / (capacity - rate), 0.15);
        let mean = rate + rate * (times - 1.0) * seconds / 40.0;
        assert_near(Some(run.offered_tps as f64), mean, 0.001);
        assert_near(run.throughput_tps, mean, 0.001);
    }
}

#[test]
fn a_burst_is_kept_up_with_only_if_it_drains_in_a_windows_length() {
    let with = |rate: u64, at: u64, status| {
        let load = format!("load: {{rate: {rate}, bursts: [{{at: {at}s, for: 5s, times: 3}}]}}");
        simulate(&format!("{SERIAL}, {load}"), status)
    };
    // The window's mean is 4/3 of the rate.
    assert_all_commit(&with(14_000, 30, RunStatus::Ok));
    for rate in [16_000, 20_000, 25_000] {
        let run = with(rate, 10, RunStatus::Saturated);
        assert!(
            run.throughput_tps < Some(20_100.0) && run.burst_drain_ms.is_none(),
            "{run:?}"
        );
    }
}

#[test]
fn a_search_scales_the_bursts_with_the_rate() {
    let load =
        "load: {rate: search, bursts: [{at: 3s, for: 2s, times: 6}]}, warmup: 2s, duration: 10s";
    let run = simulate(&format!("{SERIAL}, {load}"), RunStatus::Ok);
    assert!((18_000..=20_000).contains(&run.offered_tps), "{run:?}");
    let base = format!("load.rate was {}", run.offered_tps / 2);
    assert!(run.warnings[0].ends_with(&base), "{run:?}");
}

#[test]
fn a_trace_is_offered_second_by_second_and_its_pauses_are_no_outage() {
    let trace = [vec![3_000; 3], vec![0; 12], vec![9_000; 2], vec![1_000; 3]].concat();
    let planned = plan(&format!("{{{SERIAL}, load: {{trace: {trace:?}}}}}"));
    let trial = first_trial(&planned.runs[0], &costs());
    let run = &trial.measurement;
    assert_eq!(
        (run.status, run.offered_tps),
        (RunStatus::Ok, 1_500),
        "{run:?}"
    );
    assert!(run.longest_gap_ms < Some(500.0), "{run:?}");
    let halves = trial.tally.intervals[10..50].chunks(2);
    assert_eq!(
        Vec::from_iter(halves.map(|it| it[0].resolved + it[1].resolved)),
        trace
    );

    let outage = "faults: [{kind: silent, validators: 2, at: 7s, for: 10s}]";
    let halted = simulate(
        &format!("{SERIAL}, load: {{trace: {trace:?}}}, {outage}"),
        RunStatus::Halted,
    );
    assert!(halted.longest_gap_ms > Some(9_500.0), "{halted:?}");
}

#[test]
fn a_trace_may_rise_above_capacity_if_its_mean_does_not() {
    let ramp = |top: u64| {
        let trace = Vec::from_iter((1..=30).map(|second| top * second / 30));
        format!("{SERIAL}, load: {{trace: {trace:?}}}")
    };
    assert_all_commit(&simulate(&ramp(30_000), RunStatus::Ok));
    let beyond = simulate(&ramp(42_000), RunStatus::Saturated);
    assert!(beyond.reason.unwrap().contains("did not drain"));
}

#[test]
fn poisson_arrivals_are_judged_like_even_ones_at_any_rate() {
    for rate in [1, 20, 2_800] {
        let spec = format!("{{{NARROW}, load: {{rate: {rate}, arrivals: poisson}}, repeats: 4}}");
        for planned in plan(&spec).runs {
            let run = first_trial(&planned, &costs()).measurement;
            assert_eq!(run.status, RunStatus::Ok, "{rate}: {run:?}");
            assert_all_commit(&run);
        }
    }
    simulate(
        &format!("{NARROW}, load: {{rate: 3500, arrivals: poisson}}"),
        RunStatus::Saturated,
    );
}

#[test]
fn mixed_sizes_and_lopsided_ingress_fill_the_uploads_as_their_bytes_say() {
    let sizes = "sizes: [{size: 200B, share: 90%}, {size: 20KB, share: 10%}]";
    for (settings, share, bytes) in [(sizes, 0.25, 2_184.0), ("ingress: stake", 0.5, 516.0)] {
        let capacity = 10e6 / (8.0 * 3.0 * share * bytes);
        let with_rate = |factor: f64| {
            let load = format!("load: {{rate: {:.0}, {settings}}}", factor * capacity);
            format!("{NARROW}, stake: [3, 1, 1, 1], protocol: {{batchSize: 50KB}}, {load}")
        };
        let run = simulate(&with_rate(0.9), RunStatus::Ok);
        let payload = run.sent_bytes_by_content.unwrap()["payload"] as f64;
        assert_near(Some(payload), 30.0 * 0.9 * capacity * 3.0 * bytes, 0.03);
        let reason = simulate(&with_rate(1.1), RunStatus::Saturated)
            .reason
            .unwrap();
        assert!(reason.contains("uploads were full"), "{reason}");
    }
}

#[test]
fn a_crash_takes_its_victims_share_of_the_load() {
    let with = |ingress: &str, victim: usize| {
        let crash =
            format!("faults: [{{kind: crash, ids: [{victim}]}}], protocol: {{timeout: 1s}}");
        let spec = format!(
            "{TWO_SITES}, stake: [3, 3, 3, 1], load: {{rate: 1000, ingress: {ingress}}}, {crash}"
        );
        let run = simulate(&spec, RunStatus::Ok);
        assert!(run.recovery_ms().is_some(), "{run:?}");
        run.unreachable_percent().unwrap().round()
    };
    assert_eq!(
        [
            with("stake", 3),
            with("[eu-central-1]", 3),
            with("[us-east-1]", 3)
        ],
        [10.0, 50.0, 0.0]
    );
}

#[test]
fn clients_that_fail_over_lose_nothing_to_a_fault() {
    let committee = "validators: 7, network: {rtt: 40ms}, protocol: {timeout: 500ms}, load: {rate: 700, failover: 3s}";
    for (fault, seconds) in [
        ("kind: crash, ids: [2, 3], at: 10s", 25.0),
        ("kind: crash, ids: [2, 3], at: 10s, for: 15s", 15.0),
        ("kind: partition, ids: [2, 3], at: 10s", 25.0),
        ("kind: silent, ids: [2, 3], at: 10s", 25.0),
    ] {
        let run = simulate(
            &format!("{committee}, faults: [{{{fault}}}]"),
            RunStatus::Ok,
        );
        assert_all_commit(&run);
        assert_near(run.throughput_tps, 700.0, 0.0);
        assert_near(
            Some(run.failovers.unwrap().resent as f64),
            200.0 * seconds,
            0.1,
        );
        assert!(run.latency_ms.unwrap().p99 > 3_000.0, "{run:?}");
    }
    assert_eq!(
        simulate(committee, RunStatus::Ok).failovers.unwrap().resent,
        0
    );
}

#[test]
fn a_transaction_that_commits_twice_is_executed_twice_and_counts_once() {
    // A commit takes between one wait and two.
    let impatient = "network: {rtt: 200ms}, load: {rate: 1000, failover: 450ms}, execution: {perTransaction: 10us}";
    let run = simulate(impatient, RunStatus::Ok);
    assert_near(run.throughput_tps, 1_000.0, 0.0);
    let failovers = run.failovers.unwrap();
    assert!(
        failovers.resent > 15_000 && run.warnings[0].contains("more than once"),
        "{run:?}"
    );
    let executed = run.cpu_seconds_by_activity.unwrap()["execution"] / 4.0 / 10e-6;
    assert_near(Some(executed), 30_000.0 + failovers.resent as f64, 0.03);
}
