//! Runs a plan in the simulator, several runs at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::anyhow;
use quorumbench_analysis::trials;
use quorumbench_backend_sim::{
    auto_emulation,
    run::{Update, simulate},
};
use quorumbench_machine::costs::Costs;
use quorumbench_results::SIMULATOR;
use quorumbench_runner::{
    archive::{self, Archive},
    environment,
};
use quorumbench_spec::{
    CostSource,
    plan::{Plan, PlannedRun},
};
use tokio::sync::mpsc;

use super::{Arguments, Ending, profiles};
use crate::{
    COMMIT,
    cost_cache::Cache,
    exit::{CommandResult, Failure},
    progress::Progress,
    stop::Stop,
};

/// Thousands of short runs must not each rewrite all the results.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// The work that the worker threads share.
struct Queue {
    /// Each run with its index in the plan.
    runs: Vec<(usize, PlannedRun)>,
    taken: AtomicUsize,
    costs: BTreeMap<String, Costs>,
}

impl Queue {
    /// Simulates runs until none is left, and sends their updates with their index in the plan.
    fn work(&self, sender: &mpsc::UnboundedSender<(usize, Update)>) {
        while let Some((index, planned)) = self.runs.get(self.taken.fetch_add(1, Ordering::Relaxed))
        {
            let costs = &self.costs[CostSource::name_in(&planned.parameters)];
            simulate(planned, costs, |update| {
                // After a signal, nobody listens.
                _ = sender.send((*index, update));
            });
        }
    }
}

pub(super) async fn run(
    plan: &Plan,
    choose_out: impl FnOnce() -> CommandResult<PathBuf>,
    arguments: &Arguments,
) -> CommandResult<Ending> {
    let Arguments { resume, jobs, .. } = *arguments;
    let manifest = &arguments.manifest.file;
    let mut files = BTreeMap::new();
    if !resume {
        profiles::read_files(plan, manifest, &mut files).map_err(Failure::BadCall)?;
    }
    let calibration = arguments
        .costs
        .as_deref()
        .map(|path| profiles::read_calibration(plan, path));
    let calibration = calibration.transpose().map_err(Failure::BadCall)?;
    let out = choose_out()?;
    let mut archive = Archive::open(&out, plan, SIMULATOR, environment::describe(COMMIT), resume)
        .map_err(Failure::BadCall)?;
    auto_emulation()
        .check_continues(&archive.results)
        .map_err(|error| Failure::BadCall(error.context("--resume")))?;
    archive.results.costs.extend(files);
    profiles::read_files(plan, manifest, &mut archive.results.costs).map_err(Failure::BadCall)?;
    if let Some(calibration) = calibration {
        let stored = archive
            .results
            .costs
            .entry(CostSource::CALIBRATED.into())
            .or_insert(calibration.clone());
        if stored.host != calibration.host {
            return Err(Failure::BadCall(anyhow!(
                "--costs: the runs to resume had other costs; leave it out"
            )));
        }
    }
    let mut stop = Stop::listen()?;
    let cache = Cache::of_user(arguments.recalibrate);
    profiles::calibrate(plan, &mut archive, cache.as_ref())?;
    let jobs = jobs.map_or_else(environment::cores, |jobs| jobs.get().into());
    let ended = stop
        .unless_signalled(run_all(plan, &mut archive, jobs))
        .await;
    archive.save_in_order(plan)?;
    let interrupted = match ended {
        Ok(outcome) => outcome.map(|()| None),
        Err(status) => Ok(Some(status)),
    };
    Ok(Ending { out, interrupted })
}

async fn run_all(plan: &Plan, archive: &mut Archive, jobs: usize) -> anyhow::Result<()> {
    let waiting: Vec<_> = plan
        .runs
        .iter()
        .cloned()
        .enumerate()
        .filter(|(_, it)| !archive.results.has_done(it))
        .collect();
    let progress = Progress::new(
        waiting
            .iter()
            .map(|(_, planned)| planned.expected_time())
            .sum(),
    );
    let count = waiting.len();
    let total = plan.runs.len();
    let labels = plan.labels();
    let jobs = jobs.min(count);
    let out = archive.directory.display();
    progress.line(&format!(
        "{}: {count} of {total} runs to simulate, {jobs} at once, into {out}",
        plan.name
    ));
    for (_, planned) in &waiting {
        archive.begin(planned)?;
    }
    let (sender, mut inbox) = mpsc::unbounded_channel();
    let queue = Arc::new(Queue {
        runs: waiting,
        taken: AtomicUsize::new(0),
        costs: archive.results.costs.clone(),
    });
    for _ in 0..jobs {
        let queue = queue.clone();
        let sender = sender.clone();
        // The threads are not joined: after a signal they end with the process.
        std::thread::Builder::new()
            .name("simulation".into())
            .spawn(move || queue.work(&sender))?;
    }
    // The channel must close when the last worker ends.
    drop(sender);
    let mut passed = Duration::ZERO;
    let mut concluded = 0;
    let mut draining = BTreeSet::new();
    let mut saved = Instant::now();
    while let Some((index, update)) = inbox.recv().await {
        let planned = &plan.runs[index];
        let label = format!("[{}/{total}] {}", index + 1, labels[index]);
        match update {
            Update::Advanced(Duration::ZERO) => {
                draining.insert(index);
            }
            Update::Advanced(time) => passed += time,
            Update::TrialEnded(trial, outcome) => {
                draining.remove(&index);
                archive::save_details(
                    &archive.trial_directory(planned, trial),
                    &outcome.series,
                    &outcome.tally,
                )?;
                progress.line(&format!(
                    "{label}: {}",
                    trials::describe(&outcome.measurement)
                ));
            }
            Update::Concluded(run) => {
                if let Some(answer) = trials::describe_search(&run.0) {
                    progress.line(&format!("{label}: {answer}"));
                }
                archive.add_unsaved(planned, *run, None)?;
                concluded += 1;
            }
        }
        let done = format!("{concluded} of {count} done");
        // An overloaded run may drain for longer than its window took.
        if !draining.is_empty() && concluded + draining.len() == count {
            progress.open_ended(&format!("{done}, and the rest are draining"));
        } else {
            progress.paced(passed, &done);
        }
        if saved.elapsed() > SAVE_EVERY {
            archive.save_in_order(plan)?;
            saved = Instant::now();
        }
    }
    anyhow::ensure!(concluded == count, "a simulation broke off");
    Ok(())
}
