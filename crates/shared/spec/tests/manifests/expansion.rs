//! How `--set`, cases, the matrix and repeats become runs.

use std::collections::BTreeSet;

use quorumbench_spec::{
    plan::{Plan, PlannedRun},
    trial::Trial,
};

use crate::{plan_with, values};

#[test]
fn values_apply_in_the_order_file_set_case_matrix() {
    let spec = "seed: 1\nvalidators: 5\nwarmup: 1s\nduration: 1s\ncases: [{warmup: 3s, duration: 3s}]\nmatrix: {duration: [4s]}";
    let found = ["seed", "validators", "warmup", "duration"]
        .map(|path| values(spec, &["validators=6"], path).concat());
    assert_eq!(found, ["1", "6", "3s", "4s"]);
}

#[test]
fn a_case_s_name_is_short_labels_its_runs_and_survives_in_the_stored_manifest() {
    let plan = plan_with("cases: [{name: calm}, {name: big, validators: 7}]", &[]).unwrap();
    assert_eq!(plan.labels()[1], "name=big repeat=0");
    let again = Plan::from_yaml(&plan.resolved_manifest(), &[]).unwrap();
    assert_eq!(again.runs, plan.runs);

    let long = plan_with(&format!("cases: [{{name: {}}}]", "a".repeat(41)), &[]);
    assert!(
        long.unwrap_err()
            .contains("spec.cases[0].name: use 1 to 40")
    );
    let twins = plan_with("cases: [{name: a}, {name: b}]", &[]).unwrap();
    assert!(
        twins.warnings[0]
            .message
            .contains("`b` repeats the settings")
    );
}

#[test]
fn set_removes_its_axis_resets_with_null_and_is_never_lost_silently() {
    assert_eq!(
        values(
            "matrix: {validators: [4, 10]}",
            &["validators=7"],
            "validators"
        ),
        ["7"]
    );
    assert_eq!(
        values("validators: 9", &["validators=null"], "validators"),
        ["4"]
    );
    assert_eq!(
        values("seed: 1", &["matrix.validators=[5,6]"], "validators"),
        ["5", "6"]
    );
    assert!(
        plan_with("cases: [{seed: 2}]", &["seed=3"])
            .unwrap_err()
            .starts_with("--set: spec.seed")
    );
    assert!(
        plan_with("seed: 1", &["seed"])
            .unwrap_err()
            .contains("path=value")
    );
}

#[test]
fn a_matrix_drops_what_does_not_apply_and_interleaves_repeats() {
    let plan = plan_with(
        "repeats: 2\nmatrix: {signatures.scheme: [ed25519, bls-multi], signatures.group: [g1, g2]}",
        &[],
    );
    let plan = plan.unwrap();
    assert!(plan.warnings[0].to_string().contains("signatures.group"));
    let settings = [
        "scheme=ed25519",
        "scheme=bls-multi group=g1",
        "scheme=bls-multi group=g2",
    ];
    let expected: Vec<_> = (0..2)
        .flat_map(|repeat| settings.map(|it| format!("{it} repeat={repeat}")))
        .collect();
    assert_eq!(plan.labels(), expected);
}

#[test]
fn the_resolved_manifest_plans_the_same_runs() {
    for spec in [
        "seed: 1",
        "matrix: {network.profile: [lan, global, aws-4-regions], signatures.scheme: [ed25519, bls-multi]}",
    ] {
        let plan = plan_with(spec, &[]).unwrap();
        assert_eq!(
            Plan::from_yaml(&plan.resolved_manifest(), &[])
                .unwrap()
                .runs,
            plan.runs
        );
    }
}

#[test]
fn the_largest_schedule_of_faults_is_planned() {
    let crash = |at| {
        format!(
            "- {{kind: crash, validators: f, pick: scattered, at: {at}s, for: 1s, every: 110s}}\n"
        )
    };
    let faults: String = (0..32).map(|index| crash(3 * index)).collect();
    let spec =
        format!("validators: 1000\nprotocol: {{batchSize: 10KB}}\nduration: 6h\nfaults:\n{faults}");
    assert_eq!(
        plan_with(&spec, &["matrix.seed=[1, 2, 3]"])
            .unwrap()
            .cells
            .len(),
        3
    );
}

#[test]
fn each_repeat_draws_its_leaders_and_all_contenders_meet_the_same() {
    let spec = "validators: 10\nrepeats: 5\nmatrix: {protocol.name: [jolteon, tusk]}\n\
                faults: [{kind: crash, validators: 2}, {kind: slow, ids: [0], delay: 1ms}]";
    let drawn = |sets: &[&str]| {
        let draw = |run: &PlannedRun| {
            let faults = run
                .for_trial(Trial {
                    rate: 1,
                    window: run.parameters.duration,
                })
                .parameters
                .faults;
            (
                run.leader_order(),
                faults[0].victims(run.parameters.topology()),
                faults[1].victims(run.parameters.topology()),
            )
        };
        plan_with(spec, sets)
            .unwrap()
            .runs
            .iter()
            .map(draw)
            .collect::<Vec<_>>()
    };
    let shuffled = drawn(&[]);
    assert!(
        shuffled
            .chunks(2)
            .all(|contenders| contenders[0] == contenders[1])
    );
    assert_eq!(BTreeSet::from_iter(&shuffled).len(), 5);
    for (order, crashed, slowed) in shuffled {
        let last = BTreeSet::from_iter(
            order
                .into_iter()
                .rev()
                .filter(|validator| *validator != 0)
                .take(2),
        );
        assert_eq!((crashed, slowed), (Vec::from_iter(last), vec![0]));
    }
    assert_eq!(
        drawn(&["protocol.leaderOrder=listed"]),
        vec![(Vec::from_iter(0..10), vec![8, 9], vec![0]); 10]
    );
    assert_eq!(
        values("image: theirs", &[], "protocol.leaderOrder"),
        ["listed"]
    );
}
