//! Where the time went, against the clients' latency, planted delays and free signatures.

use quorumbench_machine::costs::Costs;
use quorumbench_results::{Measurement, RunStatus, Stages};

use crate::{assert_near, costs, first_trial, line_rate::PROTOCOLS, plan};

/// `first_trial` checks that the stages add up.
fn simulate(protocol: &str, settings: &str, costs: &Costs) -> Measurement {
    let spec = format!(
        "{{warmup: 2s, duration: 4s, load: {{rate: 400}}, network: {{rtt: 40ms}}, \
         protocol: {{name: {protocol}, batchDelay: 20ms}}, cases: [{{{settings}}}]}}"
    );
    first_trial(&plan(&spec).runs[0], costs).measurement
}

fn stages(protocol: &str, settings: &str) -> Stages {
    simulate(protocol, settings, &costs()).stages_ms.unwrap()
}

#[test]
fn each_planted_delay_shows_in_its_own_stage_under_every_protocol() {
    for protocol in PROTOCOLS {
        let plain = stages(protocol, "");
        assert!(plain.admission < 1.0, "{protocol}: {plain:?}");
        assert!(plain.execution == 0.0, "{protocol}: {plain:?}");
        // A batch must reach a quorum, and no protocol decides within one round trip. In Mysticeti
        // it waits only for its author's next block, which takes half a delay.
        let least_inclusion = if protocol == "mysticeti" { 5.0 } else { 20.0 };
        assert!(plain.inclusion > least_inclusion, "{protocol}: {plain:?}");
        assert!(plain.agreement > 40.0, "{protocol}: {plain:?}");

        // A transaction waits for half of the delay, on average.
        let batched = stages(protocol, "protocol: {batchDelay: 400ms}");
        assert!(plain.batching < 20.0, "{protocol}: {plain:?}");
        assert!(
            (170.0..210.0).contains(&batched.batching),
            "{protocol}: {batched:?}"
        );

        let far = stages(protocol, "network: {rtt: 120ms}");
        assert!(
            far.inclusion > 2.0 * plain.inclusion && far.agreement > 2.0 * plain.agreement,
            "{protocol}: {far:?} against {plain:?}"
        );
        assert!(
            far.admission < 1.0 && far.batching < 20.0,
            "{protocol}: {far:?}"
        );

        // The smallest batch has two transactions.
        let executed = stages(protocol, "execution: {perTransaction: 2ms, mode: wait}");
        assert!(executed.execution > 4.0, "{protocol}: {executed:?}");
        assert_near(Some(executed.agreement), plain.agreement, 0.05);

        let overload = "warmup: 0s, network: {bandwidth: 2Mbit}, load: {rate: 2000}, protocol: {batchSize: 10KB}";
        let pushed_back = stages(protocol, overload);
        assert!(
            pushed_back.admission > pushed_back.total() / 2.0,
            "{protocol}: {pushed_back:?}"
        );
    }
}

#[test]
fn jolteon_agrees_in_two_round_trips_and_waits_for_four_checks() {
    // Between a proposal's check and the check of the second proposal after it, each of two rounds has
    // the leader's check of the votes and the followers' of its certificate.
    let run = simulate("jolteon", "signatures: {scheme: bls-multi}", &costs());
    let signatures = run.signatures_ms.unwrap();
    assert_eq!(signatures.signing, 0.0);
    assert_near(Some(signatures.verifying), 4.0, 0.15);
    assert_near(run.stages_ms.map(|stages| stages.agreement), 84.0, 0.05);
}

#[test]
fn stages_add_up_through_restarts_failover_bursts_and_a_closed_loop() {
    let crash = "faults: [{kind: crash, ids: [1], at: 3s, for: 1s}]";
    for protocol in PROTOCOLS {
        let timeout = "protocol: {timeout: 500ms}";
        let restarted = simulate(protocol, &format!("{timeout}, {crash}"), &costs());
        assert!(restarted.stages_ms.is_some(), "{protocol}: {restarted:?}");

        let lasting = "faults: [{kind: crash, ids: [1]}], load: {failover: 2s, arrivals: poisson}";
        let failed_over = simulate(protocol, &format!("{timeout}, {lasting}"), &costs());
        // A quarter of the load waits two seconds before any validator sees it.
        let admission = failed_over.stages_ms.unwrap().admission;
        assert_near(Some(admission), 500.0, 0.15);

        for load in [
            "{bursts: [{at: 3s, for: 1s, times: 4}]}",
            "{rate: closed-loop, outstanding: 40}",
        ] {
            let run = simulate(protocol, &format!("load: {load}"), &costs());
            assert_eq!(run.status, RunStatus::Ok, "{protocol}: {run:?}");
        }
    }
}

/// Signing takes 1 ms and verifying 2 ms, both times `scale`, and a sync takes `sync_micros`.
fn signature_costs(scale: f64, sync_micros: f64) -> Costs {
    let mut costs = costs();
    costs.host.sync = sync_micros;
    for row in &mut costs.schemes {
        row.sign.micros = 1_000.0 * scale;
        for timing in [
            &mut row.verify,
            &mut row.verify_certificate,
            &mut row.verify_split_certificate,
            &mut row.verify_aggregate,
        ] {
            timing.micros = 2_000.0 * scale;
        }
    }
    costs
}

#[test]
fn the_wait_for_signatures_is_about_what_free_ones_would_save() {
    for protocol in PROTOCOLS {
        // The costs also decide which of Tusk's vertices miss the quorum, and so which of its leaders
        // are skipped. That changes the latency by chance, unless the quorum takes all who are up.
        let settings = match protocol {
            "tusk" => {
                "network: {rtt: 100ms}, duration: 30s, stake: [1000, 1000, 1000, 1], faults: [{kind: crash, ids: [3]}]"
            }
            _ => "network: {rtt: 100ms}, duration: 30s",
        };
        let [free, dear] =
            [0.0, 1.0].map(|scale| simulate(protocol, settings, &signature_costs(scale, 0.0)));
        assert_eq!(free.signatures_ms.unwrap().total(), 0.0, "{protocol}");
        let saved = dear.stages_ms.unwrap().agreement - free.stages_ms.unwrap().agreement;
        let waited = dear.signatures_ms.unwrap().total();
        assert!(
            (waited / saved - 1.0).abs() < 0.15,
            "{protocol}: waited {waited:.1} ms, and free signatures saved {saved:.1} ms"
        );
    }
}

#[test]
fn signing_beside_a_slower_sync_takes_cpu_time_and_no_wait() {
    let signing = |sync_micros| {
        let run = simulate("jolteon", "", &signature_costs(1.0, sync_micros));
        run.signatures_ms.unwrap().signing
    };
    // In each of two rounds, a vote and a proposal are signed. Only the vote waits for the disk.
    assert_near(Some(signing(0.0)), 4.0, 0.2);
    assert_near(Some(signing(5_000.0)), 2.0, 0.2);
}
