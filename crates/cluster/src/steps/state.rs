//! What one step leaves on the results volume for the next.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_experiment::{plan::Plan, results::Measurement};
use quorumbench_runner::{RunRecord, archive};
use serde::{Deserialize, Serialize};

const FILE: &str = ".state.json";

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub workflow_uid: String,
    pub manifest: String,
    pub sets: Vec<String>,
    pub current: Option<Current>,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// The run in hand.
#[derive(Serialize, Deserialize)]
pub(super) struct Current {
    pub run: usize,
    pub started_at: String,
    pub trials: Vec<Measurement>,
    /// The trial in hand.
    pub record: Option<RunRecord>,
}

impl State {
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let json = std::fs::read(folder.join(FILE)).context("the plan step has not run")?;
        Ok(Self { folder: folder.into(), ..serde_json::from_slice(&json)? })
    }

    pub fn save(&self) -> anyhow::Result<()> {
        archive::write(&self.folder.join(FILE), &serde_json::to_vec(self)?)
    }

    pub fn plan(&self) -> anyhow::Result<Plan> {
        let plan = Plan::from_yaml(&self.manifest, &self.sets);
        plan.map_err(|problems| {
            anyhow!(problems.iter().map(|problem| problem.render("manifest")).collect::<Vec<_>>().join("\n"))
        })
    }
}
