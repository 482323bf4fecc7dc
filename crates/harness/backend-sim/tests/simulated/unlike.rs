//! Validators with their own sites, cores and uploads, against arithmetic.

use quorumbench_results::{Measurement, RunStatus};

use crate::{assert_near, costs, first_trial, plan};

fn measure(members: &str, rest: &str) -> Measurement {
    let spec =
        format!("{{committee: {{members: [{members}]}}, warmup: 3s, duration: 10s, {rest}}}");
    first_trial(&plan(&spec).runs[0], &costs()).measurement
}

#[test]
fn a_round_takes_the_way_there_and_the_way_back() {
    // One leader at `a` proposes to three at `b`, which send it their votes.
    let round_ms = |there: u32, back: u32| {
        let table = format!(r#"",a,b\na,1,{there}\nb,{back},1\n""#);
        let rest = format!(
            "network: {{roundTrips: {table}}}, load: {{rate: 400}}, protocol: {{name: hotstuff, leader: stable, leaderOrder: listed}}"
        );
        measure("{site: a}, {site: b, count: 3}", &rest).round_ms
    };
    let even = round_ms(200, 200).unwrap();
    assert_near(round_ms(40, 360), even, 0.03);
    assert_near(round_ms(360, 40), even, 0.03);
    assert_near(round_ms(40, 40), even / 5.0, 0.15);
}

#[test]
fn only_a_weak_validators_own_work_is_slow() {
    let round_ms = |members| {
        let rest = "network: {rtt: 2ms}, load: {rate: 400}, protocol: {batchDelay: 1ms}";
        measure(members, rest).round_ms.unwrap()
    };
    let strong = round_ms("{count: 4, cpu: 4}");
    let one_weak = round_ms("{count: 3, cpu: 4}, {cpu: 250m}");
    let weak = round_ms("{count: 4, cpu: 250m}");
    assert!(
        1.2 * strong < one_weak && 1.2 * one_weak < weak,
        "{strong} {one_weak} {weak}"
    );
}

#[test]
fn the_slowest_upload_bounds_its_own_share_of_the_load() {
    let at = |rate: u32| {
        let rest = format!("network: {{rtt: 20ms, bandwidth: 1Gbit}}, load: {{rate: {rate}}}");
        measure("{count: 3}, {bandwidth: 12Mbit}", &rest)
    };
    // It sends a quarter of the load to three peers, so 12 Mbit/s carry 3,900 tx/s of 512 bytes.
    assert_eq!(at(3_000).status, RunStatus::Ok);
    let over = at(5_000);
    assert_eq!(over.status, RunStatus::Saturated);
    assert!(
        over.reason
            .unwrap()
            .contains("The uploads of 12Mbit were full.")
    );
}

#[test]
fn links_bound_the_throughput_below_a_wide_upload() {
    let at = |rate: u32| {
        let network = "{rtt: 20ms, bandwidth: 1Gbit, linkBandwidth: 4Mbit}";
        // A batch of the default size takes a second on a link, which is too coarse for the window.
        let rest =
            format!("network: {network}, protocol: {{batchSize: 20KB}}, load: {{rate: {rate}}}");
        measure("{count: 4}", &rest)
    };
    // Each link carries a quarter of the load.
    let line_rate = 4.0 * 4e6 / 8.0 / 512.0;
    assert_eq!(at(3_000).status, RunStatus::Ok);
    let over = at(8_000);
    assert_near(over.throughput_tps, line_rate, 0.03);
    assert!(
        over.reason
            .unwrap()
            .contains("The links between validators were full.")
    );
}
