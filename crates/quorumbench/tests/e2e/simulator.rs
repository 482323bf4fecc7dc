//! The command line around the simulator.

use std::fs;

use crate::workspace::{Workspace, machine};

#[test]
fn a_simulation_says_what_it_is_and_its_stored_costs_give_the_same_result_again() {
    let _machine = machine();
    let workspace = Workspace::new("{network: {rtt: 20ms, jitter: 5ms}, faults: [{kind: slow, ids: [1], delay: 9ms}]}");
    let run =
        |more: &str| format!("run m.yaml --backend sim --set matrix.signatures.scheme=[ed25519,bls-multi] {more}");
    let (table, _) = workspace.run(&run("--out first"), 0);
    assert!(table.contains("ok (simulated)") && table.contains("local runs") && table.contains("recovery"), "{table}");
    let report = fs::read_to_string(workspace.path("first/report.html")).unwrap();
    let plots: Vec<_> = report.split("<svg").skip(1).map(|rest| rest.split("</svg>").next().unwrap()).collect();
    assert!(plots.len() > 5 && plots.iter().all(|plot| plot.contains("(simulated)")));
    assert!(plots.iter().any(|plot| plot.contains("red: slow")));

    workspace.run(&run("--out second --jobs 1 --set simulation.costs=first/costs.json"), 0);
    let [first, second] = ["first", "second"].map(|folder| workspace.results(folder));
    assert_eq!(first.costs["calibrated"], second.costs["first/costs.json"]);
    assert!(first.runs.iter().map(|run| &run.measurement).eq(second.runs.iter().map(|run| &run.measurement)));
    let [ed25519, bls] = [0, 1].map(|index| first.runs[index].measurement.certify_ms.unwrap());
    assert!(ed25519 > 0.0 && bls > 0.0 && ed25519 != bls);

    assert!(workspace.run(&run("--out first --resume --set repeats=2"), 0).1.contains("2 of 4 runs to simulate"));
    assert_eq!(workspace.results("first").costs, first.costs);
    let larger = run("--out third --set simulation.costs=first/costs.json --set validators=50");
    assert!(workspace.run(&larger, 2).1.contains("around 50 validators"));
}

#[test]
fn what_a_backend_cannot_honour_is_refused_by_name_before_anything_starts() {
    let workspace = Workspace::new("{}");
    fs::write(workspace.path("bad.json"), r#"{"environment": {}, "host": {"message": "fast"}}"#).unwrap();
    for (arguments, complaint) in [
        ("--backend sim --set network.loss=1%", "spec.network.loss: the simulator does not model packets"),
        ("--backend sim --set resources.memory=1Gi", "spec.resources.memory"),
        ("--backend sim --set image=other", "spec.image"),
        ("--backend sim --set simulation.costs=missing.json", "spec.simulation.costs: missing.json"),
        ("--backend sim --set simulation.costs=bad.json", "host.message"),
        ("--backend sim --scratch .", "--scratch"),
        ("--jobs 2", "--jobs"),
        ("--set simulation.costs=slow-bls", "spec.simulation: only the simulator"),
        ("--backend kubernetes --set simulation.sharedCores=2", "spec.simulation: only the simulator"),
    ] {
        let (_, error) = workspace.run(&format!("run m.yaml --out out {arguments}"), 2);
        assert!(error.contains(complaint) && !workspace.path("out").exists(), "{error}");
    }
}
