//! Runs a plan in the simulator, several runs at once.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::anyhow;
use quorumbench_analysis::trials;
use quorumbench_backend_sim::{
    auto_emulation,
    run::Update,
    workers::{News, Workers},
};
use quorumbench_results::SIMULATOR;
use quorumbench_runner::{
    archive::{self, Archive},
    environment,
};
use quorumbench_spec::{CostSource, plan::Plan};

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
const CHECK_MEMORY_EVERY: Duration = Duration::from_millis(100);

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
    let mut workers = Workers::new(waiting, archive.results.costs.clone(), jobs);
    let mut passed = Duration::ZERO;
    let mut passed_by_run = vec![Duration::ZERO; total];
    let mut concluded = 0;
    let mut draining = BTreeSet::new();
    let mut saved = Instant::now();
    let mut memory_checked = Instant::now();
    while let Some((index, news)) = workers.next().await? {
        let planned = &plan.runs[index];
        let label = format!("[{}/{total}] {}", index + 1, labels[index]);
        match news {
            News::Postponed => {
                draining.remove(&index);
                passed -= std::mem::take(&mut passed_by_run[index]);
                progress.line(&format!(
                    "{label}: starts again later, since memory is short; {} at once from now on",
                    workers.jobs()
                ));
            }
            News::Update(Update::Advanced(Duration::ZERO)) => {
                draining.insert(index);
            }
            News::Update(Update::Advanced(time)) => {
                passed += time;
                passed_by_run[index] += time;
            }
            News::Update(Update::TrialEnded(trial, outcome)) => {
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
            News::Update(Update::Concluded(run)) => {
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
        if memory_checked.elapsed() > CHECK_MEMORY_EVERY {
            if environment::is_memory_short()? {
                workers.free_memory();
            }
            memory_checked = Instant::now();
        }
    }
    Ok(())
}
