//! What one step leaves on the results volume for the next.

use std::path::{Path, PathBuf};

use anyhow::Context;
use quorumbench_cloud::Meter;
use quorumbench_results::Measurement;
use quorumbench_runner::{Emulation, RunRecord, archive};
use quorumbench_spec::plan::Plan;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shortages::Shortages;
use crate::{installation::Image, workflow::Request};

const FILE: &str = ".state.json";

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub workflow_uid: String,
    pub manifest: String,
    pub sets: Vec<String>,
    /// What `auto` means in this experiment.
    pub auto: Emulation,
    pub current: Option<Current>,
    pub meter: Meter,
    /// The committee chart's values when the experiment was planned, so that a new install changes
    /// no image under it.
    pub chart_values: Value,
    pub shortages: Shortages,
    /// The validator image of a night.
    pub night_image: Option<Image>,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// The run in progress.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Current {
    pub run: usize,
    pub started_at: String,
    pub trials: Vec<Measurement>,
    /// The trial in progress.
    pub record: Option<RunRecord>,
}

impl State {
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let json = std::fs::read(folder.join(FILE)).context("the plan step has not run")?;
        Ok(Self {
            folder: folder.into(),
            ..serde_json::from_slice(&json)?
        })
    }

    pub fn save(&self) -> anyhow::Result<()> {
        archive::write(&self.folder.join(FILE), &serde_json::to_vec(self)?)
    }

    pub fn chart_values(&self) -> Value {
        let mut values = self.chart_values.clone();
        if let Some(image) = &self.night_image {
            values["image"] = image.name.as_str().into();
            values["imagePullPolicy"] = image.pull_policy.as_str().into();
        }
        values
    }

    pub fn plan(&self) -> anyhow::Result<Plan> {
        Request {
            manifest: self.manifest.clone(),
            sets: self.sets.clone(),
            ..Request::default()
        }
        .plan()
    }
}
