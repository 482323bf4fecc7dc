//! Removes committees: chaos first, then pods, each within a bounded time.

use std::{collections::BTreeSet, time::Duration};

use anyhow::ensure;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams},
};

use crate::{
    Cluster, chaos,
    client::{if_found, wait},
    kinds::{NETWORK_CHAOS, NETWORK_POLICY, POD, POD_CHAOS, WORKFLOW_LABEL},
    workflow,
};

const POD_PATIENCE: Duration = Duration::from_secs(60);

/// The token's Secret goes with the NetworkPolicy, which owns it.
pub(crate) async fn sweep(cluster: &Cluster, labels: &str) -> anyhow::Result<()> {
    let chaos_cleared = chaos::clear(cluster, labels).await;
    let selected = ListParams::default().labels(labels);
    let pods = cluster.api(POD);
    let are_gone = async || Ok(pods.list_metadata(&selected).await?.items.is_empty());
    pods.delete_collection(&DeleteParams::default(), &selected)
        .await?;
    if !wait(POD_PATIENCE, are_gone).await? {
        // Their node is down, most likely.
        pods.delete_collection(&DeleteParams::default().grace_period(0), &selected)
            .await?;
        ensure!(
            wait(POD_PATIENCE, are_gone).await?,
            "pods with {labels} would not go"
        );
    }
    cluster
        .api(NETWORK_POLICY)
        .delete_collection(&DeleteParams::background(), &selected)
        .await?;
    chaos_cleared
}

/// Argo runs no exit handler for a workflow that is terminated or deleted.
pub(crate) async fn sweep_orphans(cluster: &Cluster, hub: &Cluster) -> anyhow::Result<()> {
    let mut owners = BTreeSet::new();
    for kind in [POD, NETWORK_POLICY, NETWORK_CHAOS, POD_CHAOS] {
        let objects = if_found(
            cluster
                .api(kind)
                .list_metadata(&ListParams::default().labels(WORKFLOW_LABEL))
                .await,
        )?;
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
    // Listed second, so that it has the workflow of every object above.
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
