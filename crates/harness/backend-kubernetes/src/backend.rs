//! The Kubernetes backend. It keeps no state, so another pod can tear down what a lost one has deployed.

use std::{path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use quorumbench_runner::{Backend, Deployment, RunRecord};
use quorumbench_spec::{Emulator, FaultKind};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};

use crate::{
    Cluster, Site,
    chaos::{self, Objects},
    client::{tidy, wait},
    committee::{Committee, Identity, NoRoom, Part},
    kinds::{POD_CHAOS, TRIAL_LABEL, WORKFLOW_LABEL},
    step_log::StepLog,
    sweep::sweep,
    workflow::Owner,
};

const CRASH_PATIENCE: Duration = Duration::from_secs(30);

pub struct Kubernetes {
    /// The hub, and then any others in the cloud's order.
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) workflow: Owner,
    pub(crate) site: Site,
    /// For the committee chart: the site's, unless an experiment has begun with others.
    pub(crate) chart_values: Mutex<Value>,
    /// Whether the last committee failed to start because some validator found no node.
    pub(crate) found_no_room: Mutex<bool>,
    pub(crate) log: StepLog,
}

impl Kubernetes {
    pub async fn connect(site: Site, namespace: String, workflow: Owner) -> anyhow::Result<Self> {
        Ok(Self {
            clusters: site.connect(namespace).await?,
            workflow,
            chart_values: site.committee.clone().into(),
            site,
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
            .site
            .cloud
            .as_ref()
            .map_or(vec![0; spec.validators], |cloud| cloud.homes(spec));
        let parts = self.clusters.iter().enumerate().map(|(place, cluster)| {
            let members = (0..spec.validators)
                .filter(|validator| homes[*validator] == place)
                .collect();
            Part {
                cluster,
                place,
                identity: self.identity(record, place == 0),
                members,
            }
        });
        Committee {
            record,
            parts: parts.filter(|part| !part.members.is_empty()).collect(),
        }
    }

    /// Does `work` in all of a committee's clusters at once, to its end in each.
    async fn in_each(
        &self,
        record: &RunRecord,
        work: impl AsyncFn(&Part) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let committee = self.committee(record);
        let ends = committee.parts.iter().map(async |part| {
            part.cluster.pods(&part.identity.selector()).await?;
            work(part).await.map_err(|error| part.cluster.blame(error))
        });
        join_all(ends).await.into_iter().collect()
    }

    /// Removes what the workflow has left in any cluster.
    pub(crate) async fn clean_up(&self) -> anyhow::Result<()> {
        let labels = &format!("{WORKFLOW_LABEL}={}", self.workflow.uid);
        let ends = self
            .clusters
            .iter()
            .map(async |cluster| sweep(cluster, labels).await.map_err(|it| cluster.blame(it)));
        join_all(ends).await.into_iter().collect()
    }
}

impl Backend for Kubernetes {
    const NOTICE_TIME: Duration = Duration::from_secs(3);

    async fn deploy(&self, record: &RunRecord, _: &Path) -> anyhow::Result<Deployment> {
        let has_faults = record
            .run
            .parameters
            .faults
            .iter()
            .any(|fault| fault.kind.isolates());
        let prepare = async |part: &Part| {
            let has_chaos = !has_faults || part.cluster.serves(POD_CHAOS).await?;
            ensure!(has_chaos, "faults: {}; run `make install`", chaos::MISSING);
            // One workflow runs at a time, so any other committee is a leftover that would disturb this one.
            sweep(part.cluster, TRIAL_LABEL).await
        };
        // All first, so that no nodes are started for a committee that cannot be whole.
        self.in_each(record, prepare).await?;
        let site = self.site.with_committee(self.chart_values.lock().clone());
        self.in_each(record, async |part| part.create(record, &site).await)
            .await?;
        let committee = self.committee(record);
        let started = committee
            .await_running(self.site.deploy_timeout(), &self.log)
            .await;
        *self.found_no_room.lock() = started.as_ref().is_err_and(|error| error.is::<NoRoom>());
        started?;
        committee.deployment().await
    }

    async fn impair(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()> {
        let daemon_wait = chaos::DaemonWait {
            patience: self.site.deploy_timeout(),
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
        let way_out = if record.run.parameters.network.is_lossy() {
            ""
        } else {
            " `network.emulator: builtin` does without Chaos Mesh."
        };
        shaped.map_err(|error| anyhow!("{:#}.{way_out}", tidy(error)))
    }

    async fn begin_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let spec = &record.run.parameters;
        let validators = &record.deployed()?.validators;
        let inject = async |part: &Part| {
            chaos::inject(
                part.cluster,
                &fault(part, record, index)?,
                spec.validators,
                None,
            )
            .await
        };
        self.in_each(record, inject).await?;
        // Chaos Mesh reports a crash when it has asked for it, which is before the kubelet acts.
        let planned = &spec.faults[index];
        for victim in planned
            .victims(spec.topology())
            .into_iter()
            .filter(|_| planned.kind == FaultKind::Crash)
        {
            let connect = || {
                timeout(
                    Duration::from_secs(2),
                    TcpStream::connect(validators[victim].control),
                )
            };
            let is_down = async || Ok(matches!(connect().await, Ok(Err(_))));
            ensure!(
                wait(CRASH_PATIENCE, is_down).await?,
                "validator {victim} kept running through its crash"
            );
        }
        Ok(())
    }

    async fn end_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let size = record.run.parameters.validators;
        self.in_each(record, async |part| {
            chaos::recover(part.cluster, &fault(part, record, index)?, size).await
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

fn fault(part: &Part, record: &RunRecord, index: usize) -> anyhow::Result<Vec<Value>> {
    let addresses: Vec<_> = record
        .deployed()?
        .validators
        .iter()
        .map(|validator| validator.control.ip())
        .collect();
    Ok(Objects {
        identity: &part.identity,
        spec: &record.run.parameters,
    }
    .fault(index, &part.members, &addresses))
}
