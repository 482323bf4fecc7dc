//! A validator: drives a protocol with real sockets, disk and clock, and keeps the validator contract.

mod assignment;
pub mod calibration;
mod clients;
mod compute;
mod control;
mod counters;
mod driver;
mod payload;
mod probe;
mod recent;
mod store;
mod usage;
mod validator;

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::Context;
use quorumbench_contract::Assignment;
use quorumbench_listener::serve_http;
use quorumbench_transport::{Port, listen, tunnel::Tunnel};
use tokio::sync::{Mutex, mpsc};
use validator::Validator;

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

/// A validator's sockets.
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
        let on = |address: SocketAddr| move || format!("listening on {address}");
        let control = listen(self.control).with_context(on(self.control))?;
        let client = listen(self.client).with_context(on(self.client))?;
        let tunnel = self
            .is_isolated
            .then(|| Tunnel::enter(self.peer))
            .transpose()?;
        let peer = Port::bind(tunnel.as_ref().map_or(self.peer, |tunnel| tunnel.address))
            .with_context(on(self.peer))?;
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
    shared: Arc<Shared>,
    failures: mpsc::UnboundedReceiver<anyhow::Error>,
}

struct Shared {
    options: Options,
    peer: Port,
    tunnel: Option<Arc<Tunnel>>,
    client: TcpListener,
    validator: OnceLock<Validator>,
    assigning: Mutex<()>,
    fail: Fail,
}

/// Takes an error after which the validator cannot go on, such as a full disk.
type Fail = mpsc::UnboundedSender<anyhow::Error>;

impl Node {
    /// Takes up the stored assignment, if there is one.
    pub async fn start(
        Bound {
            options,
            control,
            client,
            peer,
            tunnel,
        }: Bound,
    ) -> anyhow::Result<Self> {
        std::fs::create_dir_all(&options.data)
            .with_context(|| format!("creating {}", options.data.display()))?;
        let (fail, failures) = mpsc::unbounded_channel();
        let shared = Shared {
            options,
            peer,
            tunnel,
            client,
            validator: OnceLock::new(),
            assigning: Mutex::new(()),
            fail,
        };
        if let Some(stored) = assignment::load(&shared.options.data.join(assignment::ASSIGNMENT))? {
            shared.take_up(assignment::check(stored).map_err(anyhow::Error::msg)?)?;
        }
        Ok(Self {
            control,
            shared: Arc::new(shared),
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
            never = serve_http(listener, control::router(self.shared)) => never,
            Some(failure) = self.failures.recv() => Err(failure),
        }
    }
}

impl Shared {
    fn take_up(&self, checked: assignment::Checked) -> anyhow::Result<()> {
        let Assignment { run, index, .. } = &checked.assignment;
        tracing::info!("validator {index} of run {run}");
        let validator = Validator::start(checked, self)?;
        self.validator.get_or_init(|| validator);
        Ok(())
    }
}
