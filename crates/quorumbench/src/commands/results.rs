//! `quorumbench results`: lists, shows, downloads and accepts the results on a cluster.

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use quorumbench_backend_kubernetes::{
    Cluster, volume,
    workflow::{self, Entrypoint, Phase, Request},
};
use quorumbench_publish as publish;
use quorumbench_runner::archive;

use super::{report, runtime};
use crate::{
    exit::{CommandResult, Failure, note, say},
    target::Target,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the results on the cluster's volume, oldest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Open the index of experiments and nights in a browser, and serve their reports until Ctrl-C
    Open {
        /// Only print the address
        #[arg(long)]
        no_browser: bool,
    },
    /// Download results, also those of an experiment that is still running
    Fetch {
        /// Their name in the list, or that of an Experiment for its newest
        name: String,
        /// A new folder for them [default: results/NAME]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Accept a night's regressions, and start a new baseline with it
    Accept {
        /// The night's name in the list
        name: String,
    },
}

pub fn main(Arguments { action, target }: Arguments) -> CommandResult {
    runtime(1)?.block_on(async {
        let cluster = target.connect().await?;
        let mut stored = volume::list(&cluster).await?;
        stored.retain(|stored| stored.runs > 0);
        match action {
            Action::List { json: true } => say(&serde_json::to_string_pretty(&stored)?),
            Action::List { json: false } => print_table(stored),
            Action::Open { no_browser } => show(cluster, no_browser).await?,
            Action::Accept { name } => {
                if !stored
                    .iter()
                    .any(|stored| stored.name == name && stored.nightly)
                {
                    return Err(Failure::BadCall(anyhow!(
                        "there is no night named {name}; see `quorumbench results list`"
                    )));
                }
                accept(&cluster, name).await?;
            }
            Action::Fetch { name, out } => fetch(&cluster, &stored, &name, out).await?,
        }
        Ok(())
    })
}

async fn show(cluster: Cluster, no_browser: bool) -> anyhow::Result<()> {
    let viewer = volume::Viewer::start(cluster).await?;
    say(&viewer.address());
    note("The results are at this address, on this machine only, until you press Ctrl-C.");
    if !no_browser && let Err(error) = open::that_detached(viewer.one_time_address()) {
        note(&format!(
            "No browser opened ({error}); open the address yourself."
        ));
    }
    viewer.serve().await
}

fn print_table(stored: Vec<volume::Progress>) {
    let width = stored
        .iter()
        .map(|stored| stored.name.len())
        .fold("NAME".len(), usize::max);
    say(&format!(
        "{:width$}  {:20}  {:9}  RESULT",
        "NAME", "STARTED", "RUNS"
    ));
    for progress in stored {
        let runs = format!("{}/{}", progress.done, progress.runs);
        let headline = progress.headline.unwrap_or_default();
        say(&format!(
            "{:width$}  {:20}  {runs:9}  {headline}",
            progress.name, progress.started_at
        ));
    }
}

/// `name` is the name of some `stored` results, or else of an Experiment, whose newest are taken.
async fn fetch(
    cluster: &Cluster,
    stored: &[volume::Progress],
    name: &str,
    out: Option<PathBuf>,
) -> CommandResult {
    let named = stored.iter().find(|stored| stored.name == name);
    let newest = stored.iter().rfind(|stored| stored.experiment == name);
    let Some(found) = named.or(newest) else {
        return Err(Failure::BadCall(anyhow!(
            "there are no results named {name}, nor any of such an experiment; see `quorumbench results list`"
        )));
    };
    if named.is_none() {
        note(&format!(
            "The newest results of {name} are {}, from {}.",
            found.name, found.started_at
        ));
    }
    let out = out.unwrap_or(PathBuf::from("results").join(&found.name));
    archive::claim_empty(&out).map_err(Failure::BadCall)?;
    volume::download(cluster, &found.name, &out).await?;
    report::publish(&[publish::source(&out, archive::read(&out)?)], &out)?;
    Ok(())
}

/// Accepts a night through a workflow, since only workflows write to the volume.
async fn accept(cluster: &Cluster, night: String) -> anyhow::Result<()> {
    let request = Request {
        entrypoint: Entrypoint::Accept,
        resume: Some(night.clone()),
        ..Request::default()
    };
    let name = request.submit(cluster, "accept").await?;
    note(&format!(
        "Submitted workflow {name}, which waits for any experiment that runs."
    ));
    if workflow::await_end(cluster, &name).await? == Phase::Failed {
        bail!(workflow::failure(cluster, &name).await?);
    }
    say(&format!("The baseline now starts with {night}."));
    Ok(())
}
