//! Checks a validator against the contract, part by part, in a committee of four.

mod stages;

use std::{net::SocketAddr, ops::Range, path::Path, time::Duration};

use anyhow::{Context, bail, ensure};
use quorumbench_analysis::OrderAudit;
use quorumbench_contract::{
    self as contract, Assignment, Info, Notice, OrderCheckpoint, ValidatorStatus, client_hello,
    stages_hello,
};
use quorumbench_spec::{
    Emulator, Fault, FaultKind, Spec, plan::PlannedRun, quantity::Span, trial::Trial,
};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    Backend, RunRecord,
    api::{Api, get_all},
    dealer::{Dealer, assign_committee},
    phases, probe,
};

const CHECK_TIMEOUT: Duration = Duration::from_secs(45);
/// The validator that is crashed and restarted.
const RESTARTED: usize = 3;

/// The outcome of checking one part of the contract.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub part: String,
    /// How it is broken, if it is.
    pub breach: Option<String>,
}

/// A trial of the validator that `spec` names, with the network and the crash that the checks need.
pub fn record(spec: &Spec) -> anyhow::Result<RunRecord> {
    let crash = Fault {
        length: Some(Span::secs(1)),
        ..Fault::of(FaultKind::Crash, vec![RESTARTED])
    };
    let mut spec = Spec {
        validators: 4,
        stake: None,
        faults: vec![crash],
        network: Default::default(),
        ..spec.clone()
    };
    spec.network.rtt = Some(Span::millis(100));
    let trial = Trial {
        rate: 1,
        window: spec.duration,
    };
    RunRecord::new(
        &PlannedRun::new(spec.resolved().map_err(anyhow::Error::msg)?, 0),
        trial,
    )
}

/// Stops at a breach that leaves nothing more to try. The caller tears down.
pub async fn run(backend: &impl Backend, record: &mut RunRecord, directory: &Path) -> Vec<Check> {
    let mut checks = Checks(Vec::new());
    phases::deploy(backend, record, directory).await;
    let started = async {
        match record
            .measurement
            .as_ref()
            .and_then(|failed| failed.reason.clone())
        {
            Some(reason) => Err(anyhow::Error::msg(reason)),
            None => Ok(()),
        }
    };
    if checks
        .check("starts, and answers GET /v1/info", started)
        .await
        .is_some()
    {
        checks.check_started(backend, record).await;
    }
    checks.0
}

struct Checks(Vec<Check>);

impl Checks {
    /// Runs one check and records its outcome. `None` if it failed.
    async fn check<T>(
        &mut self,
        part: &str,
        trial: impl Future<Output = anyhow::Result<T>>,
    ) -> Option<T> {
        let outcome = timeout(CHECK_TIMEOUT, trial)
            .await
            .unwrap_or_else(|_| bail!("that did not happen in {CHECK_TIMEOUT:?}"));
        self.0.push(Check {
            part: part.into(),
            breach: outcome.as_ref().err().map(|error| format!("{error:#}")),
        });
        outcome.ok()
    }

    /// The checks of validators that have started. `None` after a breach that stops them.
    async fn check_started(&mut self, backend: &impl Backend, record: &RunRecord) -> Option<()> {
        let committee = self
            .check("is idle at first", Committee::idle(record))
            .await?;
        let emulates = committee.infos[0].can(contract::EMULATION);
        let emulator = if emulates {
            Emulator::Builtin
        } else {
            Emulator::None
        };
        self.check(
            "refuses control calls without the token",
            committee.guards_control(),
        )
        .await;
        self.check(
            "takes its assignment, and reports its peers as connected",
            assign_committee(record, emulator),
        )
        .await?;
        self.check(
            "takes the same assignment again, and refuses another",
            committee.keeps_assignment(emulator),
        )
        .await;
        self.check(
            "serves /metrics without the token",
            committee.serves_metrics(),
        )
        .await;
        if committee.infos[0].can(contract::PROBE) {
            let part = if emulates {
                "probes its links, which have the delay that was dealt"
            } else {
                "probes its links"
            };
            self.check(part, committee.probes(emulator)).await;
        }
        self.check(
            "closes a client's connection without the token",
            committee.guards_clients(),
        )
        .await;
        let first = self
            .check(
                "announces each committed transaction once",
                committee.commit(RESTARTED, 0, 0..100),
            )
            .await?;
        self.check(
            "replays notices after a reconnection",
            committee.replays_notices(),
        )
        .await;
        if committee.infos[0].can(contract::STAGES) {
            let part = "gives a batch's stages, which add up";
            self.check(part, committee.times_stages()).await;
        }
        self.check(
            "gives the same commit order as its peers",
            committee.agrees_on_order(),
        )
        .await;
        self.check(
            "resumes unaided after a crash",
            committee.resumes_after_crash(backend),
        )
        .await?;
        let resumed = async {
            committee.commit(RESTARTED, first, 1_000..1_100).await?;
            committee.agrees_on_order().await
        };
        self.check(
            "commits again after the crash, with higher notice numbers and the same order",
            resumed,
        )
        .await
    }
}

