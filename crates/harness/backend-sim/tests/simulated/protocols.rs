//! What the protocols, the links and the cores do.

use quorumbench_analysis::TrialResult;
use quorumbench_machine::costs::Costs;
use quorumbench_results::{Measurement, RunStatus};

use crate::{assert_near, costs, first_trial, plan};

/// `case` is a flow map over a light experiment, whose leaders are as listed.
pub fn outcome(case: &str, costs: &Costs) -> TrialResult {
    let light = "load: {rate: 400}, network: {rtt: 100ms}, protocol: {timeout: 1s, leaderOrder: listed}, warmup: 2s, duration: 20s";
    first_trial(
        &plan(&format!("{{{light}, cases: [{case}]}}")).runs[0],
        costs,
    )
}

pub fn simulate(case: &str) -> Measurement {
    outcome(case, &costs()).measurement
}

#[test]
fn the_same_seed_gives_the_same_result() {
    let faults = "faults: [{kind: crash, ids: [1], at: 3s, for: 2s}, {kind: equivocate, ids: [6]}]";
    let with = |seed| {
        simulate(&format!(
            "{{validators: 7, network: {{jitter: 20ms}}, {faults}, seed: {seed}}}"
        ))
    };
    assert_eq!(with(1), with(1));
    assert_ne!(with(1), with(2));
}

#[test]
fn without_costs_latency_is_the_count_of_delays_that_the_docs_derive() {
    let run = outcome(
        "{validators: 10, load: {rate: 5000}}",
        &costs().with_free_crypto(),
    )
    .measurement;
    assert_eq!(
        (run.status, run.certificate_bytes, run.timeouts),
        (RunStatus::Ok, Some(2.0 + 7.0 * 64.0), Some(0))
    );
    assert_near(
        run.latency_ms.map(|it| it.mean),
        (7.0 - 2.0 / 10.0) * 50.0 + 25.0,
        0.02,
    );
    assert_near(run.round_ms, 100.0, 0.01);
    assert_near(run.throughput_tps, 5_000.0, 0.01);
}

#[test]
fn verifications_lengthen_a_round_by_their_share_of_the_cores() {
    let with = |cores: &str| {
        let bls = "validators: 40, signatures: {scheme: bls-multi, verify: each}";
        simulate(&format!("{{{bls}, {cores}}}"))
    };
    // A follower checks a proposal and a certificate, and a leader 26 votes, of which the last
    // leader's comes early.
    assert_near(
        with("resources: {cpu: 2}").round_ms,
        100.0 + 1.0 + 13.0,
        0.01,
    );
    assert_near(
        with("resources: {cpu: 500m}").round_ms,
        100.0 + 4.0 + 50.0,
        0.01,
    );
    let shared = with("simulation: {sharedCores: 1}");
    assert_near(shared.round_ms, 100.0 + 39.0 * 2.0 + 25.0, 0.03);
    assert_near(shared.certify_ms, 26.0, 0.02);
}

#[test]
fn the_slow_bls_profile_gives_the_leader_the_published_costs() {
    for (validators, expected) in [(40, 74.0), (100, 196.0)] {
        let case = format!(
            "{{validators: {validators}, load: {{rate: 10}}, signatures: {{scheme: bls-multi, verify: each}}}}"
        );
        // Our leader does not check its own vote.
        assert_near(
            outcome(&case, &costs().with_slow_bls())
                .measurement
                .certify_ms,
            expected - 2.4,
            0.02,
        );
    }
}

