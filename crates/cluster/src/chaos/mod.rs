//! Injects and removes Chaos Mesh objects. It accepts one that it cannot inject, and then never lets go of it.

mod objects;
mod shaper;

use std::{path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
pub(crate) use objects::Objects;
use quorumbench_runner::{RunRecord, api::Api, archive};
use serde_json::{Value, json};
pub(crate) use shaper::needs as shaper_needs;

use crate::{
    Cluster,
    client::{if_found, wait},
    committee::Identity,
    kinds::{Kind, NETWORK_CHAOS, POD_CHAOS},
};

const RECOVERY_PATIENCE: Duration = Duration::from_secs(15);
/// One failure may be a write that lost a race.
const FAILURES: usize = 3;

pub(crate) const MISSING: &str = "the cluster has no Chaos Mesh";

/// Chaos Mesh takes one pod at a time, and starts a process for each address.
pub(crate) fn patience(validators: usize) -> Duration {
    Duration::from_secs(30) + Duration::from_millis(30) * (validators * validators) as u32
}

/// Gives the committee the network that its spec asks for, and leaves the objects in `directory`.
pub(crate) async fn shape(
    cluster: &Cluster,
    identity: &Identity,
    record: &RunRecord,
    directory: &Path,
) -> anyhow::Result<()> {
    let spec = &record.run.parameters;
    let builder = Objects { identity, spec };
    let mut objects = builder.links();
    objects.extend(builder.upload());
    std::fs::create_dir_all(directory)?;
    archive::write(&directory.join("chaos.json"), &serde_json::to_vec_pretty(&objects)?)?;
    let Some(needs) = shaper::needs(spec) else { return inject(cluster, &objects, spec.validators).await };
    let sidecars = Api::generators(record)?;
    shaper::await_prepared(&sidecars, &cluster.namespace).await?;
    inject(cluster, &objects, spec.validators).await?;
    shaper::await_raised(&sidecars, needs).await
}

/// Creates the objects, and waits until they act on every pod that they select.
pub(crate) async fn inject(cluster: &Cluster, objects: &[Value], validators: usize) -> anyhow::Result<()> {
    for object in objects {
        cluster.create(object).await.context("check that Chaos Mesh's controller runs")?;
    }
    for object in objects {
        let (api, name) = (cluster.api(Kind::of(object)?), name(object));
        let is_injected = async || {
            let status = api.get(name).await?.data["status"].take();
            if let Some(message) = failure(&status) {
                bail!("{}", explain(message));
            }
            let mut conditions = status["conditions"].as_array().into_iter().flatten();
            Ok(conditions.any(|condition| condition["type"] == "AllInjected" && condition["status"] == "True"))
        };
        let patience = patience(validators);
        ensure!(
            wait(patience, is_injected).await?,
            "Chaos Mesh did not inject {name} in {patience:.0?}; check that its controller runs, and covers namespace {}",
            cluster.namespace
        );
    }
    Ok(())
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn failure(status: &Value) -> Option<&str> {
    let records = status["experiment"]["containerRecords"].as_array()?;
    records.iter().filter(|record| record["phase"] != "Injected").find_map(|record| {
        let failures = record["events"].as_array()?.iter().filter(|event| event["type"] == "Failed");
        let messages = failures.filter_map(|event| event["message"].as_str());
        messages.filter(|message| !message.contains("the object has been modified")).nth(FAILURES - 1)
    })
}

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
pub(crate) async fn recover(cluster: &Cluster, objects: &[Value], validators: usize) -> anyhow::Result<()> {
    for object in objects {
        if_found(cluster.api(Kind::of(object)?).delete(name(object), &DeleteParams::default()).await)?;
    }
    for object in objects {
        let (api, name) = (cluster.api(Kind::of(object)?), name(object));
        let is_gone = async || Ok(api.get_opt(name).await?.is_none());
        ensure!(wait(patience(validators), is_gone).await?, "Chaos Mesh did not end {name}");
    }
    Ok(())
}

/// Deletes all that `labels` select. What does not recover soon is released by force, which is
/// safe when the pods go next or the injection had failed.
pub(crate) async fn clear(cluster: &Cluster, labels: &str) -> anyhow::Result<()> {
    let selected = ListParams::default().labels(labels);
    for api in [NETWORK_CHAOS, POD_CHAOS].map(|kind| cluster.api(kind)) {
        if if_found(api.delete_collection(&DeleteParams::default(), &selected).await)?.is_none() {
            continue;
        }
        let start = tokio::time::Instant::now();
        let is_clear = async || {
            let left = api.list(&selected).await?.items;
            for object in &left {
                if start.elapsed() > RECOVERY_PATIENCE || failure(&object.data["status"]).is_some() {
                    let release = Patch::Merge(json!({"metadata": {"finalizers": null}}));
                    if_found(api.patch(&kube::ResourceExt::name_any(object), &PatchParams::default(), &release).await)?;
                }
            }
            Ok(left.is_empty())
        };
        ensure!(wait(3 * RECOVERY_PATIENCE, is_clear).await?, "chaos objects with {labels} would not go");
    }
    Ok(())
}
