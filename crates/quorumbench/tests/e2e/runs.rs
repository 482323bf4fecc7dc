//! Whole experiments on the local backend.

use std::fs;

use quorumbench_results::{Run, RunStatus};
use quorumbench_spec::plan::Plan;

use crate::{
    browser::Browser,
    workspace::{Workspace, machine},
};

#[test]
fn an_experiment_compares_the_schemes_and_leaves_a_report_that_a_browser_shows() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{signatures: {scheme: ed25519}}, {signatures: {scheme: bls-multi, verify: each}}, {signatures: {scheme: bls-multi}}",
    );
    let (out, progress) = workspace.run("run m.yaml --out out --set matrix.validators=[4,5]", 0);
    assert!(
        out.contains("bls-multi each") && out.trim_end().ends_with("out/report.html"),
        "{out}"
    );
    assert!(
        progress.contains("[6/6]") && !progress.contains('\u{1b}'),
        "{progress}"
    );

    let results = workspace.results("out");
    let sizes: Vec<_> = results
        .runs
        .iter()
        .map(|run| run.measurement.certificate_bytes.unwrap())
        .collect();
    assert_eq!(
        sizes,
        [3.0 * 64.0 + 1.0, 4.0 * 64.0 + 1.0, 49.0, 49.0, 49.0, 49.0]
    );
    for run in &workspace.timed_runs("out") {
        let signatures = run.measurement.signatures_ms.unwrap();
        assert!(signatures.verifying > 0.0, "{run:?}");
        let transactions = run.measurement.transactions.unwrap();
        assert_eq!(
            (
                run.measurement.status,
                transactions.offered,
                transactions.committed
            ),
            (RunStatus::Ok, 200, 200),
            "{run:?}"
        );
        let histogram =
            fs::read_to_string(workspace.path(&format!("out/runs/{}/histogram.csv", run.id)))
                .unwrap();
        let counts = histogram
            .lines()
            .skip(1)
            .map(|row| row.split_once(',').unwrap().1.parse::<u64>().unwrap());
        assert_eq!(counts.sum::<u64>(), 200);
        assert!(
            workspace
                .path(&format!("out/runs/{}/logs/validator-3.log", run.id))
                .exists()
        );
    }
    assert_eq!(
        fs::read_to_string(workspace.path("out/runs.csv"))
            .unwrap()
            .lines()
            .count(),
        7
    );
    assert_eq!(
        fs::read_dir(workspace.path("out")).unwrap().count(),
        5,
        "no store is left"
    );

    workspace.run("report out --out again", 0);
    let [first, second] = ["out", "again"]
        .map(|folder| fs::read(workspace.path(folder).join("report.html")).unwrap());
    assert!(first == second);
    assert!(
        workspace
            .run("run out/manifest.yaml --out out --resume", 0)
            .1
            .contains("0 of 6 runs to do")
    );
    assert!(
        workspace
            .run("run m.yaml --out out", 2)
            .1
            .contains("--resume")
    );
    assert!(
        workspace
            .run("run m.yaml --out out --resume", 2)
            .1
            .contains("does not plan")
    );
    assert_eq!(workspace.results("out"), results);
    let browser = Browser::start();
    browser.open(&workspace.path("out/report.html"));
    browser.until("one('#verdict').innerText.startsWith('By median latency over 2 settings: ')");
    browser.until("all('figure svg').length >= 8");
    browser.assert_flawless();
}

