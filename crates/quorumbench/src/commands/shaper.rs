//! `quorumbench shaper`: the shaper's process on one node.

use std::path::PathBuf;

use quorumbench_backend_kubernetes::{Cluster, shaper};

use super::runtime;
use crate::{exit::CommandResult, stop::until_signalled};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where validators run
    #[arg(long)]
    namespace: String,
    /// The node that this runs on
    #[arg(long, env = "NODE_NAME")]
    node: String,
    /// The folder in which the node keeps its pods' network namespaces
    #[arg(long)]
    network_namespaces: PathBuf,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        namespace,
        node,
        network_namespaces,
    } = arguments;
    runtime(1)?.block_on(until_signalled(async {
        let cluster = Cluster::connect(None, namespace).await?;
        shaper::run(&cluster, &node, &network_namespaces).await
    }))
}
