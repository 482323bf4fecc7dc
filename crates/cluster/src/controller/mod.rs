//! Turns each `Experiment` into a workflow, and reports back. It remembers nothing, so a restart loses nothing.

mod events;
mod queue;
mod status;

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use futures::future::join_all;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
};
use queue::Queue;
use quorumbench_experiment::{
    cloud::Cloud,
    manifest::{API_VERSION, KIND},
    plan::Plan,
};
use serde_json::json;
use status::{Phase, Status};

use crate::{
    Cluster,
    client::if_found,
    kinds::EXPERIMENT,
    limits,
    nightly::Schedule,
    sweep::sweep_orphans,
    volume::Progress,
    workflow::{self, Request},
};

/// An owner reference cannot cross namespaces, so this label ties a workflow to its Experiment.
const EXPERIMENT_LABEL: &str = "quorumbench.io/experiment-uid";
const PERIOD: Duration = Duration::from_secs(2);
/// Traffic between regions is billed.
const SPOKE_PERIOD: Duration = Duration::from_secs(10);

pub struct Controller {
    pub cluster: Cluster,
    /// The other clusters of a cloud.
    pub spokes: Vec<Cluster>,
    pub cloud: Option<Cloud>,
    pub volume: PathBuf,
    /// Whether to take Experiments from everywhere, or from the cluster's one namespace.
    pub all_namespaces: bool,
    pub schedule: Arc<Schedule>,
}

impl Controller {
    /// Never returns.
    pub async fn run(&self) {
        let hub = &self.cluster;
        let sweep = async |cluster: &Cluster| sweep_orphans(cluster, hub).await.map_err(|error| cluster.blame(error));
        let queue = Queue::default();
        tokio::join!(
            repeat(PERIOD, async || self.reconcile_all().await),
            repeat(PERIOD, async || queue.end_stopped(hub).await),
            repeat(PERIOD, async || self.schedule.refresh(hub).await),
            repeat(PERIOD, async || sweep(hub).await),
            join_all(self.spokes.iter().map(async |spoke| repeat(SPOKE_PERIOD, async || sweep(spoke).await).await)),
        );
    }

    async fn reconcile_all(&self) -> anyhow::Result<()> {
        let everywhere = || Api::all_with(self.cluster.client.clone(), &EXPERIMENT.resource());
        let api = if self.all_namespaces { everywhere() } else { self.cluster.api(EXPERIMENT) };
        let experiments = if_found(api.list(&ListParams::default()).await)?;
        let workflows = workflow::list(&self.cluster, EXPERIMENT_LABEL).await?;
        let mut unclaimed: HashMap<_, _> =
            workflows.into_iter().map(|workflow| (workflow.name, workflow.phase)).collect();
        let mut experiments: Vec<_> = experiments.into_iter().flatten().collect();
        // Argo serves its queue by age.
        experiments.sort_by_key(|experiment| experiment.creation_timestamp());
        for experiment in experiments.iter().filter(|experiment| experiment.metadata.deletion_timestamp.is_none()) {
            let name = workflow_name(experiment);
            if let Err(error) = self.reconcile(experiment, &name, unclaimed.remove(&name)).await {
                eprintln!("experiment {}: {error:#}", experiment.name_any());
            }
        }
        for name in unclaimed.keys() {
            eprintln!("deleting workflow {name}, whose experiment was deleted or changed");
            workflow::delete(&self.cluster, name).await?;
        }
        Ok(())
    }

