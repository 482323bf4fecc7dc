use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_experiment::{
    plan::{Plan, PlannedRun},
    results::Measurement,
};
use quorumbench_runner::{
    Backend, RunRecord,
    archive::{self, Archive},
    environment,
    local::{self, Local},
    phases, trials,
};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::{report, runtime};
use crate::{
    exit::{FAILED, Failure, Outcome, note},
    manifest::{self, ManifestArguments},
    progress::{Progress, roughly},
};

const RESULTS_ROOT: &str = "results";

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
    /// An existing folder for the validators' stores during a run [default: the results folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum BackendName {
    /// A process for each validator on this machine
    #[default]
    Local,
}

pub fn main(arguments: Arguments) -> Outcome {
    let plan = manifest::plan(&arguments.manifest.file, &arguments.manifest.set)?;
    let BackendName::Local = arguments.backend;
    if let Some((field, reason)) = plan.cells.iter().find_map(local::refusal) {
        return Err(Failure::BadCall(anyhow!("{}: spec.{field}: {reason}", arguments.manifest.file.display())));
    }
    if let Some(scratch) = arguments.scratch.as_ref().filter(|scratch| !scratch.is_dir()) {
        return Err(Failure::BadCall(anyhow!("--scratch: {} is not a folder; create it", scratch.display())));
    }
    let out = arguments.out.map_or_else(|| default_out(&plan.name, arguments.resume), Ok).map_err(Failure::BadCall)?;
    let machine = environment::describe(option_env!("QUORUMBENCH_COMMIT"));
    let mut archive = Archive::open(&out, &plan, "local", machine, arguments.resume).map_err(Failure::BadCall)?;
    let mut backend = Local::new(std::env::current_exe()?, arguments.scratch.unwrap_or(out.clone()));

    let ended = runtime(1)?.block_on(run_all(&mut backend, &plan, &mut archive));
    report::publish(&[report::source(&out, archive.results.clone())], &out)?;
    if let Some(signal) = ended? {
        note(&format!("Interrupted. To carry on, repeat the command with: --resume --out {}", out.display()));
        return Err(Failure::Explained(128 + signal.as_raw_value() as u8));
    }
    let failed = archive.results.runs.iter().any(|run| run.measurement.status.is_failure());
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

/// Gives the signal that cut the experiment short, if one did.
async fn run_all(backend: &mut impl Backend, plan: &Plan, archive: &mut Archive) -> anyhow::Result<Option<SignalKind>> {
    let mut stop = Stop { interrupt: signal(SignalKind::interrupt())?, terminate: signal(SignalKind::terminate())? };
    let labelled = plan.runs.iter().zip(plan.labels()).enumerate();
    let waiting: Vec<_> = labelled.filter(|(_, (planned, _))| !archive.is_done(planned)).collect();
    let expected = waiting.iter().map(|(_, (planned, _))| planned.expected_time()).sum();
    let progress = Progress::new(expected);
    let (count, total, out) = (waiting.len(), plan.runs.len(), archive.directory.display());
    progress.line(&format!("{}: {count} of {total} runs to do, about {}, into {out}", plan.name, roughly(expected)));

    for (index, (planned, label)) in waiting {
        progress.begin_run(format!("[{}/{total}] {label}", index + 1), planned.expected_time());
        archive.begin(planned)?;
        let (started_at, mut done) = (format!("{:.0}", jiff::Timestamp::now()), Vec::new());
        while let Some(rate) = trials::next_rate(&planned.parameters, &done) {
            let directory = archive.trial_directory(planned, done.len());
            match run_trial(backend, planned, rate, &directory, &progress, &mut stop).await? {
                Ok(measurement) => done.push(measurement),
                Err(signal) => return Ok(Some(signal)),
            }
        }
        let (run, best) = trials::conclude(planned, started_at, done);
        archive.add(planned, run, best)?;
        report::write_csv([&archive.results], &archive.directory)?;
    }
    Ok(None)
}

async fn run_trial(
    backend: &mut impl Backend,
    planned: &PlannedRun,
    rate: u64,
    directory: &Path,
    progress: &Progress,
    stop: &mut Stop,
) -> anyhow::Result<Result<Measurement, SignalKind>> {
    let mut record = RunRecord::new(planned.clone(), rate)?;
    let phases = async {
        phases::deploy(backend, &mut record, directory).await;
        phases::impair(backend, &mut record).await;
        phases::measure(backend, &mut record, directory, &|live| progress.live(live)).await;
    };
    let signal = tokio::select! {
        () = phases => None,
        signal = stop.signalled() => Some(signal),
    };
    backend.tear_down(&record, directory).await?;
    if let Some(signal) = signal {
        return Ok(Err(signal));
    }
    let measurement = record.measurement.context("the trial ended without a result")?;
    progress.end_trial(&measurement);
    Ok(Ok(measurement))
}

struct Stop {
    interrupt: Signal,
    terminate: Signal,
}

impl Stop {
    async fn signalled(&mut self) -> SignalKind {
        tokio::select! {
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        }
    }
}
