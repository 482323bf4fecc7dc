//! An Experiment's Events, which follow from the changes to its status.

use k8s_openapi::api::core::v1::Event;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DynamicObject, PostParams},
};
use quorumbench_runner::publish;
use serde_json::json;

use super::status::{Phase, Status};
use crate::{kinds::EXPERIMENT, volume::FinishedRun};

const MAX_MESSAGE_CHARACTERS: usize = 1_000;

pub(super) struct Notice {
    reason: String,
    is_warning: bool,
    message: String,
}

pub(super) fn between(old: &Status, new: &Status, last_run: Option<&FinishedRun>) -> Vec<Notice> {
    let is_restarted = old.observed_generation != new.observed_generation;
    let mut notices = Vec::new();
    if let Some(idle) = new.idle.as_ref().filter(|_| old.idle != new.idle) {
        notices.push(Notice { reason: "WasIdle".into(), is_warning: false, message: idle.clone() });
    }
    if let Some(run) = last_run.filter(|_| !is_restarted && old.runs != new.runs) {
        let is_warning = !run.status.is_measured();
        notices.push(Notice { reason: "RunFinished".into(), is_warning, message: run.line.clone() });
    }
    if is_restarted || old.phase != new.phase {
        notices.push(of_phase(new));
    }
    notices
}

fn of_phase(status: &Status) -> Notice {
    let workflow = status.workflow.as_deref().map(|name| format!("Its workflow is {name}."));
    let message = match status.phase {
        Phase::Queued | Phase::Running => workflow.or(status.message.clone()),
        Phase::Succeeded if status.is_measured() => status.result.clone(),
        _ => status.message.clone(),
    };
    Notice {
        reason: format!("{:?}", status.phase),
        is_warning: status.phase.is_final() && !(status.phase == Phase::Succeeded && status.is_measured()),
        message: message.unwrap_or_default(),
    }
}

pub(super) async fn publish(client: &Client, experiment: &DynamicObject, notice: Notice) -> anyhow::Result<()> {
    let event: Event = serde_json::from_value(json!({
        "metadata": {"generateName": format!("{:.200}-", experiment.name_any())},
        "involvedObject": experiment.object_ref(&EXPERIMENT.resource()),
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "message": format!("{:.MAX_MESSAGE_CHARACTERS$}", notice.message),
        "source": {"component": "quorumbench"},
        "count": 1,
        "firstTimestamp": publish::now(),
        "lastTimestamp": publish::now(),
    }))?;
    let events = Api::namespaced(client.clone(), &experiment.namespace().unwrap_or_default());
    events.create(&PostParams::default(), &event).await?;
    Ok(())
}
