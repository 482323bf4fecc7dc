//! The Kubernetes backend. It keeps no state, so each phase can have a pod of its own.

use std::{path::Path, time::Duration};

use anyhow::{anyhow, ensure};
use futures::future::join_all;
use kube::api::DeleteParams;
use quorumbench_experiment::spec::{Emulator, FaultKind};
use quorumbench_runner::{Backend, Deployment, Emulation, RunRecord, archive};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};

use crate::{
    Cluster, Site,
    chaos::{self, Objects},
    client::{if_found, tidy, wait},
    committee::{Committee, Identity, Part},
    kinds::{NETWORK_CHAOS, POD_CHAOS, POD_NETWORK_CHAOS, TRIAL_LABEL, WORKFLOW_LABEL},
    sweep::sweep,
    workflow::Owner,
};

const CRASH_PATIENCE: Duration = Duration::from_secs(30);

pub struct Kubernetes {
    /// The hub, and then any others in the cloud's order.
    pub clusters: Vec<Cluster>,
    pub workflow: Owner,
    pub site: Site,
}

impl Kubernetes {
    fn identity(&self, record: &RunRecord, in_hub: bool) -> Identity {
        let (name, namespace) = (format!("qb-{}", record.name()), self.clusters[0].namespace.clone());
        Identity { name, namespace, workflow: self.workflow.clone(), in_hub }
    }

    fn committee<'a>(&'a self, record: &'a RunRecord) -> Committee<'a> {
        let spec = &record.run.parameters;
        let homes = self.site.cloud.as_ref().map_or(vec![0; spec.validators], |cloud| cloud.homes(spec));
        let parts = self.clusters.iter().enumerate().map(|(place, cluster)| {
            let members = (0..spec.validators).filter(|validator| homes[*validator] == place).collect();
            Part { cluster, identity: self.identity(record, place == 0), members }
        });
        Committee { record, parts: parts.filter(|part| !part.members.is_empty()).collect() }
    }

    /// Does `work` in all of a committee's clusters at once, to its end in each.
    async fn in_each(&self, record: &RunRecord, work: impl AsyncFn(&Part) -> anyhow::Result<()>) -> anyhow::Result<()> {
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
        let ends =
            self.clusters.iter().map(async |cluster| sweep(cluster, labels).await.map_err(|it| cluster.blame(it)));
        join_all(ends).await.into_iter().collect()
    }

    /// An emulated network is all in the hub.
    async fn shape(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()> {
        let (spec, identity) = (&record.run.parameters, self.identity(record, true));
        chaos::obstacle(spec).map_or(Ok(()), |obstacle| Err(anyhow!(obstacle)))?;
        ensure!(self.clusters[0].serves(NETWORK_CHAOS).await?, chaos::MISSING);
        let objects = Objects { identity: &identity, spec };
        let (links, upload) = (objects.links(), Vec::from_iter(objects.upload()));
        std::fs::create_dir_all(directory)?;
        archive::write(&directory.join("chaos.json"), &serde_json::to_vec_pretty(&[&links[..], &upload].concat())?)?;
        // The links first: where they fail, no cap is left to disturb the built-in emulator.
        chaos::inject(&self.clusters[0], &links, spec.validators).await?;
        chaos::inject(&self.clusters[0], &upload, spec.validators).await
    }

    /// A rule that failed stays in each pod's list of rules, and would fail a later partition.
    async fn undo_shaping(&self, record: &RunRecord) -> anyhow::Result<()> {
        let identity = self.identity(record, true);
        chaos::clear(&self.clusters[0], &identity.selector()).await?;
        for index in 0..record.run.parameters.validators {
            let pod = format!("{}-{index}", identity.name);
            if_found(self.clusters[0].api(POD_NETWORK_CHAOS).delete(&pod, &DeleteParams::default()).await)?;
        }
        Ok(())
    }
}

impl Backend for Kubernetes {
    const NOTICE_TIME: Duration = Duration::from_secs(3);

