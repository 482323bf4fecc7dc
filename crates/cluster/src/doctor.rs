//! Checks a cluster for everything that a run needs, and says how to mend what is missing.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::{Api, api::PostParams};
use quorumbench_experiment::results::{Measurement, Run, Status};
use quorumbench_runner::archive;
use serde_json::{Value, json};

use crate::{
    Cluster,
    client::{if_found, tidy, wait},
    kinds::{CLAIM, DEPLOYMENT, EXPERIMENT, Kind, NETWORK_CHAOS, PLATFORM, WORKFLOW, WORKFLOW_TEMPLATE},
    nightly, volume,
    workflow::{self, Phase, Request},
};

const INSTALL: &str = "run `make install`, or name the namespace that has it with --namespace";
const ARGO_PATIENCE: Duration = Duration::from_secs(60);
const CANARY_PATIENCE: Duration = Duration::from_secs(900);

/// Only its second case needs netem and the shaper.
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

pub struct Finding {
    pub subject: &'static str,
    /// Whether no experiment can run without it.
    pub is_vital: bool,
    /// What is wrong, and how to mend it.
    pub trouble: Option<String>,
}

/// With `canary`, also runs a short experiment, since Chaos Mesh shows what it cannot do only when asked to.
pub async fn examine(cluster: &Cluster, canary: bool, tell: &mut impl FnMut(Finding)) {
    let mut note = |subject, is_vital, outcome: anyhow::Result<()>| {
        let trouble = outcome.err().map(|error| format!("{:#}", tidy(error)));
        let is_fine = trouble.is_none();
        tell(Finding { subject, is_vital, trouble });
        is_fine
    };
    let reached = cluster.client.apiserver_version().await.map(drop);
    if !note("the API server answers", true, reached.context("check `kubectl cluster-info`")) {
        return;
    }
    let mut ready = note("you may submit workflows and read results", true, permissions(cluster).await);
    ready &= note("Argo Workflows is installed", true, served(cluster, WORKFLOW, "run `make install ARGO=on`").await);
    ready &=
        note("the workflow template is installed", true, object(cluster, WORKFLOW_TEMPLATE, PLATFORM).await.map(drop));
    ready &= note("the results volume is bound", true, volume_is_bound(cluster).await);
    ready &= note("the controller runs", true, controller_runs(cluster).await);
    let listed = volume::list(cluster).await.map(drop).context("`kubectl port-forward` must work on this cluster");
    ready &= note("results can be fetched", true, listed);
    if ready {
        note("the hub reaches any other clusters", false, spokes_answer(cluster).await);
    }
    let without_crd = "`kubectl apply` of a manifest needs it; set the chart's crd.install";
    note("the Experiment CRD is installed", false, served(cluster, EXPERIMENT, without_crd).await);
    let without_chaos = "faults and loss need it; run `make install CHAOS_MESH=on`";
    let has_chaos = note("Chaos Mesh is installed", false, served(cluster, NETWORK_CHAOS, without_chaos).await);
    note("the nightly's manifest is sound", false, nightly::check_manifest(cluster).await);
    if ready && canary {
        let subject =
            if has_chaos { "a committee commits through a partition and a crash" } else { "a committee commits" };
        let runs = match run_canary(cluster, has_chaos).await {
            Ok(runs) => runs,
            Err(error) => {
                note(subject, true, Err(error));
                return;
            }
        };
        if note(subject, true, committed(runs.first()).map(drop)) && has_chaos {
            note("Chaos Mesh can delay packets", false, delayed_by_chaos_mesh(runs.get(1)));
        }
    }
}

fn committed(run: Option<&Run>) -> anyhow::Result<&Measurement> {
    let measurement = &run.context("the run left no result")?.measurement;
    ensure!(measurement.status > Status::Stalled, "{}", measurement.reason.as_deref().unwrap_or_default());
    Ok(measurement)
}

fn delayed_by_chaos_mesh(run: Option<&Run>) -> anyhow::Result<()> {
    match committed(run)?.network.as_ref().and_then(|network| network.emulator_reason.as_ref()) {
        Some(reason) => bail!("`auto` means the built-in emulator, without loss, since {reason}"),
        None => Ok(()),
    }
}

