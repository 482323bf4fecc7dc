//! `quorumbench load`: a load generator's process.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::Context;
use quorumbench_runner::environment;

use super::{part, runtime};
use crate::{
    exit::{CommandResult, say},
    stop::until_signalled,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the generator's API listens; printed once it does
    #[arg(
        long,
        env = "QUORUMBENCH_LOAD_ADDRESS",
        default_value = "127.0.0.1:7003"
    )]
    control: SocketAddr,
    /// Exit when standard input closes
    #[arg(long, hide = true)]
    supervised: bool,
    /// Delete this folder then, since a validator that is down cannot delete its own
    #[arg(long, hide = true, requires = "supervised")]
    store: Vec<PathBuf>,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        control,
        supervised,
        store,
    } = arguments;
    let token = part::token()?;
    if supervised {
        part::exit_with_parent(store);
    }
    runtime(1)?.block_on(until_signalled(async {
        let listener = tokio::net::TcpListener::bind(control)
            .await
            .with_context(|| format!("listening on {control}"))?;
        say(&listener.local_addr()?.to_string());
        quorumbench_load::serve(listener, token, environment::describe(None)).await
    }))
}
