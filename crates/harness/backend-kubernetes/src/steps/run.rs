//! The step that carries out one run, and the one that follows if it fails.

use std::path::Path;

use anyhow::{Context, ensure};
use quorumbench_analysis::trials;
use quorumbench_machine::{Environment, SocketBuffers};
use quorumbench_results::{Measurement, time};
use quorumbench_runner::{Backend, Live, RunRecord, archive::Archive, phases};
use quorumbench_spec::{plan::PlannedRun, quantity::Dollars};

use super::{
    Steps,
    budget::Budget,
    state::{Current, State},
};
use crate::{
    fence,
    volume::{FinishedRun, Progress},
};

/// One run, with all that its step has open.
struct Job<'a> {
    steps: &'a Steps,
    planned: PlannedRun,
    /// As in `[2/6] scheme=ed25519 repeat=0`.
    label: String,
    ceiling: Option<Dollars>,
    state: State,
    archive: Archive,
}

impl Steps {
    /// Carries out every trial of a run, and stores its result. Fails with the run, so that Argo shows which did.
    pub async fn run(&self, run: usize) -> anyhow::Result<()> {
        let mut job = self.job(run)?;
        job.archive.begin(&job.planned)?;
        self.backend
            .log
            .keep_in(&job.archive.run_directory(&job.planned))?;
        let mut current = Current {
            run,
            started_at: time::now(),
            trials: Vec::new(),
            record: None,
        };
        job.link_to_dashboard(&current)?;
        let ended = job.run_trials(&mut current).await;
        ended.inspect_err(|error| self.backend.log.say(&format!("The step failed: {error:#}")))?;
        let last = current.trials.last().context("the run had no trial")?;
        ensure!(
            !last.status.is_failure(),
            "{}",
            last.reason.as_deref().unwrap_or_default()
        );
        Ok(())
    }

    /// Removes what a failed step has left, and stores its run as failed unless the step got that far.
    pub async fn tear_down(&self, run: usize) -> anyhow::Result<()> {
        let mut job = self.job(run)?;
        if let Some(mut current) = job
            .state
            .current
            .take()
            .filter(|current| current.run == run)
        {
            self.backend
                .log
                .keep_in(&job.archive.run_directory(&job.planned))?;
            let mut record = current
                .record
                .take()
                .context("the run in hand has no trial")?;
            let reason =
                "the step's pod ended before it had a result; see logs/steps.log and the workflow";
            record.measurement = Some(Measurement::failed(record.rate, reason.into()));
            job.end_trial(&mut current, record).await?;
        }
        self.clean_up().await
    }

    fn job(&self, run: usize) -> anyhow::Result<Job<'_>> {
        let state = self.state()?;
        let plan = state.plan()?;
        Ok(Job {
            steps: self,
            planned: plan
                .runs
                .get(run)
                .with_context(|| format!("there is no run {run}"))?
                .clone(),
            label: format!("[{}/{}] {}", run + 1, plan.runs.len(), plan.labels()[run]),
            ceiling: plan.max_cost,
            state,
            archive: Archive::reopen(&self.folder)?,
        })
    }
}

impl<'a> Job<'a> {
    async fn run_trials(&mut self, current: &mut Current) -> anyhow::Result<()> {
        let spec = self.planned.parameters.clone();
        let emulation = self
            .steps
            .backend
            .site
            .means(true)
            .emulation_of(&spec, &self.state.auto);
        self.steps
            .backend
            .log
            .say(&format!("{}: the emulator is {emulation}", self.label));
        while let Some(trial) = trials::next(&spec, &current.trials) {
            let mut record = self
                .archive
                .new_trial(&self.planned, trial, emulation.clone())?;
            // Before any pod exists, so that they can all be found should this step be lost.
            self.remember(current, &record)?;
            self.carry_out(current, &mut record).await?;
            self.end_trial(current, record).await?;
        }
        Ok(())
    }

    async fn carry_out(&mut self, current: &Current, record: &mut RunRecord) -> anyhow::Result<()> {
        if let Some(reason) = self.state.shortages.rule_out(&record.run.parameters) {
            record.measurement = Some(Measurement::failed(record.rate, reason));
            return Ok(());
        }
        let directory = self
            .archive
            .trial_directory(&self.planned, current.trials.len());
        let budget = self.budget(record);
        budget.begin_trial();
        let exhausted = tokio::select! {
            biased;
            reason = budget.exhausted() => Some(reason),
            ended = self.phases(current, record, &directory, &budget) => ended.map(|()| None)?,
        };
        if let Some(reason) = exhausted {
            record
                .measurement
                .get_or_insert(Measurement::failed(record.rate, reason));
        }
        self.state.meter = budget.meter();
        Ok(())
    }

    async fn phases(
        &mut self,
        current: &Current,
        record: &mut RunRecord,
        directory: &Path,
        budget: &Budget<'_>,
    ) -> anyhow::Result<()> {
        let Steps {
            backend, folder, ..
        } = self.steps;
        self.enter_stage("deploying")?;
        *backend.chart_values.lock() = self.state.chart_values();
        phases::deploy(backend, record, directory).await;
        if let Some(failed) = record
            .measurement
            .as_ref()
            .filter(|_| *backend.found_no_room.lock())
        {
            self.state.shortages.note(
                &record.run.parameters,
                failed.reason.as_deref().unwrap_or_default(),
            );
        }
        budget.watch(record);
        self.state.pin_image(record);
        self.state.meter = budget.meter();
        self.remember(current, record)?;
        if record.measurement.is_none() {
            self.enter_stage("shaping the network")?;
            phases::impair(backend, record, directory).await;
        }
        if record.measurement.is_none() {
            let progress = self.enter_stage("measuring")?;
            let show = |live: &Live| {
                let committed_tps = Some(live.committed_tps);
                _ = Progress {
                    committed_tps,
                    cost_usd: budget.spent_usd(),
                    ..progress.clone()
                }
                .save(folder);
            };
            phases::measure(backend, record, folder, directory, &show).await;
            // Last, since a cluster takes some seconds to enforce a new policy.
            if progress.fence_gaps.is_none() {
                self.try_fence(record).await?;
            }
        }
        Ok(())
    }