#[test]
fn two_experiments_run_at_once_each_on_its_own_network() {
    let _machine = machine();
    let workspace = Workspace::new("{warmup: 2s}");
    std::thread::scope(|scope| {
        scope.spawn(|| workspace.run("run m.yaml --out near --set network.rtt=100ms", 0));
        workspace.run(
            "run m.yaml --out far --set network.regions=[us-east-1,ap-southeast-2]",
            0,
        );
    });
    let [near, far] =
        ["near", "far"].map(|folder| workspace.results(folder).runs.remove(0).measurement);
    // A busy machine can only add time. A commit takes two quorums, and each of those spans both regions.
    assert!(
        near.network.unwrap().measured_rtt_ms.unwrap() >= 100.0
            && near.latency_ms.unwrap().p50 >= 250.0
    );
    let links = far.network.unwrap().links;
    assert_eq!(links.len(), 3);
    assert!(
        links
            .iter()
            .all(|link| link.measured_rtt_ms >= link.requested_rtt_ms - 0.01)
    );
    assert!(
        links.iter().any(|link| link.requested_rtt_ms > 190.0)
            && far.latency_ms.unwrap().p50 >= 190.0
    );
}

#[test]
fn overload_ends_as_saturated_with_every_transaction_counted_and_bounded_memory() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{load: {rate: 1000000}, network: {bandwidth: 4Mbit}, protocol: {batchSize: 50KB, timeout: 2s}, warmup: 2s, duration: 3s}",
    );
    workspace.run("run m.yaml --out out", 0);
    let run = workspace.results("out").runs.remove(0).measurement;
    assert_eq!(run.status, RunStatus::Saturated, "{run:?}");
    assert!(run.reason.unwrap().contains("uploads were full"));
    let bottleneck = run.bottleneck.unwrap();
    assert_eq!(bottleneck.setting, "network.bandwidth");
    for validator in run.validators.unwrap() {
        let used = validator.use_percent;
        assert!(
            used.upload > Some(70.0) && used.disk.is_some() && used.cpu.is_some(),
            "{validator:?}"
        );
        assert!(validator.disk_bytes_per_second > Some(1e5) && validator.node.is_none());
    }
    let transactions = run.transactions.unwrap();
    assert_eq!(
        (transactions.offered, transactions.accounted()),
        (3_000_000, 3_000_000)
    );
    // Each validator sends its quarter of the load to three others.
    let line_rate = 4e6 / 8.0 / 512.0 * 4.0 / 3.0;
    assert!(
        (1.0..1.2 * line_rate).contains(&run.throughput_tps.unwrap()),
        "{:?}",
        run.throughput_tps
    );
    assert!(run.peak_rss_bytes.unwrap() < 150 << 20);
}

#[test]
fn odd_settings_commit_everything() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{protocol: {batchSize: 1B, batchDelay: 0s}, load: {transactionSize: 8B}, storage: {sync: all}}, \
         {load: {rate: 8, transactionSize: 1MiB}, storage: {retention: 64MiB, sync: none}, duration: 8s}, \
         {validators: 6, stake: [9, 5, 3, 1, 1, 1], protocol: {voteGrace: 20ms}, network: {rtt: 20ms, jitter: 5ms}, \
          signatures: {scheme: bls-multi, group: g2, keyAggregation: recompute}}",
    );
    workspace.run("run m.yaml --out out", 0);
    for run in workspace.results("out").runs {
        let transactions = run.measurement.transactions.unwrap();
        assert_eq!(transactions.committed, transactions.offered, "{run:?}");
    }
}

