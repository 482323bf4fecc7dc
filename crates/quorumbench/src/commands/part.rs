//! What a validator and a load generator share as processes.

use std::{io::ErrorKind, path::PathBuf};

use anyhow::Context;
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
