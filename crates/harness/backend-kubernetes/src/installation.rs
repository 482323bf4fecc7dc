//! What the platform chart says about this installation.

use std::{collections::BTreeMap, path::Path, time::Duration};

use anyhow::{Context, anyhow};
use quorumbench_cloud::Cloud;
use quorumbench_runner::Grafana;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Cluster, emulator::Emulators};

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installation {
    deploy_timeout_seconds: u64,
    /// Values for the committee chart.
    pub(crate) committee: Value,
    /// By the name of each engine that comes with an adapter.
    pub(crate) engine_images: BTreeMap<String, String>,
    /// Empty when runs get no links to dashboards.
    grafana_url: String,
    has_shaper: bool,
    /// Whether a Prometheus scrapes the validators.
    pub(crate) is_scraped: bool,
    pub(crate) nightly: Nightly,
    pub cloud: Option<Cloud>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Nightly {
    pub image: String,
    pub pull_policy: String,
    pub baseline_nights: usize,
    pub keep_nights: usize,
    pub margin_percent: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Image {
    pub name: String,
    pub pull_policy: String,
}

impl Installation {
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(file)?)?);
        read().with_context(|| format!("--site: {}", file.display()))
    }

    /// The pod's own cluster, and then the others in the cloud's order.
    pub async fn connect(&self, namespace: String) -> anyhow::Result<Vec<Cluster>> {
        let mut clusters = vec![Cluster::connect(None, namespace.clone()).await?];
        let Some(cloud) = &self.cloud else {
            return Ok(clusters);
        };
        for spoke in cloud.clusters.iter().skip(1) {
            let connected =
                Cluster::connect_spoke(spoke, cloud.user_prefix.is_some(), namespace.clone()).await;
            clusters.push(connected.with_context(|| format!("the cluster in {}", spoke.site))?);
        }
        Ok(clusters)
    }

    pub(crate) fn with_committee(&self, committee: Value) -> Self {
        Self {
            committee,
            ..self.clone()
        }
    }

    pub(crate) fn deploy_timeout(&self) -> Duration {
        Duration::from_secs(self.deploy_timeout_seconds)
    }

    pub(crate) fn emulators(&self, has_chaos_mesh: bool) -> Emulators<'_> {
        Emulators {
            has_chaos_mesh,
            has_shaper: self.has_shaper,
            cloud: self.cloud.as_ref(),
        }
    }

    pub(crate) fn grafana(&self) -> anyhow::Result<Option<Grafana>> {
        if self.grafana_url.is_empty() {
            return Ok(None);
        }
        let grafana = self
            .grafana_url
            .parse::<Grafana>()
            .map_err(|advice| anyhow!("the chart's monitoring.grafanaUrl: {advice}"))?;
        Ok(Some(grafana))
    }
}
