//! What the controller does about one Experiment, as pure functions of what it has read.

use quorumbench_spec::plan::Plan;

use super::status::{ExperimentStatus, Phase};
use crate::{
    limits,
    volume::Progress,
    workflow::{self, Request},
};

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// The experiment has ended and its status says so, which leaves nothing to do.
    Leave,
    /// Its present spec has no workflow yet.
    Start,
    /// Its workflow exists, and the status must be brought up to date with it.
    Follow,
}

/// `workflow` is the phase of the workflow for this `generation` of the spec, if the cluster has
/// one.
pub(super) fn next_step(
    status: &ExperimentStatus,
    generation: Option<i64>,
    workflow: Option<workflow::Phase>,
) -> Step {
    if status.observed_generation != generation {
        return Step::Start;
    }
    // A workflow that `argo retry` has revived is followed again.
    if status.phase.is_final() && workflow.is_none_or(workflow::Phase::is_final) {
        return Step::Leave;
    }
    if status.workflow.is_some() {
        Step::Follow
    } else {
        Step::Start
    }
}

/// The plan, or the status of an Experiment that cannot run.
pub(super) fn check(request: &Request) -> Result<Plan, Box<ExperimentStatus>> {
    let invalid = |problem: String| {
        Box::new(ExperimentStatus {
            phase: Phase::Invalid,
            message: Some(problem),
            ..ExperimentStatus::default()
        })
    };
    request
        .check_size()
        .map_err(|error| invalid(error.to_string()))?;
    let plan = Plan::from_yaml(&request.manifest, &[]).map_err(|problems| {
        let lines: Vec<_> = problems.iter().map(ToString::to_string).collect();
        invalid(lines.join("\n"))
    })?;
    limits::check_plan(&plan, &[]).map_err(|refusal| invalid(refusal.to_string()))?;
    Ok(plan)
}

/// The status after an attempt to create the workflow `name`. If that failed, the status names no
/// workflow, so the next pass tries again.
pub(super) fn started(plan: &Plan, name: &str, created: anyhow::Result<()>) -> ExperimentStatus {
    ExperimentStatus {
        phase: Phase::Queued,
        runs: Some(format!("0/{}", plan.runs.len())),
        warnings: plan.warnings.iter().map(ToString::to_string).collect(),
        workflow: created.is_ok().then(|| name.into()),
        message: created
            .err()
            .map(|error| format!("Cannot create its workflow yet: {error:#}")),
        ..ExperimentStatus::default()
    }
}

/// The status, brought up to date with the workflow. `failure` is Argo's reason if that has failed.
pub(super) fn followed(
    mut status: ExperimentStatus,
    workflow: workflow::Phase,
    failure: Option<String>,
    progress: Option<&Progress>,
) -> ExperimentStatus {
    status.phase = match workflow {
        workflow::Phase::New | workflow::Phase::Queued => Phase::Queued,
        workflow::Phase::Running => Phase::Running,
        workflow::Phase::Succeeded => Phase::Succeeded,
        workflow::Phase::Failed => Phase::Failed,
    };
    status.message = match workflow {
        workflow::Phase::New => Some(
            "Waiting for Argo to take the workflow; if this lasts, run `quorumbench doctor`."
                .into(),
        ),
        workflow::Phase::Queued => Some("Waiting for an earlier experiment to end.".into()),
        workflow::Phase::Running => Some(activity(progress)),
        workflow::Phase::Succeeded => Some(how_to_fetch(
            status.workflow.as_deref().unwrap_or_default(),
            progress,
        )),
        workflow::Phase::Failed => failure,
    };
    if let Some(progress) = progress {
        status.take_progress(progress);
    }
    status
}

/// What a running workflow is doing.
fn activity(progress: Option<&Progress>) -> String {
    match progress {
        None => "planning".into(),
        Some(Progress {
            current: Some(run),
            stage: Some(stage),
            ..
        }) => format!("{run}: {stage}"),
        Some(progress) if progress.done == progress.runs => "reporting".into(),
        Some(progress) if progress.simulated => "simulating".into(),
        Some(_) => "starting the next run".into(),
    }
}

fn how_to_fetch(name: &str, progress: Option<&Progress>) -> String {
    let advice = format!("Get the report with `quorumbench results fetch {name}`.");
    match progress.and_then(|progress| progress.shortfall.as_ref()) {
        Some(shortfall) => format!("{shortfall} {advice}"),
        None => advice,
    }
}
