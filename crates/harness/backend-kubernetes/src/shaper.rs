//! The shaper's process on one node: a thread for each validator's pod that asks for it.

use std::{
    collections::HashMap,
    net::IpAddr,
    path::Path,
    thread::{self, JoinHandle},
    time::Duration,
};

use futures::TryStreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{
    ResourceExt,
    api::{WatchEvent, WatchParams},
};
use quorumbench_shaper::{ANNOTATION, Needs, shape_pod};

use crate::{Cluster, kinds::TRIAL_LABEL, simplify_error};

/// How long one watch lasts, which is less than the client's timeout for a silent connection.
const WATCH_SECONDS: u32 = 100;

/// The thread that shapes each pod, by the pod's uid.
type Threads = HashMap<String, JoinHandle<()>>;

/// `namespaces` is the folder in which the node keeps its pods' network namespaces.
pub async fn run(cluster: &Cluster, node: &str, namespaces: &Path) -> ! {
    let mut threads = Threads::new();
    loop {
        if let Err(error) = watch(cluster, node, namespaces, &mut threads).await {
            tracing::warn!("watching pods: {:#}", simplify_error(error));
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    }
}

async fn watch(
    cluster: &Cluster,
    node: &str,
    namespaces: &Path,
    threads: &mut Threads,
) -> anyhow::Result<()> {
    let selected = WatchParams::default()
        .labels(TRIAL_LABEL)
        .fields(&format!("spec.nodeName={node}"))
        .timeout(WATCH_SECONDS);
    // From version 0, a watch begins with the pods that are there already.
    let mut events = std::pin::pin!(cluster.pod_api().watch(&selected, "0").await?);
    while let Some(event) = events.try_next().await? {
        let (WatchEvent::Added(pod) | WatchEvent::Modified(pod)) = event else {
            continue;
        };
        let Some((address, needs)) = request_of(&pod) else {
            continue;
        };
        threads.retain(|_, thread| !thread.is_finished());
        threads
            .entry(pod.uid().unwrap_or_default())
            .or_insert_with(|| {
                let namespaces = namespaces.to_owned();
                thread::spawn(move || {
                    if let Err(error) = shape_pod(&namespaces, address, needs) {
                        tracing::warn!("pod {}: {error:#}", pod.name_any());
                    }
                })
            });
    }
    Ok(())
}

/// The address and the needs of a pod that asks to be shaped.
fn request_of(pod: &Pod) -> Option<(IpAddr, Needs)> {
    // Shaping a pod on the host's network would shape the whole node.
    let is_on_host = pod.spec.as_ref()?.host_network == Some(true);
    if is_on_host || pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let address = pod.status.as_ref()?.pod_ip.as_ref()?.parse().ok()?;
    let needs = serde_json::from_str(pod.annotations().get(ANNOTATION)?).ok()?;
    Some((address, needs))
}
