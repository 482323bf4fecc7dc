//! Turns each `Experiment` into a workflow, and reports back. It remembers nothing, so a restart
//! loses nothing.

mod decisions;
mod events;
mod queue;
pub(crate) mod status;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use decisions::Step;
use futures::future::join_all;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
};
use queue::Queue;
use quorumbench_cloud::Cloud;
use quorumbench_spec::manifest::{API_VERSION, KIND};
use serde_json::json;
use status::ExperimentStatus;

use crate::{
    Cluster,
    client::if_found,
    emulator::Emulators,
    kinds::EXPERIMENT,
    nightly::Schedule,
    sweep::sweep_orphans,
    volume::Progress,
    workflow::{self, Request},
};

/// An owner reference cannot cross namespaces, so this label ties a workflow to its Experiment.
const EXPERIMENT_LABEL: &str = "quorumbench.io/experiment-uid";
const PERIOD: Duration = Duration::from_secs(2);
/// Spokes are polled less often, since traffic between regions is billed.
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
    /// Runs the controller's loops, and never returns.
    pub async fn run(&self) {
        let hub = &self.cluster;
        let sweep = async |cluster: &Cluster| {
            sweep_orphans(cluster, hub)
                .await
                .map_err(|error| cluster.add_site_to(error))
        };
        let queue = Queue::default();
        tokio::join!(
            repeat(PERIOD, async || self.reconcile_all().await),
            repeat(PERIOD, async || queue.end_stopped(hub).await),
            repeat(PERIOD, async || self.schedule.refresh(hub).await),
            repeat(PERIOD, async || sweep(hub).await),
            join_all(
                self.spokes
                    .iter()
                    .map(async |spoke| repeat(SPOKE_PERIOD, async || sweep(spoke).await).await)
            ),
        );
    }

    async fn reconcile_all(&self) -> anyhow::Result<()> {
        let api = if self.all_namespaces {
            Api::all_with(self.cluster.client.clone(), &EXPERIMENT.resource())
        } else {
            self.cluster.api(EXPERIMENT)
        };
        let experiments = if_found(api.list(&ListParams::default()).await)?;
        let workflows = workflow::list(&self.cluster, EXPERIMENT_LABEL).await?;
        let mut unclaimed: HashMap<_, _> = workflows
            .into_iter()
            .map(|workflow| (workflow.name, workflow.phase))
            .collect();
        let mut experiments: Vec<_> = experiments.into_iter().flatten().collect();
        // Argo runs workflows in the order of their creation, so the oldest Experiment goes first.
        experiments.sort_by_key(|experiment| experiment.creation_timestamp());
        for experiment in experiments
            .iter()
            .filter(|experiment| experiment.metadata.deletion_timestamp.is_none())
        {
            let name = workflow_name(experiment);
            if let Err(error) = self
                .reconcile(experiment, &name, unclaimed.remove(&name))
                .await
            {
                tracing::warn!("experiment {}: {error:#}", experiment.name_any());
            }
        }
        for name in unclaimed.keys() {
            tracing::info!("deleting workflow {name}, whose experiment was deleted or changed");
            workflow::delete(&self.cluster, name).await?;
        }
        Ok(())
    }

    /// `name` is the name of the Experiment's workflow, and `listed` its phase if it exists.
    async fn reconcile(
        &self,
        experiment: &DynamicObject,
        name: &str,
        listed: Option<workflow::Phase>,
    ) -> anyhow::Result<()> {
        let old: ExperimentStatus =
            serde_json::from_value(experiment.data["status"].clone()).unwrap_or_default();
        let observed_generation = experiment.metadata.generation;
        let (mut status, progress) = match decisions::next_step(&old, observed_generation, listed) {
            Step::Leave => return Ok(()),
            Step::Start => {
                let mut status = self.start(experiment, name).await;
                status.observed_generation = observed_generation;
                (status, None)
            }
            Step::Follow => self.follow(name, listed, old.clone()).await?,
        };
        status.conclude(progress.as_ref(), &old);
        if status == old {
            return Ok(());
        }
        let namespace = experiment.namespace().unwrap_or_default();
        let home = Cluster {
            namespace,
            ..self.cluster.clone()
        };
        let api = home.api(EXPERIMENT);
        let patch = Patch::Merge(json!({"status": status}));
        if_found(
            api.patch_status(&experiment.name_any(), &PatchParams::default(), &patch)
                .await,
        )?;
        let last_run = progress.as_ref().and_then(|it| it.last_run.as_ref());
        for announcement in events::between(&old, &status, last_run) {
            events::publish(&self.cluster.client, experiment, announcement).await?;
        }
        Ok(())
    }

    async fn start(&self, experiment: &DynamicObject, name: &str) -> ExperimentStatus {
        let manifest = json!({
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": experiment.name_any()},
            "spec": experiment.data["spec"],
        });
        let request = Request {
            manifest: manifest.to_string(),
            ..Request::default()
        };
        let plan = match decisions::check(&request) {
            Ok(plan) => plan,
            Err(invalid) => return *invalid,
        };
        let labels = json!({EXPERIMENT_LABEL: experiment.uid()});
        let created = request.create(&self.cluster, name, labels).await;
        let mut status = decisions::started(&plan, name, created);
        if !plan.is_simulated {
            let fallback = Emulators::whole(self.cloud.as_ref()).fallback(&plan.cells);
            status.warnings.extend(fallback);
        }
        status
    }

    async fn follow(
        &self,
        name: &str,
        listed: Option<workflow::Phase>,
        status: ExperimentStatus,
    ) -> anyhow::Result<(ExperimentStatus, Option<Progress>)> {
        // A list has labels alone, which do not tell whether a workflow that has ended ever ran.
        let phase = match listed {
            Some(phase) if !phase.is_final() => phase,
            _ => workflow::phase(&self.cluster, name).await?,
        };
        let failure = match phase {
            workflow::Phase::Failed => Some(workflow::failure(&self.cluster, name).await?),
            _ => None,
        };
        // Read after the phase, so that a workflow that has ended has all its runs in it.
        let progress = Progress::read(&self.volume.join(name));
        let status = decisions::followed(status, phase, failure, progress.as_ref());
        Ok((status, progress))
    }
}

async fn repeat(period: Duration, work: impl AsyncFn() -> anyhow::Result<()>) {
    loop {
        if let Err(error) = work().await {
            tracing::warn!("{error:#}");
        }
        tokio::time::sleep(period).await;
    }
}

/// The name stays the same while the spec does, so that a restarted controller creates no second
/// workflow.
fn workflow_name(experiment: &DynamicObject) -> String {
    let identity = format!(
        "{:?} {:?}",
        experiment.uid(),
        experiment.metadata.generation
    );
    workflow::name_for(&experiment.name_any(), &identity)
}
