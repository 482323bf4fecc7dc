//! Runs a plan on this machine, one run after another.

use quorumbench_results::time;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use nix::sys::resource::{Resource, getrlimit};
use quorumbench_analysis::trials;
use quorumbench_backend_local::{Local, auto_emulation};
use quorumbench_publish as publish;
use quorumbench_runner::{
    Backend, Emulation, Grafana, Live, archive::Archive, environment, phases,
};
use quorumbench_spec::plan::Plan;

use super::{Arguments, Ending, engines};
use crate::{
    COMMIT,
    exit::{CommandResult, Failure},
    progress::{Progress, roughly},
    stop::Stop,
};

/// A validator has four sockets for each peer. The runner has as many for each validator, with its
/// pipes.
const FILES_PER_VALIDATOR: u64 = 5;
/// A store's segments, the listeners and the runtime.
const FILES_OF_ITS_OWN: u64 = 64;

pub(super) async fn run(
    plan: &Plan,
    choose_out: impl FnOnce() -> CommandResult<PathBuf>,
    arguments: &Arguments,
) -> CommandResult<Ending> {
    let Arguments {
        resume,
        scratch,
        grafana,
        ..
    } = arguments;
    check_open_files(plan).map_err(Failure::BadCall)?;
    if let Some(scratch) = scratch.as_ref().filter(|scratch| !scratch.is_dir()) {
        return Err(Failure::BadCall(anyhow!(
            "--scratch: {} is not a folder; create it",
            scratch.display()
        )));
    }
    let out = choose_out()?;
    let mut archive = Archive::open(&out, plan, "local", environment::describe(COMMIT), *resume)
        .map_err(Failure::BadCall)?;
    let auto = auto_emulation(&plan.cells);
    auto.check_continues(&archive.results)
        .context("--resume")
        .map_err(Failure::BadCall)?;
    let backend = Local::new(
        std::env::current_exe()?,
        scratch.as_ref().unwrap_or(&out).clone(),
    )
    .with_engines(engines::of(&arguments.engines));
    let interrupted = run_all(&backend, plan, &auto, &mut archive, grafana.as_ref()).await;
    Ok(Ending { out, interrupted })
}

/// Short of files, validators would wait for links that never come.
fn check_open_files(plan: &Plan) -> anyhow::Result<()> {
    let validators = plan
        .cells
        .iter()
        .map(|spec| spec.validators as u64)
        .max()
        .unwrap_or(0);
    let needed = FILES_OF_ITS_OWN + FILES_PER_VALIDATOR * validators;
    let (limit, _) = getrlimit(Resource::RLIMIT_NOFILE)?;
    ensure!(
        limit >= needed,
        "{validators} validators need {needed} open files, and the limit is {limit}; raise it with `ulimit -n {needed}`"
    );
    Ok(())
}

/// Carries out the runs that the archive lacks. Returns the status to exit with if a signal stopped
/// them.
async fn run_all(
    backend: &impl Backend,
    plan: &Plan,
    auto: &Emulation,
    archive: &mut Archive,
    grafana: Option<&Grafana>,
) -> anyhow::Result<Option<u8>> {
    let mut stop = Stop::listen()?;
    let labelled = plan.runs.iter().zip(plan.labels()).enumerate();
    let waiting: Vec<_> = labelled
        .filter(|(_, (planned, _))| !archive.results.has_done(planned))
        .collect();
    let expected = waiting
        .iter()
        .map(|(_, (planned, _))| planned.expected_time())
        .sum();
    let progress = Progress::new(expected);
    let count = waiting.len();
    let total = plan.runs.len();
    let out = archive.directory.display();
    progress.line(&format!(
        "{}: {count} of {total} runs to do, about {}, into {out}",
        plan.name,
        roughly(expected)
    ));

    for (index, (planned, label)) in waiting {
        let label = format!("[{}/{total}] {label}", index + 1);
        progress.begin_run(label.clone(), planned.expected_time());
        archive.begin(planned)?;
        let started_at = time::now();
        let mut done = Vec::new();
        while let Some(trial) = trials::next(&planned.parameters, &done) {
            let mut record = archive.new_trial(planned, trial, auto.of(&planned.parameters))?;
            let directory = archive.trial_directory(planned, done.len());
            let carried_out = stop.unless_signalled(async {
                phases::deploy(backend, &mut record, &directory).await;
                phases::impair(backend, &mut record, &directory).await;
                let show = |live: &Live| progress.live(Some(live.committed_tps));
                phases::measure(backend, &mut record, &archive.directory, &directory, &show).await;
            });
            let carried_out = carried_out.await;
            backend.tear_down(&record, &directory).await?;
            if let Err(status) = carried_out {
                return Ok(Some(status));
            }
            let measurement = record
                .measurement
                .context("the trial ended without a result")?;
            progress.line(&format!("{label}: {}", trials::describe(&measurement)));
            done.push(measurement);
        }
        let concluded = trials::conclude(planned, started_at, time::now(), done);
        if let Some(answer) = trials::describe_search(&concluded.0) {
            progress.line(&format!("{label}: {answer}"));
        }
        archive.add(planned, concluded, grafana)?;
        publish::csv([&archive.results], &archive.directory)?;
    }
    Ok(None)
}
