//! Reads from a pod's status why it does not run.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

/// The name of the validator's container.
pub(super) const VALIDATOR: &str = "validator";

pub(super) enum Health {
    Running,
    /// The pod has no node, for the reason that the scheduler gives.
    Unscheduled(String),
    /// The pod is on its way, and the text says what it waits for.
    Starting(String),
    /// An image cannot be pulled. This may pass, as a registry's rate limit does.
    CannotPull(String),
    Broken {
        container: Option<String>,
        reason: String,
    },
}

pub(super) fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status
        .iter()
        .flat_map(|status| status.container_statuses.iter().flatten())
}

fn join(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message]
        .into_iter()
        .flatten()
        .map(|text| text.trim())
        .collect::<Vec<_>>()
        .join(": ")
}

/// With `may_crash`, the validator's container is ignored, since a fault is planned to stop it.
pub(super) fn of(pod: &Pod, may_crash: bool) -> Health {
    let status = pod.status.clone().unwrap_or_default();
    if pod.metadata.deletion_timestamp.is_some() || status.phase.as_deref() == Some("Failed") {
        let reason = format!(
            "its pod was deleted or evicted {}",
            join(&status.reason, &status.message)
        );
        return Health::Broken {
            container: None,
            reason: reason.trim().into(),
        };
    }
    let unscheduled = status
        .conditions
        .iter()
        .flatten()
        .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
    let mut health = match unscheduled {
        Some(unscheduled) => Health::Unscheduled(join(&unscheduled.reason, &unscheduled.message)),
        None if status.pod_ip.is_none() || containers(pod).next().is_none() => {
            Health::Starting("its pod has no address yet".into())
        }
        None => Health::Running,
    };
    for container in containers(pod) {
        if may_crash && container.name == VALIDATOR {
            continue;
        }
        let name = &container.name;
        let states = [&container.state, &container.last_state];
        if let Some(end) = states
            .into_iter()
            .flatten()
            .find_map(|state| state.terminated.as_ref())
        {
            let reason = format!(
                "container `{name}` ended with status {} ({})",
                end.exit_code,
                join(&end.reason, &end.message)
            );
            return Health::Broken {
                container: Some(name.clone()),
                reason,
            };
        }
        let Some(waiting) = container
            .state
            .as_ref()
            .and_then(|state| state.waiting.as_ref())
        else {
            continue;
        };
        let reason = format!(
            "image {} cannot start: {}",
            container.image,
            join(&waiting.reason, &waiting.message)
        );
        match waiting.reason.as_deref() {
            // Another container's failure to pull its image matters more.
            None | Some("ContainerCreating" | "PodInitializing")
                if matches!(health, Health::CannotPull(_)) => {}
            None | Some("ContainerCreating" | "PodInitializing") => {
                health = Health::Starting(format!("container `{name}` is being created"))
            }
            Some("ErrImagePull" | "ImagePullBackOff") => health = Health::CannotPull(reason),
            Some(_) => {
                return Health::Broken {
                    container: None,
                    reason,
                };
            }
        }
    }
    health
}
