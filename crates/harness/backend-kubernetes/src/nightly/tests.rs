use std::path::Path;

use quorumbench_machine::Environment;
use quorumbench_metrics::Page;
use quorumbench_publish::Night;
use quorumbench_results::{FORMAT_VERSION, Measurement, Results, Run, RunStatus};
use quorumbench_runner::archive;
use quorumbench_spec::Spec;

use super::{judge, prune};
use crate::{installation::Nightly, volume::Progress};

/// Stores three repeats near `throughput`, from a machine with `cores`.
fn store(root: &Path, day: usize, nightly: bool, cores: usize, throughput: f64) {
    let name = format!("day-{day:02}");
    let started_at = format!("2030-01-{day:02}T00:00:00Z");
    let run = |repeat: u32| Run {
        id: format!("a-{repeat}"),
        started_at: started_at.clone(),
        finished_at: None,
        dashboard: None,
        parameters: Spec::default(),
        repeat,
        measurement: Measurement {
            status: RunStatus::Ok,
            throughput_tps: Some(throughput + f64::from(repeat) + day as f64 / 10.0),
            ..Measurement::default()
        },
        trials: Vec::new(),
        limit: None,
    };
    let results = Results {
        costs: Default::default(),
        format_version: FORMAT_VERSION,
        experiment: "nightly".into(),
        backend: "kubernetes".into(),
        environment: Environment {
            cores,
            image_digest: Some(format!("sha256:{day:02}")),
            ..Environment::default()
        },
        runs: (0..3).map(run).collect(),
    };
    let folder = root.join(&name);
    std::fs::create_dir(&folder).unwrap();
    archive::write(
        &folder.join(archive::RESULTS),
        &serde_json::to_vec(&results).unwrap(),
    )
    .unwrap();
    Progress {
        name,
        started_at,
        nightly,
        ..Progress::default()
    }
    .save(&folder)
    .unwrap();
}

fn settings(keep_nights: usize) -> Nightly {
    let (image, pull_policy) = Default::default();
    Nightly {
        image,
        pull_policy,
        baseline_nights: 7,
        keep_nights,
        margin_percent: 5.0,
    }
}

fn night(root: &Path, day: usize, cores: usize, throughput: f64) -> Night {
    store(root, day, true, cores, throughput);
    judge(
        root,
        &root.join(format!("day-{day:02}")),
        "image:tag",
        &settings(30),
    )
    .unwrap()
}

#[test]
fn a_regression_names_both_digests_and_is_reported_until_it_is_accepted() {
    let root = tempfile::tempdir().unwrap();
    let after_pruning = |day| {
        prune(root.path(), &settings(7)).unwrap();
        night(root.path(), day, 2, if day < 9 { 1_000.0 } else { 800.0 })
    };
    let nights: Vec<_> = (1..=24).map(after_pruning).collect();
    assert_eq!(
        Vec::from_iter(nights.iter().map(Night::regressions)),
        [[0; 8], [1; 8], [1; 8]].concat()
    );
    let headline = nights[23].comparison.headline();
    assert_eq!(
        headline,
        "1 regression in sha256:24 against 7 baselines, the last of them sha256:08."
    );

    let exported = || {
        let mut page = Page::default();
        Night::export(root.path(), &mut page);
        page.render()
    };
    let series = r#"quorumbench_nightly_regressions{baseline_image="sha256:08",image="sha256:23",results="day-23"}"#;
    assert!(
        exported().contains(&format!("\n{series} 1\n")),
        "{}",
        exported()
    );
    assert!(exported().contains("\nquorumbench_nightly_latest{results=\"day-24\"} 1\n"));

    Night::accept(&root.path().join("day-24")).unwrap();
    assert!(
        exported().contains(&format!("\n{series} 0\n")),
        "{}",
        exported()
    );
    let next = after_pruning(25);
    assert_eq!((next.regressions(), next.comparison.baselines), (0, 1));
    assert_eq!(night(root.path(), 26, 2, 600.0).regressions(), 1);
}

#[test]
fn only_nights_on_the_same_kind_of_machine_are_a_baseline() {
    let root = tempfile::tempdir().unwrap();
    night(root.path(), 1, 64, 9_000.0);
    store(root.path(), 2, false, 2, 9_000.0);
    assert_eq!(night(root.path(), 3, 2, 1_000.0).comparison.baselines, 0);
    assert_eq!(night(root.path(), 4, 2, 1_000.0).comparison.baselines, 1);
}

#[test]
fn retention_spares_other_results_and_the_last_measured_nights() {
    let root = tempfile::tempdir().unwrap();
    store(root.path(), 1, false, 2, 1.0);
    (2..=4).for_each(|day| drop(night(root.path(), day, 2, 1.0)));
    (5..=7).for_each(|day| store(root.path(), day, true, 2, 1.0));
    prune(root.path(), &settings(2)).unwrap();
    let left: Vec<_> = crate::volume::stored(root.path())
        .into_iter()
        .map(|(_, progress)| progress.name)
        .collect();
    assert_eq!(left, ["day-01", "day-03", "day-04", "day-06", "day-07"]);
}
