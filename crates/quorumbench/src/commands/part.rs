//! What a validator and a load generator share as processes.

use std::path::PathBuf;

use anyhow::Context;
use quorumbench_experiment::contract::TOKEN_VARIABLE;

use crate::exit::{Failure, Outcome};

/// From the environment, since anyone on the machine can read a command line.
pub fn token() -> Outcome<String> {
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|token| (16..=1_024).contains(&token.len()));
    token
        .with_context(|| format!("set {TOKEN_VARIABLE} to the run's token, of 16 to 1,024 bytes"))
        .map_err(Failure::BadCall)
}

/// Exits once standard input closes, which happens however the parent dies.
pub fn exit_with_parent(scratch: Option<PathBuf>) {
    std::thread::spawn(move || {
        _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        // The store may add a file while it is being removed.
        while scratch.as_ref().is_some_and(|path| {
            std::fs::remove_dir_all(path).is_err_and(|error| error.kind() == std::io::ErrorKind::DirectoryNotEmpty)
        }) {}
        std::process::exit(0);
    });
}
