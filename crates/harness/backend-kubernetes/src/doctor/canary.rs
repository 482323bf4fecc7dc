//! The short experiments that `doctor` runs.

use std::time::Duration;

use anyhow::{Context, ensure};
use quorumbench_cloud::Cloud;
use quorumbench_results::{Measurement, Run, RunStatus};
use quorumbench_runner::archive;
use serde_json::json;

use crate::{
    Cluster,
    client::poll_until,
    volume,
    workflow::{self, Phase, Request},
};

const ARGO_TIMEOUT: Duration = Duration::from_secs(60);
const CANARY_TIMEOUT: Duration = Duration::from_secs(1_500);

/// The manifest. Only its second case needs netem and the shaper.
const CANARY: &str = "
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: doctor}
spec:
  maxCost: 3
  protocol: {timeout: 1s}
  load: {rate: 100}
  cases:
    - network: {bandwidth: 50Mbit}
      faults: [{kind: partition, validators: 1, at: 1s, for: 1s}, {kind: crash, validators: 1, at: 3s, for: 1s}]
    - {network: {rtt: 100ms, bandwidth: 50Mbit}, duration: 2s}
  warmup: 1s
  duration: 8s
  repeats: 1
";

/// The outcome of one such experiment.
pub(super) struct Canary {
    runs: Vec<Run>,
    pub fence_gaps: Option<Vec<String>>,
    /// Why the workflow failed, which it may do even when every run went well.
    pub failure: Option<String>,
}

impl Canary {
    pub async fn in_the_hub(cluster: &Cluster, has_chaos: bool) -> anyhow::Result<Self> {
        let sets = if has_chaos {
            Vec::new()
        } else {
            vec!["cases=[{network: {rtt: 20ms}}]".into()]
        };
        Self::run(cluster, sets).await
    }

    pub async fn in_every_site(cluster: &Cluster, cloud: &Cloud) -> anyhow::Result<Self> {
        let sites: Vec<_> = cloud.clusters.iter().map(|cluster| &cluster.site).collect();
        let network = json!({"regions": sites, "emulator": "none"});
        let cases =
            json!([{"validators": sites.len().max(4), "network": network, "duration": "3s"}]);
        let sets = vec![
            format!("cases={cases}"),
            format!("maxCost={}", 3 * sites.len()),
        ];
        Self::run(cluster, sets).await
    }

    /// The measurement of the run at `index`. Fails unless that run committed.
    pub fn measurement(&self, index: usize) -> anyhow::Result<&Measurement> {
        let measurement = &self
            .runs
            .get(index)
            .context("the run left no result")?
            .measurement;
        ensure!(
            measurement.status > RunStatus::Stalled,
            "{}",
            measurement.reason.as_deref().unwrap_or_default()
        );
        Ok(measurement)
    }

    /// Fails unless the first run committed.
    pub fn committed(self) -> anyhow::Result<Self> {
        self.measurement(0)?;
        Ok(self)
    }

    pub fn has_only_good_runs(&self) -> bool {
        self.runs
            .iter()
            .all(|run| !run.measurement.status.is_failure())
    }

    async fn run(cluster: &Cluster, sets: Vec<String>) -> anyhow::Result<Self> {
        let request = Request {
            manifest: CANARY.into(),
            sets,
            ..Request::default()
        };
        let name = request.submit(cluster, "doctor").await?;
        let ended = Self::follow(cluster, &name).await;
        workflow::delete(cluster, &name).await?;
        ended
    }

    async fn follow(cluster: &Cluster, name: &str) -> anyhow::Result<Self> {
        let namespace = &cluster.namespace;
        let reaches = async |timeout, wanted: fn(Phase) -> bool| {
            poll_until(timeout, async || {
                Ok(wanted(workflow::phase(cluster, name).await?))
            })
            .await
        };
        let taken = reaches(ARGO_TIMEOUT, |phase| phase != Phase::New).await?;
        ensure!(
            taken,
            "Argo did not take the workflow; its controller must run, and watch namespace {namespace}"
        );
        let started = reaches(ARGO_TIMEOUT, |phase| phase != Phase::Queued).await?;
        ensure!(
            started,
            "another experiment has the cluster; try again later, or use --quick"
        );
        let ended = reaches(CANARY_TIMEOUT, Phase::is_final).await?;
        ensure!(
            ended,
            "workflow {name} did not end; see `kubectl -n {namespace} get events`"
        );

        let failure = match workflow::phase(cluster, name).await? {
            Phase::Failed => Some(workflow::failure(cluster, name).await?),
            _ => None,
        };
        let folder = tempfile::tempdir()?;
        let is_stored = volume::download(cluster, name, folder.path()).await?;
        let runs = if is_stored {
            archive::read(folder.path())?.runs
        } else {
            Vec::new()
        };
        // A run that failed has its own reason. Without any run, the workflow has it.
        ensure!(!runs.is_empty(), "{}", failure.unwrap_or_default());
        let fence_gaps = volume::progress(cluster, name)
            .await?
            .and_then(|progress| progress.fence_gaps);
        Ok(Self {
            runs,
            fence_gaps,
            failure,
        })
    }
}
