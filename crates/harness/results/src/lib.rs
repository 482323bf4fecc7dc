//! The records of an experiment: the [`observations`] that a backend makes, the [`Measurement`]
//! that the analysis derives from them, and the [`Results`] that are stored. [`figures`] names
//! every number that is shown or exported.

mod engine;
mod explanation;
pub mod figures;
mod measurement;
pub mod observations;
pub mod phases;
mod requirements;
mod series;
mod stage_totals;
pub mod tally;
pub mod time;

use std::collections::BTreeMap;

pub use engine::{AdapterReport, EngineReport};
pub use explanation::{
    Bottleneck, LatencyOfAll, Phase, PhaseName, Resource, SignatureTime, SiteReport, Stages,
    Utilisation, ValidatorReport,
};
pub use measurement::{
    Failovers, FaultReport, Latency, LinkReport, Measurement, NetworkReport, OrderReport,
    RateReport, RunStatus, Transactions,
};
use quorumbench_machine::{Environment, costs::Costs};
use quorumbench_spec::{CostSource, Emulator, LeaderOrder, Spec, plan::PlannedRun, quantity::Rate};
use serde::{Deserialize, Serialize};
pub use series::{LoadSample, Series, ValidatorSample};
pub use stage_totals::StageTotals;

pub const FORMAT_VERSION: u32 = 1;
/// The name of the backend that simulates.
pub const SIMULATOR: &str = "sim";

/// The contents of `results.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Results {
    pub format_version: u32,
    pub experiment: String,
    pub backend: String,
    pub environment: Environment,
    /// What the simulator charged, by the name in `simulation.costs`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub costs: BTreeMap<String, Costs>,
    pub runs: Vec<Run>,
}

impl Results {
    /// Whether any run is in both results.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.runs.iter().any(|run| other.runs.contains(run))
    }

    pub fn from_json(text: &str) -> Result<Self, String> {
        let value: serde_json::Value =
            serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
        match value["formatVersion"].as_u64() {
            Some(version) if version == u64::from(FORMAT_VERSION) => {}
            Some(version) => {
                return Err(format!(
                    "formatVersion is {version} and this quorumbench reads {FORMAT_VERSION}; use the version that wrote it, or a later one"
                ));
            }
            None => return Err("no formatVersion, so these are not quorumbench results".into()),
        }
        let mut results: Self =
            serde_path_to_error::deserialize(value).map_err(|error| error.to_string())?;
        for Run { parameters, .. } in &mut results.runs {
            // Runs that lack the field had their leaders as listed.
            parameters
                .protocol
                .leader_order
                .get_or_insert(LeaderOrder::Listed);
            parameters.fill_defaults();
        }
        Ok(results)
    }

    /// Whether `planned` has a result already. A run that `failed` was not carried out, so it does
    /// not count.
    pub fn has_done(&self, planned: &PlannedRun) -> bool {
        self.runs
            .iter()
            .any(|run| run.answers(planned) && run.measurement.status != RunStatus::Failed)
    }

    pub fn is_simulated(&self) -> bool {
        self.backend == SIMULATOR
    }

    /// Whether `spec` in these results was simulated with the same costs as `theirs` in `other`.
    pub fn charges_like(&self, spec: &Spec, other: &Self, theirs: &Spec) -> bool {
        match (
            self.costs.get(CostSource::name_in(spec)),
            other.costs.get(CostSource::name_in(theirs)),
        ) {
            (Some(costs), Some(others)) => costs.charges_like(others, spec),
            _ => true,
        }
    }

    /// Where the runs took place, such as `the local backend with 2 × AMD EPYC`.
    pub fn place(&self) -> String {
        format!(
            "the {} backend with {}",
            self.backend,
            self.environment.machine()
        )
    }

    /// Whether both ran on one backend and one kind of machine, as far as that is known.
    pub fn is_like(&self, other: &Self) -> bool {
        let unknown = self.environment.cores == 0 || other.environment.cores == 0;
        // A simulation depends on its costs, and not on the machine that ran it.
        self.backend == other.backend
            && (unknown
                || self.is_simulated()
                || self.environment.machine() == other.environment.machine())
    }
}

/// One repeat of one setting, with its outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    pub started_at: String,
    pub finished_at: Option<String>,
    /// The live dashboard, over the time of this run.
    pub dashboard: Option<String>,
    pub parameters: Spec,
    pub repeat: u32,
    /// For a search, the trial that confirmed its answer.
    #[serde(flatten)]
    pub measurement: Measurement,
    /// Every step of a search, without its validators and sites.
    pub trials: Vec<Measurement>,
    /// What kept a search from going higher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

/// The lowest rate above a search's answer that did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limit {
    pub offered_tps: u64,
    pub reason: String,
}

impl Run {
    /// Whether this is the result of `planned`.
    pub fn answers(&self, planned: &PlannedRun) -> bool {
        self.repeat == planned.repeat && self.setting() == planned.parameters.setting()
    }

    /// The parameters that repeats of this run share, however many of them were asked for.
    pub fn setting(&self) -> Spec {
        self.parameters.setting()
    }

    /// `None` for a run that failed before its network was set up.
    pub fn emulator(&self) -> Option<Emulator> {
        self.measurement
            .network
            .as_ref()
            .map(|network| network.emulator)
    }

    /// Says which of its round trips are only estimates from coordinates, if any are.
    pub fn estimates(&self) -> Option<&str> {
        self.measurement.network.as_ref()?.estimates.as_deref()
    }

    /// The length of the window that the figures cover.
    pub fn window_seconds(&self) -> f64 {
        self.measurement
            .window_seconds
            .unwrap_or(self.parameters.duration.0.as_secs_f64())
    }

    pub fn is_search(&self) -> bool {
        self.parameters.load.rate == Rate::Search
    }
}