/// The validators under test. Most methods check one part of the contract.
struct Committee<'a> {
    record: &'a RunRecord,
    apis: Vec<Api>,
    infos: Vec<Info>,
}

impl<'a> Committee<'a> {
    async fn idle(record: &'a RunRecord) -> anyhow::Result<Self> {
        let apis = Api::validators(record)?;
        let infos: Vec<Info> = get_all(&apis, "/v1/info").await?;
        ensure!(
            infos.iter().all(|info| info.run.is_none()),
            "`run` in /v1/info must be null before an assignment"
        );
        Ok(Self {
            record,
            apis,
            infos,
        })
    }

    fn address(&self, index: usize, port: u16) -> anyhow::Result<SocketAddr> {
        Ok(SocketAddr::new(
            self.record.deployed()?.validators[index].control.ip(),
            port,
        ))
    }

    fn api_with_wrong_token(&self) -> anyhow::Result<Api> {
        Api::new(
            "validator 0".into(),
            self.record.deployed()?.validators[0].control,
            "not the token".into(),
        )
    }

    async fn guards_control(&self) -> anyhow::Result<()> {
        let reads =
            ["/v1/info", "/v1/status", "/v1/commits?after=0"].map(|path| (Method::GET, path));
        for (method, path) in reads.into_iter().chain([(Method::PUT, "/v1/assignment")]) {
            let status = self
                .api_with_wrong_token()?
                .request(method, path)
                .send()
                .await?
                .status();
            ensure!(
                status == StatusCode::UNAUTHORIZED,
                "{path} answered {status}, not 401"
            );
        }
        Ok(())
    }

    async fn keeps_assignment(&self, emulator: Emulator) -> anyhow::Result<()> {
        let peers = self
            .infos
            .iter()
            .enumerate()
            .map(|(index, info)| self.address(index, info.peer_port));
        let same = Dealer::new(self.record, &peers.collect::<Result<Vec<_>, _>>()?)?
            .assignment(0, emulator);
        self.apis[0].put("/v1/assignment", &same).await?;
        let other = Assignment {
            run: "another".into(),
            ..same
        };
        let status = self.apis[0]
            .request(Method::PUT, "/v1/assignment")
            .json(&other)
            .send()
            .await?
            .status();
        ensure!(
            status == StatusCode::CONFLICT,
            "another assignment got {status}, not 409"
        );
        Ok(())
    }

    async fn serves_metrics(&self) -> anyhow::Result<()> {
        let status = self
            .api_with_wrong_token()?
            .request(Method::GET, "/metrics")
            .send()
            .await?
            .status();
        ensure!(status.is_success(), "it answered {status}");
        Ok(())
    }

    async fn probes(&self, emulator: Emulator) -> anyhow::Result<()> {
        let mut spec = self.record.run.parameters.clone();
        if emulator == Emulator::None {
            spec.network.rtt = None;
        }
        let (_, fault) = probe::probe(&spec, &emulator.into(), &self.apis).await?;
        if let Some(fault) = fault {
            bail!(fault);
        }
        Ok(())
    }

    /// Connects as a client, and sends a transaction of 64 bytes for each of `ids`.
    async fn connect(
        &self,
        index: usize,
        token: &str,
        after: u64,
        ids: Range<u64>,
    ) -> anyhow::Result<TcpStream> {
        self.send(index, client_hello(token, after), ids).await
    }

    async fn send(
        &self,
        index: usize,
        hello: Vec<u8>,
        ids: Range<u64>,
    ) -> anyhow::Result<TcpStream> {
        let mut stream =
            TcpStream::connect(self.address(index, self.infos[index].client_port)?).await?;
        let mut bytes = hello;
        for id in ids {
            bytes.extend(64u32.to_be_bytes());
            bytes.extend(id.to_be_bytes());
            bytes.extend([0u8; 56]);
        }
        stream.write_all(&bytes).await?;
        Ok(stream)
    }

