//! An adapter that has its assignment: the engine, with the links and the client port round it.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use quorumbench_contract::{Assignment, Conditions, ValidatorStatus, saved};
use quorumbench_listener::free_addresses;
use tokio::{net::TcpListener, sync::mpsc};

use crate::{
    Engine, State,
    clients::ClientPort,
    engine::{SPARE_ADDRESSES, Setup, Started},
    ledger::Ledger,
    links::Links,
    usage::Meter,
};

/// Reads of the client port that may wait for the engine. More would only hide its backpressure.
const WAITING_READS: usize = 2;
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(1);

pub(crate) struct Running {
    pub assignment: Assignment,
    pub links: Arc<Links>,
    pub ledger: Arc<Ledger>,
    engine: Started,
    engine_status: Arc<Mutex<ValidatorStatus>>,
    meter: Meter,
    http: reqwest::Client,
}

/// What no engine behind this adapter can do. An error names its field.
pub(crate) fn check(assignment: &Assignment) -> Result<(), String> {
    let spec = assignment.parameters.clone().resolved();
    let spec = spec.map_err(|reason| format!("parameters.{reason}"))?;
    assignment.check_sizes(spec.validators)?;
    if assignment
        .link_keys
        .iter()
        .any(|key| key.0.len() != blake3::KEY_LEN)
    {
        return Err("linkKeys: each must be 32 bytes".into());
    }
    if !spec.byzantine().is_empty() {
        let advice = "use `crash`, `partition`, `slow` or `network`";
        return Err(format!(
            "faults: an adapter cannot make its engine misbehave; {advice}"
        ));
    }
    Ok(())
}

impl Running {
    pub fn start(
        state: &State,
        engine: &mut dyn Engine,
        assignment: Assignment,
    ) -> anyhow::Result<Self> {
        tracing::info!("validator {} of run {}", assignment.index, assignment.run);
        let folder = &state.options.data;
        let conditions: Option<Conditions> = saved::load(&folder.join(saved::CONDITIONS))?;
        let shaping = conditions.map_or(assignment.emulation.clone(), |it| it.emulation);
        let ports = free_addresses(1 + SPARE_ADDRESSES)?;
        let listen = ports[0];
        let links = Links::new(&assignment, shaping, listen)?;
        tokio::spawn(
            links
                .clone()
                .accept(TcpListener::from_std(state.peer.try_clone()?)?),
        );

        let mut engines_view = assignment.clone();
        engines_view.emulation = None;
        for (index, member) in engines_view.members.iter_mut().enumerate() {
            member.address = if index == assignment.index {
                listen
            } else {
                links.relay_to(index)?
            };
        }
        let me = u16::try_from(assignment.index)?;
        let ledger = Arc::new(Ledger::new(me));
        let (submit, submissions) = mpsc::channel(WAITING_READS);
        let engine_status = Arc::<Mutex<_>>::default();
        let data = folder.join("engine");
        std::fs::create_dir_all(&data)?;
        let engine = engine.start(Setup {
            assignment: engines_view,
            data: std::path::absolute(data)?,
            spare_addresses: ports[1..].try_into()?,
            submissions,
            ledger: ledger.clone(),
            status: engine_status.clone(),
            failures: state.failures.clone(),
        })?;

        let clients = ClientPort {
            token: state.options.token.clone(),
            me,
            submissions: submit,
            ledger: ledger.clone(),
        };
        tokio::spawn(clients.accept(TcpListener::from_std(state.client.try_clone()?)?));
        Ok(Self {
            assignment,
            links,
            ledger,
            meter: Meter::new(engine.process),
            engine,
            engine_status,
            http: reqwest::Client::builder()
                .no_proxy()
                .timeout(SCRAPE_TIMEOUT)
                .build()?,
        })
    }

    /// It reads files of every thread of the engine, so keep it off the runtime's thread.
    pub fn status(&self) -> ValidatorStatus {
        let mut status = self.engine_status.lock().clone();
        status.height = self.ledger.height();
        status.committed_transactions = self.ledger.transactions();
        let sent = self.links.sent_bytes();
        status.sent_bytes_by_kind = [("engine".into(), sent.iter().sum())].into();
        status.busiest_link_bytes = sent.into_iter().max();
        self.meter.add_to(&mut status);
        status
    }

    /// The engine's own series, if it has any and answers.
    pub async fn engine_metrics(&self) -> Option<String> {
        let (address, prefixes) = self.engine.metrics?;
        let response = self
            .http
            .get(format!("http://{address}/metrics"))
            .send()
            .await
            .ok()?;
        let page = response.text().await.ok()?;
        let is_wanted = |line: &&str| {
            let series = line
                .trim_start_matches("# HELP ")
                .trim_start_matches("# TYPE ");
            prefixes.iter().any(|prefix| series.starts_with(prefix))
        };
        Some(page.split_inclusive('\n').filter(is_wanted).collect())
    }
}
