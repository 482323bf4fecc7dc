//! The controller's decisions, without a cluster.

use quorumbench_results::RunStatus;

use super::{
    decisions::{self, Step, next_step},
    events,
    status::{ConditionKind, ExperimentStatus, Phase},
};
use crate::{
    volume::{FinishedRun, Progress},
    workflow::{Phase as Argo, Request},
};

fn status(phase: Phase) -> ExperimentStatus {
    ExperimentStatus {
        phase,
        observed_generation: Some(1),
        workflow: Some("w".into()),
        ..ExperimentStatus::default()
    }
}

fn request(spec: &str) -> Request {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: a}";
    Request {
        manifest: format!("{header}\nspec: {spec}"),
        ..Request::default()
    }
}

/// Members as a large chain has them, with keys for names, and stakes in base units.
fn large_committee(members: usize) -> String {
    let member = |index: usize| {
        let key = blake3::hash(&index.to_be_bytes()).to_hex();
        let place = index % 100;
        let stake = 10u64.pow(16) + index as u64;
        format!(
            "{{name: k{key}, stake: '{stake}', site: Den’enchōfu {place}, coordinates: '{}.5,{place}.25', cpu: 16, bandwidth: 1Gbit}}",
            place / 2
        )
    };
    let members: Vec<_> = (0..members).map(member).collect();
    format!(
        "{{committee: {{members: [{}]}}, storage: {{retention: 2GiB}}}}",
        members.join(", ")
    )
}

#[test]
fn a_rendered_committee_of_a_thousand_is_valid_and_one_in_a_file_is_not() {
    let written = decisions::check(&request(&large_committee(1_000))).unwrap();
    let rendered = Request {
        manifest: written.resolved_document().to_string(),
        ..Request::default()
    };
    assert!(rendered.manifest.len() > 150_000);
    assert_eq!(decisions::check(&rendered).unwrap().runs, written.runs);

    let invalid = decisions::check(&request("{committee: {file: a.csv}}")).unwrap_err();
    assert_eq!(invalid.phase, Phase::Invalid);
    assert!(invalid.message.unwrap().contains("quorumbench render"));
}

fn all_done() -> Progress {
    Progress {
        runs: 2,
        done: 2,
        headline: Some("ed25519 leads.".into()),
        ..Progress::default()
    }
}

/// The status after one pass over a running Experiment.
fn after(argo: Argo, progress: &Progress) -> ExperimentStatus {
    let before = status(Phase::Running);
    let failure = (argo == Argo::Failed).then(|| "a step failed".into());
    let mut status = decisions::followed(before.clone(), argo, failure, Some(progress));
    status.conclude(Some(progress), &before);
    status
}

#[test]
fn a_new_or_changed_spec_starts_and_an_ended_one_is_left_alone() {
    assert_eq!(
        next_step(&ExperimentStatus::default(), Some(1), None),
        Step::Start
    );
    assert_eq!(
        next_step(&status(Phase::Succeeded), Some(2), None),
        Step::Start
    );
    assert_eq!(
        next_step(&status(Phase::Running), Some(1), Some(Argo::Running)),
        Step::Follow
    );
    assert_eq!(
        next_step(&status(Phase::Succeeded), Some(1), Some(Argo::Succeeded)),
        Step::Leave
    );
    // Argo removes old workflows.
    assert_eq!(
        next_step(&status(Phase::Succeeded), Some(1), None),
        Step::Leave
    );
}

#[test]
fn a_deleted_workflow_is_not_started_again_and_a_retried_one_is_followed() {
    assert_eq!(
        next_step(&status(Phase::Running), Some(1), None),
        Step::Follow
    );
    assert_eq!(
        next_step(&status(Phase::Failed), Some(1), Some(Argo::Running)),
        Step::Follow
    );
}

#[test]
fn a_workflow_that_could_not_be_created_is_tried_again() {
    let plan = decisions::check(&request("{repeats: 2}")).unwrap();
    let failed = decisions::started(&plan, "w", Err(anyhow::anyhow!("no Argo")));
    assert_eq!(failed.runs.as_deref(), Some("0/2"));
    assert!(failed.message.as_ref().unwrap().contains("no Argo"));
    assert_eq!(next_step(&failed, None, None), Step::Start);
    assert_eq!(
        next_step(
            &decisions::started(&plan, "w", Ok(())),
            None,
            Some(Argo::New)
        ),
        Step::Follow
    );
}

#[test]
fn a_mistake_or_an_unsupported_field_makes_it_invalid() {
    for (spec, field) in [
        ("{validators: 2}", "spec.validators"),
        ("{simulation: {sharedCores: 2}}", "spec.simulation"),
        (
            "{simulate: true, transport: {name: quic}}",
            "spec.transport.name",
        ),
        (
            "{simulate: true, simulation: {costs: a.json}}",
            "spec.simulation.costs",
        ),
    ] {
        let invalid = decisions::check(&request(spec)).unwrap_err();
        assert_eq!(invalid.phase, Phase::Invalid);
        assert!(invalid.message.unwrap().starts_with(field));
    }
}

#[test]
fn it_is_measured_only_when_every_run_measured_something() {
    let good = after(Argo::Succeeded, &all_done());
    assert!(good.holds(ConditionKind::Measured) && good.holds(ConditionKind::Complete));
    assert_eq!(good.summary.as_deref(), Some("ed25519 leads."));

    let short = after(
        Argo::Succeeded,
        &Progress {
            shortfall: Some("One run was invalid.".into()),
            ..all_done()
        },
    );
    assert!(short.holds(ConditionKind::Complete) && !short.holds(ConditionKind::Measured));
    assert!(short.summary.unwrap().starts_with("One run was invalid."));

    let broken = after(
        Argo::Failed,
        &Progress {
            done: 1,
            ..all_done()
        },
    );
    assert!(broken.holds(ConditionKind::Failed) && !broken.holds(ConditionKind::Measured));
    assert_eq!(broken.summary.as_deref(), Some("a step failed"));
}

#[test]
fn a_missed_requirement_fails_an_experiment_that_was_measured() {
    let missed = after(
        Argo::Failed,
        &Progress {
            missed_requirements: Some("Too slow.".into()),
            ..all_done()
        },
    );
    assert!(missed.holds(ConditionKind::Measured) && missed.holds(ConditionKind::Failed));
    assert!(!missed.holds(ConditionKind::RequirementsMet));
}

#[test]
fn each_change_is_announced_once_and_trouble_is_a_warning() {
    let invalid_run = FinishedRun {
        line: "invalid".into(),
        status: RunStatus::Invalid,
    };
    let ended = after(
        Argo::Succeeded,
        &Progress {
            shortfall: Some("One run was invalid.".into()),
            ..all_done()
        },
    );
    let announced = events::between(&status(Phase::Running), &ended, Some(&invalid_run));
    let announced: Vec<_> = announced
        .iter()
        .map(|it| (it.reason.as_str(), it.is_warning))
        .collect();
    assert_eq!(announced, [("RunFinished", true), ("Succeeded", true)]);
    assert!(events::between(&ended, &ended, Some(&invalid_run)).is_empty());
}