#[test]
fn compare_exits_by_its_verdict() {
    let _machine = machine();
    let workspace = Workspace::new("{}");
    workspace.run("run m.yaml --out real", 0);
    // Copies of one run, so that a busy machine's noise decides nothing.
    let derive = |folder: &str, change: fn(&mut Run)| {
        let mut results = workspace.results("real");
        let copy = |repeat| Run {
            repeat,
            started_at: folder.into(),
            ..results.runs[0].clone()
        };
        results.runs = (0..3).map(copy).collect();
        results.runs.iter_mut().for_each(change);
        fs::create_dir(workspace.path(folder)).unwrap();
        fs::write(
            workspace.path(folder).join("results.json"),
            serde_json::to_vec(&results).unwrap(),
        )
        .unwrap();
    };
    derive("base", |_| {});
    derive("same", |_| {});
    derive("forked", |run| run.measurement.status = RunStatus::Unsafe);
    derive("other", |run| run.parameters.validators = 5);
    assert!(
        workspace
            .run("compare base same", 0)
            .0
            .contains("| setting | figure ")
    );
    derive("spoiled", |run| run.measurement.status = RunStatus::Invalid);
    assert!(
        workspace
            .run("compare base spoiled", 3)
            .0
            .contains("Nothing could be tested")
    );
    assert!(
        workspace
            .run("compare base forked --json", 1)
            .0
            .contains(r#""verdict": "regression""#)
    );
    assert!(
        workspace
            .run("compare base other", 3)
            .0
            .contains("No setting matches")
    );
    assert!(
        workspace
            .run("compare base real", 3)
            .0
            .contains("Too few repeats")
    );

    for folder in ["slower", "slower-again", "slower-still"] {
        derive(folder, |run| {
            run.measurement.latency_ms.as_mut().unwrap().p99 *= 2.0
        });
    }
    workspace.run("compare base slower --record", 1);
    assert!(
        workspace
            .run("compare base slower slower-again", 1)
            .0
            .contains("1 baselines were left out")
    );
    workspace.run("compare base slower slower-again --record --accept", 0);
    workspace.run("compare base slower slower-again slower-still", 0);
    assert!(
        workspace
            .run("compare base base same", 2)
            .1
            .contains("name it once")
    );
    assert!(
        workspace
            .run("compare base same --margin=-1", 2)
            .1
            .contains("from 0 to under 100")
    );
}

#[test]
fn real_validators_lead_in_the_order_that_was_drawn() {
    let _machine = machine();
    // Under a stable leader, only the crash of the first in the order costs a timeout.
    let workspace = Workspace::new(
        "{protocol: {name: hotstuff, leader: stable, timeout: 2s}, duration: 5s, seed: 2}",
    );
    let first = Plan::from_yaml(&fs::read_to_string(workspace.path("m.yaml")).unwrap(), &[])
        .unwrap()
        .runs[0]
        .leader_order()[0];
    assert_ne!(first, 0, "this seed must move the first validator");
    let crash = format!(r#"faults=[{{"kind":"crash","ids":[{first}],"at":"1500ms"}}]"#);
    workspace.run(
        &format!(
            "run m.yaml --out out --set {crash} --set matrix.protocol.leaderOrder=[shuffled,listed]"
        ),
        0,
    );
    let timeouts: Vec<_> = workspace
        .results("out")
        .runs
        .iter()
        .map(|run| run.measurement.timeouts)
        .collect();
    assert_eq!(timeouts, [Some(1), Some(0)]);
}

#[test]
fn real_validators_draw_their_leaders_from_the_seed_of_the_repeat() {
    let _machine = machine();
    let workspace = Workspace::new(
        "{protocol: {name: hotstuff, leader: stable, timeout: 2s, leaderOrder: stake}, stake: [5, 6, 7, 8], duration: 5s}",
    );
    let manifest = fs::read_to_string(workspace.path("m.yaml")).unwrap();
    // A seed whose first leader is not the first in any other order, and does not follow itself.
    let telling = (1..50).find_map(|seed| {
        let plan = Plan::from_yaml(&manifest, &[format!("seed={seed}")]).unwrap();
        let run = &plan.runs[0];
        let [first, second] = [0, 1].map(|turn| run.rotation().leader(turn));
        (![0, run.leader_order()[0], second].contains(&first)).then_some((seed, first))
    });
    let (seed, first) = telling.unwrap();
    let crash = format!(r#"faults=[{{"kind":"crash","ids":[{first}],"at":"1500ms"}}]"#);
    workspace.run(
        &format!("run m.yaml --out out --set seed={seed} --set {crash}"),
        0,
    );
    assert_eq!(
        workspace.results("out").runs[0].measurement.timeouts,
        Some(1)
    );
}
