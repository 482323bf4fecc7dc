//! Simplex, Tendermint, Bullshark and Mysticeti, and the settings that production systems have.

use quorumbench_results::RunStatus;

use crate::{
    assert_near, costs,
    protocols::{outcome, simulate},
};

const SHIPPED: [&str; 4] = ["simplex", "tendermint", "bullshark", "mysticeti"];

#[test]
fn latency_and_round_time_are_the_counts_of_delays_that_the_docs_derive() {
    for validators in [4, 10] {
        let n = f64::from(validators);
        let f = f64::from((validators - 1) / 3);
        for (name, delays, round) in [
            ("simplex", 5.0 - 1.0 / n, 2.0),
            ("tendermint", 5.5 - 1.0 / n, 3.0),
            ("bullshark", 12.0 + 3.0 * (f - 1.0) / n, 6.0),
            ("mysticeti", 4.5 - 2.0 / n + (f / n).powi(2), 1.0),
        ] {
            // Random arrivals keep the batches from falling into step with the rounds.
            let load = "load: {rate: 2000, arrivals: poisson}, network: {rtt: 200ms}, warmup: 4s";
            let case = format!("{{validators: {validators}, {load}, protocol: {{name: {name}}}}}");
            let run = outcome(&case, &costs().with_free_crypto()).measurement;
            assert_eq!(
                (run.status, run.timeouts),
                (RunStatus::Ok, Some(0)),
                "{name}"
            );
            assert_near(
                run.latency_ms.map(|it| it.mean),
                100.0 * delays + 25.0,
                0.03,
            );
            assert_near(run.round_ms, 100.0 * round, 0.04);
        }
    }
}

#[test]
fn each_survives_f_faults_of_any_kind() {
    for name in SHIPPED {
        for kind in [
            "crash",
            "crash, for: 4s",
            "partition, for: 4s",
            "silent",
            "equivocate",
            "bad-signatures",
            "withhold",
            "slow, delay: 150ms",
        ] {
            let faults = format!("faults: [{{kind: {kind}, validators: f, at: 5s}}]");
            let run = simulate(&format!(
                "{{validators: 7, protocol: {{name: {name}}}, {faults}}}"
            ));
            assert!(
                run.status == RunStatus::Ok && run.recovery_ms().is_some(),
                "{name}, {kind}: {run:?}"
            );
        }
    }
}

#[test]
fn a_validator_that_was_away_for_long_catches_up_in_a_fraction_of_that_time() {
    for name in SHIPPED.into_iter().chain(["tusk"]) {
        let faults = "faults: [{kind: crash, ids: [2], at: 3s, for: 30s}], duration: 50s";
        let run = simulate(&format!("{{protocol: {{name: {name}}}, {faults}}}"));
        assert_eq!(run.status, RunStatus::Ok, "{name}: {run:?}");
        assert!(run.recovery_ms().unwrap() < 10_000.0, "{name}: {run:?}");
    }
}

#[test]
fn a_vertex_names_many_batches_so_their_size_does_not_cap_the_throughput() {
    for name in ["tusk", "bullshark", "mysticeti"] {
        // One batch in each round would carry under 1,600 tx/s.
        let run = simulate(&format!(
            "{{protocol: {{name: {name}, batchSize: 10KB}}, load: {{rate: 8000}}}}"
        ));
        assert_eq!(run.status, RunStatus::Ok, "{name}: {run:?}");
    }
}

#[test]
fn a_vertex_waits_for_header_delay_unless_it_fills() {
    let round_ms = |batches: &str| {
        simulate(&format!(
            "{{protocol: {{name: mysticeti, headerDelay: 400ms, {batches}}}}}"
        ))
        .round_ms
    };
    assert_near(round_ms("batchDelay: 50ms"), 400.0, 0.05);
    // Each validator gets a transaction every 10 ms, and 32 batches fill a vertex.
    assert_near(round_ms("batchTransactions: 1"), 320.0, 0.05);
}

#[test]
fn header_batches_end_a_vertex_s_wait() {
    let protocol = "name: mysticeti, headerDelay: 5s, batchDelay: 95ms, headerBatches: 2";
    let run = simulate(&format!("{{protocol: {{{protocol}}}}}"));
    // Each validator gets a transaction every 10 ms, and so closes a batch every 100 ms.
    assert_near(run.round_ms, 200.0, 0.05);
}

#[test]
fn an_inline_batch_waits_only_for_its_vertex() {
    let mean = |settings: &str| {
        let protocol = format!("protocol: {{name: mysticeti, headerDelay: 0ms, {settings}}}");
        let load = "load: {rate: 2000, arrivals: poisson}, network: {rtt: 200ms}";
        let case = format!("{{{protocol}, {load}}}");
        let run = outcome(&case, &costs().with_free_crypto()).measurement;
        assert_eq!(run.status, RunStatus::Ok, "{run:?}");
        run.latency_ms.map(|it| it.mean)
    };
    let inline = mean("inlineBatches: true, batchDelay: 0ms");
    assert_near(mean("batchDelay: 80ms"), inline.unwrap() + 40.0, 0.03);
}

#[test]
fn under_jolteon_the_first_commit_is_a_message_delay_before_the_others() {
    let case = "{validators: 10, load: {rate: 2000}, network: {rtt: 200ms}}";
    let run = outcome(case, &costs().with_free_crypto()).measurement;
    // One author in ten forms the certificate itself.
    let lead = run.latency_ms.unwrap().mean - run.first_commit_latency_ms.unwrap();
    assert_near(Some(lead), 90.0, 0.03);
}

#[test]
fn with_reputation_latency_returns_to_normal_while_f_are_down() {
    for name in ["jolteon", "moonshot", "hotstuff"]
        .into_iter()
        .chain(SHIPPED)
    {
        let with = |faults: &str| {
            let protocol = format!("protocol: {{name: {name}, leaderOrder: reputation}}");
            simulate(&format!(
                "{{validators: 10, {protocol}, warmup: 25s, duration: 10s, faults: [{faults}]}}"
            ))
        };
        let healthy = with("");
        let crashed = with("{kind: crash, validators: f, at: 2s}");
        assert_eq!(
            (healthy.timeouts, crashed.timeouts),
            (Some(0), Some(0)),
            "{name}"
        );
        assert_near(
            crashed.latency_ms.map(|it| it.p50),
            healthy.latency_ms.unwrap().p50,
            0.15,
        );
    }
}

#[test]
fn with_backoff_a_committee_lives_through_round_trips_above_its_timeout() {
    for name in ["jolteon", "moonshot", "hotstuff", "simplex", "tendermint"] {
        let status = |backoff: f64| {
            let protocol =
                format!("protocol: {{name: {name}, timeout: 400ms, timeoutBackoff: {backoff}}}");
            let faults = "faults: [{kind: network, rtt: 1s, at: 4s}], duration: 60s";
            simulate(&format!("{{{protocol}, {faults}}}")).status
        };
        assert_eq!(
            [status(1.0), status(2.0)],
            [RunStatus::Stalled, RunStatus::Ok],
            "{name}"
        );
    }
}
