//! A real validator: drives a protocol with sockets, a disk and a clock, and serves the control API
//! of the validator contract. A [`Node`] is idle until it is given an assignment.

mod assignment;
pub mod calibration;
mod clients;
mod compute;
mod control;
mod counters;
mod driver;
mod execution;
mod payload;
mod probe;
mod store;
mod usage;
mod validator;

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::Context;
use quorumbench_contract::{Assignment, saved};
use quorumbench_listener::serve_http;
use quorumbench_transport::{Port, listen, tunnel::Tunnel};
use tokio::sync::{Mutex, mpsc};

use crate::validator::Validator;

pub struct Options {
    pub control: SocketAddr,
    pub peer: SocketAddr,
    pub client: SocketAddr,
    pub data: PathBuf,
    pub token: String,
    /// The size of the pool that signs and verifies.
    pub threads: usize,
    /// Whether to meet peers from a network namespace of its own, through the packet emulator.
    pub is_isolated: bool,
}

/// A node whose sockets are bound, and which has not started yet.
pub struct Bound {
    options: Options,
    control: TcpListener,
    client: TcpListener,
    peer: Port,
    tunnel: Option<Arc<Tunnel>>,
}

impl Options {
    /// An isolated validator must call this before its process has a second thread.
    pub fn bind(self) -> anyhow::Result<Bound> {
        let listening_on = |address: SocketAddr| move || format!("listening on {address}");
        let control = listen(self.control).with_context(listening_on(self.control))?;
        let client = listen(self.client).with_context(listening_on(self.client))?;
        let tunnel = self
            .is_isolated
            .then(|| Tunnel::enter(self.peer))
            .transpose()?;
        let peer_address = tunnel.as_ref().map_or(self.peer, |tunnel| tunnel.address);
        let peer = Port::bind(peer_address).with_context(listening_on(self.peer))?;
        Ok(Bound {
            options: self,
            control,
            client,
            peer,
            tunnel,
        })
    }
}

/// A validator that listens, and is idle until it has an assignment.
pub struct Node {
    control: TcpListener,
    state: Arc<NodeState>,
    failures: mpsc::UnboundedReceiver<anyhow::Error>,
}

/// What the control API's handlers share.
struct NodeState {
    options: Options,
    peer: Port,
    tunnel: Option<Arc<Tunnel>>,
    client: TcpListener,
    validator: OnceLock<Validator>,
    /// Held while the assignment or the conditions change.
    assigning: Mutex<()>,
    fail: FailureSender,
}

/// Reports an error after which the validator cannot go on, such as a full disk.
type FailureSender = mpsc::UnboundedSender<anyhow::Error>;

impl Node {
    /// After a restart, resumes the saved assignment.
    pub async fn start(bound: Bound) -> anyhow::Result<Self> {
        let Bound {
            options,
            control,
            client,
            peer,
            tunnel,
        } = bound;
        std::fs::create_dir_all(&options.data)
            .with_context(|| format!("creating {}", options.data.display()))?;
        let (fail, failures) = mpsc::unbounded_channel();
        let state = NodeState {
            options,
            peer,
            tunnel,
            client,
            validator: OnceLock::new(),
            assigning: Mutex::new(()),
            fail,
        };
        if let Some(assignment) = saved::load(&state.options.data.join(saved::ASSIGNMENT))? {
            let checked = assignment::check(assignment).map_err(anyhow::Error::msg)?;
            state.start_validator(checked)?;
        }
        Ok(Self {
            control,
            state: Arc::new(state),
            failures,
        })
    }

    pub fn control_address(&self) -> std::io::Result<SocketAddr> {
        self.control.local_addr()
    }

    /// Returns only on a failure.
    pub async fn serve(mut self) -> anyhow::Result<()> {
        let listener = tokio::net::TcpListener::from_std(self.control)?;
        tokio::select! {
            never = serve_http(listener, control::router(self.state)) => never,
            Some(failure) = self.failures.recv() => Err(failure),
        }
    }
}

impl NodeState {
    fn start_validator(&self, checked: assignment::CheckedAssignment) -> anyhow::Result<()> {
        let Assignment { run, index, .. } = &checked.assignment;
        tracing::info!("validator {index} of run {run}");
        let validator = Validator::start(checked, self)?;
        self.validator.get_or_init(|| validator);
        Ok(())
    }
}
