//! Argo Workflows made from the platform's template.

use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams},
};
use quorumbench_spec::{manifest::MAX_MANIFEST_BYTES, plan::Plan};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    Cluster,
    client::if_found,
    kinds::{PLATFORM, WORKFLOW, WORKFLOW_TEMPLATE},
    parameter::{self, MAX_INLINE_BYTES},
};

/// The workflow that a step belongs to.
#[derive(Clone, Default)]
pub struct Owner {
    pub name: String,
    pub uid: String,
}

/// What a workflow is to do.
#[derive(Default)]
pub struct Request {
    pub manifest: String,
    pub sets: Vec<String>,
    /// The name of stored results to add to.
    pub resume: Option<String>,
    pub entrypoint: Entrypoint,
}

#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Entrypoint {
    #[default]
    Experiment,
    /// Try the manifest's image against the contract, and run nothing else.
    Conform,
    /// Accept the night that `resume` names.
    Accept,
}

impl Request {
    pub fn check_size(&self) -> anyhow::Result<()> {
        ensure!(
            self.manifest.len() <= MAX_MANIFEST_BYTES,
            "with its files, a manifest for a cluster may have 1 MiB; split the experiment"
        );
        ensure!(
            self.sets.concat().len() <= MAX_INLINE_BYTES,
            "the `--set`s for a cluster may have 32 KiB; move them into the manifest"
        );
        Ok(())
    }

    pub(crate) fn plan(&self) -> anyhow::Result<Plan> {
        Plan::from_yaml(&self.manifest, &self.sets).map_err(|problems| {
            anyhow!(
                problems
                    .iter()
                    .map(|problem| problem.render("manifest"))
                    .collect::<Vec<_>>()
                    .join("\n")
            )
        })
    }

    /// Users' text goes in base64, in which Argo and Kubernetes find nothing to expand.
    fn object(&self, name: &str, labels: Value) -> Value {
        let parameters = [
            ("manifest", parameter::value(&self.manifest, name)),
            ("sets", BASE64_STANDARD.encode(json!(self.sets).to_string())),
            ("resume", self.resume.clone().unwrap_or_default()),
        ];
        let spec = json!({
            "workflowTemplateRef": {"name": PLATFORM},
            "entrypoint": self.entrypoint,
            "arguments": {"parameters": parameters.map(|(name, value)| json!({"name": name, "value": value}))},
        });
        json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "metadata": {"name": name, "labels": labels}, "spec": spec})
    }

    /// Creates the workflow, and the ConfigMap of a long manifest, unless they exist.
    pub(crate) async fn create(
        &self,
        cluster: &Cluster,
        name: &str,
        labels: Value,
    ) -> anyhow::Result<()> {
        let workflow = cluster.create(&self.object(name, labels)).await?;
        let owner = Owner {
            name: name.into(),
            uid: workflow.uid().unwrap_or_default(),
        };
        if let Some(config_map) = parameter::config_map(&self.manifest, &owner) {
            cluster.create(&config_map).await?;
        }
        Ok(())
    }

    /// Creates the workflow and returns its name, which starts with `stem`.
    pub async fn submit(&self, cluster: &Cluster, stem: &str) -> anyhow::Result<String> {
        self.check_size()?;
        let installed = if_found(cluster.api(WORKFLOW_TEMPLATE).get_metadata(PLATFORM).await)
            .context("reaching the cluster")?;
        ensure!(
            installed.is_some(),
            "quorumbench is not installed in namespace {}; run `make install`",
            cluster.namespace
        );
        let name = name_for(
            stem,
            &format!("{:?} {}", SystemTime::now(), std::process::id()),
        );
        let created = self.create(cluster, &name, json!({})).await;
        if created.is_err() {
            // A workflow without its ConfigMap could only fail.
            _ = delete(cluster, &name).await;
        }
        created.map(|()| name)
    }
}

/// A workflow's name, which fits the 63 characters of a label. `identity` tells it from the
/// experiment's other workflows.
pub(crate) fn name_for(experiment: &str, identity: &str) -> String {
    let stem = format!("{experiment:.40}");
    let hash = blake3::hash(identity.as_bytes()).to_hex();
    format!("{}-{:.8}", stem.trim_end_matches('-'), hash.as_str())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Argo has not looked at it.
    New,
    Queued,
    Running,
    Succeeded,
    Failed,
}