#[test]
fn too_much_load_saturates_the_upload_or_the_cores() {
    // A segment has a header, and each second one an acknowledgement. Slow start must be over too.
    let tcp = ("packets", "10s", 1_448.0 / (1_500.0 + 26.0));
    for (emulator, warmup, share) in [("builtin", "2s", 1.0), tcp] {
        let run = simulate(&format!(
            "{{network: {{bandwidth: 20Mbit, emulator: {emulator}}}, warmup: {warmup}, \
             load: {{rate: 20000}}, protocol: {{batchSize: 50KB}}}}"
        ));
        assert!(
            run.status == RunStatus::Saturated
                && run.reason.as_ref().unwrap().contains("uploads were full"),
            "{run:?}"
        );
        let line_rate = 20e6 / 8.0 / 516.0 * 4.0 / 3.0;
        assert_near(run.throughput_tps, share * line_rate, 0.03);
    }

    let mut costs = costs().with_free_crypto();
    costs.host.hash_per_kb = 100.0;
    let run = outcome(
        "{resources: {cpu: 1}, load: {rate: 50000}, protocol: {batchSize: 50KB}}",
        &costs,
    )
    .measurement;
    assert_eq!(run.status, RunStatus::Saturated);
    assert_near(run.throughput_tps, 1e6 / (0.516 * 100.0), 0.1);
}

#[test]
fn f_faults_of_any_kind_are_survived() {
    for kind in [
        "crash",
        "partition",
        "silent",
        "equivocate",
        "bad-signatures",
        "withhold",
        "slow, delay: 150ms",
    ] {
        let run = simulate(&format!(
            "{{validators: 7, faults: [{{kind: {kind}, validators: f, at: 5s}}]}}"
        ));
        assert_eq!(run.status, RunStatus::Ok, "{kind}: {run:?}");
        assert!(
            run.recovery_ms().is_some() && run.faults[0].ids == [5, 6],
            "{kind}: {run:?}"
        );
        assert_eq!(
            run.blocklisted.unwrap(),
            if kind == "bad-signatures" {
                vec![5, 6]
            } else {
                vec![]
            },
            "{kind}"
        );
    }
}

#[test]
fn more_than_f_faults_stall_or_fork_the_committee() {
    let beyond = |kind| {
        simulate(&format!(
            "{{validators: 7, faults: [{{kind: {kind}, validators: 3, at: 5s}}]}}"
        ))
    };
    for kind in ["crash", "partition", "silent"] {
        let run = beyond(kind);
        assert!(
            run.status == RunStatus::Stalled
                && run.reason.as_ref().unwrap().contains("more than f"),
            "{kind}: {run:?}"
        );
        assert!(
            run.recovery_ms().is_none() && run.longest_gap_ms > Some(16e3),
            "{kind}: {run:?}"
        );
    }
    assert_eq!(beyond("equivocate").status, RunStatus::Unsafe);
}

#[test]
fn a_partition_stops_commits_until_it_heals_and_loses_nothing() {
    let run = simulate("{faults: [{kind: partition, ids: [0, 1], at: 5s, for: 4s}]}");
    assert_eq!(
        (run.status, run.transactions.unwrap().committed),
        (RunStatus::Halted, 8_000)
    );
    assert_near(run.longest_gap_ms, 4_300.0, 0.1);
    assert!(
        (300.0..1_000.0).contains(&run.recovery_ms().unwrap()),
        "{run:?}"
    );
}

#[test]
fn a_validator_restarts_from_its_store_also_beyond_the_retention() {
    let heavy = "load: {rate: 1500}, storage: {retention: 16MiB}, protocol: {batchSize: 100KB}, duration: 60s";
    for (settings, episodes) in [
        (
            "faults: [{kind: crash, ids: [2], for: 1s, every: 5s}]".into(),
            5,
        ),
        (
            format!("{heavy}, faults: [{{kind: crash, ids: [2], at: 3s, for: 40s}}]"),
            1,
        ),
    ] {
        let run = simulate(&format!("{{{settings}}}"));
        assert_eq!(
            (run.status, run.faults.len()),
            (RunStatus::Ok, episodes),
            "{run:?}"
        );
        assert!(
            run.recovery_ms().unwrap() < 4_000.0 && run.transactions.unwrap().unreachable > 0,
            "{run:?}"
        );
    }
}

