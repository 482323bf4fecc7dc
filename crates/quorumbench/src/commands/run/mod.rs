//! `quorumbench run`: carries a manifest out on a backend, and reports.

mod engines;
mod kubernetes;
mod local;
pub(super) mod profiles;
mod sim;

use std::{
    num::NonZeroU16,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use quorumbench_backend_kubernetes::limits;
use quorumbench_publish as publish;
use quorumbench_runner::{Grafana, archive, environment};
use quorumbench_spec::{
    plan::Plan,
    support::{Refusal, Support},
};

use super::{report, runtime};
use crate::{
    exit::{CommandResult, FAILED, Failure, NOT_SHOWN, note},
    manifest::{self, ManifestArguments},
    target::Target,
};

pub const RESULTS_ROOT: &str = "results";
const BACKENDS: [&Support; 3] = [
    &quorumbench_backend_local::SUPPORT,
    &quorumbench_backend_sim::SUPPORT,
    &limits::SUPPORT,
];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// Where the validators run [default: local, or sim for a manifest with `simulate: true`]
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
    /// The results folder [default: results/NAME-TIME; with --resume, the latest of those]. Several Experiments each get a folder in it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Keep the finished runs in the results folder, and carry out the rest
    #[arg(long)]
    resume: bool,
    /// An existing folder for local validators' stores during a run [default: the results folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Start this program as the local validators of an engine, as in `mine='./validator --fast'`
    #[arg(long = "engine", value_name = "NAME=PROGRAM")]
    engines: Vec<engines::EngineFlag>,
    /// Link each local run to its time in the Grafana at this address
    #[arg(long, value_name = "URL")]
    grafana: Option<Grafana>,
    /// The most simulations that run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroU16>,
    /// Simulate with this calibration in place of a new one, such as a baseline's costs.json
    #[arg(long, value_name = "FILE")]
    costs: Option<PathBuf>,
    /// Drop the cached calibration of this machine, and time it anew
    #[arg(long, conflicts_with_all = ["costs", "resume"])]
    recalibrate: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum BackendName {
    /// A process for each validator on this machine
    Local,
    /// The same protocols in virtual time, with the costs of this machine or another
    Sim,
    /// A pod for each validator, in an Argo workflow
    Kubernetes,
}

impl BackendName {
    pub fn check(self, plan: &Plan, file: &Path) -> CommandResult {
        let check_cells = |support: &Support| {
            plan.cells
                .iter()
                .try_for_each(|spec| support.check(spec, &BACKENDS))
        };
        let checked = match self {
            Self::Local if plan.is_simulated => Err(Refusal::new(
                "simulate",
                "the local backend runs real validators; use `--backend sim`, or `--set simulate=false`",
            )),
            Self::Local => check_cells(&quorumbench_backend_local::SUPPORT),
            Self::Sim => check_cells(&quorumbench_backend_sim::SUPPORT),
            Self::Kubernetes => limits::check_plan(plan, &BACKENDS),
        };
        checked.map_err(|refusal| Failure::BadCall(anyhow!("{}: {refusal}", file.display())))?;
        if self == Self::Local
            && let Some(lack) =
                quorumbench_backend_local::lack_of_cores(&plan.cells, environment::cores())
        {
            note(&format!("warning: {}: {lack}", file.display()));
        }
        Ok(())
    }
}

/// How a backend's work on one plan ended.
struct Ending {
    out: PathBuf,
    /// `Ok(None)` when it ran to its end, and `Ok(Some(status))` when a signal stopped it.
    interrupted: anyhow::Result<Option<u8>>,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let file = &arguments.manifest.file;
    let plans = manifest::plan(file, &arguments.manifest.set)?;
    for plan in &plans {
        let backend = arguments.backend_for(plan);
        backend.check(plan, file)?;
        arguments.check_flags(backend)?;
    }
    let is_local = |plan| arguments.backend_for(plan) == BackendName::Local;
    if plans.iter().any(is_local) {
        engines::check(&arguments.engines, &plans).map_err(Failure::BadCall)?;
    }
    let mut statuses = Vec::new();
    for plan in &plans {
        let out = arguments.out.as_ref().map(|out| {
            if plans.len() > 1 {
                out.join(&plan.name)
            } else {
                out.clone()
            }
        });
        let is_first = statuses.is_empty();
        // The backend calls this after its own checks, so that a refusal leaves no empty folder.
        let choose_out = || match out {
            Some(out) => Ok(out),
            None => default_out(&plan.name, arguments.resume, is_first).map_err(Failure::BadCall),
        };
        let ending = runtime(1)?.block_on(arguments.run(plan, choose_out))?;
        let resumed_from = if plans.len() > 1 {
            arguments.out.clone()
        } else {
            Some(ending.out.clone())
        };
        statuses.push(conclude(plan, ending, resumed_from)?);
    }
    match statuses.into_iter().flatten().min() {
        Some(status) => Err(Failure::Explained(status)),
        None => Ok(()),
    }
}

impl Arguments {
    fn backend_for(&self, plan: &Plan) -> BackendName {
        match self.backend {
            Some(backend) => backend,
            None if plan.is_simulated => BackendName::Sim,
            None => BackendName::Local,
        }
    }

    fn check_flags(&self, backend: BackendName) -> CommandResult {
        let refuse = |flag: &str, needs: &str| -> CommandResult {
            Err(Failure::BadCall(anyhow!(
                "{flag} applies only with --backend {needs}"
            )))
        };
        let is_sim = backend == BackendName::Sim;
        let is_local = backend == BackendName::Local;
        if self.jobs.is_some() && !is_sim {
            return refuse("--jobs", "sim");
        }
        if self.costs.is_some() && !is_sim {
            return refuse("--costs", "sim");
        }
        if self.recalibrate && !is_sim {
            return refuse("--recalibrate", "sim");
        }
        if self.scratch.is_some() && !is_local {
            return refuse("--scratch", "local");
        }
        if !self.engines.is_empty() && !is_local {
            return refuse("--engine", "local; a cluster takes the manifest's `image`");
        }
        if self.grafana.is_some() && !is_local {
            return refuse(
                "--grafana",
                "local; a cluster has the chart's monitoring.grafanaUrl",
            );
        }
        if backend == BackendName::Kubernetes {
            Ok(())
        } else {
            self.target.refuse("--backend kubernetes")
        }
    }

    async fn run(
        &self,
        plan: &Plan,
        choose_out: impl FnOnce() -> CommandResult<PathBuf>,
    ) -> CommandResult<Ending> {
        match self.backend_for(plan) {
            BackendName::Local => local::run(plan, choose_out, self).await,
            BackendName::Sim => sim::run(plan, choose_out, self).await,
            BackendName::Kubernetes => kubernetes::run(plan, choose_out, self).await,
        }
    }
}

/// Reports, and gives the status to exit with once the other Experiments have run.
fn conclude(
    plan: &Plan,
    Ending { out, interrupted }: Ending,
    resumed_from: Option<PathBuf>,
) -> CommandResult<Option<u8>> {
    let results = archive::read(&out)?;
    let has_failed = results
        .runs
        .iter()
        .any(|run| run.measurement.status.is_failure());
    let is_whole = results.runs.len() == plan.runs.len();
    let missed = results.missed_requirements();
    report::publish(&[publish::source(&out, results)], &out)?;
    match (interrupted, missed) {
        (Ok(Some(status)), _) => {
            let out = resumed_from
                .map(|out| format!(" --out {}", out.display()))
                .unwrap_or_default();
            note(&format!(
                "Interrupted. To carry on, repeat the command with: --resume{out}"
            ));
            Err(Failure::Explained(status))
        }
        // On a cluster, this is also why the workflow failed.
        (_, Some(missed)) if is_whole && !has_failed => {
            note(&format!("error: {missed}"));
            Ok(Some(NOT_SHOWN))
        }
        (Err(error), _) if has_failed => {
            note(&format!("error: {error:#}"));
            Ok(Some(FAILED))
        }
        (Err(error), _) => Err(error.into()),
        (Ok(None), _) => Ok(has_failed.then_some(FAILED)),
    }
}

/// The results folder when `--out` names none.
fn default_out(name: &str, resume: bool, is_first: bool) -> anyhow::Result<PathBuf> {
    if resume {
        if let Some(latest) = latest_out(name) {
            return Ok(latest);
        }
        // Of several Experiments, an interruption leaves the later ones without results.
        ensure!(
            !is_first,
            "--resume: {RESULTS_ROOT}/ has no results of {name}; name them with --out"
        );
    }
    new_out(name)
}

fn latest_out(name: &str) -> Option<PathBuf> {
    let folders = std::fs::read_dir(RESULTS_ROOT)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let own = folders
        .filter(|folder| archive::read(folder).is_ok_and(|results| results.experiment == name));
    own.max_by_key(|folder| {
        folder
            .join(archive::RESULTS)
            .metadata()
            .and_then(|it| it.modified())
            .ok()
    })
}

fn new_out(name: &str) -> anyhow::Result<PathBuf> {
    let root = Path::new(RESULTS_ROOT);
    let stem = format!(
        "{name}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S")
    );
    std::fs::create_dir_all(root)
        .with_context(|| format!("creating {RESULTS_ROOT}/; name another folder with --out"))?;
    // Creating the folder claims it, should two runs start in the same second.
    let mut names =
        std::iter::once(stem.clone()).chain((2..100).map(|count| format!("{stem}-{count}")));
    let claimed = names.find(|name| std::fs::create_dir(root.join(name)).is_ok());
    claimed
        .map(|name| root.join(name))
        .with_context(|| format!("cannot write to {RESULTS_ROOT}/; use --out"))
}
