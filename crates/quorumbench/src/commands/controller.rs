//! `quorumbench controller`: the controller's process, which also serves the results volume.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use quorumbench_backend_kubernetes::{Installation, controller::Controller, volume};

use super::runtime;
use crate::{exit::CommandResult, stop::until_signalled};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where workflows run
    #[arg(long)]
    namespace: String,
    /// Take Experiments from every namespace
    #[arg(long)]
    all_namespaces: bool,
    /// The results volume
    #[arg(long)]
    volume: PathBuf,
    /// The installation's settings, as JSON
    #[arg(long)]
    site: PathBuf,
    /// Where the results' metrics are served
    #[arg(long, default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        namespace,
        all_namespaces,
        volume,
        site,
        listen,
    } = arguments;
    runtime(1)?.block_on(until_signalled(async {
        let installation = Installation::read(&site)?;
        let mut spokes = installation.connect(namespace).await?;
        let cluster = spokes.remove(0);
        let controller = Controller {
            cluster,
            spokes,
            cloud: installation.cloud,
            volume,
            all_namespaces,
            schedule: Arc::default(),
        };
        let listener = tokio::net::TcpListener::bind(listen).await?;
        tokio::select! {
            () = controller.run() => Ok(()),
            served = volume::serve(listener, &controller) => Ok(served?),
        }
    }))
}
