//! What each pod of a workflow does. Anyone who may submit a workflow picks the inputs, so all are
//! checked.

mod budget;
mod night;
mod outbox;
mod run;
mod shortages;
mod simulation;
mod state;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use quorumbench_cloud::Meter;
use quorumbench_machine::Environment;
use quorumbench_publish as publish;
use quorumbench_results::{Results, Run, SIMULATOR, time};
use quorumbench_runner::{
    Backend, Emulation,
    archive::{self, Archive},
    conform, environment,
};
use quorumbench_spec::{Emulator, plan::Plan, spelling};
use state::State;

use crate::{
    Kubernetes,
    kinds::NETWORK_CHAOS,
    limits, parameter,
    volume::{self, Progress},
    workflow::Request,
};

/// The steps of one workflow, which share a folder of results on the volume.
pub struct Steps {
    backend: Kubernetes,
    volume: PathBuf,
    name: String,
    folder: PathBuf,
    resumes: bool,
}

/// The numbers of the runs that are still to do. One of the lists is empty.
#[derive(Default)]
pub struct Work {
    /// With real committees, one after the other.
    pub runs: Vec<usize>,
    /// Side by side.
    pub simulations: Vec<usize>,
}

/// Adds the parameter `sets`, which is a JSON list of `--set`s in base64, to a manifest.
pub(crate) fn with_sets(manifest: String, sets: &str) -> anyhow::Result<Request> {
    let sets = if sets.is_empty() {
        Some(Vec::new())
    } else {
        parameter::from_base64(sets).and_then(|json| serde_json::from_str(&json).ok())
    };
    let sets =
        sets.context("parameter `sets`: give a JSON list such as [\"validators=7\"], in base64")?;
    let request = Request {
        manifest,
        sets,
        ..Request::default()
    };
    request.check_size()?;
    Ok(request)
}

impl Steps {
    /// The results take the workflow's name, unless it is to `resume` others.
    pub fn new(backend: Kubernetes, volume: &Path, resume: &str) -> anyhow::Result<Self> {
        let name = if resume.is_empty() {
            backend.workflow.name.clone()
        } else {
            resume.to_owned()
        };
        let folder = volume::folder(volume, &name).context("parameter `resume`")?;
        Ok(Self {
            backend,
            volume: volume.into(),
            name,
            folder,
            resumes: !resume.is_empty(),
        })
    }

    /// What the workflow's parameters ask for.
    pub async fn request(&self, manifest: &str, sets: &str) -> anyhow::Result<Request> {
        let manifest = parameter::read(&self.backend.clusters[0], manifest).await;
        with_sets(manifest.context("parameter `manifest`")?, sets)
    }

    fn new_state(&self, Request { manifest, sets, .. }: Request) -> State {
        State {
            workflow_uid: self.backend.workflow.uid.clone(),
            manifest,
            sets,
            auto: Emulator::Builtin.into(),
            current: None,
            meter: Meter::default(),
            chart_values: self.backend.installation.committee.clone(),
            shortages: Default::default(),
            night_image: None,
            folder: self.folder.clone(),
        }
    }

    fn new_progress(&self, experiment: &str) -> Progress {
        let name = self.name.clone();
        let workflow = self.backend.workflow.name.clone();
        Progress {
            name,
            workflow,
            experiment: experiment.into(),
            started_at: time::now(),
            ..Progress::default()
        }
    }

    fn state(&self) -> anyhow::Result<State> {
        let state = State::read(&self.folder)?;
        ensure!(
            state.workflow_uid == self.backend.workflow.uid,
            "results {} belong to another workflow",
            self.name
        );
        Ok(state)
    }

    /// Checks the experiment and opens its results. For a simulated one, `calibrate` adds the costs
    /// that all its runs then share.
    pub async fn plan(
        &self,
        request: Request,
        build: Environment,
        calibrate: impl FnOnce(&Plan, &mut Archive) -> anyhow::Result<()>,
    ) -> anyhow::Result<Work> {
        let mut state = self.new_state(request);
        let plan = state.plan()?;
        for warning in &plan.warnings {
            tracing::warn!("{}", warning.render("manifest"));
        }
        limits::check_plan(&plan, &[])?;
        // A bad address is refused now, and not after the first run.
        self.backend.installation.grafana()?;
        let cloud = self.backend.installation.cloud.as_ref();
        let idle = cloud.and_then(|cloud| volume::idle(&self.volume, cloud));
        if let Some(idle) = &idle {
            tracing::info!("{idle}");
        }
        // A workflow that is retried finds the state that it saved before.
        let is_resumed = self.resumes || self.state().is_ok();
        if is_resumed {
            ensure!(
                self.folder.exists(),
                "parameter `resume`: there are no results named {}",
                self.name
            );
        } else {
            ensure!(
                !self.folder.exists(),
                "results named {} exist; name the workflow otherwise, or pass `-p resume={0}`",
                self.name
            );
        }
        let stored = archive::read(&self.folder).ok();
        let is_done = |run: &usize| {
            stored
                .as_ref()
                .is_some_and(|stored| stored.has_done(&plan.runs[*run]))
        };
        let waiting: Vec<_> = (0..plan.runs.len()).filter(|run| !is_done(run)).collect();
        let progress = Progress {
            runs: plan.runs.len(),
            done: plan.runs.len() - waiting.len(),
            simulated: plan.is_simulated,
            idle,
            ..self.new_progress(&plan.name)
        };
        let mut work = Work::default();
        if plan.is_simulated {
            let environment = Environment {
                stored_as: Some(self.name.clone()),
                ..environment::describe(build.commit.as_deref())
            };
            let mut archive =
                Archive::open(&self.folder, &plan, SIMULATOR, environment, is_resumed)?;
            // Saved first, so that a retry knows the folder as its own.
            state.save()?;
            calibrate(&plan, &mut archive)?;
            archive.save()?;
            work.simulations = waiting;
        } else {
            limits::check_installation(&plan, &waiting, cloud)?;
            state.auto = self.choose_emulation(&plan, stored.as_ref()).await?;
            let environment = self.describe_cloud(build);
            Archive::open(&self.folder, &plan, "kubernetes", environment, is_resumed)?;
            state.save()?;
            work.runs = waiting;
        }
        progress.save(&self.folder)?;
        Ok(work)
    }