    async fn guards_clients(&self) -> anyhow::Result<()> {
        let answer = self
            .connect(1, "not the token", 0, 0..1)
            .await?
            .read(&mut [0])
            .await;
        ensure!(!matches!(answer, Ok(1)), "it sent a notice");
        Ok(())
    }

    /// Submits `ids` and waits until they commit. Returns the number of the last notice.
    async fn commit(&self, index: usize, after: u64, ids: Range<u64>) -> anyhow::Result<u64> {
        let stream = self
            .connect(index, &self.record.token(), after, ids.clone())
            .await?;
        expect_notices(stream, after, ids).await
    }

    async fn replays_notices(&self) -> anyhow::Result<()> {
        let first = self.commit(0, 0, 200..210).await?;
        self.commit(0, first, 210..220).await?;
        for (after, ids) in [(0, 200..220), (first, 210..220)] {
            let stream = self.connect(0, &self.record.token(), after, 0..0).await?;
            expect_notices(stream, after, ids).await?;
        }
        Ok(())
    }

    /// No other check submits to this validator, so its first notice is of these transactions.
    async fn times_stages(&self) -> anyhow::Result<()> {
        let hello = stages_hello(&self.record.token(), 0);
        stages::expect_times(self.send(2, hello, 300..310).await?).await
    }

    /// Waits until every validator has reached the height that the restarted one has now.
    async fn agrees_on_order(&self) -> anyhow::Result<()> {
        let order = async |index: usize| {
            self.apis[index]
                .get::<Vec<OrderCheckpoint>>("/v1/commits?after=0")
                .await
        };
        let latest = order(RESTARTED)
            .await?
            .pop()
            .context("/v1/commits is empty after a commit")?;
        let mut audit = OrderAudit::new(self.apis.len());
        for index in 0..self.apis.len() {
            let mut steps = order(index).await?;
            while steps.last().is_none_or(|last| last.height < latest.height) {
                sleep(Duration::from_millis(100)).await;
                steps = order(index).await?;
            }
            ensure!(
                steps.is_sorted_by(|a, b| a.height < b.height),
                "heights in /v1/commits must rise"
            );
            audit.record(index, steps);
        }
        if let Some(divergence) = audit.divergence {
            bail!(divergence);
        }
        Ok(())
    }

    async fn resumes_after_crash(&self, backend: &impl Backend) -> anyhow::Result<()> {
        let api = &self.apis[RESTARTED];
        let run = api
            .get::<Info>("/v1/info")
            .await?
            .run
            .context("`run` in /v1/info is null after the assignment")?;
        backend.begin_fault(self.record, 0).await?;
        backend.end_fault(self.record, 0).await?;
        phases::await_answers(backend, self.record, std::slice::from_ref(api)).await?;
        ensure!(
            api.get::<Info>("/v1/info").await?.run == Some(run),
            "it came back idle; store the assignment"
        );
        while api
            .get::<ValidatorStatus>("/v1/status")
            .await?
            .connected_peers
            < self.apis.len() - 1
        {
            sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}

/// Reads notices until each of `ids` was announced once. Returns the number of the last notice.
async fn expect_notices(
    mut stream: TcpStream,
    mut after: u64,
    ids: Range<u64>,
) -> anyhow::Result<u64> {
    let mut missing: Vec<u64> = ids.collect();
    let mut input = Vec::new();
    while !missing.is_empty() {
        let Some((notice, length)) = Notice::decode(&input) else {
            ensure!(
                input.len() < 1 << 20,
                "it sent a megabyte without a whole notice"
            );
            ensure!(
                stream.read_buf(&mut input).await? > 0,
                "it closed the connection"
            );
            continue;
        };
        ensure!(
            notice.number > after,
            "notice {} came after {after}; numbers must rise",
            notice.number
        );
        for id in notice.ids.into_iter().flatten() {
            let position = missing.iter().position(|missing| *missing == id);
            missing.swap_remove(
                position.with_context(|| format!("it announced id {id} twice, or unasked"))?,
            );
        }
        after = notice.number;
        input.drain(..length);
    }
    Ok(after)
}