    async fn reconcile(
        &self,
        experiment: &DynamicObject,
        name: &str,
        listed: Option<workflow::Phase>,
    ) -> anyhow::Result<()> {
        let old: Status = serde_json::from_value(experiment.data["status"].clone()).unwrap_or_default();
        let observed_generation = experiment.metadata.generation;
        let is_current = old.observed_generation == observed_generation;
        // A workflow that `argo retry` has revived is followed again.
        if is_current && old.phase.is_final() && listed.is_none_or(workflow::Phase::is_final) {
            return Ok(());
        }
        // Read after the phase, so that a workflow that has ended has all its runs in it.
        let phase = match listed {
            Some(phase) if !phase.is_final() => phase,
            _ => workflow::phase(&self.cluster, name).await?,
        };
        let progress = Progress::read(&self.volume.join(name));
        let mut status = match is_current && old.workflow.is_some() {
            true => self.follow(name, phase, progress.as_ref(), old.clone()).await?,
            false => Status { observed_generation, ..self.start(experiment, name).await },
        };
        status.conclude(progress.as_ref(), &old);
        if status == old {
            return Ok(());
        }
        let namespace = experiment.namespace().unwrap_or_default();
        let api = Cluster { namespace, ..self.cluster.clone() }.api(EXPERIMENT);
        let patch = Patch::Merge(json!({"status": status}));
        if_found(api.patch_status(&experiment.name_any(), &PatchParams::default(), &patch).await)?;
        for notice in events::between(&old, &status, progress.as_ref().and_then(|it| it.last_run.as_ref())) {
            events::publish(&self.cluster.client, experiment, notice).await?;
        }
        Ok(())
    }

    async fn start(&self, experiment: &DynamicObject, name: &str) -> Status {
        let manifest = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": experiment.name_any()}, "spec": experiment.data["spec"]});
        let request = Request { manifest: manifest.to_string(), ..Request::default() };
        let plan = match check(&request) {
            Ok(plan) => plan,
            Err(problems) => return Status { phase: Phase::Invalid, message: Some(problems), ..Status::default() },
        };
        let created = self
            .cluster
            .create(&request.object(json!({"name": name, "labels": {EXPERIMENT_LABEL: experiment.uid()}})))
            .await;
        Status {
            phase: Phase::Queued,
            runs: Some(format!("0/{}", plan.runs.len())),
            warnings: plan.warnings.iter().map(ToString::to_string).collect(),
            workflow: created.is_ok().then(|| name.into()),
            message: created.err().map(|error| format!("Cannot create its workflow yet: {error:#}")),
            ..Status::default()
        }
    }

    async fn follow(
        &self,
        name: &str,
        phase: workflow::Phase,
        progress: Option<&Progress>,
        mut status: Status,
    ) -> anyhow::Result<Status> {
        let (phase, message) = match phase {
            workflow::Phase::New => (
                Phase::Queued,
                "Waiting for Argo to take the workflow; if this lasts, run `quorumbench doctor`.".into(),
            ),
            workflow::Phase::Queued => (Phase::Queued, "Waiting for an earlier experiment to end.".into()),
            workflow::Phase::Running => (Phase::Running, activity(progress)),
            workflow::Phase::Succeeded => {
                let shortfall =
                    progress.and_then(|it| it.shortfall.as_ref()).map_or(String::new(), |it| format!("{it} "));
                (Phase::Succeeded, format!("{shortfall}Get the report with `quorumbench results fetch {name}`."))
            }
            workflow::Phase::Failed => (Phase::Failed, workflow::failure(&self.cluster, name).await?),
        };
        status.phase = phase;
        status.message = Some(message);
        progress.inspect(|progress| status.take_progress(progress));
        Ok(status)
    }
}

/// What a running workflow is doing.
fn activity(progress: Option<&Progress>) -> String {
    match progress {
        None => "planning".into(),
        Some(Progress { current: Some(run), stage: Some(stage), .. }) => format!("{run}: {stage}"),
        Some(progress) if progress.done == progress.runs => "reporting".into(),
        Some(_) => "starting the next run".into(),
    }
}

async fn repeat(period: Duration, work: impl AsyncFn() -> anyhow::Result<()>) {
    loop {
        if let Err(error) = work().await {
            eprintln!("{error:#}");
        }
        tokio::time::sleep(period).await;
    }
}

/// The same for as long as the spec is, so that a restart creates no second workflow.
fn workflow_name(experiment: &DynamicObject) -> String {
    let identity = format!("{:?} {:?}", experiment.uid(), experiment.metadata.generation);
    format!("{}{:.8}", workflow::name_stem(&experiment.name_any()), blake3::hash(identity.as_bytes()).to_hex().as_str())
}

fn check(request: &Request) -> Result<Plan, String> {
    request.check_size().map_err(|error| error.to_string())?;
    let plan = Plan::from_yaml(&request.manifest, &[]);
    let plan = plan.map_err(|problems| problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))?;
    limits::refusal(&plan).map_or(Ok(plan), |(field, reason)| Err(format!("spec.{field}: {reason}")))
}
