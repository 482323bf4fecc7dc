//! Experiments with `simulate: true`. A cluster's steps for them call no Kubernetes API, so they run
//! here as plain processes.

use std::{fs, net::TcpListener, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::workspace::{Workspace, machine};

fn simulated() -> Workspace {
    let workspace =
        Workspace::new("{network: {rtt: 100ms}, repeats: 3}, {network: {rtt: 50ms}, repeats: 3}");
    let manifest = fs::read_to_string(workspace.path("m.yaml")).unwrap();
    fs::write(workspace.path("m.yaml"), manifest + "  simulate: true\n").unwrap();
    workspace
}

/// Writes what a step's pod has mounted. The cluster is the listener that it returns, which answers nothing.
fn install(workspace: &Workspace) -> TcpListener {
    let cluster = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", cluster.local_addr().unwrap());
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    let nightly = json!({"image": "", "pullPolicy": "", "baselineNights": 1, "keepNights": 1, "marginPercent": 5});
    let site = json!({
        "deployTimeoutSeconds": 1, "committee": {}, "engineImages": {}, "grafanaUrl": "", "hasShaper": false,
        "isScraped": false, "nightly": nightly,
    });
    fs::write(workspace.path("kubeconfig"), kubeconfig.to_string()).unwrap();
    fs::write(workspace.path("site.json"), site.to_string()).unwrap();
    cluster
}

fn step(workspace: &Workspace, arguments: &str) -> Command {
    let manifest = fs::read(workspace.path("m.yaml")).unwrap();
    let mut command = workspace.command(&format!(
        "step {arguments} --volume volume --site site.json --answer answer --workflow w --workflow-uid u --namespace n"
    ));
    command.env("KUBECONFIG", workspace.path("kubeconfig"));
    command.env("MANIFEST", BASE64_STANDARD.encode(manifest));
    command
}

#[test]
fn steps_side_by_side_give_what_one_machine_gives_with_their_costs() {
    let _machine = machine();
    let workspace = simulated();
    let _cluster = install(&workspace);
    let read = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(workspace.path(name)).unwrap()).unwrap()
    };
    let carry_out = |arguments: &str| {
        let output = step(&workspace, arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    carry_out("plan");
    assert_eq!(read("answer"), json!([]));
    assert_eq!(read("simulations"), json!([0, 1, 2, 3, 4, 5]));

    // The pod of run 2 is lost.
    let start = |run| {
        step(&workspace, &format!("simulate --run {run}"))
            .spawn()
            .unwrap()
    };
    for mut child in [5, 4, 3, 1, 0].map(start) {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(read("volume/w/progress.json")["done"], 5);
    let report = step(&workspace, "report").output().unwrap();
    assert!(String::from_utf8_lossy(&report.stderr).contains("1 runs left no result"));
    carry_out("plan --resume w");
    assert_eq!(read("simulations"), json!([2]));
    carry_out("simulate --run 2 --resume w");
    carry_out("report --resume w");

    workspace.run(
        "run volume/w/manifest.yaml --out here --costs volume/w/costs.json",
        0,
    );
    let [cluster, here] = ["volume/w", "here"].map(|folder| workspace.results(folder));
    assert_eq!(cluster.backend, "sim");
    assert_eq!(cluster.costs, here.costs);
    let [cluster, here] = [cluster, here].map(|results| {
        let runs = results.runs.into_iter();
        runs.map(|run| (run.id, run.measurement))
            .collect::<Vec<_>>()
    });
    assert_eq!(cluster.len(), 6);
    assert_eq!(cluster, here);
}

#[test]
fn what_does_not_go_with_simulate_is_refused_by_name() {
    let workspace = simulated();
    for (arguments, complaint) in [
        ("run m.yaml --backend local", "--set simulate=false"),
        ("run m.yaml --scratch .", "--scratch"),
        ("plan m.yaml --instance-type t3.medium", "spec.simulate"),
        (
            "plan m.yaml --backend kubernetes --set simulation.costs=a.json",
            "spec.simulation.costs: a cluster cannot read",
        ),
        (
            "plan m.yaml --backend kubernetes --set simulate=false --set simulation.costs=slow-bls",
            "add `simulate: true`",
        ),
    ] {
        let (_, error) = workspace.run(arguments, 2);
        assert!(error.contains(complaint), "{error}");
    }
}
