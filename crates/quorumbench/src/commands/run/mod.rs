mod kubernetes;
mod local;
mod profiles;
mod sim;

use std::{
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use quorumbench_cluster::limits;
use quorumbench_experiment::plan::Plan;
use quorumbench_runner::{archive, monitoring::Grafana, publish};

use super::{report, runtime};
use crate::{
    exit::{FAILED, Failure, Outcome, note},
    manifest::{self, ManifestArguments},
    target::Target,
};

pub const RESULTS_ROOT: &str = "results";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// Where the validators run
    #[arg(long, value_enum, default_value_t)]
    backend: BackendName,
    /// The results folder [default: results/NAME-TIME; with --resume, the latest of those]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep the finished runs in the results folder, and carry out the rest
    #[arg(long)]
    resume: bool,
    /// An existing folder for local validators' stores during a run [default: the results folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Link each local run to its time in the Grafana at this address
    #[arg(long, value_name = "URL")]
    grafana: Option<Grafana>,
    /// How many simulations run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum BackendName {
    /// A process for each validator on this machine
    #[default]
    Local,
    /// The same protocols in virtual time, with the costs of this machine or another
    Sim,
    /// A pod for each validator, in an Argo workflow
    Kubernetes,
}

impl BackendName {
    pub fn check(self, plan: &Plan, file: &Path) -> Outcome {
        let refusal = match self {
            Self::Local => plan.cells.iter().find_map(quorumbench_runner::local::refusal),
            Self::Sim => plan.cells.iter().find_map(quorumbench_runner::simulated::refusal),
            Self::Kubernetes => limits::refusal(plan),
        };
        refusal.map_or(Ok(()), |(field, reason)| {
            Err(Failure::BadCall(anyhow!("{}: spec.{field}: {reason}", file.display())))
        })
    }
}

/// How a backend left off.
struct Ending {
    out: PathBuf,
    /// The status to exit with, after a signal.
    interrupted: anyhow::Result<Option<u8>>,
}

pub fn main(Arguments { manifest, backend, out, resume, scratch, grafana, jobs, target }: Arguments) -> Outcome {
    let text = manifest::read(&manifest.file)?;
    let plan = manifest::plan_text(&manifest.file, &text, &manifest.set)?;
    backend.check(&plan, &manifest.file)?;
    let choose_out = || out.map_or_else(|| default_out(&plan.name, resume), Ok).map_err(Failure::BadCall);
    let Ending { out, interrupted } = runtime(1)?.block_on(async {
        match backend {
            _ if jobs.is_some() && backend != BackendName::Sim => {
                Err(Failure::BadCall(anyhow!("--jobs applies only with --backend sim")))
            }
            BackendName::Local => {
                target.refuse("--backend kubernetes")?;
                local::run(&plan, choose_out, resume, scratch, grafana).await
            }
            BackendName::Sim | BackendName::Kubernetes if scratch.is_some() => {
                Err(Failure::BadCall(anyhow!("--scratch applies only with --backend local")))
            }
            BackendName::Sim | BackendName::Kubernetes if grafana.is_some() => Err(Failure::BadCall(anyhow!(
                "--grafana applies only with --backend local; a cluster has the chart's monitoring.grafanaUrl"
            ))),
            BackendName::Sim => {
                target.refuse("--backend kubernetes")?;
                sim::run(&plan, &manifest.file, choose_out, resume, jobs).await
            }
            BackendName::Kubernetes => {
                kubernetes::run(&target.connect().await?, &plan, text, manifest.set, choose_out, resume).await
            }
        }
    })?;
    let results = archive::read(&out)?;
    let failed = results.runs.iter().any(|run| run.measurement.status.is_failure());
    report::publish(&[publish::source(&out, results)], &out)?;
    if let Some(status) = interrupted? {
        note(&format!("Interrupted. To carry on, repeat the command with: --resume --out {}", out.display()));
        return Err(Failure::Explained(status));
    }
    if failed { Err(Failure::Explained(FAILED)) } else { Ok(()) }
}

fn default_out(name: &str, resume: bool) -> anyhow::Result<PathBuf> {
    let root = Path::new(RESULTS_ROOT);
    if resume {
        let folders = std::fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
        let own = folders.filter(|folder| archive::read(folder).is_ok_and(|results| results.experiment == name));
        let latest =
            own.max_by_key(|folder| folder.join(archive::RESULTS).metadata().and_then(|it| it.modified()).ok());
        return latest
            .with_context(|| format!("--resume: {RESULTS_ROOT}/ has no results of {name}; name them with --out"));
    }
    let stem = format!("{name}-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"));
    std::fs::create_dir_all(root)
        .with_context(|| format!("creating {RESULTS_ROOT}/; name another folder with --out"))?;
    // Creating the folder claims it, should two runs start in the same second.
    let mut names = std::iter::once(stem.clone()).chain((2..100).map(|count| format!("{stem}-{count}")));
    let claimed = names.find(|name| std::fs::create_dir(root.join(name)).is_ok());
    claimed.map(|name| root.join(name)).with_context(|| format!("cannot write to {RESULTS_ROOT}/; use --out"))
}
