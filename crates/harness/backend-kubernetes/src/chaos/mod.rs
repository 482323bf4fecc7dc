//! Injects and removes Chaos Mesh objects. Chaos Mesh accepts an object that it cannot inject and
//! then never releases it, so every wait here has a timeout.

mod objects;
mod shaper;

use std::{path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
pub(crate) use objects::Objects;
use quorumbench_runner::{RunRecord, api::Api, archive};
use quorumbench_spec::Spec;
use serde_json::{Value, json};
pub(crate) use shaper::needs as shaper_needs;
use tokio::time::Instant;

use crate::{
    Cluster,
    client::{if_found, poll_until},
    committee::Identity,
    kinds::{Kind, NETWORK_CHAOS, POD_CHAOS},
    step_log::StepLog,
};

/// How long a deleted object may take to recover its pods before it is released by force.
const RECOVERY_TIMEOUT: Duration = Duration::from_secs(15);
/// Added for each object, since Chaos Mesh rebuilds all of a pod's queues for each one that touches
/// it.
const OBJECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The failed attempts on one pod at which to give up. One may be just a write that lost a race.
const MAX_FAILURES: usize = 3;

pub(crate) const MISSING: &str = "the cluster has no Chaos Mesh";

/// How long to wait for Chaos Mesh's daemon, which on a new node may start after the validator.
#[derive(Clone, Copy)]
pub(crate) struct DaemonWait<'a> {
    pub timeout: Duration,
    pub log: &'a StepLog,
}

/// How long Chaos Mesh may take over a committee. It grows with the square of the size, since Chaos
/// Mesh takes one pod at a time and starts a process for each address.
pub(crate) fn injection_timeout(validators: usize) -> Duration {
    Duration::from_secs(30) + Duration::from_millis(30) * (validators * validators) as u32
}

/// Gives the committee the network that its spec asks for, and leaves the objects in `directory`.
pub(crate) async fn shape(
    cluster: &Cluster,
    identity: &Identity,
    record: &RunRecord,
    directory: &Path,
    daemon_wait: DaemonWait<'_>,
) -> anyhow::Result<()> {
    let spec = &record.run.parameters;
    let builder = Objects { identity, spec };
    let mut objects = builder.links();
    objects.extend(builder.uploads());
    std::fs::create_dir_all(directory)?;
    archive::write(
        &directory.join("chaos.json"),
        &serde_json::to_vec_pretty(&objects)?,
    )?;
    // This future does nothing until it is awaited, after the shaper has prepared the pods.
    let injection = inject(cluster, &objects, spec.validators, Some(daemon_wait));
    let Some(needs) = shaper::needs(spec) else {
        return injection.await;
    };
    let sidecars = Api::generators(record)?;
    shaper::await_prepared(&sidecars, &cluster.namespace).await?;
    injection.await?;
    shaper::await_raised(&sidecars, needs).await
}

/// Cuts the committee off from an address that nobody has, so that a partition will find every
/// daemon running.
pub(crate) async fn rehearse(
    cluster: &Cluster,
    identity: &Identity,
    spec: &Spec,
    daemon_wait: DaemonWait<'_>,
) -> anyhow::Result<()> {
    let objects = [Objects { identity, spec }.rehearsal()];
    inject(cluster, &objects, spec.validators, Some(daemon_wait)).await?;
    recover(cluster, &objects, spec.validators).await
}

/// Creates the objects, and waits until they act on every pod that they select.
pub(crate) async fn inject(
    cluster: &Cluster,
    objects: &[Value],
    validators: usize,
    daemon_wait: Option<DaemonWait<'_>>,
) -> anyhow::Result<()> {
    for object in objects {
        cluster
            .create(object)
            .await
            .context("check that Chaos Mesh's controller runs")?;
    }
    let timeout = injection_timeout(validators) + OBJECT_TIMEOUT * objects.len() as u32;
    for object in objects {
        await_injected(cluster, object, timeout, daemon_wait).await?;
    }
    Ok(())
}

