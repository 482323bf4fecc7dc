//! What an Experiment says about itself.

use quorumbench_experiment::quantity::Dollars;
use quorumbench_runner::publish;
use serde::{Deserialize, Serialize};

use crate::volume::{Link, Progress};

/// Keeps a row of `kubectl get` readable.
const MAX_SUMMARY_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Phase {
    Invalid,
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
}

impl Phase {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Invalid | Self::Succeeded | Self::Failed)
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub phase: Phase,
    pub runs: Option<String>,
    pub result: Option<String>,
    pub message: Option<String>,
    pub summary: Option<String>,
    pub warnings: Vec<String>,
    pub workflow: Option<String>,
    pub dashboards: Vec<Link>,
    pub cost: Option<String>,
    pub idle: Option<String>,
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    r#type: String,
    status: String,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    last_transition_time: String,
}

impl Status {
    pub fn take_progress(&mut self, progress: &Progress) {
        self.runs = Some(format!("{}/{}", progress.done, progress.runs));
        self.result = progress.headline.clone();
        self.dashboards = progress.dashboards.clone();
        self.idle = progress.idle.clone();
        self.cost = progress.cost_usd.map(|cost| Dollars(cost).to_string());
    }

    /// Derives the summary and the conditions.
    pub fn conclude(&mut self, progress: Option<&Progress>, before: &Self) {
        let shortfall = progress.and_then(|it| it.shortfall.as_deref());
        let missed = progress.and_then(|it| it.missed_requirements.as_deref());
        let has_succeeded = self.phase == Phase::Succeeded;
        let has_all_runs = self.phase.is_final() && progress.is_some_and(|it| it.done == it.runs);
        let is_measured = (has_succeeded || (has_all_runs && missed.is_some())) && shortfall.is_none();
        let summary = if is_measured && has_succeeded { &self.result } else { &self.message };
        self.summary = summary.as_ref().map(|text| format!("{:.MAX_SUMMARY_CHARACTERS$}", text.replace('\n', " ")));

        let condition = |name: &str, holds: bool| {
            let status = if holds { "True" } else { "False" };
            let unchanged = before.conditions.iter().find(|it| it.r#type == name && it.status == status);
            Condition {
                r#type: name.into(),
                status: status.into(),
                reason: format!("{:?}", self.phase),
                message: None,
                last_transition_time: unchanged.map_or_else(publish::now, |it| it.last_transition_time.clone()),
            }
        };
        let mut measured = condition("Measured", is_measured);
        if let Some(shortfall) = shortfall {
            measured.reason = "RunNotMeasured".into();
            measured.message = Some(shortfall.into());
        } else if !is_measured && self.phase.is_final() {
            measured.message = self.message.clone();
        }
        let mut requirements = condition("RequirementsMet", has_succeeded);
        if let Some(missed) = missed {
            requirements.reason = "RequirementMissed".into();
            requirements.message = Some(missed.into());
        }
        self.conditions = vec![
            condition("Finished", self.phase.is_final()),
            condition("Complete", has_succeeded),
            condition("Failed", self.phase.is_final() && !has_succeeded),
            measured,
            requirements,
        ];
    }

    pub fn is_measured(&self) -> bool {
        self.conditions.iter().any(|it| it.r#type == "Measured" && it.status == "True")
    }
}
