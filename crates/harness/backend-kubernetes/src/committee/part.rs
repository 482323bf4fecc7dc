//! The share of a committee that is in one cluster.

use std::path::Path;

use anyhow::bail;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::{
    Api, ResourceExt,
    api::{ListParams, LogParams},
};
use quorumbench_runner::RunRecord;
use serde_json::{Value, json};

use super::{
    chart,
    health::{self, Health},
};
use crate::{
    Cluster, Installation,
    kinds::{TRIAL_LABEL, VALIDATOR_LABEL, WORKFLOW_LABEL},
    workflow::Owner,
};

const MAX_LOG_BYTES: i64 = 1 << 20;
const CALLS_AT_ONCE: usize = 8;

/// What marks an object as part of one trial.
#[derive(Default)]
pub(crate) struct Identity {
    pub name: String,
    pub namespace: String,
    pub workflow: Owner,
    /// Only in the hub can an object name its workflow as owner. Elsewhere it would be
    /// garbage-collected at once.
    pub in_hub: bool,
}

impl Identity {
    pub fn metadata(&self, name: &str) -> Value {
        let Owner {
            name: workflow,
            uid,
        } = &self.workflow;
        let owner = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": workflow, "uid": uid});
        let owners = if self.in_hub { vec![owner] } else { Vec::new() };
        json!({
            "name": name,
            "labels": {TRIAL_LABEL: self.name, WORKFLOW_LABEL: uid},
            "ownerReferences": owners,
        })
    }

    pub fn selector(&self) -> String {
        format!("{TRIAL_LABEL}={}", self.name)
    }
}

pub(crate) struct Part<'a> {
    pub cluster: &'a Cluster,
    /// The cluster's index in the cloud's list, in which the hub is 0.
    pub cluster_index: usize,
    pub identity: Identity,
    /// Its validators, of which there is at least one.
    pub members: Vec<usize>,
}

impl Part<'_> {
    /// Each pod with its validator's index.
    pub(super) async fn pods(&self) -> anyhow::Result<Vec<(usize, Pod)>> {
        let pods = self.cluster.pods(&self.identity.selector()).await?;
        Ok(pods
            .into_iter()
            .filter_map(|pod| Some((pod.labels().get(VALIDATOR_LABEL)?.parse().ok()?, pod)))
            .collect())
    }

    pub async fn create(
        &self,
        record: &RunRecord,
        installation: &Installation,
    ) -> anyhow::Result<()> {
        let mut objects = chart::render(self, record, installation)?;
        objects.sort_by_key(|object| {
            ["NetworkPolicy", "Secret", "Pod"]
                .iter()
                .position(|kind| object["kind"] == *kind)
        });
        let [policy, secret, pods @ ..] = objects.as_mut_slice() else {
            bail!("the committee chart gave no pods")
        };
        policy["metadata"]["ownerReferences"] =
            self.identity.metadata("")["ownerReferences"].take();
        let policy = self.cluster.create(policy).await?;
        let owner = json!([{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "name": policy.name_any(), "uid": policy.uid()}]);
        // The policy owns the Secret, so that the runner needs no right to read or delete Secrets.
        // It owns the pods, since EKS applies no policy to a pod without an owner.
        for object in pods.iter_mut().chain([&mut *secret]) {
            object["metadata"]["ownerReferences"] = owner.clone();
        }
        self.cluster.create(secret).await?;
        let created = stream::iter(pods.iter())
            .map(|pod| self.cluster.create(pod))
            .buffer_unordered(CALLS_AT_ONCE);
        created.try_for_each(async |_| Ok(())).await
    }

    /// Why some validator has no node, in the words of the scheduler and of any autoscaler.
    pub(super) async fn lack_of_room(&self) -> anyhow::Result<Option<String>> {
        let mut unscheduled = Vec::new();
        for (_, pod) in self.pods().await? {
            if let Health::Unscheduled(reason) = health::of(&pod, false) {
                unscheduled.push((pod, reason));
            }
        }
        let Some((pod, reason)) = unscheduled.first() else {
            return Ok(None);
        };
        let site = self
            .cluster
            .site
            .as_ref()
            .map_or(String::new(), |site| format!(" in {site}"));
        let mut text = format!(
            "{} of {} validators{site} found no node. {reason}",
            unscheduled.len(),
            self.members.len()
        );

        let api: Api<Event> = Api::namespaced(self.cluster.client.clone(), &self.cluster.namespace);
        let selector = format!(
            "involvedObject.name={},reason!=FailedScheduling",
            pod.name_any()
        );
        let mut events = api
            .list(&ListParams::default().fields(&selector))
            .await?
            .items;
        events.sort_by_key(|event| event.last_timestamp.clone());
        // The last event may only say that the autoscaler is backing off, and the one before it
        // why.
        let last_two = events.split_off(events.len().saturating_sub(2));
        for Event {
            reason, message, ..
        } in last_two
        {
            text += &format!(
                " The autoscaler says {}: {:.400}",
                reason.unwrap_or_default(),
                message.unwrap_or_default()
            );
        }
        Ok(Some(text))
    }

    /// The last line that a container wrote, before its restart if it had one.
    pub(super) async fn last_log_line(&self, pod: &Pod, container: String) -> Option<String> {
        for previous in [true, false] {
            let wanted = LogParams {
                container: Some(container.clone()),
                previous,
                tail_lines: Some(1),
                limit_bytes: Some(300),
                ..Default::default()
            };
            let line = self
                .cluster
                .pod_api()
                .logs(&pod.name_any(), &wanted)
                .await
                .unwrap_or_default();
            if !line.trim().is_empty() {
                return Some(line.trim().into());
            }
        }
        None
    }

    /// Saves each container's log. A log that cannot be read, as of a pod that never started, is
    /// saved empty.
    pub async fn save_logs(&self, folder: &Path) -> anyhow::Result<()> {
        std::fs::create_dir_all(folder)?;
        let pods = self.pods().await?;
        let logs = pods.iter().flat_map(|(index, pod)| {
            health::containers(pod).map(move |container| (index, pod, container))
        });
        let saved = stream::iter(logs).map(async |(index, pod, container)| {
            let mut text = String::new();
            for previous in [true, false] {
                if previous && container.restart_count <= 0 {
                    continue;
                }
                let wanted = LogParams {
                    container: Some(container.name.clone()),
                    previous,
                    limit_bytes: Some(MAX_LOG_BYTES),
                    ..Default::default()
                };
                text += &self
                    .cluster
                    .pod_api()
                    .logs(&pod.name_any(), &wanted)
                    .await
                    .unwrap_or_default();
            }
            std::fs::write(folder.join(format!("{}-{index}.log", container.name)), text)
        });
        Ok(saved.buffer_unordered(CALLS_AT_ONCE).try_collect().await?)
    }
}
