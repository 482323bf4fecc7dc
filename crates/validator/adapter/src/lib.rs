//! Keeps the validator contract for someone else's engine, which runs as this process's child.
//!
//! ```text
//! runner ──── control ─┐
//! generator ─ clients ─┼─ submissions ─▶ engine ◀─ loopback ─▶ links ◀─▶ other adapters
//!           ◀─ notices ┴─ ledger ◀────── commits
//! ```
//!
//! An [`Engine`] says only how to start its program, submit to it, and hear its commits.

mod child;
mod clients;
mod cometbft;
mod control;
mod engine;
mod ledger;
mod links;
mod piped;
mod running;
mod usage;

use std::{
    net::{SocketAddr, TcpListener},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use anyhow::Context;
pub use child::Failures;
pub use cometbft::CometBft;
pub use engine::Engine;
use parking_lot::Mutex;
pub use piped::Piped;
use quorumbench_contract::saved;
use quorumbench_listener::serve_http;
use quorumbench_transport::listen;

use crate::{engine::Description, running::Running};

pub struct Options {
    pub control: SocketAddr,
    pub peer: SocketAddr,
    pub client: SocketAddr,
    pub data: PathBuf,
    pub token: String,
}

/// A validator that listens, and is idle until it has an assignment.
pub struct Adapter {
    control: TcpListener,
    state: Arc<State>,
}

/// What the control API's handlers share.
struct State {
    options: Options,
    peer: TcpListener,
    client: TcpListener,
    description: Description,
    /// Locked while the assignment or the conditions change.
    engine: Mutex<Box<dyn Engine>>,
    running: OnceLock<Running>,
    failures: Failures,
}

impl Adapter {
    /// After a restart, resumes the saved assignment.
    pub fn start(
        options: Options,
        engine: Box<dyn Engine>,
        failures: Failures,
    ) -> anyhow::Result<Self> {
        let bind = |address| listen(address).with_context(|| format!("listening on {address}"));
        let control = bind(options.control)?;
        let peer = bind(options.peer)?;
        let client = bind(options.client)?;
        std::fs::create_dir_all(&options.data)
            .with_context(|| format!("creating {}", options.data.display()))?;
        let state = State {
            description: engine.describe(),
            engine: Mutex::new(engine),
            running: OnceLock::new(),
            options,
            peer,
            client,
            failures,
        };
        if let Some(assignment) = saved::load(&state.options.data.join(saved::ASSIGNMENT))? {
            let running = Running::start(&state, state.engine.lock().as_mut(), assignment)?;
            state.running.get_or_init(|| running);
        }
        Ok(Self {
            control,
            state: Arc::new(state),
        })
    }

    pub fn control_address(&self) -> std::io::Result<SocketAddr> {
        self.control.local_addr()
    }

    /// Returns with the reason that it cannot go on, such as the end of the engine.
    pub async fn serve(self) -> anyhow::Error {
        let listener = match tokio::net::TcpListener::from_std(self.control) {
            Ok(listener) => listener,
            Err(error) => return error.into(),
        };
        let failures = self.state.failures.clone();
        tokio::select! {
            never = serve_http(listener, control::router(self.state)) => never,
            failure = failures.first() => failure,
        }
    }
}
