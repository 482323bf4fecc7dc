#![allow(clippy::unwrap_used)]

use quorumbench_cloud::{Cloud, Estimate, Meter};
use quorumbench_spec::{plan::Plan, support::Refusal};

const GIB: f64 = (1 << 30) as f64;
const PAIR: &str = "network: {regions: [us-east-1, ap-southeast-2]}";

fn plan(spec: &str) -> Plan {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: test}";
    Plan::from_yaml(&format!("{header}\nspec: {{repeats: 1, {spec}}}"), &[]).unwrap()
}

fn cloud(regions: &[&str]) -> Cloud {
    Cloud::hypothetical(
        &regions
            .iter()
            .map(|region| region.to_string())
            .collect::<Vec<_>>(),
        "c6i.xlarge",
    )
}

fn estimate(cloud: &Cloud, spec: &str) -> Result<Estimate, String> {
    let plan = plan(spec);
    let checked = cloud
        .estimate(&plan, 0..plan.runs.len())
        .and_then(|it| it.check(plan.max_cost).map(|()| it));
    checked.map_err(|refusal: Refusal| format!("{}: {}", refusal.field, refusal.reason))
}

#[test]
fn validators_take_real_regions_in_turn_and_an_emulated_network_stays_in_the_hub() {
    let homes = |regions: &[&str], spec: &str| cloud(regions).cluster_indices(&plan(spec).cells[0]);
    let three = ["eu-west-1", "us-east-1", "ap-southeast-2"];
    assert_eq!(
        homes(&three, &format!("validators: 5, {PAIR}")),
        [1, 2, 1, 2, 1]
    );
    assert_eq!(
        homes(
            &three,
            "network: {regions: [us-east-1, ap-southeast-2], emulator: builtin}"
        ),
        [0; 4]
    );
    assert_eq!(homes(&three, "network: {rtt: 20ms}"), [0; 4]);
    assert!(!cloud(&["us-east-1"]).uses_real_regions(&plan(PAIR).cells[0]));
}

#[test]
fn what_a_cloud_cannot_do_is_refused_by_name() {
    let mut pair = cloud(&["us-east-1", "ap-southeast-2"]);
    pair.clusters[1].max_validators = Some(2);
    for (spec, refusal) in [
        (
            "network: {profile: aws-4-regions}",
            "network.regions: us-west-1 has no cluster",
        ),
        (
            "network: {regions: [us-east-1], bandwidth: 1Gbit}",
            "network.bandwidth: real regions are not shaped",
        ),
        (
            &format!("validators: 6, {PAIR}"),
            "validators: 3 would go to ap-southeast-2",
        ),
        (PAIR, "maxCost: a cloud needs a ceiling"),
        (&format!("maxCost: $0.10, {PAIR}"), "which is over $0.10"),
    ] {
        let error = estimate(&pair, spec).unwrap_err();
        assert!(error.contains(refusal), "{error}");
    }
    let insisting = "network: {profile: aws-4-regions, emulator: none}";
    assert!(
        estimate(&cloud(&["us-east-1"]), insisting)
            .unwrap_err()
            .contains("has no cluster")
    );
    assert!(
        estimate(&Cloud::hypothetical(&["us-east-1".into()], "z9.huge"), "")
            .unwrap_err()
            .contains("price of z9.huge")
    );
}

#[test]
fn transfer_is_the_payload_that_crosses_regions_at_each_senders_price() {
    let pair = cloud(&["us-east-1", "ap-southeast-2"]);
    let cost = |spec: &str| {
        estimate(
            &pair,
            &format!("maxCost: 1000000, warmup: 0s, duration: 985s, {spec}"),
        )
        .unwrap()
    };
    // For 1,000 s with the drain, half of the load leaves each region, for two validators.
    let payload = 1_000.0 * 50_000.0 * 512.0 * 2.0 * (0.02 + 0.098) / GIB;
    let fixed = cost(&format!("load: {{rate: 100k}}, {PAIR}"));
    assert!(
        (1.0..1.12).contains(&(fixed.transfer_usd / payload)),
        "{fixed:?}"
    );
    assert!(
        (0.784 * fixed.hours..0.5).contains(&fixed.instances_usd) && fixed.vcpus == Some(8),
        "{fixed:?}"
    );
    assert_eq!(
        cost("load: {rate: 100k}, network: {rtt: 200ms}").transfer_usd,
        0.0
    );

    // At worst a search tries 10, 40 and 160 thousand, and then six times about what the disks
    // take. It then confirms twice, with twice the window.
    let flat_out = cost(&format!("load: {{rate: 100000000}}, {PAIR}")).transfer_usd;
    let trials = cost(&format!("load: {{rate: search}}, {PAIR}")).transfer_usd / flat_out;
    assert!((9.8..10.9).contains(&trials), "{trials}");
}

#[test]
fn the_meter_adds_up_nodes_by_the_clock_and_bytes_as_they_are_sent() {
    let cloud = cloud(&["us-east-1", "ap-southeast-2"]);
    let spec = &plan(PAIR).cells[0];
    let mut meter = Meter::default();
    meter.begin_trial(&cloud, spec, 1_000);
    let start = meter.total().0;
    meter.read(
        &cloud,
        spec,
        1_000,
        &[Some(3 << 30), Some(3 << 30), Some(0), None],
    );
    meter.read(&cloud, spec, 1_000, &[Some(6 << 30), None, None, None]);
    let transfer = meter.total().0 - start;
    assert!(
        (transfer - (4.0 * 0.02 + 2.0 * 0.098)).abs() < 1e-9,
        "{transfer}"
    );
    meter.begin_trial(&cloud, spec, 4_600);
    let hour = meter.total().0 - start - transfer;
    // Two at $0.17 and two at $0.222, with their disks and addresses.
    assert!((0.784..0.85).contains(&hour), "{hour}");
}

