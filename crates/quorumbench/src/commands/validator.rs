//! `quorumbench validator`: a validator's process.

use std::{num::NonZeroU8, path::PathBuf};

use quorumbench_node::{Node, Options};
use quorumbench_runner::environment;

use super::{part, runtime};
use crate::{
    exit::{CommandResult, say},
    stop::until_signalled,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    ports: part::Ports,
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
        ports,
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
        control: ports.control,
        peer: ports.peer,
        client: ports.client,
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
