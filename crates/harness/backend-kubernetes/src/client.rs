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
const TOKEN_FOLDER: &str = "/identity";
/// A cluster that gives no answer for this long counts as lost.
const LOST_AFTER: Duration = Duration::from_secs(20);

/// The hub, where the platform is installed, or a spoke, which only runs validators.
#[derive(Clone)]
pub struct Cluster {
    pub(crate) client: Client,
    pub namespace: String,
    /// The site of a spoke; `None` for the hub.
    pub(crate) site: Option<String>,
}

impl Cluster {
    /// Connects through the kubeconfig's `context`. Without one, it uses the current context or, in
    /// a pod, the pod's own cluster.
    pub async fn connect(context: Option<String>, namespace: String) -> anyhow::Result<Self> {
        let config = match context {
            None => Config::infer().await.map_err(anyhow::Error::new),
            Some(context) => {
                let options = KubeConfigOptions {
                    context: Some(context),
                    ..Default::default()
                };
                Config::from_kubeconfig(&options)
                    .await
                    .map_err(anyhow::Error::new)
            }
        };
        let config =
            config.context("no cluster to talk to; check `kubectl config current-context`")?;
        Self::new(config, namespace, None)
    }

    /// Connects from a pod of the hub to a spoke. The pod presents its own token if the spoke
    /// `trusts_hub`, and otherwise one that the spoke has issued.
    pub(crate) async fn connect_spoke(
        spoke: &cloud::Cluster,
        trusts_hub: bool,
        namespace: String,
    ) -> anyhow::Result<Self> {
        let token = if trusts_hub {
            format!("{TOKEN_FOLDER}/token")
        } else {
            format!("{TOKEN_FOLDER}/{}.token", spoke.site)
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
    pub(crate) fn add_site_to(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.site {
            Some(site) => simplify_error(error).context(format!("the cluster in {site}")),
            None => simplify_error(error),
        }
    }

    /// The pods that `labels` select. This is how a cluster is found to be lost, so it neither
    /// gives up at the first error nor waits long on a dead connection.
    pub(crate) async fn pods(&self, labels: &str) -> anyhow::Result<Vec<Pod>> {
        let api = self.pod_api();
        let selected = ListParams::default().labels(labels);
        let deadline = Instant::now() + LOST_AFTER;
        loop {
            match timeout_at(deadline, api.list(&selected)).await {
                Ok(Ok(pods)) => return Ok(pods.items),
                Ok(Err(kube::Error::Api(status))) if status.code < 429 => {
                    return Err(self.add_site_to(anyhow!(status.message)));
                }
                Ok(Err(_)) if Instant::now() + Duration::from_secs(2) < deadline => {
                    sleep(Duration::from_secs(1)).await
                }
                last => {
                    let lost = format!("it is lost, with no answer for {LOST_AFTER:?}");
                    let error = match last {
                        Ok(Err(cause)) => anyhow!(cause).context(lost),
                        _ => anyhow!(lost),
                    };
                    return Err(self.add_site_to(error));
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
        let first = ListParams::default().limit(1);
        let listed = self.api(kind).list_metadata(&first).await;
        Ok(if_found(listed)?.is_some())
    }

    /// Creates the object unless it exists, and returns it as the cluster has it.
    pub(crate) async fn create(&self, object: &Value) -> anyhow::Result<DynamicObject> {
        let kind = Kind::of(object)?;
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        let dynamic: DynamicObject = serde_json::from_value(object.clone())?;
        match self
            .api(kind)
            .create(&PostParams::default(), &dynamic)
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

/// `None` when the object, or its whole kind, does not exist.
pub(crate) fn if_found<T>(answer: kube::Result<T>) -> kube::Result<Option<T>> {
    match answer {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        answer => answer.map(Some),
    }
}

/// The same error, with the API server's message in place of a dump of its whole answer.
pub fn simplify_error(error: anyhow::Error) -> anyhow::Error {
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

/// Polls until `is_done` holds, and returns whether that happened in time.
pub(crate) async fn poll_until(
    timeout: Duration,
    mut is_done: impl AsyncFnMut() -> anyhow::Result<bool>,
) -> anyhow::Result<bool> {
    let start = Instant::now();
    while !is_done().await? {
        if start.elapsed() > timeout {
            return Ok(false);
        }
        let pause =
            (start.elapsed() / 10).clamp(Duration::from_millis(100), Duration::from_secs(2));
        sleep(pause).await;
    }
    Ok(true)
}
