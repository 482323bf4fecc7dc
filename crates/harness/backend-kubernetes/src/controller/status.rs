//! What an Experiment says about itself. The CRD's schema is derived from these types, so their doc
//! comments are what `kubectl explain` shows.

use std::fmt;

use quorumbench_results::time;
use quorumbench_spec::quantity::Dollars;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::volume::{Link, Progress};

/// Keeps a row of `kubectl get` readable.
const MAX_SUMMARY_CHARACTERS: usize = 300;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Phase {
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

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// What the controller reports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ExperimentStatus {
    /// How far the experiment is.
    pub phase: Phase,
    /// Runs done, of those planned.
    pub runs: Option<String>,
    /// The verdict so far.
    pub result: Option<String>,
    /// What is wrong, or the run in hand.
    pub message: Option<String>,
    /// In one line: the verdict once every run is measured, and else the message.
    pub summary: Option<String>,
    /// Doubts about the manifest.
    pub warnings: Vec<String>,
    /// The Argo Workflow, and the name of the results.
    pub workflow: Option<String>,
    /// The newest runs in Grafana, each over its own time.
    pub dashboards: Vec<Link>,
    /// On a cloud, what it has cost so far by list prices.
    pub cost: Option<String>,
    /// On a cloud, how long it had been idle before, and what that had cost.
    pub idle: Option<String>,
    /// The generation that this status is about.
    pub observed_generation: Option<i64>,
    /// Finished, Complete and Failed; Measured, which holds only when every run measured something; and RequirementsMet.
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Condition {
    #[serde(rename = "type")]
    kind: ConditionKind,
    status: ConditionStatus,
    reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    last_transition_time: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum ConditionKind {
    Finished,
    Complete,
    Failed,
    Measured,
    RequirementsMet,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
enum ConditionStatus {
    True,
    False,
}

impl ExperimentStatus {
    pub fn take_progress(&mut self, progress: &Progress) {
        self.runs = Some(format!("{}/{}", progress.done, progress.runs));
        self.result = progress.headline.clone();
        self.dashboards = progress.dashboards.clone();
        self.idle = progress.idle.clone();
        self.cost = progress.cost_usd.map(|cost| Dollars(cost).to_string());
    }

    /// Derives the summary and the conditions from the other fields.
    pub fn conclude(&mut self, progress: Option<&Progress>, before: &Self) {
        let shortfall = progress.and_then(|it| it.shortfall.as_deref());
        let missed = progress.and_then(|it| it.missed_requirements.as_deref());
        let has_succeeded = self.phase == Phase::Succeeded;
        let has_all_runs = self.phase.is_final() && progress.is_some_and(|it| it.done == it.runs);
        // A missed requirement fails the workflow, although every run was measured.
        let is_measured =
            (has_succeeded || (has_all_runs && missed.is_some())) && shortfall.is_none();
        let summary = if is_measured && has_succeeded {
            &self.result
        } else {
            &self.message
        };
        self.summary = summary
            .as_ref()
            .map(|text| format!("{:.MAX_SUMMARY_CHARACTERS$}", text.replace('\n', " ")));

        let condition = |kind: ConditionKind, holds: bool| {
            let status = if holds {
                ConditionStatus::True
            } else {
                ConditionStatus::False
            };
            let unchanged = before
                .conditions
                .iter()
                .find(|it| it.kind == kind && it.status == status);
            Condition {
                kind,
                status,
                reason: self.phase.to_string(),
                message: None,
                last_transition_time: unchanged
                    .map_or_else(time::now, |it| it.last_transition_time.clone()),
            }
        };
        let mut measured = condition(ConditionKind::Measured, is_measured);
        if let Some(shortfall) = shortfall {
            measured.reason = "RunNotMeasured".into();
            measured.message = Some(shortfall.into());
        } else if !is_measured && self.phase.is_final() {
            measured.message = self.message.clone();
        }
        let mut requirements = condition(ConditionKind::RequirementsMet, has_succeeded);
        if let Some(missed) = missed {
            requirements.reason = "RequirementMissed".into();
            requirements.message = Some(missed.into());
        }
        self.conditions = vec![
            condition(ConditionKind::Finished, self.phase.is_final()),
            condition(ConditionKind::Complete, has_succeeded),
            condition(
                ConditionKind::Failed,
                self.phase.is_final() && !has_succeeded,
            ),
            measured,
            requirements,
        ];
    }

    pub fn holds(&self, kind: ConditionKind) -> bool {
        self.conditions
            .iter()
            .any(|it| it.kind == kind && it.status == ConditionStatus::True)
    }
}