async fn served(cluster: &Cluster, kind: Kind, advice: &str) -> anyhow::Result<()> {
    ensure!(cluster.serves(kind).await?, "the cluster does not know {}.{}; {advice}", kind.plural, kind.group);
    Ok(())
}

async fn object(cluster: &Cluster, kind: Kind, name: &str) -> anyhow::Result<Value> {
    let found = if_found(cluster.api(kind).get(name).await)?;
    Ok(found.with_context(|| format!("namespace {} has no {} {name}; {INSTALL}", cluster.namespace, kind.name))?.data)
}

async fn permissions(cluster: &Cluster) -> anyhow::Result<()> {
    let workflows = ["create", "get", "patch"].map(|verb| (verb, WORKFLOW.group, WORKFLOW.plural, ""));
    for (verb, group, resource, subresource) in workflows.into_iter().chain([("get", "", "pods", "portforward")]) {
        let wanted = json!({"namespace": cluster.namespace, "verb": verb, "group": group, "resource": resource, "subresource": subresource});
        let review: SelfSubjectAccessReview = serde_json::from_value(json!({"spec": {"resourceAttributes": wanted}}))?;
        let review = Api::all(cluster.client.clone()).create(&PostParams::default(), &review).await?;
        ensure!(
            review.status.is_some_and(|status| status.allowed),
            "you may not {verb} {resource} {subresource}; have the Role quorumbench-user bound to you"
        );
    }
    Ok(())
}

async fn spokes_answer(cluster: &Cluster) -> anyhow::Result<()> {
    let troubles = volume::cluster_troubles(cluster).await?;
    ensure!(troubles.is_empty(), "{}; run `make cloud-up` again", troubles.join("; "));
    Ok(())
}

async fn volume_is_bound(cluster: &Cluster) -> anyhow::Result<()> {
    let volumes = object(cluster, DEPLOYMENT, PLATFORM).await?["spec"]["template"]["spec"]["volumes"].take();
    let claim = volumes[0]["persistentVolumeClaim"]["claimName"].as_str().unwrap_or_default();
    let is_bound = object(cluster, CLAIM, claim).await?["status"]["phase"] == "Bound";
    ensure!(
        is_bound,
        "claim {claim} is not bound; give the cluster a default StorageClass, or set the chart's results.storageClass"
    );
    Ok(())
}

async fn controller_runs(cluster: &Cluster) -> anyhow::Result<()> {
    let is_ready = object(cluster, DEPLOYMENT, PLATFORM).await?["status"]["availableReplicas"] == 1;
    let namespace = &cluster.namespace;
    ensure!(
        is_ready,
        "see `kubectl -n {namespace} describe pods`; the nodes must be able to pull the images from `make push`"
    );
    Ok(())
}

async fn run_canary(cluster: &Cluster, has_chaos: bool) -> anyhow::Result<Vec<Run>> {
    let sets = if has_chaos { Vec::new() } else { vec!["cases=[{network: {rtt: 20ms}}]".into()] };
    let name = Request { manifest: CANARY.into(), sets, ..Request::default() }.submit(cluster, "doctor").await?;
    let ended = async {
        let reaches = async |patience, wanted: fn(Phase) -> bool| {
            wait(patience, async || Ok(wanted(workflow::phase(cluster, &name).await?))).await
        };
        let taken = reaches(ARGO_PATIENCE, |phase| phase != Phase::New).await?;
        ensure!(
            taken,
            "Argo did not take the workflow; its controller must run, and watch namespace {}",
            cluster.namespace
        );
        let started = reaches(ARGO_PATIENCE, |phase| phase != Phase::Queued).await?;
        ensure!(started, "another experiment has the cluster; try again later, or use --quick");
        ensure!(
            reaches(CANARY_PATIENCE, Phase::is_final).await?,
            "workflow {name} did not end; see `kubectl -n {} get events`",
            cluster.namespace
        );
        // A run that failed has its own reason. Without any run, the workflow has it.
        let folder = tempfile::tempdir()?;
        let is_stored = volume::download(cluster, &name, folder.path()).await?;
        let runs = if is_stored { archive::read(folder.path())?.runs } else { Vec::new() };
        ensure!(!runs.is_empty(), "{}", workflow::failure(cluster, &name).await?);
        Ok(runs)
    };
    let ended = ended.await;
    workflow::delete(cluster, &name).await?;
    ended
}