    async fn deploy(&self, record: &RunRecord, _: &Path) -> anyhow::Result<Deployment> {
        let has_faults = record.run.parameters.faults.iter().any(|fault| fault.kind.isolates());
        let prepare = async |part: &Part| {
            let has_chaos = !has_faults || part.cluster.serves(POD_CHAOS).await?;
            ensure!(has_chaos, "faults: {}; run `make install`", chaos::MISSING);
            // One workflow runs at a time, so any other committee is a leftover that would disturb this one.
            sweep(part.cluster, TRIAL_LABEL).await
        };
        // All first, so that no nodes are started for a committee that cannot be whole.
        self.in_each(record, prepare).await?;
        self.in_each(record, async |part| part.create(record, &self.site).await).await?;
        let committee = self.committee(record);
        committee.await_running(Duration::from_secs(self.site.deploy_timeout_seconds)).await?;
        committee.deployment().await
    }

    async fn impair(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<Emulation> {
        let network = &record.run.parameters.network;
        if self.site.cloud.as_ref().is_some_and(|cloud| cloud.spreads(&record.run.parameters)) {
            return Ok(Emulator::None.into());
        }
        if !network.is_shaped() || network.emulator == Emulator::Builtin {
            return Ok(if network.is_shaped() { Emulator::Builtin } else { Emulator::None }.into());
        }
        match self.shape(record, directory).await.map_err(tidy) {
            Ok(()) => Ok(Emulator::ChaosMesh.into()),
            Err(error) if network.emulator == Emulator::ChaosMesh => Err(error.context("network.emulator")),
            Err(error) if network.is_lossy() => Err(error.context("network.loss needs Chaos Mesh")),
            Err(error) => {
                self.undo_shaping(record).await.map_err(tidy)?;
                Ok(Emulation { emulator: Emulator::Builtin, reason: Some(format!("{error:#}")) })
            }
        }
    }

    async fn begin_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let (spec, validators) = (&record.run.parameters, &record.deployed()?.validators);
        let inject =
            async |part: &Part| chaos::inject(part.cluster, &fault(part, record, index)?, spec.validators).await;
        self.in_each(record, inject).await?;
        // Chaos Mesh reports a crash when it has asked for it, which is before the kubelet acts.
        let planned = &spec.faults[index];
        for victim in planned.victims(&spec.stakes()).into_iter().filter(|_| planned.kind == FaultKind::Crash) {
            let connect = || timeout(Duration::from_secs(2), TcpStream::connect(validators[victim].control));
            let is_down = async || Ok(matches!(connect().await, Ok(Err(_))));
            ensure!(wait(CRASH_PATIENCE, is_down).await?, "validator {victim} kept running through its crash");
        }
        Ok(())
    }

    async fn end_fault(&self, record: &RunRecord, index: usize) -> anyhow::Result<()> {
        let size = record.run.parameters.validators;
        self.in_each(record, async |part| chaos::recover(part.cluster, &fault(part, record, index)?, size).await).await
    }

    async fn check(&self, record: &RunRecord) -> anyhow::Result<()> {
        self.committee(record).check().await
    }

    async fn tear_down(&self, record: &RunRecord, directory: &Path) -> anyhow::Result<()> {
        let remove = async |part: &Part| {
            let saved = part.save_logs(&directory.join("logs")).await;
            sweep(part.cluster, &part.identity.selector()).await.and(saved)
        };
        self.in_each(record, remove).await
    }
}

fn fault(part: &Part, record: &RunRecord, index: usize) -> anyhow::Result<Vec<Value>> {
    let addresses: Vec<_> = record.deployed()?.validators.iter().map(|validator| validator.control.ip()).collect();
    Ok(Objects { identity: &part.identity, spec: &record.run.parameters }.fault(index, &part.members, &addresses))
}
