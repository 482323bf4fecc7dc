//! A status, its reason and its figures agree with what the committee did.

use quorumbench_results::{Measurement, RunStatus};

use crate::{assert_near, costs, first_trial, plan, run};

/// Carries 3,255 tx/s.
const NARROW: &str = "network: {rtt: 100ms, bandwidth: 10Mbit}";
const LIGHT: &str = "network: {rtt: 100ms}, load: {rate: 1000}";

fn simulate(spec: &str) -> Measurement {
    run(&plan(&format!("{{{spec}}}")).runs[0], &costs()).measurement
}

#[track_caller]
fn assert_status(spec: &str, status: RunStatus) -> Measurement {
    let run = simulate(spec);
    assert_eq!(run.status, status, "{spec}: {run:?}");
    run
}

#[test]
fn no_fault_hides_an_overload() {
    for fault in [
        "{kind: slow, validators: 1, delay: 1ms, at: 33s, for: 1s}",
        "{kind: slow, validators: 1, delay: 1ms, for: 1s, every: 2s}",
        "{kind: partition, validators: 1, at: 30s, for: 2s}",
        // From then on the others have less to send.
        "{kind: crash, validators: 1, at: 30s}",
    ] {
        let run = assert_status(
            &format!("{NARROW}, load: {{rate: 3800}}, faults: [{fault}]"),
            RunStatus::Saturated,
        );
        assert!(run.throughput_tps < Some(3_300.0), "{fault}: {run:?}");
    }
}

#[test]
fn a_short_window_is_extended_until_an_overload_shows() {
    let run = assert_status(
        &format!("{NARROW}, load: {{rate: 5000}}, duration: 4s"),
        RunStatus::Saturated,
    );
    assert_near(run.throughput_tps, 3_220.0, 0.05);
    let barely = assert_status(
        &format!("{NARROW}, load: {{rate: 3350}}, duration: 2s"),
        RunStatus::Saturated,
    );
    assert!(
        (10.0..=60.0).contains(&barely.extension_seconds.unwrap()),
        "{barely:?}"
    );
    assert!(
        assert_status(LIGHT, RunStatus::Ok).extension_seconds < Some(2.0),
        "a clear case takes no longer"
    );
}

#[test]
fn an_overload_shows_through_large_decisions() {
    let jumbo = "validators: 16, network: {rtt: 400ms, bandwidth: 20Mbit}, signatures: {scheme: bls-multi}, \
                 protocol: {name: jumbo, batchSize: 400KB, timeout: 30s}, warmup: 7s, duration: 20s";
    assert_status(
        &format!("{jumbo}, load: {{rate: 6200}}"),
        RunStatus::Saturated,
    );
    assert_status(&format!("{jumbo}, load: {{rate: 3000}}"), RunStatus::Ok);
}

#[test]
fn more_than_f_faults_halt_a_committee_or_stall_it() {
    for (fault, status, gap_ms) in [
        (
            "{kind: partition, validators: 2, at: 5s, for: 30s}",
            RunStatus::Halted,
            29.5e3,
        ),
        (
            "{kind: crash, validators: 2, at: 8s, for: 26s}",
            RunStatus::Halted,
            25.5e3,
        ),
        (
            "{kind: silent, validators: 4, at: 8s}",
            RunStatus::Stalled,
            26e3,
        ),
        (
            "{kind: silent, validators: 4, at: 34900ms}",
            RunStatus::Stalled,
            0.0,
        ),
    ] {
        let run = assert_status(&format!("{LIGHT}, faults: [{fault}]"), status);
        assert!(
            run.reason.as_ref().unwrap().contains("more than f")
                && run.longest_gap_ms >= Some(gap_ms),
            "{run:?}"
        );
        assert_eq!(run.warnings, [""; 0]);
    }
}

#[test]
fn rounds_that_always_time_out_are_a_stall_and_no_overload() {
    let spec = "network: {rtt: 50ms}, protocol: {name: moonshot, timeout: 1s}, load: {rate: 100}, duration: 60s";
    let slow = "kind: network, rtt: 2500ms, at: 10s";
    for planned in plan(&format!("{{{spec}, repeats: 4, faults: [{{{slow}}}]}}")).runs {
        let run = first_trial(&planned, &costs()).measurement;
        assert!(
            run.status == RunStatus::Stalled && run.longest_gap_ms > Some(50e3),
            "{run:?}"
        );
    }
    let run = assert_status(
        &format!("{spec}, faults: [{{{slow}, for: 40s}}]"),
        RunStatus::Halted,
    );
    assert!(run.reason.unwrap().contains("dead leaders' turns"));
}

#[test]
fn with_dead_leaders_no_figure_follows_the_edges_of_the_window() {
    for rate in [10, 1_000] {
        let with = |seconds| {
            let dead = "validators: 10, network: {profile: aws-4-regions}, faults: [{kind: crash, validators: f}]";
            assert_status(
                &format!("{dead}, load: {{rate: {rate}}}, duration: {seconds}s"),
                RunStatus::Ok,
            )
        };
        for run in [25, 30, 40, 50].map(with) {
            assert_near(run.throughput_tps, 0.7 * f64::from(rate), 0.01);
            assert_near(run.unreachable_percent(), 30.0, 0.02);
            // Three dead turns, and the one whose votes went to the first of them.
            assert_near(run.longest_gap_ms, 4.0 * 5e3, 0.1);
            assert_near(run.recovery_ms(), 4.0 * 5e3, 0.15);
        }
    }
}

#[test]
fn no_recovery_comes_before_its_outage_and_the_window_that_a_reason_names_is_enough() {
    let dead = "validators: 31, network: {rtt: 40ms}, protocol: {batchDelay: 1s}, load: {rate: 31}, \
                faults: [{kind: crash, validators: f}]";
    let short = assert_status(dead, RunStatus::Invalid);
    assert_eq!(short.recovery_ms(), None);
    let needed = short.needed_window_seconds.unwrap();
    assert!(
        short
            .reason
            .unwrap()
            .contains(&format!("a duration of {needed}s"))
    );
    let long = assert_status(&format!("{dead}, duration: {needed}s"), RunStatus::Ok);
    assert!(
        long.recovery_ms() >= long.longest_gap_ms && long.warnings.is_empty(),
        "{long:?}"
    );
}

#[test]
fn dead_leaders_that_never_lead_leave_a_warning() {
    let spec = "validators: 61, network: {rtt: 800ms}, protocol: {batchDelay: 2s}, load: {rate: 61}, duration: 10s";
    let run = assert_status(
        &format!("{spec}, faults: [{{kind: crash, validators: f}}]"),
        RunStatus::Ok,
    );
    assert!(
        run.warnings[0].contains("no dead leader's turn timed out")
            && run.warnings[1].contains("cannot hold")
    );
    assert_eq!(assert_status(spec, RunStatus::Ok).warnings, [""; 0]);
}

#[test]
fn a_partition_is_the_same_from_either_side() {
    for (sides, status) in [
        (["[0]", "[1, 2, 3]"], RunStatus::Ok),
        (["[0, 2]", "[1, 3]"], RunStatus::Stalled),
    ] {
        let [mut one, mut other] = sides.map(|ids| {
            assert_status(
                &format!("{LIGHT}, faults: [{{kind: partition, ids: {ids}, at: 8s}}]"),
                status,
            )
        });
        one.faults[0].ids.clear();
        other.faults[0].ids.clear();
        assert_eq!(one, other);
    }
}
