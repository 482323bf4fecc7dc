//! The Kubernetes backend. It keeps no state, so another pod can tear down what a lost one has
//! deployed.

use std::{path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use quorumbench_runner::{Backend, Deployment, RunRecord};
use quorumbench_spec::{Emulator, FaultKind};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};

use crate::{
    Cluster, Installation,
    chaos::{self, Objects},
    client::{poll_until, simplify_error},
    committee::{Committee, Identity, NoRoom, Part},
    kinds::{POD_CHAOS, TRIAL_LABEL, WORKFLOW_LABEL},
    step_log::StepLog,
    sweep::sweep,
    workflow::Owner,
};

/// How long a validator may keep running after its crash was injected.
const CRASH_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs each trial's committee as pods, on behalf of one Argo workflow.
pub struct Kubernetes {
    /// The hub, and then any others in the cloud's order.
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) workflow: Owner,
    pub(crate) installation: Installation,
    /// Values for the committee chart: the installation's, or those that the experiment was planned
    /// with.
    pub(crate) chart_values: Mutex<Value>,
    /// Whether the last committee failed to start because some validator found no node.
    pub(crate) found_no_room: Mutex<bool>,
    pub(crate) log: StepLog,
}

impl Kubernetes {
    pub async fn connect(
        installation: Installation,
        namespace: String,
        workflow: Owner,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            clusters: installation.connect(namespace).await?,
            workflow,
            chart_values: installation.committee.clone().into(),
            installation,
            found_no_room: Mutex::default(),
            log: StepLog::default(),
        })
    }

    fn identity(&self, record: &RunRecord, in_hub: bool) -> Identity {
        let name = format!("qb-{}", record.name());
        let namespace = self.clusters[0].namespace.clone();
        Identity {
            name,
            namespace,
            workflow: self.workflow.clone(),
            in_hub,
        }
    }

    pub(crate) fn committee<'a>(&'a self, record: &'a RunRecord) -> Committee<'a> {
        let spec = &record.run.parameters;
        let homes = self
            .installation
            .cloud
            .as_ref()
            .map_or(vec![0; spec.validators], |cloud| {
                cloud.cluster_indices(spec)
            });
        let mut parts = Vec::new();
        for (cluster_index, cluster) in self.clusters.iter().enumerate() {
            let members: Vec<_> = (0..spec.validators)
                .filter(|validator| homes[*validator] == cluster_index)
                .collect();
            if !members.is_empty() {
                parts.push(Part {
                    cluster,
                    cluster_index,
                    identity: self.identity(record, cluster_index == 0),
                    members,
                });
            }
        }
        Committee { record, parts }
    }

    /// Does `work` in all of a committee's clusters at once. It waits for all of them, even when
    /// one fails, and returns the first error.
    async fn in_each(
        &self,
        record: &RunRecord,
        work: impl AsyncFn(&Part) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let committee = self.committee(record);
        let outcomes = committee.parts.iter().map(async |part| {
            // This fails within a bounded time if the cluster is lost.
            part.cluster.pods(&part.identity.selector()).await?;
            work(part)
                .await
                .map_err(|error| part.cluster.add_site_to(error))
        });
        join_all(outcomes).await.into_iter().collect()
    }

    /// Removes what the workflow has left in any cluster.
    pub(crate) async fn clean_up(&self) -> anyhow::Result<()> {
        let labels = &format!("{WORKFLOW_LABEL}={}", self.workflow.uid);
        let outcomes = self.clusters.iter().map(async |cluster| {
            sweep(cluster, labels)
                .await
                .map_err(|error| cluster.add_site_to(error))
        });
        join_all(outcomes).await.into_iter().collect()
    }
}

impl Backend for Kubernetes {
    const NOTICE_TIME: Duration = Duration::from_secs(3);

