//! The step that carries out one run, and the one that follows if it fails.

use std::path::Path;

use anyhow::{Context, bail, ensure};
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
    fence, scrapes,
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
    /// Carries out every trial of a run, and stores its result. Fails with the run, so that Argo
    /// shows which did.
    pub async fn run(&self, run: usize) -> anyhow::Result<()> {
        let mut job = self.job(run)?;
        if job.replaces_a_lost_pod(run).await? {
            let reason = "Argo has replaced the step's pod, which was lost";
            let log = &self.backend.log;
            log.copy_to(&job.archive.run_directory(&job.planned))?;
            log.info(reason);
            bail!(reason);
        }
        job.archive.begin(&job.planned)?;
        self.backend
            .log
            .copy_to(&job.archive.run_directory(&job.planned))?;
        let mut current = Current {
            run,
            started_at: time::now(),
            trials: Vec::new(),
            record: None,
        };
        job.link_to_dashboard(&current)?;
        if let Err(error) = job.run_trials(&mut current).await {
            self.backend
                .log
                .info(&format!("The step failed: {error:#}"));
            return Err(error);
        }
        let last = current.trials.last().context("the run had no trial")?;
        ensure!(
            !last.status.is_failure(),
            "{}",
            last.reason.as_deref().unwrap_or_default()
        );
        Ok(())
    }

    /// Removes what a failed step has left, and stores its run as failed unless the step got that
    /// far.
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
                .copy_to(&job.archive.run_directory(&job.planned))?;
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
    /// Argo fails a step whose pod is lost, unless the pod was under ten seconds old. Then it starts
    /// another, which finds the committee still up. After `argo retry`, there is none.
    async fn replaces_a_lost_pod(&self, run: usize) -> anyhow::Result<bool> {
        let in_hand = self.state.current.as_ref().filter(|it| it.run == run);
        let Some(record) = in_hand.and_then(|it| it.record.as_ref()) else {
            return Ok(false);
        };
        let pods = self.steps.backend.committee(record).pods().await?;
        Ok(!pods.is_empty())
    }

    async fn run_trials(&mut self, current: &mut Current) -> anyhow::Result<()> {
        let spec = self.planned.parameters.clone();
        let backend = &self.steps.backend;
        let emulation = backend
            .installation
            .emulators(true)
            .emulation_of(&spec, &self.state.auto);
        backend
            .log
            .info(&format!("{}: the emulator is {emulation}", self.label));
        while let Some(trial) = trials::next(&spec, &current.trials) {
            let mut record = self
                .archive
                .new_trial(&self.planned, trial, emulation.clone())?;
            // The trial is saved before any pod exists, so that `tear_down` finds them all if this
            // step is lost.
            self.save_trial(current, &record)?;
            self.run_trial(current, &mut record).await?;
            self.end_trial(current, record).await?;
        }
        Ok(())
    }

    async fn run_trial(&mut self, current: &Current, record: &mut RunRecord) -> anyhow::Result<()> {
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
            ended = self.run_phases(current, record, &directory, &budget) => ended.map(|()| None)?,
        };
        if let Some(reason) = exhausted {
            record
                .measurement
                .get_or_insert(Measurement::failed(record.rate, reason));
        }
        self.state.meter = budget.meter();
        Ok(())
    }

    async fn run_phases(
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
        let found_no_room = *backend.found_no_room.lock();
        if found_no_room && let Some(failed) = &record.measurement {
            self.state.shortages.note(
                &record.run.parameters,
                failed.reason.as_deref().unwrap_or_default(),
            );
        }
        budget.watch(record);
        self.state.pin_image(record);
        self.state.meter = budget.meter();
        self.save_trial(current, record)?;
        if record.measurement.is_none() {
            self.enter_stage("shaping the network")?;
            phases::impair(backend, record, directory).await;
        }
        if record.measurement.is_none() && backend.installation.is_scraped {
            self.enter_stage("waiting for Prometheus")?;
            scrapes::await_first(record, &backend.log).await?;
        }
        if record.measurement.is_none() {
            let progress = self.enter_stage("measuring")?;
            let show = |live: &Live| {
                let update = Progress {
                    committed_tps: Some(live.committed_tps),
                    cost_usd: budget.spent_usd(),
                    ..progress.clone()
                };
                // A failure to show progress must not end the measurement.
                _ = update.save(folder);
            };
            phases::measure(backend, record, folder, directory, &show).await;
            // This comes last, since a cluster takes some seconds to enforce a new policy.
            if progress.fence_gaps.is_none() {
                self.check_network_policies(record).await?;
            }
        }
        Ok(())
    }

    /// Records what the validators reach in spite of the policies. The run's result stands either
    /// way.
    async fn check_network_policies(&self, record: &RunRecord) -> anyhow::Result<()> {
        let Steps {
            backend, folder, ..
        } = self.steps;
        match fence::find_gaps(backend, record).await {
            Ok(gaps) => {
                for gap in &gaps {
                    backend
                        .log
                        .info(&format!("NetworkPolicies are not enforced: {gap}"));
                }
                Progress::update(folder, |progress| progress.fence_gaps = Some(gaps))?;
            }
            Err(error) => backend.log.info(&format!(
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
                .info(&format!("The committee could not be removed: {error:#}"));
        }

        let measurement = record
            .measurement
            .clone()
            .context("the trial ended without a result")?;
        let line = format!("{}: {}", self.label, trials::describe(&measurement));
        backend.log.info(&line);
        current.trials.push(measurement);
        let is_last = trials::next(&self.planned.parameters, &current.trials).is_none();
        if is_last {
            self.store(current, &record)?;
        }
        self.state.save()?;
        self.steps.publish(&self.archive, |progress| {
            progress.trials.push(line);
            progress.cost_usd = budget.spent_usd();
            if is_last && let Some(run) = self.archive.results.runs.last() {
                progress.done += 1;
                if let Some(answer) = trials::describe_search(run) {
                    progress.trials.push(format!("{}: {answer}", self.label));
                }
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
        record_machine(&mut self.archive.results.environment, record);
        let concluded = trials::conclude(
            &self.planned,
            current.started_at.clone(),
            time::now(),
            current.trials.clone(),
        );
        self.archive.add(
            &self.planned,
            concluded,
            self.steps.backend.installation.grafana()?.as_ref(),
        )?;
        self.state.current = None;
        Ok(())
    }

    fn save_trial(&mut self, current: &Current, record: &RunRecord) -> anyhow::Result<()> {
        self.state.current = Some(Current {
            record: Some(record.clone()),
            ..current.clone()
        });
        self.state.save()
    }

    fn budget(&self, record: &RunRecord) -> Budget<'a> {
        Budget::new(
            self.steps.backend.installation.cloud.as_ref(),
            self.ceiling,
            record,
            self.state.meter.clone(),
        )
    }

    /// Logs the stage and shows it in the progress file, whose new content it returns.
    fn enter_stage(&self, stage: &str) -> anyhow::Result<Progress> {
        self.steps
            .backend
            .log
            .info(&format!("{}: {stage}", self.label));
        Progress::update(&self.steps.folder, |progress| {
            progress.current = Some(self.label.clone());
            progress.stage = Some(stage.into());
            progress.committed_tps = None;
        })
    }

    fn link_to_dashboard(&self, current: &Current) -> anyhow::Result<()> {
        let grafana = self.steps.backend.installation.grafana()?;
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
        })?;
        Ok(())
    }
}

/// An experiment's machine is that of the first validator that ran.
fn record_machine(environment: &mut Environment, record: &RunRecord) {
    let is_recorded = environment.cores != 0;
    if is_recorded {
        return;
    }
    let Some(deployment) = &record.deployment else {
        return;
    };
    let Some((host, validator)) = deployment.hosts.first().zip(deployment.validators.first())
    else {
        return;
    };
    let machine = host.machine.clone();
    environment.cpu = machine.cpu;
    environment.cores = machine.cores;
    environment.memory_bytes = machine.memory_bytes;
    environment.kernel = machine.kernel;
    environment.crypto_backends = machine.crypto_backends;
    if !record.run.parameters.has_foreign_engine() {
        environment.image_digest = validator.image_digest();
    }
    environment.socket_buffers = deployment
        .hosts
        .iter()
        .filter_map(|host| host.machine.socket_buffers)
        .reduce(SocketBuffers::smallest);
}
