//! Committees of unequal stake.

use quorumbench_results::RunStatus;

use crate::{assert_near, costs, first_trial, plan};

/// Validators 0 to 6 are most of the heads, and have a fifth of the stake.
const COMMITTEE: &str = "validators: 11, stake: [1e24, 1e24, 1e24, 1e24, 1e24, 1e24, 1e24, 7e24, 7e24, 7e24, 7000000000000000000000001]";

#[test]
fn every_protocol_keeps_up_while_most_of_the_heads_are_down() {
    let plan = plan(&format!(
        "{{{COMMITTEE}, load: {{rate: 220}}, network: {{rtt: 20ms}}, protocol: {{timeout: 300ms}}, duration: 30s, repeats: 1, \
         faults: [{{kind: crash, ids: [0, 1, 2, 3, 4, 5, 6]}}], \
         matrix: {{protocol.name: [jolteon, moonshot, hotstuff, tusk, dumbo-ng, jumbo, fin, fin-ng, simplex, tendermint, bullshark, mysticeti], protocol.leaderOrder: [shuffled, stake]}}}}"
    ));
    for run in &plan.runs {
        let measurement = first_trial(run, &costs()).measurement;
        let protocol = &run.parameters.protocol;
        assert_eq!(
            measurement.status,
            RunStatus::Ok,
            "{protocol:?}: {measurement:?}"
        );
        assert_near(measurement.throughput_tps, 80.0, 0.15);
    }
}

#[test]
fn contenders_share_the_draws_of_a_repeat_and_repeats_differ() {
    let plan = plan(&format!(
        "{{{COMMITTEE}, protocol: {{leaderOrder: stake}}, repeats: 2, matrix: {{protocol.name: [jolteon, moonshot]}}}}"
    ));
    let leaders = |run: usize| {
        let rotation = plan.runs[run].rotation();
        Vec::from_iter((0..50).map(|turn| rotation.leader(turn)))
    };
    assert_eq!([leaders(0), leaders(2)], [leaders(1), leaders(3)]);
    assert_ne!(leaders(0), leaders(2));
}

#[test]
fn the_plan_says_where_stake_is_rounded() {
    let warnings = |protocol: &str| {
        let plan = plan(&format!("{{{COMMITTEE}, protocol: {{name: {protocol}}}}}"));
        format!("{:?}", plan.warnings)
    };
    assert_eq!(warnings("jolteon"), "[]");
    assert!(warnings("tusk").contains("rounds stake to 11 shares"));
    assert!(!warnings("tusk").contains("shard"));
    assert!(warnings("fin").contains("2 of 11 must decode"));
}
