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
            Action::List { json: false } => {
                let width = stored.iter().map(|stored| stored.name.len()).fold(4, usize::max);
                say(&format!("{:width$}  {:20}  {:9}  RESULT", "NAME", "STARTED", "RUNS"));
                for volume::Progress { name, started_at, done, runs, headline, .. } in stored {
                    say(&format!(
                        "{name:width$}  {started_at:20}  {:9}  {}",
                        format!("{done}/{runs}"),
                        headline.unwrap_or_default()
                    ));
                }
            }
            Action::Accept { name } => {
                if !stored.iter().any(|stored| stored.name == name && stored.nightly) {
                    return Err(Failure::BadCall(anyhow!("there is no night named {name}; see `quorumbench results list`")));
                }
                accept(&cluster, name).await?;
            }
            Action::Fetch { name, out } => {
                let named = stored.iter().find(|stored| stored.name == name);
                let Some(found) = named.or(stored.iter().rfind(|stored| stored.experiment == name)) else {
                    return Err(Failure::BadCall(anyhow!(
                        "there are no results named {name}, nor any of such an experiment; see `quorumbench results list`"
                    )));
                };
                if named.is_none() {
                    note(&format!("The newest results of {name} are {}, from {}.", found.name, found.started_at));
                }
                let name = &found.name;
                let out = out.unwrap_or(PathBuf::from("results").join(name));
                archive::claim_empty(&out).map_err(Failure::BadCall)?;
                volume::download(&cluster, name, &out).await?;
                report::publish(&[publish::source(&out, archive::read(&out)?)], &out)?;
            }
        }
        Ok(())
    })
}

/// Through a workflow, since only those write to the volume.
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
