//! Removes committees: chaos first, then pods, each within a bounded time.

use std::{collections::BTreeSet, time::Duration};

use anyhow::ensure;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams},
};

use crate::{
    Cluster, chaos,
    client::{if_found, poll_until},
    kinds::{NETWORK_CHAOS, NETWORK_POLICY, POD, POD_CHAOS, WORKFLOW_LABEL},
    workflow,
};

const POD_TIMEOUT: Duration = Duration::from_secs(60);

/// Removes all that `labels` select. The token's Secret goes with the NetworkPolicy, which owns it.
pub(crate) async fn sweep(cluster: &Cluster, labels: &str) -> anyhow::Result<()> {
    let chaos_cleared = chaos::clear(cluster, labels).await;
    let selected = ListParams::default().labels(labels);
    let pods = cluster.api(POD);
    let are_gone = async || Ok(pods.list_metadata(&selected).await?.items.is_empty());
    pods.delete_collection(&DeleteParams::default(), &selected)
        .await?;
    if !poll_until(POD_TIMEOUT, are_gone).await? {
        // Their node is down, most likely.
        pods.delete_collection(&DeleteParams::default().grace_period(0), &selected)
            .await?;
        ensure!(
            poll_until(POD_TIMEOUT, are_gone).await?,
            "pods with {labels} would not go"
        );
    }
    cluster
        .api(NETWORK_POLICY)
        .delete_collection(&DeleteParams::background(), &selected)
        .await?;
    chaos_cleared
}

/// Removes the committees of workflows that have ended or gone. Argo runs no exit handler for a
/// workflow that is terminated or deleted.
pub(crate) async fn sweep_orphans(cluster: &Cluster, hub: &Cluster) -> anyhow::Result<()> {
    let mut owners = BTreeSet::new();
    for kind in [POD, NETWORK_POLICY, NETWORK_CHAOS, POD_CHAOS] {
        let labelled = ListParams::default().labels(WORKFLOW_LABEL);
        let objects = if_found(cluster.api(kind).list_metadata(&labelled).await)?;
        owners.extend(
            objects
                .into_iter()
                .flatten()
                .filter_map(|object| object.labels().get(WORKFLOW_LABEL).cloned()),
        );
    }
    if owners.is_empty() {
        return Ok(());
    }
    // Workflows are listed after the objects, so that a new workflow cannot be missing from the
    // list.
    for live in workflow::list(hub, "")
        .await?
        .iter()
        .filter(|workflow| !workflow.phase.is_final())
    {
        owners.remove(&live.uid);
    }
    for uid in owners {
        tracing::info!("removing what workflow {uid} left");
        sweep(cluster, &format!("{WORKFLOW_LABEL}={uid}")).await?;
    }
    Ok(())
}
