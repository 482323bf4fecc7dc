//! Real validators with their own sites, cores and uploads.

use std::fs;

use quorumbench_results::RunStatus;

use crate::workspace::{Workspace, machine};

#[test]
fn each_site_and_each_kind_of_upload_is_shaped_and_probed() {
    let _machine = machine();
    let members = "[{site: Zürich, count: 2, bandwidth: 8Mbit}, {site: Zürich, cpu: 1500m}, \
                   {site: New York, cpu: 500m, bandwidth: 3Mbit}]";
    let network = "{roundTrips: table.csv, linkBandwidth: 5Mbit}";
    let workspace = Workspace::new(&format!(
        "{{committee: {{members: {members}}}, network: {network}}}"
    ));
    let table = "from,to,ms\nZürich,Zürich,60\nZürich,New York,100\nNew York,Zürich,300\n";
    fs::write(workspace.path("table.csv"), table).unwrap();
    workspace.run("run m.yaml --out out", 0);

    // A run whose probes miss what was asked for is invalid.
    let run = workspace.results("out").runs.remove(0).measurement;
    assert_eq!(run.status, RunStatus::Ok, "{:?}", run.reason);
    assert_eq!(run.transactions.unwrap().committed, 200);
    let network = run.network.unwrap();
    let asked: Vec<_> = network.links.iter().map(|it| it.requested_rtt_ms).collect();
    assert_eq!(asked, [200.0, 60.0]);
    assert!(
        network
            .links
            .iter()
            .all(|it| it.measured_rtt_ms >= it.requested_rtt_ms)
    );
    let rates = network.uploads.iter().chain(&network.link_bandwidth);
    let timed: Vec<_> = rates
        .filter(|rate| rate.measured_mbit.is_some())
        .map(|rate| (rate.validator, rate.requested_mbit.unwrap()))
        .collect();
    assert_eq!(timed, [(3, 3.0), (0, 8.0), (2, 5.0)]);
}

#[test]
fn validators_that_want_more_than_their_cores_get_no_more() {
    let _machine = machine();
    // With no delay and a batch for each transaction, they would use all the cores that there are.
    let workspace = Workspace::new(
        "{resources: {cpu: 50m}, duration: 4s, load: {rate: 2000}, protocol: {batchDelay: 1ms}}",
    );
    workspace.run("run m.yaml --out out", 0);
    let run = workspace.results("out").runs.remove(0).measurement;
    let cores_each = run.cpu_seconds.unwrap() / 4.0 / 4.0;
    assert!((0.01..0.065).contains(&cores_each), "{cores_each}");
}
