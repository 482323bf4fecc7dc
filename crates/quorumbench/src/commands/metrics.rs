//! `quorumbench metrics`: serves local runs to Prometheus.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_listener::serve_http;
use quorumbench_publish::Exporter;

use super::{run::RESULTS_ROOT, runtime};
use crate::{
    exit::{CommandResult, Failure, say},
    stop::until_signalled,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A results folder, or a folder of them [default: results]
    #[arg(value_name = "DIR")]
    root: Option<PathBuf>,
    /// Where /metrics and /metrics/results listen; printed once they do
    #[arg(long, default_value = "127.0.0.1:9464")]
    listen: SocketAddr,
}

pub fn main(Arguments { root, listen }: Arguments) -> CommandResult {
    // Only a named folder must exist. The default one may be made later, by the first run.
    if let Some(root) = root.as_ref().filter(|root| !root.is_dir()) {
        return Err(Failure::BadCall(anyhow!(
            "{} is not a folder; create it, or name another",
            root.display()
        )));
    }
    runtime(1)?.block_on(until_signalled(async {
        let listener = tokio::net::TcpListener::bind(listen).await;
        let listener = listener
            .with_context(|| format!("--listen: {listen}"))
            .map_err(Failure::BadCall)?;
        say(&listener.local_addr()?.to_string());
        serve_http(
            listener,
            Exporter::router(root.unwrap_or(RESULTS_ROOT.into()), |_| None)?,
        )
        .await
    }))
}
