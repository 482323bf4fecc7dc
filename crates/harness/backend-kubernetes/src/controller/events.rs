//! An Experiment's Events, which follow from the changes to its status.

use k8s_openapi::{
    api::core::v1::{Event, EventSource},
    apimachinery::pkg::apis::meta::v1::Time,
    jiff::Timestamp,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DynamicObject, ObjectMeta, PostParams},
};

use super::status::{ConditionKind, ExperimentStatus, Phase};
use crate::{kinds::EXPERIMENT, volume::FinishedRun};

const MAX_MESSAGE_CHARACTERS: usize = 1_000;

/// The content of one Kubernetes Event.
pub(super) struct Announcement {
    pub reason: String,
    pub is_warning: bool,
    pub message: String,
}

/// The Events to publish when the status changes from `old` to `new`.
pub(super) fn between(
    old: &ExperimentStatus,
    new: &ExperimentStatus,
    last_run: Option<&FinishedRun>,
) -> Vec<Announcement> {
    let is_restarted = old.observed_generation != new.observed_generation;
    let mut announcements = Vec::new();
    if old.idle != new.idle
        && let Some(idle) = &new.idle
    {
        announcements.push(Announcement {
            reason: "WasIdle".into(),
            is_warning: false,
            message: idle.clone(),
        });
    }
    if !is_restarted
        && old.runs != new.runs
        && let Some(run) = last_run
    {
        let is_warning = !run.status.is_measured();
        announcements.push(Announcement {
            reason: "RunFinished".into(),
            is_warning,
            message: run.line.clone(),
        });
    }
    if is_restarted || old.phase != new.phase {
        announcements.push(of_phase(new));
    }
    announcements
}

fn of_phase(status: &ExperimentStatus) -> Announcement {
    let workflow = status
        .workflow
        .as_deref()
        .map(|name| format!("Its workflow is {name}."));
    let message = match status.phase {
        Phase::Queued | Phase::Running => workflow.or(status.message.clone()),
        Phase::Succeeded if status.holds(ConditionKind::Measured) => status.result.clone(),
        _ => status.message.clone(),
    };
    let went_well = status.phase == Phase::Succeeded && status.holds(ConditionKind::Measured);
    Announcement {
        reason: status.phase.to_string(),
        is_warning: status.phase.is_final() && !went_well,
        message: message.unwrap_or_default(),
    }
}

pub(super) async fn publish(
    client: &Client,
    experiment: &DynamicObject,
    announcement: Announcement,
) -> anyhow::Result<()> {
    let now = Some(Time(Timestamp::now()));
    let severity = if announcement.is_warning {
        "Warning"
    } else {
        "Normal"
    };
    let event = Event {
        metadata: ObjectMeta {
            generate_name: Some(format!("{:.200}-", experiment.name_any())),
            ..ObjectMeta::default()
        },
        involved_object: experiment.object_ref(&EXPERIMENT.resource()),
        type_: Some(severity.into()),
        reason: Some(announcement.reason),
        message: Some(format!("{:.MAX_MESSAGE_CHARACTERS$}", announcement.message)),
        source: Some(EventSource {
            component: Some("quorumbench".into()),
            host: None,
        }),
        count: Some(1),
        first_timestamp: now.clone(),
        last_timestamp: now,
        ..Event::default()
    };
    let events = Api::namespaced(client.clone(), &experiment.namespace().unwrap_or_default());
    events.create(&PostParams::default(), &event).await?;
    Ok(())
}