    async fn deploy(&self, record: &RunRecord, _: &Path) -> anyhow::Result<Deployment> {
        let faults = &record.run.parameters.faults;
        let needs_chaos = faults.iter().any(|fault| fault.kind.isolates());
        let prepare = async |part: &Part| {
            if needs_chaos {
                let has_chaos = part.cluster.serves(POD_CHAOS).await?;
                ensure!(has_chaos, "faults: {}; run `make install`", chaos::MISSING);
            }
            // One workflow runs at a time, so any other committee is a leftover that would disturb
            // this one.
            sweep(part.cluster, TRIAL_LABEL).await
        };
        // Every cluster is checked first, so that no node starts for a committee that cannot be
        // whole.
        self.in_each(record, prepare).await?;
        let installation = self
            .installation
            .with_committee(self.chart_values.lock().clone());
        self.in_each(record, async |part| {
            part.create(record, &installation).await
        })
        .await?;
        let committee = self.committee(record);
        let started = committee
            .await_running(self.installation.deploy_timeout(), &self.log)
            .await;
        *self.found_no_room.lock() = started.as_ref().is_err_and(|error| error.is::<NoRoom>());
        started?;
        committee.deployment().await
    }

    async fn impair(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()> {
        let daemon_wait = chaos::DaemonWait {
            timeout: self.installation.deploy_timeout(),
            log: &self.log,
        };
        if record.emulation.emulator != Emulator::ChaosMesh {
            let spec = &record.run.parameters;
            if !spec.has_fault(FaultKind::Partition) {
                return Ok(());
            }
            let rehearse = async |part: &Part| {
                chaos::rehearse(part.cluster, &part.identity, spec, daemon_wait).await
            };
            return self.in_each(record, rehearse).await;
        }
        // An emulated network is all in the hub.
        let shaped = chaos::shape(
            &self.clusters[0],
            &self.identity(record, true),
            record,
            directory,
            daemon_wait,
        )
        .await;
        let advice = if record.run.parameters.network.is_lossy() {
            ""
        } else {
            " `network.emulator: builtin` does without Chaos Mesh."
        };
        shaped.map_err(|error| anyhow!("{:#}.{advice}", simplify_error(error)))
    }

    async fn begin_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let spec = &record.run.parameters;
        let validators = &record.deployed()?.validators;
        let inject = async |part: &Part| {
            let objects = fault_objects(part, record, index)?;
            chaos::inject(part.cluster, &objects, spec.validators, None).await
        };
        self.in_each(record, inject).await?;
        // Chaos Mesh reports a crash when it has asked for it, which is before the kubelet acts.
        let planned = &spec.faults[index];
        if planned.kind != FaultKind::Crash {
            return Ok(());
        }
        for victim in planned.victims(spec.topology()) {
            let connect = || {
                timeout(
                    Duration::from_secs(2),
                    TcpStream::connect(validators[victim].control),
                )
            };
            let is_down = async || Ok(matches!(connect().await, Ok(Err(_))));
            ensure!(
                poll_until(CRASH_TIMEOUT, is_down).await?,
                "validator {victim} kept running through its crash"
            );
        }
        Ok(())
    }

    async fn end_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let size = record.run.parameters.validators;
        self.in_each(record, async |part| {
            chaos::recover(part.cluster, &fault_objects(part, record, index)?, size).await
        })
        .await
    }

    async fn check(&self, record: &RunRecord) -> anyhow::Result<()> {
        self.committee(record).check().await
    }

    async fn tear_down(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()> {
        let remove = async |part: &Part| {
            let saved = part.save_logs(&directory.join("logs")).await;
            sweep(part.cluster, &part.identity.selector())
                .await
                .and(saved)
        };
        self.in_each(record, remove).await
    }
}

/// The Chaos Mesh objects that carry out the fault at `index` in the cluster of `part`.
fn fault_objects(part: &Part, record: &RunRecord, index: usize) -> anyhow::Result<Vec<Value>> {
    let addresses: Vec<_> = record
        .deployed()?
        .validators
        .iter()
        .map(|validator| validator.control.ip())
        .collect();
    let builder = Objects {
        identity: &part.identity,
        spec: &record.run.parameters,
    };
    Ok(builder.fault(index, &part.members, &addresses))
}