const OWN: &str = r#"{"clusters": [
    {"context": "a", "site": "paris", "cidr": "10.1.0.0/16", "cpu": 4, "memory": "8Gi"},
    {"context": "b", "site": "tokyo", "cidr": "10.2.0.0/16"}
]}"#;
const OWN_SITES: &str = "network: {regions: [tokyo, paris], emulator: none}";

#[test]
fn a_teams_own_clusters_take_validators_by_site_and_cost_what_the_file_says() {
    let free = Cloud::parse(OWN).unwrap();
    assert_eq!(
        free.cluster_indices(&plan(OWN_SITES).cells[0]),
        [1, 0, 1, 0]
    );
    assert!(!free.is_priced() && free.standing_hourly("2027-01-01").is_none());

    let prices = r#""prices": {"nodeUsdPerHour": 2, "idleUsdPerHour": 0.5}, "site""#;
    let priced = Cloud::parse(&OWN.replace(r#""site""#, prices)).unwrap();
    let cost = estimate(&priced, &format!("maxCost: 100, {OWN_SITES}")).unwrap();
    assert!(
        (cost.instances_usd - 8.0 * (cost.hours + 0.1)).abs() < 1e-9 && cost.transfer_usd == 0.0,
        "{cost:?}"
    );
    assert_eq!(priced.standing_hourly("2027-01-01"), Some(1.0));
}

#[test]
fn a_validator_may_ask_for_a_whole_node_and_no_more() {
    let own = Cloud::parse(OWN).unwrap();
    let ask = |resources: &str| estimate(&own, &format!("maxCost: 1, resources: {resources}"));
    assert!(ask("{cpu: 4, memory: 8Gi}").is_ok());
    assert!(
        ask("{cpu: 5}")
            .unwrap_err()
            .starts_with("resources.cpu: a node in paris has 4 cores, not 5")
    );
    assert!(
        ask("{memory: 9Gi}")
            .unwrap_err()
            .starts_with("resources.memory: a node in paris has 8GiB, not 9GiB")
    );
}

#[test]
fn members_go_to_their_own_sites_and_each_must_fit_a_node_there() {
    let own = Cloud::parse(OWN).unwrap();
    let spec = |paris: &str| {
        let members = format!("[{{site: tokyo, count: 3, cpu: 16}}, {{site: {paris}}}]");
        format!("maxCost: 1, committee: {{members: {members}}}, network: {{emulator: none}}")
    };
    assert_eq!(
        own.cluster_indices(&plan(&spec("paris")).cells[0]),
        [1, 1, 1, 0]
    );
    assert!(estimate(&own, &spec("paris, cpu: 4")).is_ok());
    for (member, problem) in [
        (
            "paris, cpu: 5",
            "committee.members: a node in paris has 4 cores, not 5",
        ),
        ("lyon", "committee.members: lyon has no cluster"),
    ] {
        let refusal = estimate(&own, &spec(member)).unwrap_err();
        assert!(refusal.starts_with(problem), "{refusal}");
    }
}

#[test]
fn a_bad_description_is_refused_by_its_field() {
    for (from, to, problem) in [
        (
            "tokyo",
            "Tokyo 1",
            "clusters[1].site: give the cluster a name",
        ),
        (
            "tokyo",
            "paris",
            "clusters[1].site: give each cluster a name of its own",
        ),
        (
            r#""b""#,
            r#""a""#,
            "clusters[1].context: list each cluster once",
        ),
        (
            "10.2.0.0/16",
            "10.1.4.0/24",
            "clusters[1].cidr: it overlaps that of paris",
        ),
        (
            "10.2.0.0/16",
            "10.2.0.1",
            "clusters[1].cidr: give the range",
        ),
        (
            r#""cpu""#,
            r#""cores""#,
            "clusters[0].cores: unknown field `cores`",
        ),
        (
            r#""cpu": 4"#,
            r#""prices": {"nodeUsdPerHour": -1}"#,
            "clusters[0].prices: give US dollars",
        ),
        (
            "]}",
            r#"], "bucket": {"name": "s3://kept"}}"#,
            "bucket.name: give the bucket's name alone",
        ),
        (OWN, r#"{"clusters": []}"#, "clusters: list 1 to 32"),
        (OWN, "[]", "write an object"),
    ] {
        let error = Cloud::parse(&OWN.replace(from, to)).unwrap_err();
        assert!(error.starts_with(problem), "{error}");
    }
}

#[test]
fn terraforms_clusters_cost_half_a_dollar_more_from_the_day_that_their_version_leaves_standard_support()
 {
    let made = Cloud::parse(include_str!("../../../../terraform/tests/platform.json")).unwrap();
    let hourly = |day| made.standing_hourly(day).unwrap();
    assert!((hourly("2027-03-27T00:00:00Z") - hourly("2027-03-26T23:59:59Z") - 0.5).abs() < 1e-9);
}
