use std::path::PathBuf;

use anyhow::{Context, anyhow};
use quorumbench_experiment::plan::Plan;
use quorumbench_runner::{
    Backend, Emulation, Live,
    archive::Archive,
    environment,
    local::{Local, auto_emulation},
    monitoring::Grafana,
    phases, publish, trials,
};

use super::Ending;
use crate::{
    COMMIT,
    exit::{Failure, Outcome},
    progress::{Progress, roughly},
    stop::Stop,
};

pub(super) async fn run(
    plan: &Plan,
    choose_out: impl FnOnce() -> Outcome<PathBuf>,
    resume: bool,
    scratch: Option<PathBuf>,
    grafana: Option<Grafana>,
) -> Outcome<Ending> {
    if let Some(scratch) = scratch.as_ref().filter(|scratch| !scratch.is_dir()) {
        return Err(Failure::BadCall(anyhow!("--scratch: {} is not a folder; create it", scratch.display())));
    }
    let out = choose_out()?;
    let mut archive =
        Archive::open(&out, plan, "local", environment::describe(COMMIT), resume).map_err(Failure::BadCall)?;
    let auto = auto_emulation(&plan.cells);
    auto.check_continues(&archive.results).context("--resume").map_err(Failure::BadCall)?;
    let backend = Local::new(std::env::current_exe()?, scratch.unwrap_or(out.clone()));
    Ok(Ending { interrupted: run_all(&backend, plan, &auto, &mut archive, grafana.as_ref()).await, out })
}

async fn run_all(
    backend: &impl Backend,
    plan: &Plan,
    auto: &Emulation,
    archive: &mut Archive,
    grafana: Option<&Grafana>,
) -> anyhow::Result<Option<u8>> {
    let mut stop = Stop::listen()?;
    let labelled = plan.runs.iter().zip(plan.labels()).enumerate();
    let waiting: Vec<_> = labelled.filter(|(_, (planned, _))| !archive.results.has_done(planned)).collect();
    let expected = waiting.iter().map(|(_, (planned, _))| planned.expected_time()).sum();
    let progress = Progress::new(expected);
    let (count, total, out) = (waiting.len(), plan.runs.len(), archive.directory.display());
    progress.line(&format!("{}: {count} of {total} runs to do, about {}, into {out}", plan.name, roughly(expected)));

    for (index, (planned, label)) in waiting {
        let label = format!("[{}/{total}] {label}", index + 1);
        progress.begin_run(label.clone(), planned.expected_time());
        archive.begin(planned)?;
        let (started_at, mut done) = (publish::now(), Vec::new());
        while let Some(rate) = trials::next_rate(&planned.parameters, &done) {
            let mut record = archive.new_trial(planned, rate, auto.of(&planned.parameters))?;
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
            let measurement = record.measurement.context("the trial ended without a result")?;
            progress.line(&format!("{label}: {}", trials::describe(&measurement)));
            done.push(measurement);
        }
        archive.add(planned, trials::conclude(planned, started_at, done), grafana)?;
        publish::csv([&archive.results], &archive.directory)?;
    }
    Ok(None)
}
