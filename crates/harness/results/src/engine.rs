//! Whose validator ran, and what an adapter round it used.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EngineReport {
    pub name: String,
    /// As the validator gave it.
    pub version: String,
}

/// The other figures of CPU time and memory leave this out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdapterReport {
    /// Of all adapters, in the window.
    pub cpu_seconds: f64,
    /// The share of its one thread that the busiest used.
    pub busiest_percent: f64,
    pub peak_rss_bytes: Option<u64>,
}
