//! Checks a validator against the contract, part by part, in a committee of four. The files beside
//! this one hold the checks, as methods of [`Committee`].

mod clients;
mod control;
mod faults;
mod metrics;
mod network;
mod order;
mod stages;

use std::{net::SocketAddr, path::Path, time::Duration};

use anyhow::bail;
use clients::Account;
use quorumbench_contract::{self as contract, Info};
use quorumbench_spec::{
    Emulator, Execution, ExecutionMode, Fault, FaultKind, Network, Spec,
    plan::PlannedRun,
    quantity::{Bandwidth, Span},
    trial::Trial,
};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::{
    Backend, RunRecord,
    api::{Api, get_all},
    phases,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(45);
/// How long a validator may take over something that needs no consensus.
const PATIENCE: Duration = Duration::from_secs(10);
const ROUND_TRIP: Span = Span::millis(200);
const UPLOAD: Bandwidth = Bandwidth(10_000_000);
const EXECUTION_TIME: Span = Span::millis(2);

/// The validator that is crashed and restarted.
const RESTARTED: usize = 3;
/// The places of the two crashes among the record's faults.
const RESTART: usize = 0;
const LOSS_OF_QUORUM: usize = 1;

/// The outcome of checking one part of the contract.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub part: String,
    /// How it is broken, if it is.
    pub breach: Option<String>,
}

/// A trial of the validator that `spec` names, with the network and the crashes that the checks need.
pub fn record(spec: &Spec) -> anyhow::Result<RunRecord> {
    let restart = Fault {
        length: Some(Span::secs(1)),
        ..Fault::of(FaultKind::Crash, vec![RESTARTED])
    };
    let loss_of_quorum = Fault::of(FaultKind::Crash, vec![1, 2]);
    let spec = Spec {
        validators: 4,
        stake: None,
        faults: vec![restart, loss_of_quorum],
        network: Network {
            rtt: Some(ROUND_TRIP),
            bandwidth: Some(UPLOAD),
            ..Network::default()
        },
        ..spec.clone()
    };
    let trial = Trial {
        rate: 1,
        window: spec.duration,
    };
    RunRecord::new(
        &PlannedRun::new(spec.resolved().map_err(anyhow::Error::msg)?, 0),
        trial,
    )
}

/// Gives each outcome to `show` at once. Stops at a breach that leaves nothing more to try. The
/// caller tears down.
pub async fn run(
    backend: &impl Backend,
    record: &mut RunRecord,
    directory: &Path,
    show: &dyn Fn(&Check),
) -> Vec<Check> {
    let mut checks = Checks {
        done: Vec::new(),
        show,
    };
    phases::deploy(backend, record, directory).await;
    checks.all(backend, record).await;
    checks.done
}

struct Checks<'a> {
    done: Vec<Check>,
    show: &'a dyn Fn(&Check),
}

