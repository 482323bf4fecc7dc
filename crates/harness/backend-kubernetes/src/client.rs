//! A connection to one namespace of a cluster.

use std::time::Duration;

use anyhow::{Context, anyhow};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, Config,
    api::{DynamicObject, ListParams, PostParams},
    config::KubeConfigOptions,
};
use quorumbench_cloud as cloud;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::kinds::Kind;

/// Where the charts mount the tokens that are meant for the other clusters.
const IDENTITY: &str = "/identity";
const LOST_AFTER: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub namespace: String,
    /// Of a cluster other than the hub.
    pub(crate) site: Option<String>,
}

impl Cluster {
    /// In a pod, and without a `context`, this is the pod's own cluster.
    pub async fn connect(context: Option<String>, namespace: String) -> anyhow::Result<Self> {
        let config = match context {
            None => Config::infer().await.map_err(anyhow::Error::new),
            context => Config::from_kubeconfig(&KubeConfigOptions {
                context,
                ..Default::default()
            })
            .await
            .map_err(Into::into),
        };
        Self::new(
            config.context("no cluster to talk to; check `kubectl config current-context`")?,
            namespace,
            None,
        )
    }

    /// From a pod of the hub. It shows its own token where the spoke `trusts_hub`, and else one that the spoke has issued.
    pub(crate) async fn connect_spoke(
        spoke: &cloud::Cluster,
        trusts_hub: bool,
        namespace: String,
    ) -> anyhow::Result<Self> {
        let token = if trusts_hub {
            format!("{IDENTITY}/token")
        } else {
            format!("{IDENTITY}/{}.token", spoke.site)
        };
        let cluster = json!({"server": spoke.endpoint, "certificate-authority-data": spoke.certificate_authority});
        let kubeconfig = serde_json::from_value(json!({
            "clusters": [{"name": "spoke", "cluster": cluster}],
            "users": [{"name": "hub", "user": {"tokenFile": token}}],
            "contexts": [{"name": "spoke", "context": {"cluster": "spoke", "user": "hub"}}],
            "current-context": "spoke",
        }))?;
        let config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        Self::new(config, namespace, Some(spoke.site.clone()))
    }

    fn new(mut config: Config, namespace: String, site: Option<String>) -> anyhow::Result<Self> {
        config.connect_timeout = Some(Duration::from_secs(10));
        config.read_timeout = Some(Duration::from_secs(120));
        Ok(Self {
            client: Client::try_from(config)?,
            namespace,
            site,
        })
    }

    /// Says which cluster an error is from, where there are several.
    pub(crate) fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.site {
            Some(site) => tidy(error).context(format!("the cluster in {site}")),
            None => tidy(error),
        }
    }

    /// The pods that `labels` select. This is how a cluster is found to be lost, so it neither gives up at the
    /// first error nor waits long on a dead connection.
    pub(crate) async fn pods(&self, labels: &str) -> anyhow::Result<Vec<Pod>> {
        let api = self.pod_api();
        let selected = ListParams::default().labels(labels);
        let deadline = Instant::now() + LOST_AFTER;
        loop {
            match timeout_at(deadline, api.list(&selected)).await {
                Ok(Ok(pods)) => return Ok(pods.items),
                Ok(Err(kube::Error::Api(status))) if status.code < 429 => {
                    return Err(self.blame(anyhow!(status.message)));
                }
                Ok(Err(_)) if Instant::now() + Duration::from_secs(2) < deadline => {
                    sleep(Duration::from_secs(1)).await
                }
                last => {
                    let lost = format!("it is lost, with no answer for {LOST_AFTER:?}");
                    let error = last
                        .ok()
                        .and_then(Result::err)
                        .map_or(anyhow!(lost.clone()), |it| anyhow!(it).context(lost));
                    return Err(self.blame(error));
                }
            }
        }
    }

    pub(crate) fn pod_api(&self) -> Api<Pod> {
        Api::namespaced(self.client.clone(), &self.namespace)
    }

    pub(crate) fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
    }

    /// Whether the cluster knows `kind`.
    pub(crate) async fn serves(&self, kind: Kind) -> anyhow::Result<bool> {
        Ok(if_found(
            self.api(kind)
                .list_metadata(&ListParams::default().limit(1))
                .await,
        )?
        .is_some())
    }

    /// Gives the object as the cluster has it, also when it was there already.
    pub(crate) async fn create(&self, object: &Value) -> anyhow::Result<DynamicObject> {
        let kind = Kind::of(object)?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        match self
            .api(kind)
            .create(
                &PostParams::default(),
                &serde_json::from_value(object.clone())?,
            )
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 409 => {
                Ok(self.api(kind).get(name).await?)
            }
            Err(kube::Error::Api(status)) => {
                anyhow::bail!(
                    "the cluster refused {} {name}: {}",
                    kind.name,
                    status.message
                )
            }
            created => Ok(created?),
        }
    }
}

/// Nothing when the object, or its whole kind, does not exist.
pub(crate) fn if_found<T>(answer: kube::Result<T>) -> kube::Result<Option<T>> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => answer.map(Some),
    }
}

/// The same error, with the API server's message in place of a dump of its whole answer.
pub fn tidy(error: anyhow::Error) -> anyhow::Error {
    let mut parts = Vec::new();
    for cause in error.chain() {
        if let Some(kube::Error::Api(status)) = cause.downcast_ref() {
            parts.push(status.message.clone());
            return anyhow::anyhow!(parts.join(": "));
        }
        parts.push(cause.to_string());
    }
    error
}

/// Asks until the answer is yes, and says whether that happened in time.
pub(crate) async fn wait(
    patience: Duration,
    mut is_done: impl AsyncFnMut() -> anyhow::Result<bool>,
) -> anyhow::Result<bool> {
    let start = Instant::now();
    while !is_done().await? {
        if start.elapsed() > patience {
            return Ok(false);
        }
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(2)))
            .await;
    }
    Ok(true)
}
