//! Joins a cloud's description with the kubeconfig contexts that it names.

use std::net::IpAddr;

use anyhow::{Context, anyhow, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::try_join_all;
use kube::config::Kubeconfig;
use quorumbench_cloud::{self as cloud, Cloud};

use crate::{Cluster, simplify_error};

/// Fills in each spoke's endpoint and certificate authority, with which the hub's pods reach its
/// API.
pub fn complete(mut cloud: Cloud) -> anyhow::Result<Cloud> {
    let kubeconfig = Kubeconfig::read().context("reading the kubeconfig")?;
    for (cluster_index, cluster) in cloud.clusters.iter_mut().enumerate() {
        let add_path = |problem: anyhow::Error| anyhow!("clusters[{cluster_index}].{problem:#}");
        let known = find(&kubeconfig, &cluster.context).map_err(add_path)?;
        if cluster_index > 0 {
            complete_spoke(cluster, known).map_err(add_path)?;
        }
    }
    Ok(cloud)
}

/// Fails unless every context answers.
pub async fn reach_all(cloud: &Cloud) -> anyhow::Result<()> {
    let reach = async |cluster: &cloud::Cluster| {
        let connected = Cluster::connect(Some(cluster.context.clone()), "default".into()).await?;
        let answer = connected
            .client
            .apiserver_version()
            .await
            .map_err(|error| simplify_error(error.into()));
        answer.with_context(|| format!("context {} does not answer", cluster.context))
    };
    try_join_all(cloud.clusters.iter().map(reach))
        .await
        .map(drop)
}

fn find<'a>(
    kubeconfig: &'a Kubeconfig,
    context: &str,
) -> anyhow::Result<&'a kube::config::Cluster> {
    let found = || {
        let context = kubeconfig
            .contexts
            .iter()
            .find(|it| it.name == context)?
            .context
            .as_ref()?;
        kubeconfig
            .clusters
            .iter()
            .find(|it| it.name == context.cluster)?
            .cluster
            .as_ref()
    };
    found().with_context(|| {
        let known: Vec<_> = kubeconfig
            .contexts
            .iter()
            .map(|it| it.name.as_str())
            .collect();
        format!(
            "context: the kubeconfig has no `{context}`; use one of: {}",
            known.join(", ")
        )
    })
}

fn complete_spoke(spoke: &mut cloud::Cluster, known: &kube::config::Cluster) -> anyhow::Result<()> {
    let endpoint = spoke
        .endpoint
        .clone()
        .or(known.server.clone())
        .context("endpoint: give its API's URL")?;
    let url: http::Uri = endpoint.parse().context("endpoint")?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost"
        || host
            .parse()
            .is_ok_and(|it: IpAddr| it.is_loopback() || it.is_unspecified());
    ensure!(
        !is_local,
        "endpoint: the hub's pods cannot reach {endpoint}; give a URL of this API that they can"
    );
    spoke.endpoint = Some(endpoint);

    let given = spoke
        .certificate_authority
        .clone()
        .or(known.certificate_authority_data.clone());
    let authority = match (given, &known.certificate_authority) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data)
            .context("certificateAuthority: give it in base64")?,
        (None, Some(file)) => {
            std::fs::read(file).with_context(|| format!("certificateAuthority: {file}"))?
        }
        (None, None) => {
            anyhow::bail!("certificateAuthority: the context has none; give its API's, in base64")
        }
    };
    spoke.certificate_authority = Some(BASE64_STANDARD.encode(authority));
    Ok(())
}
