#![allow(clippy::unwrap_used)]

use quorumbench_experiment::{
    cloud::{Cloud, Estimate, Meter},
    plan::Plan,
};

const GIB: f64 = (1 << 30) as f64;
const PAIR: &str = "network: {regions: [us-east-1, ap-southeast-2]}";

fn plan(spec: &str) -> Plan {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}";
    Plan::from_yaml(&format!("{header}\nspec: {{repeats: 1, {spec}}}"), &[]).unwrap()
}

fn cloud(regions: &[&str]) -> Cloud {
    Cloud::imagined(&regions.iter().map(|region| region.to_string()).collect::<Vec<_>>(), "c6i.xlarge")
}

fn estimate(cloud: &Cloud, spec: &str) -> Result<Estimate, String> {
    let plan = plan(spec);
    let checked = cloud.estimate(&plan, 0..plan.runs.len()).and_then(|it| it.check(plan.max_cost).map(|()| it));
    checked.map_err(|(field, reason)| format!("{field}: {reason}"))
}

#[test]
fn validators_take_real_regions_in_turn_and_an_emulated_network_stays_in_the_hub() {
    let homes = |regions: &[&str], spec: &str| cloud(regions).homes(&plan(spec).cells[0]);
    let three = ["eu-west-1", "us-east-1", "ap-southeast-2"];
    assert_eq!(homes(&three, &format!("validators: 5, {PAIR}")), [1, 2, 1, 2, 1]);
    assert_eq!(homes(&three, "network: {regions: [us-east-1, ap-southeast-2], emulator: builtin}"), [0; 4]);
    assert_eq!(homes(&three, "network: {rtt: 20ms}"), [0; 4]);
    assert!(!cloud(&["us-east-1"]).spreads(&plan(PAIR).cells[0]));
}

#[test]
fn what_a_cloud_cannot_do_is_refused_by_name() {
    let mut pair = cloud(&["us-east-1", "ap-southeast-2"]);
    pair.clusters[1].max_validators = 2;
    for (spec, refusal) in [
        ("network: {profile: aws-4-regions}", "network.regions: us-west-1 has no cluster"),
        ("network: {regions: [us-east-1], bandwidth: 1Gbit}", "network.bandwidth: real regions are not shaped"),
        (&format!("validators: 6, {PAIR}"), "validators: 3 would go to ap-southeast-2"),
        (PAIR, "maxCost: a cloud needs a ceiling"),
        (&format!("maxCost: $0.10, {PAIR}"), "which is over $0.10"),
    ] {
        let error = estimate(&pair, spec).unwrap_err();
        assert!(error.contains(refusal), "{error}");
    }
    let insisting = "network: {profile: aws-4-regions, emulator: none}";
    assert!(estimate(&cloud(&["us-east-1"]), insisting).unwrap_err().contains("has no cluster"));
    assert!(estimate(&Cloud::imagined(&["us-east-1".into()], "z9.huge"), "").unwrap_err().contains("price of z9.huge"));
}

#[test]
fn transfer_is_the_payload_that_crosses_regions_at_each_senders_price() {
    let pair = cloud(&["us-east-1", "ap-southeast-2"]);
    let cost = |spec: &str| estimate(&pair, &format!("maxCost: 1000000, warmup: 0s, duration: 985s, {spec}")).unwrap();
    // For 1,000 s with the drain, half of the load leaves each region, for two validators.
    let payload = 1_000.0 * 50_000.0 * 512.0 * 2.0 * (0.02 + 0.098) / GIB;
    let fixed = cost(&format!("load: {{rate: 100k}}, {PAIR}"));
    assert!((1.0..1.12).contains(&(fixed.transfer_usd / payload)), "{fixed:?}");
    assert!((0.784 * fixed.hours..0.5).contains(&fixed.instances_usd) && fixed.vcpus == Some(8), "{fixed:?}");
    assert_eq!(cost("load: {rate: 100k}, network: {rtt: 200ms}").transfer_usd, 0.0);

    // At worst a search tries 10, 40 and 160 thousand, and then six times about what the disks take.
    // It then confirms twice, with twice the window.
    let flat_out = cost(&format!("load: {{rate: 100000000}}, {PAIR}")).transfer_usd;
    let trials = cost(&format!("load: {{rate: search}}, {PAIR}")).transfer_usd / flat_out;
    assert!((9.8..10.9).contains(&trials), "{trials}");
}

#[test]
fn the_meter_adds_up_nodes_by_the_clock_and_bytes_as_they_are_sent() {
    let (cloud, spec) = (cloud(&["us-east-1", "ap-southeast-2"]), &plan(PAIR).cells[0]);
    let mut meter = Meter::default();
    meter.begin_trial(&cloud, spec, 1_000);
    let start = meter.total().0;
    meter.read(&cloud, spec, 1_000, &[Some(3 << 30), Some(3 << 30), Some(0), None]);
    meter.read(&cloud, spec, 1_000, &[Some(6 << 30), None, None, None]);
    let transfer = meter.total().0 - start;
    assert!((transfer - (4.0 * 0.02 + 2.0 * 0.098)).abs() < 1e-9, "{transfer}");
    meter.begin_trial(&cloud, spec, 4_600);
    let hour = meter.total().0 - start - transfer;
    // Two at $0.17 and two at $0.222, with their disks and addresses.
    assert!((0.784..0.85).contains(&hour), "{hour}");
}
