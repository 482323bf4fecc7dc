//! The step that simulates one run. Several go side by side, and take turns to store their results.

use std::fs::File;

use anyhow::{Context, bail, ensure};
use quorumbench_analysis::trials;
use quorumbench_backend_sim::{
    run::Update,
    workers::{News, Workers},
};
use quorumbench_results::Run;
use quorumbench_runner::archive::{self, Archive};
use quorumbench_spec::{CostSource, plan::Plan};

use super::Steps;
use crate::volume::FinishedRun;

const LOCK: &str = ".lock";

impl Steps {
    /// Simulates with the costs that the plan step has stored. Fails with the run, so that Argo
    /// shows which did.
    pub async fn simulate(&self, run: usize) -> anyhow::Result<()> {
        let plan = self.state()?.plan()?;
        ensure!(plan.is_simulated, "this experiment is not simulated");
        let planned = plan
            .runs
            .get(run)
            .with_context(|| format!("there is no run {run}"))?;
        let label = format!("[{}/{}] {}", run + 1, plan.runs.len(), plan.labels()[run]);
        let archive = Archive::reopen(&self.folder)?;
        let costs = archive.results.costs.clone();
        ensure!(
            costs.contains_key(CostSource::name_in(&planned.parameters)),
            "the plan step has stored no costs"
        );
        archive.begin(planned)?;

        // On a thread of its own, the simulation leaves this one free to hear a signal.
        let mut workers = Workers::new(vec![(run, planned.clone())], costs, 1);
        let mut lines = Vec::new();
        while let Some((_, News::Update(update))) = workers.next().await? {
            match update {
                Update::Advanced(_) => {}
                Update::TrialEnded(trial, outcome) => {
                    let directory = archive.trial_directory(planned, trial);
                    archive::save_details(&directory, &outcome.series, &outcome.tally)?;
                    let line = format!("{label}: {}", trials::describe(&outcome.measurement));
                    tracing::info!("{line}");
                    lines.push(line);
                }
                Update::Concluded(concluded) => {
                    let measurement = concluded.0.measurement.clone();
                    self.store_simulation(&plan, run, *concluded, &label, lines)?;
                    let reason = measurement.reason.unwrap_or_default();
                    ensure!(!measurement.status.is_failure(), reason);
                    return Ok(());
                }
            }
        }
        bail!("the simulation broke off")
    }

    /// Adds the run to whatever the other steps have stored by now. `lines` describe its trials.
    fn store_simulation(
        &self,
        plan: &Plan,
        run: usize,
        concluded: (Run, usize),
        label: &str,
        mut lines: Vec<String>,
    ) -> anyhow::Result<()> {
        let measurement = &concluded.0.measurement;
        let finished = FinishedRun {
            line: format!("{label}: {}", trials::describe(measurement)),
            status: measurement.status,
        };
        let answer = trials::describe_search(&concluded.0);
        lines.extend(answer.map(|answer| format!("{label}: {answer}")));

        // A file, since NFS locks no folder. The lock also ends with a pod that is killed.
        let turn = File::create(self.folder.join(LOCK))?;
        turn.lock().context("locking the results")?;
        let mut archive = Archive::reopen(&self.folder)?;
        archive.add_unsaved(&plan.runs[run], concluded, None)?;
        archive.save_in_order(plan)?;
        self.publish(&archive, |progress| {
            progress.done = archive.results.runs.len();
            progress.trials.extend(lines);
            progress.last_run = Some(finished);
        })?;
        Ok(())
    }
}
