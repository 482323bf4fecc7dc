//! The stock CometBFT. Transactions reach it through its RPC, as a client's would, and the adapter
//! is its application, which is how it hears of commits.

mod abci;
mod application;
mod home;
mod peers;
mod rpc;
mod version;

use std::{net::Ipv4Addr, path::PathBuf, process::Stdio, sync::Arc};

use application::Application;
use home::Addresses;
use quorumbench_contract::Assignment;
use quorumbench_spec::engines::COMETBFT;
use quorumbench_transport::listen;
use rpc::Rpc;
use tokio::{net::TcpListener, process::Command};

use crate::{
    Engine, child,
    engine::{Description, Setup, Started},
};

/// Its other series have a label for each peer, or are about Go.
const PASSED_ON_METRICS: &[&str] = &[
    "cometbft_consensus_height",
    "cometbft_consensus_rounds",
    "cometbft_consensus_step_duration_seconds",
    "cometbft_consensus_total_txs",
    "cometbft_mempool_size",
    "cometbft_p2p_peers",
];

pub struct CometBft {
    program: PathBuf,
    version: String,
}

impl CometBft {
    pub fn new(program: PathBuf) -> anyhow::Result<Self> {
        Ok(Self {
            version: version::of(&program)?,
            program,
        })
    }
}

impl Engine for CometBft {
    fn describe(&self) -> Description {
        Description {
            version: self.version.clone(),
            honours: COMETBFT.honours.iter().map(|it| it.to_string()).collect(),
        }
    }

    fn check(&self, assignment: &Assignment) -> Result<(), String> {
        home::check(assignment).map_err(|error| error.to_string())
    }

    fn start(&mut self, setup: Setup) -> anyhow::Result<Started> {
        let abci = TcpListener::from_std(listen((Ipv4Addr::LOCALHOST, 0).into())?)?;
        let [rpc, metrics, ..] = setup.spare_addresses;
        let addresses = Addresses {
            abci: abci.local_addr()?,
            rpc,
            metrics,
        };
        home::write(&setup.data, &setup.assignment, &addresses)?;
        let application = Application::open(&setup.data, setup.ledger, setup.status.clone())?;
        let application = Arc::new(application);

        let mut command = Command::new(&self.program);
        command.args(["start", "--home"]).arg(&setup.data);
        // Its variables override its configuration, and could move a port off loopback.
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(Stdio::null()).stdout(std::io::stderr());
        let spawned = child::spawn(&mut command, &setup.failures)?;

        let failures = &setup.failures;
        failures.watch(abci::serve(abci, application.clone(), failures.clone()));
        let rpc = Rpc::new(rpc)?;
        let peers = home::peers(&setup.assignment);
        tokio::spawn(peers::count(
            rpc.clone(),
            peers.len(),
            application.clone(),
            setup.status.clone(),
        ));
        tokio::spawn(peers::redial(rpc.clone(), peers, setup.status));
        failures.watch(rpc.submit(setup.submissions, application));
        Ok(Started {
            process: spawned.process,
            metrics: Some((metrics, PASSED_ON_METRICS)),
        })
    }
}