#[test]
fn throughput_follows_a_network_that_changes_on_a_schedule() {
    let schedule =
        "faults: [{kind: network, bandwidth: 10Mbit, rtt: 200ms, at: 10s, for: 10s, every: 20s}]";
    // Whole messages follow a change at once. TCP's windows take seconds.
    let case = format!(
        "{{network: {{bandwidth: 20Mbit, emulator: builtin}}, load: {{rate: 20000}}, protocol: {{batchSize: 50KB}}, duration: 38s, {schedule}}}"
    );
    let series = outcome(&case, &costs()).series.load;
    for (start, mbit) in [(0, 20.0), (10, 10.0), (20, 20.0), (30, 10.0)] {
        let mean = series[2 * start + 4..][..16]
            .iter()
            .map(|sample| sample.committed_tps)
            .sum::<f64>()
            / 16.0;
        assert_near(Some(mean), mbit * 1e6 / 8.0 / 516.0 * 4.0 / 3.0, 0.06);
    }
}

#[test]
fn once_f_of_100_bad_signers_are_blocklisted_a_certificate_costs_what_it_did() {
    let with = |warmup: &str, faults: &str| {
        let committee = "validators: 100, signatures: {scheme: bls-multi}, network: {rtt: 20ms, jitter: 5ms}, load: {rate: 100}";
        simulate(&format!(
            "{{{committee}, warmup: {warmup}, duration: 2s, faults: [{faults}]}}"
        ))
    };
    let bad = "{kind: bad-signatures, validators: f, pick: scattered}";
    let healthy = with("1s", "");
    let early = with("1s", bad);
    let late = with("20s", bad);
    assert!(
        early.certify_ms > healthy.certify_ms.map(|ms| 10.0 * ms),
        "{early:?}"
    );
    assert_near(late.certify_ms, healthy.certify_ms.unwrap(), 0.2);
    assert_eq!(
        (late.blocklisted.as_ref(), late.faults[0].ids.len()),
        (Some(&late.faults[0].ids), 33)
    );
}

#[test]
fn bad_signers_that_take_turns_cost_far_less_than_verifying_each_vote() {
    let with = |verify: &str, faults: &str| {
        let committee =
            "validators: 100, network: {rtt: 20ms, jitter: 5ms}, load: {rate: 100}, duration: 10s";
        simulate(&format!(
            "{{{committee}, signatures: {{scheme: bls-multi, verify: {verify}}}, faults: [{faults}]}}"
        ))
    };
    let healthy = with("optimistic", "");
    let each = with("each", "");
    let attacked = with(
        "optimistic",
        "{kind: bad-signatures-in-turn, validators: f, pick: scattered}",
    );
    assert_eq!(
        (attacked.status, attacked.timeouts),
        (RunStatus::Ok, Some(0))
    );
    assert!(
        attacked.certify_ms > healthy.certify_ms.map(|ms| 3.0 * ms),
        "the attack lasts: {attacked:?}"
    );
    assert!(
        attacked.certify_ms < each.certify_ms.map(|ms| ms / 4.0),
        "{attacked:?}"
    );
    assert!(
        attacked
            .blocklisted
            .unwrap()
            .iter()
            .all(|signer| attacked.faults[0].ids.contains(signer))
    );
}

#[test]
fn a_bad_signer_gives_no_validator_another_coin() {
    for seed in 1..=6 {
        let faults = "faults: [{kind: bad-signatures, validators: f, at: 3s}]";
        let spec = "validators: 10, protocol: {name: dumbo-ng, timeout: 5s}, network: {rtt: 40ms}, duration: 4s";
        let mut costs = costs();
        // Shares then pile up while one is being checked, so that some validators combine more than
        // a quorum.
        costs.crypto_threads = Some(1);
        let run = outcome(&format!("{{{spec}, {faults}, seed: {seed}}}"), &costs).measurement;
        assert_eq!(run.status, RunStatus::Ok, "{run:?}");
    }
}

#[test]
fn in_overload_every_protocol_still_carries_about_its_peak() {
    for name in [
        "jolteon",
        "moonshot",
        "hotstuff",
        "tusk",
        "dumbo-ng",
        "jumbo",
        "fin-ng",
        "simplex",
        "tendermint",
        "bullshark",
        "mysticeti",
    ] {
        for (seed, rate) in [(1, 3_900), (2, 6_500)] {
            let spec = format!(
                "protocol: {{name: {name}, timeout: 5s}}, load: {{rate: {rate}}}, seed: {seed}"
            );
            let run = simulate(&format!(
                "{{{spec}, network: {{bandwidth: 10Mbit}}, warmup: 20s, duration: 30s}}"
            ));
            assert!(
                run.status == RunStatus::Saturated && run.throughput_tps > Some(2_700.0),
                "{name}: {run:?}"
            );
        }
    }
}