impl Phase {
    fn of(argo: Option<&str>) -> Self {
        match argo {
            None | Some("") => Self::New,
            Some("Pending") => Self::Queued,
            Some("Running") => Self::Running,
            Some("Succeeded") => Self::Succeeded,
            Some(_) => Self::Failed,
        }
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// What a workflow's metadata says about it.
pub(crate) struct Listed {
    pub name: String,
    pub uid: String,
    pub phase: Phase,
}

/// Reads metadata alone, since a workflow's status can have a megabyte.
pub(crate) async fn list(cluster: &Cluster, labels: &str) -> anyhow::Result<Vec<Listed>> {
    let workflows = cluster
        .api(WORKFLOW)
        .list_metadata(&ListParams::default().labels(labels))
        .await?;
    let listed = workflows.into_iter().map(|workflow| Listed {
        name: workflow.name_any(),
        uid: workflow.uid().unwrap_or_default(),
        phase: Phase::of(workflow.labels().get(PHASE_LABEL).map(String::as_str)),
    });
    Ok(listed.collect())
}

pub(crate) const PHASE_LABEL: &str = "workflows.argoproj.io/phase";
const NEVER_STARTED: &str = "Stopped before its turn came.";

/// Argo calls a workflow Succeeded that was terminated while it waited for its turn.
fn has_never_started(workflow: &Value) -> bool {
    let status = &workflow["status"];
    let mut nodes = status["nodes"]
        .as_object()
        .into_iter()
        .flat_map(|nodes| nodes.values());
    let has_run_a_step =
        !status["compressedNodes"].is_null() || nodes.any(|node| node["phase"] == "Succeeded");
    status["message"] == NEVER_STARTED || (status["phase"] == "Succeeded" && !has_run_a_step)
}

/// A workflow that was deleted, or stopped before it started, has failed.
pub async fn phase(cluster: &Cluster, name: &str) -> anyhow::Result<Phase> {
    let api = cluster.api(WORKFLOW);
    let Some(workflow) = api.get_metadata_opt(name).await? else {
        return Ok(Phase::Failed);
    };
    let phase = Phase::of(workflow.labels().get(PHASE_LABEL).map(String::as_str));
    if phase == Phase::Succeeded {
        // Only the whole object tells whether it ever ran.
        let whole = api.get_opt(name).await?;
        if whole.is_none_or(|it| has_never_started(&it.data)) {
            return Ok(Phase::Failed);
        }
    }
    Ok(phase)
}

pub async fn await_end(cluster: &Cluster, name: &str) -> anyhow::Result<Phase> {
    loop {
        match phase(cluster, name).await? {
            phase if phase.is_final() => return Ok(phase),
            _ => tokio::time::sleep(Duration::from_secs(1)).await,
        }
    }
}

/// Why a workflow failed: the message of its last failed step or else, as when it was stopped, its
/// own.
pub async fn failure(cluster: &Cluster, name: &str) -> anyhow::Result<String> {
    let Some(workflow) = cluster.api(WORKFLOW).get_opt(name).await? else {
        return Ok(format!("workflow {name} was deleted"));
    };
    if has_never_started(&workflow.data) {
        return Ok(NEVER_STARTED.into());
    }
    let status = &workflow.data["status"];
    let nodes = status["nodes"]
        .as_object()
        .into_iter()
        .flat_map(|nodes| nodes.values());
    let failed = nodes
        .filter(|node| node["type"] == "Pod" && Phase::of(node["phase"].as_str()) == Phase::Failed);
    let was_stopped = !workflow.data["spec"]["shutdown"].is_null();
    let last = if was_stopped {
        None
    } else {
        failed.max_by_key(|node| node["startedAt"].as_str())
    };
    let message = last.unwrap_or(status)["message"]
        .as_str()
        .unwrap_or("the workflow failed");
    // Argo puts the exit code in front of the step's own message.
    let own_words = message
        .strip_prefix("main: Error (exit code ")
        .and_then(|rest| rest.split_once("): "));
    Ok(own_words.map_or(message, |(_, words)| words).trim().into())
}

/// Ends a workflow through its exit handler. The controller ends one that still waits for its turn.
pub async fn stop(cluster: &Cluster, name: &str) -> anyhow::Result<()> {
    patch(cluster, name, json!({"spec": {"shutdown": "Stop"}})).await
}

pub(crate) async fn terminate(cluster: &Cluster, name: &str) -> anyhow::Result<()> {
    patch(cluster, name, json!({"spec": {"shutdown": "Terminate"}})).await
}

pub(crate) async fn mark_never_started(cluster: &Cluster, name: &str) -> anyhow::Result<()> {
    let failed = json!({
        "metadata": {"labels": {PHASE_LABEL: "Failed"}},
        "status": {"phase": "Failed", "message": NEVER_STARTED},
    });
    patch(cluster, name, failed).await
}

async fn patch(cluster: &Cluster, name: &str, change: Value) -> anyhow::Result<()> {
    if_found(
        cluster
            .api(WORKFLOW)
            .patch(name, &PatchParams::default(), &Patch::Merge(change))
            .await,
    )?;
    Ok(())
}

pub(crate) async fn delete(cluster: &Cluster, name: &str) -> anyhow::Result<()> {
    if_found(
        cluster
            .api(WORKFLOW)
            .delete(name, &DeleteParams::background())
            .await,
    )?;
    Ok(())
}
