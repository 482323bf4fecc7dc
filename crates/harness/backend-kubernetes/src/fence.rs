//! Tests whether the NetworkPolicies hold. A cluster accepts them even where nothing enforces them.

use std::net::SocketAddr;

use anyhow::Context;
use futures::future::try_join_all;
use quorumbench_runner::{RunRecord, api::Api};
use tokio::net::{TcpListener, TcpStream};

use crate::{
    Kubernetes,
    kinds::{CONTROLLER_PODS, METRICS_PORT},
};

/// A line for each thing that a validator of the running committee reaches and should not.
pub(crate) async fn find_gaps(
    backend: &Kubernetes,
    record: &RunRecord,
) -> anyhow::Result<Vec<String>> {
    let controllers = backend.clusters[0].pods(CONTROLLER_PODS).await?;
    let controller = controllers
        .iter()
        .find_map(|pod| pod.status.as_ref()?.pod_ip.as_ref());
    let controller = controller.context("the controller has no address")?;
    let metrics = SocketAddr::new(controller.parse()?, METRICS_PORT);
    // No policy guards this port of the step's pod, so only the validator's egress rules can block
    // it.
    let own_address = TcpStream::connect(record.deployed()?.generators[0].control)
        .await?
        .local_addr()?
        .ip();
    let listener = TcpListener::bind((own_address, 0)).await?;
    let unguarded = listener.local_addr()?;

    let sidecars = Api::generators(record)?;
    let committee = backend.committee(record);
    let mut attempts = Vec::new();
    for part in &committee.parts {
        let outside = match &part.cluster.site {
            None => ("a pod outside its committee", Some(unguarded)),
            // A spoke's validator may reach the hub's addresses, since its peers have some of them.
            // Given no address, the sidecar tries its cluster's API.
            Some(_) => ("its cluster's API", None),
        };
        for (target, address) in [("the results' metrics", Some(metrics)), outside] {
            let sidecar = &sidecars[part.members[0]];
            let site = part
                .cluster
                .site
                .as_ref()
                .map_or(String::new(), |site| format!(" in {site}"));
            attempts.push(async move {
                let is_reached: bool = sidecar.post("/v1/reach", &address).await?;
                anyhow::Ok(is_reached.then(|| format!("a validator{site} reaches {target}")))
            });
        }
    }
    Ok(try_join_all(attempts)
        .await?
        .into_iter()
        .flatten()
        .collect())
}