#[test]
fn moonshot_makes_a_block_every_delay_and_commits_sooner_than_jolteon() {
    let with = |protocol: &str| {
        let case = format!("{{validators: 10, load: {{rate: 5000}}, protocol: {protocol}}}");
        outcome(&case, &costs().with_free_crypto()).measurement
    };
    // Half the batch's wait, then delays: to the leaders, half a view, the proposal, and two rounds
    // of votes.
    for run in ["{name: moonshot}", "{name: moonshot, commitVotes: true}"].map(with) {
        assert_eq!((run.status, run.timeouts), (RunStatus::Ok, Some(0)));
        assert_near(run.round_ms, 50.0, 0.01);
        assert_near(
            run.latency_ms.map(|it| it.mean),
            25.0 + (4.5 - 1.0 / 10.0) * 50.0,
            0.11,
        );
    }
}

#[test]
fn commit_votes_spare_a_block_the_wait_for_a_crashed_leader_s_successor() {
    let [pipelined, voting] = [false, true].map(|commit_votes| {
        simulate(&format!("{{protocol: {{name: moonshot, commitVotes: {commit_votes}}}, faults: [{{kind: crash, ids: [1, 3]}}], validators: 7}}"))
    });
    assert_eq!([pipelined.status, voting.status], [RunStatus::Ok; 2]);
    assert!(
        voting.latency_ms.unwrap().mean < 0.7 * pipelined.latency_ms.unwrap().mean,
        "{voting:?} {pipelined:?}"
    );
}

#[test]
fn a_closed_loop_obeys_little_s_law_also_across_a_restart() {
    let with = |more: &str| {
        simulate(&format!(
            "{{load: {{rate: closed-loop, outstanding: 402}}, {more}}}"
        ))
    };
    let run = with("protocol: {batchTransactions: 10}");
    assert_eq!(
        (run.status, run.transactions.unwrap().pending),
        (RunStatus::Ok, 0)
    );
    assert_near(
        Some(run.throughput_tps.unwrap() * run.latency_ms.unwrap().mean / 1e3),
        402.0,
        0.02,
    );
    assert_near(
        Some(run.offered_tps as f64),
        run.throughput_tps.unwrap(),
        0.02,
    );

    let restarted = with("warmup: 8s, faults: [{kind: crash, ids: [0], at: 1s, for: 1s}]");
    assert_near(
        Some(restarted.throughput_tps.unwrap() * restarted.latency_ms.unwrap().mean / 1e3),
        402.0,
        0.02,
    );
}

#[test]
fn a_batch_closes_at_its_count_of_transactions() {
    let sent = |count: u64| {
        let run = simulate(&format!(
            "{{load: {{transactionSize: 8B}}, protocol: {{batchDelay: 5s, batchTransactions: {count}}}}}"
        ));
        run.sent_bytes_by_kind.unwrap()["batch"] as f64 / (3.0 * 8_000.0)
    };
    // For each transaction: its 12 bytes, and its share of a frame's 41 and a head's 4 or so.
    assert_near(Some(sent(1)), 12.0 + 45.0, 0.02);
    assert_near(Some(sent(10)), 12.0 + 4.5, 0.02);
}

