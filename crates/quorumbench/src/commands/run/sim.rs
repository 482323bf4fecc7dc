use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::anyhow;
use quorumbench_analysis::trials;
use quorumbench_backend_sim as simulated;
use quorumbench_machine::costs::Costs;
use quorumbench_results::{Run, SIMULATOR, time};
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
    exit::{CommandResult, Failure},
    progress::Progress,
    stop::Stop,
};

/// Thousands of short runs must not each rewrite all the results.
const SAVE_EVERY: Duration = Duration::from_secs(2);

/// What a worker says about the run with some index in the plan.
enum News {
    Advanced(Duration),
    Tried(usize, Box<quorumbench_analysis::TrialResult>),
    Concluded(Box<(Run, usize)>),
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
    profiles::calibrate(plan, &mut archive)?;
    let jobs = jobs.map_or_else(environment::cores, |jobs| jobs.get().into());
    let ended = stop
        .unless_signalled(run_all(plan, &mut archive, jobs))
        .await;
    save(plan, &mut archive)?;
    Ok(Ending {
        interrupted: ended.map_or_else(|status| Ok(Some(status)), |ran| ran.map(|()| None)),
        out,
    })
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
    waiting
        .iter()
        .try_for_each(|(_, planned)| archive.begin(planned))?;

    let (sender, mut inbox) = mpsc::unbounded_channel();
    let shared = Arc::new((waiting, AtomicUsize::new(0), archive.results.costs.clone()));
    for (shared, sender) in std::iter::repeat_n((shared, sender), jobs) {
        // Not joined: after a signal they end with the process.
        std::thread::Builder::new()
            .name("simulation".into())
            .spawn(move || {
                let (waiting, taken, costs) = &*shared;
                while let Some((index, planned)) =
                    waiting.get(taken.fetch_add(1, Ordering::Relaxed))
                {
                    simulate(
                        planned,
                        &costs[CostSource::name_in(&planned.parameters)],
                        |news| _ = sender.send((*index, news)),
                    );
                }
            })?;
    }
    let mut passed = Duration::ZERO;
    let mut concluded = 0;
    let mut saved = Instant::now();
    while let Some((index, news)) = inbox.recv().await {
        let planned = &plan.runs[index];
        let label = format!("[{}/{total}] {}", index + 1, labels[index]);
        match news {
            News::Advanced(time) => passed += time,
            News::Tried(trial, outcome) => {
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
            News::Concluded(run) => {
                trials::describe_search(&run.0)
                    .inspect(|answer| progress.line(&format!("{label}: {answer}")));
                archive.add_unsaved(planned, *run, None)?;
                concluded += 1;
            }
        }
        progress.paced(passed, &format!("{concluded} of {count} done"));
        if saved.elapsed() > SAVE_EVERY {
            save(plan, archive)?;
            saved = Instant::now();
        }
    }
    anyhow::ensure!(concluded == count, "a simulation broke off");
    Ok(())
}

fn simulate(planned: &PlannedRun, costs: &Costs, tell: impl Fn(News)) {
    let started_at = time::now();
    let mut done = Vec::new();
    while let Some(trial) = trials::next(&planned.parameters, &done) {
        let outcome = simulated::trial(planned, trial, costs, |time| tell(News::Advanced(time)));
        done.push(outcome.measurement.clone());
        tell(News::Tried(done.len() - 1, Box::new(outcome)));
    }
    tell(News::Concluded(Box::new(trials::conclude(
        planned,
        started_at,
        time::now(),
        done,
    ))));
}

/// In the plan's order, so that the report does not depend on which run ended first.
fn save(plan: &Plan, archive: &mut Archive) -> anyhow::Result<()> {
    let places: HashMap<_, _> = plan
        .runs
        .iter()
        .enumerate()
        .map(|(place, run)| (&run.id, place))
        .collect();
    archive
        .results
        .runs
        .sort_by_key(|run| places.get(&run.id).copied());
    archive.save()
}
