//! What a validator and a load generator share as processes.

use std::{io::ErrorKind, path::PathBuf};

use anyhow::Context;
use nix::sys::{prctl, signal::Signal};
use quorumbench_contract::TOKEN_VARIABLE;

use crate::exit::{CommandResult, Failure};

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
        _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        for store in stores {
            // A validator may add a file while its store is being removed.
            while std::fs::remove_dir_all(&store)
                .is_err_and(|error| error.kind() == ErrorKind::DirectoryNotEmpty)
            {}
        }
        std::process::exit(0);
    });
}