#[test]
fn hotstuff_commits_a_round_after_jolteon_and_a_stable_leader_stays_until_it_fails() {
    let with = |protocol: &str, faults: &str| {
        let case = format!(
            "{{validators: 10, load: {{rate: 2000}}, protocol: {protocol}, faults: [{faults}]}}"
        );
        outcome(&case, &costs().with_free_crypto()).measurement
    };
    let [rotating, stable] = ["{name: hotstuff}", "{name: hotstuff, leader: stable}"];
    let jolteon = with("{name: jolteon}", "").latency_ms.unwrap().mean;
    for run in [with(rotating, ""), with(stable, "")] {
        assert_near(run.round_ms, 100.0, 0.01);
        assert_near(run.latency_ms.map(|it| it.mean), jolteon + 100.0, 0.03);
    }
    assert_eq!(with(stable, "{kind: crash, ids: [5]}").timeouts, Some(0));
    let replaced = with(stable, "{kind: crash, ids: [0], at: 5s}");
    assert_eq!(
        (replaced.status, replaced.timeouts),
        (RunStatus::Ok, Some(1))
    );
    assert_near(replaced.round_ms, 105.0, 0.02);
    assert!(with(rotating, "{kind: crash, ids: [5]}").timeouts > Some(5));
}

#[test]
fn every_asynchronous_protocol_keeps_up_with_f_down_and_across_a_restart() {
    for name in ["tusk", "dumbo-ng", "jumbo", "fin", "fin-ng"] {
        let faults = "[{kind: crash, ids: [1]}, {kind: crash, ids: [4], at: 4s, for: 6s}]";
        let run = simulate(&format!(
            "{{validators: 7, protocol: {{name: {name}, timeout: 5s}}, faults: {faults}}}"
        ));
        assert_eq!(
            (run.status, run.transactions.unwrap().pending),
            (RunStatus::Ok, 0),
            "{name}: {run:?}"
        );
        assert!(
            run.recovery_ms().is_some()
                && run.certificate_bytes.is_none() == name.starts_with("fin"),
            "{name}"
        );
    }
}

#[test]
fn traffic_splits_by_content_and_jumbo_s_authenticators_grow_far_slower_than_dumbo_ng_s() {
    let split = |protocol: &str, validators: usize| {
        let run = simulate(&format!(
            "{{validators: {validators}, duration: 6s, warmup: 4s, {protocol}}}"
        ));
        let by_kind = run.sent_bytes_by_kind.unwrap();
        let by_content = run.sent_bytes_by_content.unwrap();
        assert_eq!(
            by_kind.values().sum::<u64>(),
            by_content.values().sum::<u64>()
        );
        // Every validator gets each transaction once, give or take the ends of the window.
        assert_near(
            Some(by_content["payload"] as f64),
            400.0 * 6.0 * 516.0 * (validators - 1) as f64,
            0.25,
        );
        (
            by_content["authenticators"] as f64 * run.round_ms.unwrap(),
            by_content["coding"] as f64 / by_content["payload"] as f64,
        )
    };
    let exponent = |protocol| (split(protocol, 28).0 / split(protocol, 7).0).log(4.0);
    let jumbo = exponent("protocol: {name: jumbo, timeout: 5s}, signatures: {scheme: bls-multi}");
    let dumbo = exponent("protocol: {name: dumbo-ng, timeout: 5s}, signatures: {scheme: ecdsa}");
    assert!(jumbo < 2.5 && dumbo > 3.3, "{jumbo} {dumbo}");
    assert_near(
        Some(split("protocol: {name: fin, timeout: 5s}", 7).1),
        4.0 / 3.0,
        0.01,
    );
}

#[test]
fn a_flood_shows_in_the_share_of_correct_slots_and_minimal_inputs_in_the_latency() {
    let with = |protocol: &str, kind: &str| {
        simulate(&format!(
            "{{validators: 7, protocol: {{timeout: 10s, {protocol}}}, faults: [{kind}]}}"
        ))
    };
    let share = |beta| {
        with(
            &format!("name: jumbo, batchDelay: 1s, fairness: {beta}"),
            "{kind: flood, validators: f}",
        )
        .least_correct_share
    };
    assert!(share(0.8) >= Some(0.8 / 1.8) && share(0.0).unwrap() < 0.8 / 1.8);
    let [healthy, slowed] = ["", "{kind: minimal-inputs, validators: f}"]
        .map(|kind| with("name: fin-ng", kind).latency_ms.unwrap().mean);
    assert!(slowed > healthy, "{healthy} {slowed}");
}
