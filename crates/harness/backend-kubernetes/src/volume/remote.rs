//! Reads the results volume from outside, through a port that the API server forwards to the
//! controller's pod.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use http::{Request, StatusCode, header};
use http_body_util::BodyExt;
use hyper::{Response, body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use kube::{ResourceExt, api::ListParams};
use tokio::time::timeout;

use super::{CloudState, Progress, RESULTS_PORT, check_name};
use crate::{Cluster, kinds::CONTROLLER_PODS, simplify_error};

/// A forwarded port has no timeout of its own.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);

async fn request(cluster: &Cluster, path: &str) -> anyhow::Result<Response<Incoming>> {
    let pods = cluster.pod_api();
    let running = ListParams::default()
        .labels(CONTROLLER_PODS)
        .fields("status.phase=Running");
    let controller = pods
        .list_metadata(&running)
        .await?
        .items
        .pop()
        .context("the controller does not run")?;
    let mut forwarder = pods
        .portforward(&controller.name_any(), &[RESULTS_PORT])
        .await?;
    let stream = forwarder
        .take_stream(RESULTS_PORT)
        .context("the port was not forwarded")?;
    let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = Request::get(path)
        .header(header::HOST, "localhost")
        .body(String::new())?;
    Ok(timeout(SILENCE_TIMEOUT, sender.send_request(request)).await??)
}

/// The body of the answer, or `None` for status 404.
pub(super) async fn get(cluster: &Cluster, path: &str) -> anyhow::Result<Option<Vec<u8>>> {
    let answer = async {
        let mut response = request(cluster, path).await.map_err(simplify_error)?;
        let mut body = Vec::new();
        while let Some(frame) = timeout(SILENCE_TIMEOUT, response.frame()).await? {
            body.extend(frame?.into_data().unwrap_or_default());
        }
        match response.status() {
            StatusCode::OK => Ok(Some(body)),
            StatusCode::NOT_FOUND => Ok(None),
            status => bail!("{status}: {:.200}", String::from_utf8_lossy(&body)),
        }
    };
    let advice = || {
        format!(
            "cannot read the results in namespace {}; try `quorumbench doctor`",
            cluster.namespace
        )
    };
    answer.await.with_context(advice)
}

pub async fn cloud_state(cluster: &Cluster) -> anyhow::Result<CloudState> {
    let answer = get(cluster, "/v1/cloud")
        .await?
        .context("the controller is older than this command; run `make install`")?;
    Ok(serde_json::from_slice(&answer)?)
}

/// All results on the volume, oldest first.
pub async fn list(cluster: &Cluster) -> anyhow::Result<Vec<Progress>> {
    Ok(serde_json::from_slice(
        &get(cluster, "/v1/results")
            .await?
            .context("there is no results service")?,
    )?)
}

pub async fn progress(cluster: &Cluster, name: &str) -> anyhow::Result<Option<Progress>> {
    check_name(name)?;
    Ok(get(cluster, &format!("/v1/results/{name}"))
        .await?
        .map(|json| serde_json::from_slice(&json))
        .transpose()?)
}

/// Unpacks the results `name` into a folder, and returns whether they exist.
pub async fn download(cluster: &Cluster, name: &str, into: &Path) -> anyhow::Result<bool> {
    check_name(name)?;
    let Some(packed) = get(cluster, &format!("/v1/results/{name}/archive")).await? else {
        return Ok(false);
    };
    tar::Archive::new(packed.as_slice())
        .unpack(into)
        .with_context(|| format!("unpacking into {}", into.display()))?;
    Ok(true)
}
