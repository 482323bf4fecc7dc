//! What differs between engines.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use quorumbench_contract::{Assignment, ValidatorStatus};
use serde::Deserialize;
use tokio::sync::mpsc;

use crate::{Failures, ledger::Ledger};

pub const SPARE_ADDRESSES: usize = 4;

/// Its methods are called on the runtime, and must not wait.
pub trait Engine: Send {
    fn describe(&self) -> Description;

    /// Refuses an assignment that this engine cannot carry out, and names the field.
    fn check(&self, _assignment: &Assignment) -> Result<(), String> {
        Ok(())
    }

    /// Starts the program, or resumes it from `setup.data`, and the tasks that talk to it. It is
    /// called once in each process.
    fn start(&mut self, setup: Setup) -> anyhow::Result<Started>;
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Description {
    pub version: String,
    /// Paths of the manifest, as in `signatures.scheme` or `settings`.
    #[serde(default)]
    pub honours: Vec<String>,
}

pub struct Setup {
    /// Its members have addresses on loopback: the engine listens on its own, and the others lead
    /// through the relays. It has no `emulation`, since the relays do that.
    pub assignment: Assignment,
    /// A folder that survives a restart.
    pub data: PathBuf,
    /// For whatever else it must listen on, such as its RPC.
    pub spare_addresses: [SocketAddr; SPARE_ADDRESSES],
    /// Transactions, each of which starts with its [`crate::ledger::Tag`]. Clients are held back
    /// while the engine does not take them.
    pub submissions: mpsc::Receiver<Vec<Bytes>>,
    pub ledger: Arc<Ledger>,
    /// The engine sets `connected_peers`, and any counters that only it can know.
    pub status: Arc<Mutex<ValidatorStatus>>,
    pub failures: Failures,
}

pub struct Started {
    pub process: u32,
    /// The engine's own page for Prometheus, and how the names start that are worth passing on.
    pub metrics: Option<(SocketAddr, &'static [&'static str])>,
}
