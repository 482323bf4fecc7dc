//! The pods of one trial, in however many clusters.

mod chart;
mod health;
mod part;
mod resources;

use quorumbench_results::observations::Host;
use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use anyhow::{Context, bail};
use futures::future::try_join_all;
use health::Health;
use k8s_openapi::api::core::v1::Pod;
pub(crate) use part::{Identity, Part};
use quorumbench_runner::{self as runner, Deployment, Generator, RunRecord, Validator};
use serde_json::Value;
use tokio::time::Instant;

use crate::{client::poll_until, step_log::StepLog};

const CONTROL_PORT: u16 = 7000;
const LOAD_PORT: u16 = 7003;
/// How long pulling an image may keep failing, and how long a sidecar may take to answer.
const PULL_TIMEOUT: Duration = Duration::from_secs(45);

/// The error when some validator found no node in time.
#[derive(Debug)]
pub(crate) struct NoRoom(String);

impl std::fmt::Display for NoRoom {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) struct Committee<'a> {
    pub record: &'a RunRecord,
    pub parts: Vec<Part<'a>>,
}

impl Committee<'_> {
    /// Each validator's pod, by its index.
    pub async fn pods(&self) -> anyhow::Result<BTreeMap<usize, Pod>> {
        Ok(try_join_all(self.parts.iter().map(Part::pods))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    pub async fn await_running(&self, timeout: Duration, log: &StepLog) -> anyhow::Result<()> {
        let mut pull_trouble_since = None;
        let mut waiting_for = None;
        let all_run = async || {
            let mut pull_trouble = None;
            let waited_for = waiting_for.take();
            for (index, pod) in self.pods().await? {
                match health::of(&pod, false) {
                    Health::Running => continue,
                    Health::Broken { container, reason } => {
                        return Err(self.explain(index, &pod, container, reason).await);
                    }
                    Health::Unscheduled(reason) | Health::Starting(reason) => {
                        waiting_for = Some(format!("validator {index}: {reason}"))
                    }
                    Health::CannotPull(reason) => {
                        pull_trouble = Some(format!("validator {index}: {reason}"))
                    }
                }
            }
            if waiting_for != waited_for
                && let Some(reason) = &waiting_for
            {
                log.info(&format!("waiting for {reason}"));
            }
            let Some(trouble) = pull_trouble else {
                pull_trouble_since = None;
                return Ok(waiting_for.is_none());
            };
            let since = pull_trouble_since.get_or_insert_with(Instant::now);
            anyhow::ensure!(since.elapsed() < PULL_TIMEOUT, "{trouble}");
            waiting_for = Some(trouble);
            Ok(false)
        };
        if poll_until(timeout, all_run).await? {
            return Ok(());
        }
        let late = format!("the committee did not start in {timeout:?}");
        for part in &self.parts {
            if let Some(reason) = part.lack_of_room().await? {
                bail!(NoRoom(format!("{late}; {reason}")));
            }
        }
        bail!("{late}; {}", waiting_for.unwrap_or_default())
    }

    /// Fails if a validator's pod has gone or broken, other than by a planned crash.
    pub async fn check(&self) -> anyhow::Result<()> {
        let spec = &self.record.run.parameters;
        let pods = self.pods().await?;
        let deployment = self.record.deployment.as_ref();
        let deployed = deployment.map_or(0, |deployment| deployment.validators.len());
        for index in 0..deployed {
            let pod = pods
                .get(&index)
                .with_context(|| format!("the pod of validator {index} was deleted"))?;
            let may_crash = !spec.crashes_of(index).is_empty();
            if let Health::Broken { container, reason } = health::of(pod, may_crash) {
                return Err(self.explain(index, pod, container, reason).await);
            }
        }
        Ok(())
    }

    /// The error for a broken pod, with the last line of its container's log.
    async fn explain(
        &self,
        index: usize,
        pod: &Pod,
        container: Option<String>,
        reason: String,
    ) -> anyhow::Error {
        let part = self.parts.iter().find(|part| part.members.contains(&index));
        let last_log_line = match part.zip(container) {
            Some((part, container)) => part.last_log_line(pod, container).await,
            None => None,
        };
        match last_log_line {
            Some(line) => anyhow::anyhow!("validator {index}: {reason}: {line}"),
            None => anyhow::anyhow!("validator {index}: {reason}"),
        }
    }

    /// Describes the running committee. It uses the pods' own addresses, which are the ones that
    /// Chaos Mesh shapes.
    pub async fn deployment(&self) -> anyhow::Result<Deployment> {
        let mut deployment = Deployment {
            cuts_links: true,
            ..Deployment::default()
        };
        for (index, pod) in self.pods().await? {
            let address = pod
                .status
                .as_ref()
                .and_then(|status| status.pod_ip.as_ref())
                .context("a pod has no address")?
                .parse()?;
            let node = pod.spec.as_ref().and_then(|spec| spec.node_name.clone());
            let load = SocketAddr::new(address, LOAD_PORT);
            let host = deployment
                .hosts
                .iter()
                .position(|host| host.node == node)
                .unwrap_or(deployment.hosts.len());
            let sidecar = runner::api::Api::new(
                format!("load generator {index}"),
                load,
                self.record.token(),
            )?;
            poll_until(PULL_TIMEOUT, async || {
                Ok(sidecar.get::<Value>("/v1/host").await.is_ok())
            })
            .await?;
            if host == deployment.hosts.len() {
                deployment.hosts.push(Host {
                    node,
                    machine: sidecar.get("/v1/host").await?,
                });
            }
            let container =
                health::containers(&pod).find(|container| container.name == health::VALIDATOR);
            // Docker puts a URL scheme in front of the image's id.
            let image = container
                .and_then(|container| container.image_id.rsplit("://").next())
                .map(String::from);
            deployment.validators.push(Validator {
                control: SocketAddr::new(address, CONTROL_PORT),
                host,
                image,
            });
            deployment.generators.push(Generator {
                control: load,
                validators: vec![index],
            });
        }
        anyhow::ensure!(
            deployment.validators.len() == self.record.run.parameters.validators,
            "a validator's pod was deleted"
        );
        Ok(deployment)
    }
}