impl Checks<'_> {
    /// Runs one check and records its outcome. `None` if it failed.
    async fn check<T>(
        &mut self,
        part: &str,
        trial: impl Future<Output = anyhow::Result<T>>,
    ) -> Option<T> {
        let outcome = timeout(CHECK_TIMEOUT, trial)
            .await
            .unwrap_or_else(|_| bail!("that did not happen in {CHECK_TIMEOUT:?}"));
        let check = Check {
            part: part.into(),
            breach: outcome.as_ref().err().map(|error| format!("{error:#}")),
        };
        (self.show)(&check);
        self.done.push(check);
        outcome.ok()
    }

    /// `None` after a breach that stops the checks.
    async fn all(&mut self, backend: &impl Backend, record: &RunRecord) -> Option<()> {
        let part = "starts, and answers GET /v1/info";
        let mut committee = self.check(part, Committee::started(record)).await?;
        self.control_api(&committee).await?;
        self.client_port(&mut committee).await?;
        self.capabilities(&mut committee).await;
        self.crashes(&mut committee, backend).await
    }

    async fn control_api(&mut self, committee: &Committee) -> Option<()> {
        let part = "is idle at first";
        self.check(part, committee.is_idle()).await?;
        let part = "refuses control calls without the token";
        self.check(part, committee.guards_control()).await;
        let part = "refuses an invalid assignment";
        self.check(part, committee.refuses_invalid()).await;
        let part = "takes its assignment, and reports its peers as connected";
        self.check(part, committee.assign()).await?;
        let part = "takes the same assignment again, and refuses another";
        self.check(part, committee.keeps_assignment()).await;
        let part = "serves /metrics without the token, as Prometheus needs them";
        self.check(part, committee.serves_metrics()).await;
        if committee.can(contract::PROBE) {
            let part = if committee.can(contract::EMULATION) {
                "probes its links, which have the delay and the upload that were dealt"
            } else {
                "probes its links"
            };
            self.check(part, committee.probes()).await;
        }
        Some(())
    }

    async fn client_port(&mut self, committee: &mut Committee) -> Option<()> {
        let part = "announces each committed transaction once";
        self.check(part, committee.announces_once()).await?;
        let part = "replays notices after a reconnection";
        self.check(part, committee.replays_notices()).await;
        let part = "closes a client's connection without the token";
        self.check(part, committee.guards_clients()).await;
        let part = "closes a connection that breaks the client protocol";
        self.check(part, committee.closes_on_nonsense()).await;
        let part = "announces a transaction that a peer was given too";
        self.check(part, committee.announces_copies()).await;
        let part = "gives a hash that follows its commits";
        self.check(part, committee.hashes_its_order()).await;
        let part = "gives the same commit order as its peers";
        self.check(part, committee.agrees_on_order()).await;
        Some(())
    }

    async fn capabilities(&mut self, committee: &mut Committee) {
        if committee.can(contract::STAGES) {
            let part = "gives a batch's stages, which add up";
            self.check(part, committee.times_stages()).await;
        }
        if committee.can(contract::EXECUTION) {
            let part = "spends the time of execution before a notice";
            self.check(part, committee.executes()).await;
        }
        if committee.can(contract::EMULATION) {
            let part = "delays its messages as it was dealt";
            self.check(part, committee.delays()).await;
            if committee.can(contract::CONDITIONS) {
                let part = "holds its messages back while it is cut off";
                self.check(part, committee.holds_back()).await;
            }
        }
        let part = if committee.can(contract::EMULATION) {
            "commits transactions of 8 B and of 1 MiB, no faster than its upload allows"
        } else {
            "commits transactions of 8 B and of 1 MiB"
        };
        self.check(part, committee.carries_all_sizes()).await;
    }

    async fn crashes(&mut self, committee: &mut Committee, backend: &impl Backend) -> Option<()> {
        let part = "resumes unaided after a crash";
        self.check(part, committee.resumes(backend)).await?;
        let part = "commits again after the crash, with higher notice numbers and the same order";
        self.check(part, committee.commits_again()).await;
        let part = "commits nothing without a quorum";
        self.check(part, committee.needs_quorum(backend)).await
    }
}

/// The validators under test.
struct Committee {
    record: RunRecord,
    apis: Vec<Api>,
    infos: Vec<Info>,
    /// What each validator was given, and has announced.
    accounts: Vec<Account>,
    next_id: u64,
}

impl Committee {
    async fn started(record: &RunRecord) -> anyhow::Result<Self> {
        if let Some(reason) = record.measurement.iter().find_map(|it| it.reason.clone()) {
            bail!(reason);
        }
        let apis = Api::validators(record)?;
        let mut committee = Self {
            record: record.clone(),
            infos: get_all(&apis, "/v1/info").await?,
            accounts: apis.iter().map(|_| Account::default()).collect(),
            apis,
            next_id: 0,
        };
        if committee.can(contract::EXECUTION) {
            committee.record.run.parameters.execution = Execution {
                per_transaction: EXECUTION_TIME,
                threads: 1,
                mode: ExecutionMode::Wait,
            };
        }
        if !committee.can(contract::EMULATION) {
            committee.record.run.parameters.network = Network::default();
        }
        Ok(committee)
    }

    fn can(&self, capability: &str) -> bool {
        self.infos[0].can(capability)
    }

    fn emulator(&self) -> Emulator {
        if self.can(contract::EMULATION) {
            Emulator::Builtin
        } else {
            Emulator::None
        }
    }

    fn control_address(&self, index: usize) -> anyhow::Result<SocketAddr> {
        Ok(self.record.deployed()?.validators[index].control)
    }

    fn address(&self, index: usize, port: u16) -> anyhow::Result<SocketAddr> {
        Ok(SocketAddr::new(self.control_address(index)?.ip(), port))
    }
}
