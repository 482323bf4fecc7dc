//! The results volume: a folder in the local format for each workflow, with its progress beside the
//! results.

mod idle;
mod pages;
mod remote;
mod server;
mod viewer;

use schemars::JsonSchema;
use std::path::{Path, PathBuf};

use anyhow::ensure;
pub(crate) use idle::idle;
use quorumbench_cloud::Cloud;
use quorumbench_results::RunStatus;
use quorumbench_runner::{
    archive::{self, ResultsFolder},
    conform::Check,
};
pub use remote::{cloud_state, download, list, progress};
use serde::{Deserialize, Serialize};
pub use server::serve;
pub use viewer::Viewer;

/// On the loopback address of the controller's pod, so that only those who may forward a port can
/// read results.
const RESULTS_PORT: u16 = 8081;
const PROGRESS: &str = "progress.json";
/// Dashboard links are limited, since they go into an Experiment's status, which is written often.
const MAX_LINKS: usize = 20;

/// How far an experiment is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Progress {
    pub name: String,
    pub experiment: String,
    /// The workflow that last wrote here, and when it began.
    pub workflow: String,
    pub started_at: String,
    pub runs: usize,
    pub done: usize,
    /// The label of the run in progress, and what is being done for it.
    pub current: Option<String>,
    pub stage: Option<String>,
    pub committed_tps: Option<f64>,
    /// A line for each trial that this workflow has finished.
    pub trials: Vec<String>,
    pub last_run: Option<FinishedRun>,
    pub headline: Option<String>,
    /// Which runs have measured nothing, and why.
    pub shortfall: Option<String>,
    /// Which runs have missed a limit of `require`.
    pub missed_requirements: Option<String>,
    /// The newest runs in Grafana, with the one in progress last.
    pub dashboards: Vec<Link>,
    /// Whether these are a night's results, which are compared and in time removed.
    pub nightly: bool,
    /// Whether the runs are simulated, and so go side by side.
    pub simulated: bool,
    /// On a cloud, what this workflow has cost so far.
    pub cost_usd: Option<f64>,
    /// How long the cloud had been idle before, and what that had cost.
    pub idle: Option<String>,
    /// What the first committee reached in spite of the NetworkPolicies.
    pub fence_gaps: Option<Vec<String>>,
    /// The findings of a conformance workflow.
    pub checks: Vec<Check>,
}

/// What the controller knows of its cloud.
#[derive(Serialize, Deserialize)]
pub struct CloudState {
    pub cloud: Option<Cloud>,
    /// What keeps the hub from using the other clusters.
    pub troubles: Vec<String>,
    pub idle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub run: String,
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FinishedRun {
    pub line: String,
    pub status: RunStatus,
}

impl Progress {
    /// Replaces the dashboard link of `run`, and drops the oldest links beyond the limit.
    pub(crate) fn link(&mut self, run: &str, url: Option<String>) {
        self.dashboards.retain(|link| link.run != run);
        if let Some(url) = url {
            self.dashboards.push(Link {
                run: run.into(),
                url,
            });
        }
        let excess = self.dashboards.len().saturating_sub(MAX_LINKS);
        self.dashboards.drain(..excess);
    }

    pub(crate) fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(PROGRESS)).ok()?).ok()
    }

    pub(crate) fn update(folder: &Path, change: impl FnOnce(&mut Self)) -> anyhow::Result<Self> {
        let mut progress = Self::read(folder).unwrap_or_default();
        change(&mut progress);
        progress.save(folder)?;
        Ok(progress)
    }

    pub(crate) fn save(&self, folder: &Path) -> anyhow::Result<()> {
        archive::write(&folder.join(PROGRESS), &serde_json::to_vec(self)?)
    }
}

/// Every results folder under `root` with its progress, oldest first.
pub(crate) fn stored(root: &Path) -> Vec<(PathBuf, Progress)> {
    let folders = ResultsFolder::all(root)
        .into_iter()
        .map(|stored| stored.folder);
    let mut all: Vec<_> = folders
        .filter_map(|folder| Some((folder.clone(), Progress::read(&folder)?)))
        .collect();
    all.sort_by(|(_, a), (_, b)| a.started_at.cmp(&b.started_at));
    all
}

/// The results' files, relative to their folder. The steps' hidden state is left out, since it has
/// a committee's keys.
pub(crate) fn files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type()?.is_dir() {
            found.extend(
                files(&entry.path())?
                    .iter()
                    .map(|below| Path::new(&name).join(below)),
            );
        } else if !name.starts_with('.') && !name.ends_with(".tmp") && name != PROGRESS {
            found.push(name.into());
        }
    }
    Ok(found)
}

pub(crate) fn check_name(name: &str) -> anyhow::Result<()> {
    let plain = name
        .chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
    ensure!(
        plain && (1..=253).contains(&name.len()) && !name.starts_with('.'),
        "`{name:.80}` is not a name of results"
    );
    Ok(())
}

pub(crate) fn folder(root: &Path, name: &str) -> anyhow::Result<PathBuf> {
    check_name(name)?;
    Ok(root.join(name))
}
