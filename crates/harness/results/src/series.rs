//! A run over time, as `series.json` stores it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The contents of a run's `series.json`. Times are seconds from the start of load.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Series {
    pub load: Vec<LoadSample>,
    pub validators: Vec<ValidatorSample>,
    /// Pairs of a quantile and the window's latency at it, in milliseconds. They get denser towards
    /// the tail.
    #[serde(default)]
    pub distribution: Vec<(f64, f64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadSample {
    /// The middle of the interval.
    pub seconds: f64,
    pub committed_tps: f64,
    /// The mean over the transactions that were due in the interval.
    pub mean_latency_ms: Option<f64>,
}

/// Memory and queue sizes at one time, each the largest over all validators.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ValidatorSample {
    pub seconds: f64,
    pub rss_bytes: Option<u64>,
    pub queued_bytes: BTreeMap<String, u64>,
}
