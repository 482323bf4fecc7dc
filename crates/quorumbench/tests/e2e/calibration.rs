//! The cache of calibrations.

use std::fs;

use quorumbench_machine::costs::Costs;
use serde_json::Value;

use crate::workspace::{Workspace, machine};

/// The costs of a simulation with a cache of the workspace's own, and whether it timed the machine.
fn simulate(workspace: &Workspace, out: &str, more: &str) -> (Costs, bool) {
    let arguments = format!("run m.yaml --backend sim --out {out} {more}");
    let mut command = workspace.command(arguments.trim_end());
    let output = command
        .env("XDG_CACHE_HOME", workspace.path("cache"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let has_timed = String::from_utf8_lossy(&output.stderr).contains("Timing this machine");
    (
        workspace.results(out).costs["calibrated"].clone(),
        has_timed,
    )
}

#[test]
fn a_calibration_is_reused_for_an_hour_and_the_next_one_s_margins_cover_the_drift() {
    let _machine = machine();
    let workspace = Workspace::new("{network: {rtt: 100ms}}");
    let (first, has_timed) = simulate(&workspace, "first", "");
    assert!(has_timed);
    let (larger, has_timed) = simulate(&workspace, "larger", "--set validators=5");
    assert!(!has_timed && larger.host == first.host);
    assert_eq!(larger.schemes.len(), first.schemes.len() + 1);
    assert_eq!(simulate(&workspace, "again", ""), (first, false));

    // Two hours ago, the machine was far slower.
    let mut files = fs::read_dir(workspace.path("cache/quorumbench/calibrations")).unwrap();
    let file = files.next().unwrap().unwrap().path();
    let mut cached: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let old = &mut cached[0];
    old["unixTime"] = (old["unixTime"].as_i64().unwrap() - 7_200).into();
    old["costs"]["host"]["event"] = 50_000.into();
    old["costs"]["schemes"][0]["sign"]["micros"] = 50_000.into();
    fs::write(&file, cached.to_string()).unwrap();
    let margins = |costs: &Costs| {
        [
            costs.host_margins.unwrap().event,
            costs.schemes[0].sign.margin.unwrap(),
        ]
    };
    let (later, has_timed) = simulate(&workspace, "later", "");
    assert!(has_timed && later.host.event < 10_000.0);
    assert!(margins(&later).iter().all(|margin| *margin > 40_000.0));

    let (anew, has_timed) = simulate(&workspace, "anew", "--recalibrate");
    assert!(has_timed && margins(&anew).iter().all(|margin| *margin < 10_000.0));
}
