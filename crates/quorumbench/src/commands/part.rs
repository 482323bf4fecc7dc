//! What a validator and a load generator share as processes.

use std::{
    io::ErrorKind,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Context;
use nix::sys::{prctl, signal::Signal};
use quorumbench_contract::TOKEN_VARIABLE;

use crate::exit::{CommandResult, Failure};

#[derive(clap::Args)]
pub struct Ports {
    /// Where the control API and /metrics listen; printed once they do
    #[arg(
        long,
        env = "QUORUMBENCH_CONTROL_ADDRESS",
        default_value = "127.0.0.1:7000"
    )]
    pub control: SocketAddr,
    /// Where other validators connect
    #[arg(
        long,
        env = "QUORUMBENCH_PEER_ADDRESS",
        default_value = "127.0.0.1:7001"
    )]
    pub peer: SocketAddr,
    /// Where clients connect
    #[arg(
        long,
        env = "QUORUMBENCH_CLIENT_ADDRESS",
        default_value = "127.0.0.1:7002"
    )]
    pub client: SocketAddr,
}

/// From the environment, since anyone on the machine can read a command line.
pub fn token() -> CommandResult<String> {
    let token = std::env::var(TOKEN_VARIABLE)
        .ok()
        .filter(|token| (16..=1_024).contains(&token.len()));
    token
        .with_context(|| format!("set {TOKEN_VARIABLE} to the run's token, of 16 to 1,024 bytes"))
        .map_err(Failure::BadCall)
}

/// The local backend pauses a validator that is over its CPU limit. If the runner dies just then,
/// the kernel resumes the validator, so that it can exit.
pub fn resume_when_parent_dies() -> std::io::Result<()> {
    Ok(prctl::set_pdeathsig(Signal::SIGCONT)?)
}

/// Deletes `stores` and exits once standard input closes, which happens however the parent dies.
pub fn exit_with_parent(stores: Vec<PathBuf>) {
    std::thread::spawn(move || {
        wait_for_end_of_input();
        for store in stores {
            remove_store(&store);
        }
        std::process::exit(0);
    });
}

pub fn wait_for_end_of_input() {
    _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
}

pub fn remove_store(store: &Path) {
    // A validator may add a file while its store is being removed.
    while std::fs::remove_dir_all(store)
        .is_err_and(|error| error.kind() == ErrorKind::DirectoryNotEmpty)
    {}
}