async fn await_injected(
    cluster: &Cluster,
    object: &Value,
    timeout: Duration,
    daemon_wait: Option<DaemonWait<'_>>,
) -> anyhow::Result<()> {
    let api = cluster.api(Kind::of(object)?);
    let name = name(object);
    let start = Instant::now();
    let mut deadline = start + timeout;
    let mut has_logged = false;
    let is_injected = async || {
        let status = api.get(name).await?.data["status"].take();
        if let Some(message) = failure(&status) {
            bail!("{}", explain(message));
        }
        if let Some(message) = absent_daemon(&status) {
            let Some(DaemonWait { log, .. }) =
                daemon_wait.filter(|it| start.elapsed() < it.timeout)
            else {
                bail!(
                    "Chaos Mesh's daemon does not run on every node; see the pods of its DaemonSet: {message:.250}"
                );
            };
            if !has_logged {
                has_logged = true;
                log.info(&format!("waiting for Chaos Mesh's daemon: {message:.250}"));
            }
            deadline = Instant::now() + timeout;
        }
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let is_injected =
            conditions.any(|it| it["type"] == "AllInjected" && it["status"] == "True");
        ensure!(
            is_injected || Instant::now() < deadline,
            "Chaos Mesh did not inject {name} in {timeout:.0?}; check that its controller runs, and covers namespace {}",
            cluster.namespace
        );
        Ok(is_injected)
    };
    poll_until(Duration::MAX, is_injected).await.map(drop)
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// For each pod that waits for injection, the messages of its failed attempts, oldest first.
fn failed_attempts(status: &Value) -> impl Iterator<Item = impl Iterator<Item = &str>> {
    let records = status["experiment"]["containerRecords"]
        .as_array()
        .into_iter()
        .flatten();
    records
        .filter(|record| record["phase"] != "Injected")
        .map(failure_messages)
}

/// The messages of one pod's failed attempts, without those of mere write conflicts.
fn failure_messages(record: &Value) -> impl Iterator<Item = &str> {
    let events = record["events"].as_array().into_iter().flatten();
    events
        .filter(|event| event["type"] == "Failed")
        .filter_map(|event| event["message"].as_str())
        .filter(|message| !message.contains("the object has been modified"))
}

/// The error of a pod whose injection has failed too often to hope for.
fn failure(status: &Value) -> Option<&str> {
    failed_attempts(status).find_map(|messages| {
        messages
            .filter(|message| !is_about_absent_daemon(message))
            .nth(MAX_FAILURES - 1)
    })
}

/// The error of a pod whose latest attempt failed for lack of a daemon on its node.
fn absent_daemon(status: &Value) -> Option<&str> {
    failed_attempts(status).find_map(|messages| {
        messages
            .last()
            .filter(|message| is_about_absent_daemon(message))
    })
}

/// Whether the message means that the daemon's pod has no address yet, or does not listen yet.
fn is_about_absent_daemon(message: &str) -> bool {
    message.contains("cannot find daemonIP") || message.contains("code = Unavailable")
}

/// Adds the likely cause and its remedy to an error from Chaos Mesh.
fn explain(message: &str) -> String {
    // What `tc` said is in Chaos Mesh's logs alone.
    let message = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let advice = if message.contains("unable to set tcs") {
        "add its queues, which most likely means that a node's kernel lacks netem \
         (it needs sch_netem, sch_prio, sch_sfq and sch_tbf, and ip_tables, iptable_filter, xt_set and xt_CLASSIFY)"
    } else {
        "act; check its daemon's runtime socket, and that the nodes have the modules ip_set, ip_set_hash_net, \
         ip_set_hash_netport, ip_set_list_set, ip_tables, iptable_filter and xt_set"
    };
    format!("Chaos Mesh could not {advice}: {message:.250}")
}

/// Deletes the objects, and waits until their pods have recovered.
pub(crate) async fn recover(
    cluster: &Cluster,
    objects: &[Value],
    validators: usize,
) -> anyhow::Result<()> {
    for object in objects {
        let api = cluster.api(Kind::of(object)?);
        if_found(api.delete(name(object), &DeleteParams::default()).await)?;
    }
    for object in objects {
        let api = cluster.api(Kind::of(object)?);
        let name = name(object);
        let is_gone = async || Ok(api.get_opt(name).await?.is_none());
        ensure!(
            poll_until(injection_timeout(validators), is_gone).await?,
            "Chaos Mesh did not end {name}"
        );
    }
    Ok(())
}

/// Deletes all that `labels` select. What does not recover soon is released by force, which is
/// safe when the pods go next or the injection had failed.
pub(crate) async fn clear(cluster: &Cluster, labels: &str) -> anyhow::Result<()> {
    let selected = ListParams::default().labels(labels);
    for api in [NETWORK_CHAOS, POD_CHAOS].map(|kind| cluster.api(kind)) {
        let deleted = api
            .delete_collection(&DeleteParams::default(), &selected)
            .await;
        let is_kind_installed = if_found(deleted)?.is_some();
        if !is_kind_installed {
            continue;
        }
        let start = Instant::now();
        let is_clear = async || {
            let left = api.list(&selected).await?.items;
            for object in &left {
                let status = &object.data["status"];
                let was_not_injected = failure(status).is_some() || absent_daemon(status).is_some();
                if start.elapsed() > RECOVERY_TIMEOUT || was_not_injected {
                    let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
                    let name = kube::ResourceExt::name_any(object);
                    if_found(api.patch(&name, &PatchParams::default(), &release).await)?;
                }
            }
            Ok(left.is_empty())
        };
        ensure!(
            poll_until(3 * RECOVERY_TIMEOUT, is_clear).await?,
            "chaos objects with {labels} would not go"
        );
    }
    Ok(())
}