    /// What `auto` means, given the results that are to be resumed.
    async fn choose_emulation(
        &self,
        plan: &Plan,
        stored: Option<&Results>,
    ) -> anyhow::Result<Emulation> {
        let has_chaos_mesh = self.backend.clusters[0].serves(NETWORK_CHAOS).await?;
        let emulators = self.backend.installation.emulators(has_chaos_mesh);
        let auto = emulators.choose(&plan.cells, stored.and_then(Emulation::stored))?;
        if let Some(stored) = stored {
            auto.check_continues(stored).context("parameter `resume`")?;
        }
        Ok(auto)
    }

    fn describe_cloud(&self, build: Environment) -> Environment {
        let cloud = self.backend.installation.cloud.as_ref();
        let hub = cloud.and_then(|cloud| cloud.clusters.first());
        Environment {
            stored_as: Some(self.name.clone()),
            instance_type: hub.and_then(|hub| Some(hub.eks.as_ref()?.instance_type.clone())),
            mtu: hub.and_then(|hub| hub.mtu),
            ..build
        }
    }

    /// Gives the table and the verdict, and fails unless every run was carried out and met its
    /// requirements.
    pub fn report(&self) -> anyhow::Result<String> {
        let plan = self.state()?.plan()?;
        let archive = Archive::reopen(&self.folder)?;
        let summary = self.publish(&archive, |_| {})?;
        self.send_to_bucket(None)?;
        let missing = plan.runs.len() - archive.results.runs.len();
        let failures = failures(&archive);
        let cause = if plan.is_simulated {
            "; if their pods ran out of memory, change the chart's `simulations`, and resume"
        } else {
            ""
        };
        ensure!(missing == 0, "{missing} runs left no result{cause}");
        ensure!(
            failures.is_empty(),
            "{} of {} runs failed or were unsafe. {}",
            failures.len(),
            plan.runs.len(),
            failures[0]
        );
        if let Some(missed) = archive.results.missed_requirements() {
            bail!(missed);
        }
        Ok(summary)
    }

    /// Rewrites the report, so that it is there however the workflow ends.
    fn publish(
        &self,
        archive: &Archive,
        change: impl FnOnce(&mut Progress),
    ) -> anyhow::Result<String> {
        let summary = publish::report(
            &[publish::source(&self.folder, archive.results.clone())],
            &self.folder,
        )?;
        let mut progress = Progress::read(&self.folder).unwrap_or_default();
        progress.current = None;
        progress.stage = None;
        progress.committed_tps = None;
        progress.shortfall = shortfall(&archive.results.runs);
        progress.missed_requirements = archive.results.missed_requirements();
        progress.headline = if archive.results.runs.is_empty() {
            None
        } else {
            Some(summary.headline.clone())
        };
        change(&mut progress);
        progress.save(&self.folder)?;
        Ok(summary.to_string())
    }

    pub async fn clean_up(&self) -> anyhow::Result<()> {
        self.backend.clean_up().await
    }

    /// Tests an image against the validator contract. It leaves the findings in the progress file,
    /// and fails on a breach.
    pub async fn conform(&self, request: Request) -> anyhow::Result<()> {
        ensure!(
            !self.folder.exists(),
            "results named {} exist; name the workflow otherwise",
            self.name
        );
        let plan = self.new_state(request).plan()?;
        let mut record = conform::record(&plan.cells[0])?;
        std::fs::create_dir_all(&self.folder)?;
        let checks = conform::run(&self.backend, &mut record, &self.folder, &|_| {}).await;
        let breaches = checks.iter().filter(|check| check.breach.is_some()).count();
        let headline = Some(format!(
            "{breaches} of {} parts of the contract are broken.",
            checks.len()
        ));
        Progress {
            checks,
            headline,
            ..self.new_progress(&plan.name)
        }
        .save(&self.folder)?;
        self.backend.tear_down(&record, &self.folder).await?;
        ensure!(breaches == 0, "the image breaks the validator contract");
        Ok(())
    }
}

fn failures(archive: &Archive) -> Vec<String> {
    let failed = archive
        .results
        .runs
        .iter()
        .filter(|run| run.measurement.status.is_failure());
    failed
        .map(|run| {
            format!(
                "Run {}: {}",
                run.id,
                run.measurement.reason.as_deref().unwrap_or_default()
            )
        })
        .collect()
}

/// A sentence on the runs that measured nothing, with the first one's reason. `None` when there are
/// no such runs.
fn shortfall(runs: &[Run]) -> Option<String> {
    let unmeasured: Vec<_> = runs
        .iter()
        .filter(|run| !run.measurement.status.is_measured())
        .collect();
    let first = unmeasured.first()?;
    Some(format!(
        "{} of {} runs measured nothing. Run {} ended {}: {}",
        unmeasured.len(),
        runs.len(),
        first.id,
        spelling(&first.measurement.status),
        first.measurement.reason.as_deref().unwrap_or_default()
    ))
}
