//! `quorumbench validator`: a validator's process.

use std::{net::SocketAddr, num::NonZeroU8, path::PathBuf};

use quorumbench_node::{Node, Options};
use quorumbench_runner::environment;

use super::{part, runtime};
use crate::{
    exit::{CommandResult, say},
    stop::until_signalled,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the control API and /metrics listen; printed once they do
    #[arg(
        long,
        env = "QUORUMBENCH_CONTROL_ADDRESS",
        default_value = "127.0.0.1:7000"
    )]
    control: SocketAddr,
    /// Where other validators connect
    #[arg(
        long,
        env = "QUORUMBENCH_PEER_ADDRESS",
        default_value = "127.0.0.1:7001"
    )]
    peer: SocketAddr,
    /// Where clients connect
    #[arg(
        long,
        env = "QUORUMBENCH_CLIENT_ADDRESS",
        default_value = "127.0.0.1:7002"
    )]
    client: SocketAddr,
    /// The folder for the assignment and the store
    #[arg(long, env = "QUORUMBENCH_DATA")]
    data: PathBuf,
    /// Threads for sockets, and as many for cryptography [default: one for each core]
    #[arg(long)]
    threads: Option<NonZeroU8>,
    /// When standard input closes, delete --data and exit
    #[arg(long, hide = true)]
    supervised: bool,
    /// Meet peers from a network namespace, through the packet emulator
    #[arg(long, hide = true)]
    isolated: bool,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        control,
        peer,
        client,
        data,
        threads,
        supervised,
        isolated,
    } = arguments;
    if supervised {
        part::resume_when_parent_dies()?;
    }
    let threads = threads.map_or_else(environment::cores, |threads| threads.get().into());
    let options = Options {
        control,
        peer,
        client,
        data: data.clone(),
        token: part::token()?,
        threads,
        is_isolated: isolated,
    };
    let bound = options.bind()?;
    runtime(threads)?.block_on(until_signalled(async {
        let node = Node::start(bound).await?;
        if supervised {
            part::exit_with_parent(vec![data]);
        }
        say(&node.control_address()?.to_string());
        Ok(node.serve().await?)
    }))
}