    /// The run's result stands whatever comes of this.
    async fn try_fence(&self, record: &RunRecord) -> anyhow::Result<()> {
        let Steps {
            backend, folder, ..
        } = self.steps;
        match fence::find_gaps(backend, record).await {
            Ok(gaps) => {
                gaps.iter().for_each(|gap| {
                    backend
                        .log
                        .say(&format!("NetworkPolicies are not enforced: {gap}"))
                });
                Progress::update(folder, |progress| progress.fence_gaps = Some(gaps))?;
            }
            Err(error) => backend.log.say(&format!(
                "The NetworkPolicies could not be tried: {error:#}"
            )),
        }
        Ok(())
    }

    /// Removes the committee and records the trial, and with the last trial the run.
    async fn end_trial(&mut self, current: &mut Current, record: RunRecord) -> anyhow::Result<()> {
        let backend = &self.steps.backend;
        let budget = self.budget(&record);
        budget.read().await;
        self.state.meter = budget.meter();
        self.enter_stage("tearing down")?;
        let directory = self
            .archive
            .trial_directory(&self.planned, current.trials.len());
        let removed = backend.tear_down(&record, &directory).await;
        // The result stands all the same. The next trial starts only once the leftovers have gone.
        if let Err(error) = removed {
            backend
                .log
                .say(&format!("The committee could not be removed: {error:#}"));
        }

        let measurement = record
            .measurement
            .clone()
            .context("the trial ended without a result")?;
        let line = format!("{}: {}", self.label, trials::describe(&measurement));
        backend.log.say(&line);
        current.trials.push(measurement);
        let is_last = trials::next(&self.planned.parameters, &current.trials).is_none();
        if is_last {
            self.store(current, &record)?;
        }
        self.state.save()?;
        self.steps.publish(&self.archive, |progress| {
            progress.trials.push(line);
            progress.cost_usd = budget.spent_usd();
            if let Some(run) = self.archive.results.runs.last().filter(|_| is_last) {
                progress.done += 1;
                progress.trials.extend(
                    trials::describe_search(run).map(|answer| format!("{}: {answer}", self.label)),
                );
                progress.link(&self.label, run.dashboard.clone());
                let line = format!("{}: {}", self.label, trials::describe(&run.measurement));
                progress.last_run = Some(FinishedRun {
                    line,
                    status: run.measurement.status,
                });
            }
        })?;
        if is_last {
            self.steps.send_to_bucket(Some(&self.planned.id))?;
        }
        Ok(())
    }

    fn store(&mut self, current: &Current, record: &RunRecord) -> anyhow::Result<()> {
        note_machine(&mut self.archive.results.environment, record);
        let concluded = trials::conclude(
            &self.planned,
            current.started_at.clone(),
            time::now(),
            current.trials.clone(),
        );
        self.archive.add(
            &self.planned,
            concluded,
            self.steps.backend.site.grafana()?.as_ref(),
        )?;
        self.state.current = None;
        Ok(())
    }

    fn remember(&mut self, current: &Current, record: &RunRecord) -> anyhow::Result<()> {
        self.state.current = Some(Current {
            record: Some(record.clone()),
            ..current.clone()
        });
        self.state.save()
    }

    fn budget(&self, record: &RunRecord) -> Budget<'a> {
        Budget::new(
            self.steps.backend.site.cloud.as_ref(),
            self.ceiling,
            record,
            self.state.meter.clone(),
        )
    }

    fn enter_stage(&self, stage: &str) -> anyhow::Result<Progress> {
        self.steps
            .backend
            .log
            .say(&format!("{}: {stage}", self.label));
        Progress::update(&self.steps.folder, |progress| {
            progress.current = Some(self.label.clone());
            progress.stage = Some(stage.into());
            progress.committed_tps = None;
        })
    }

    fn link_to_dashboard(&self, current: &Current) -> anyhow::Result<()> {
        let grafana = self.steps.backend.site.grafana()?;
        let link = grafana.map(|it| {
            it.link(
                &self.steps.name,
                &self.planned.id,
                &current.started_at,
                None,
            )
        });
        Progress::update(&self.steps.folder, |progress| {
            progress.link(&self.label, link)
        })
        .map(drop)
    }
}

/// An experiment's machine is that of the first validator that ran.
fn note_machine(environment: &mut Environment, record: &RunRecord) {
    let first = record
        .deployment
        .as_ref()
        .and_then(|it| it.hosts.first().zip(it.validators.first()));
    if let Some((host, validator)) = first.filter(|_| environment.cores == 0) {
        let Environment {
            cpu,
            cores,
            memory_bytes,
            kernel,
            crypto_backends,
            ..
        } = host.machine.clone();
        let image_digest = validator.image_digest();
        let hosts = record
            .deployment
            .iter()
            .flat_map(|deployment| &deployment.hosts);
        let socket_buffers = hosts
            .filter_map(|host| host.machine.socket_buffers)
            .reduce(SocketBuffers::smallest);
        *environment = Environment {
            cpu,
            cores,
            memory_bytes,
            kernel,
            crypto_backends,
            image_digest,
            socket_buffers,
            ..environment.clone()
        };
    }
}
