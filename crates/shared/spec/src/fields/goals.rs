//! What a team wants of its results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Rate, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RankBy {
    P50,
    P90,
    P99,
    Mean,
    Throughput,
    LongestGap,
    Recovery,
    Cpu,
    CertificateBytes,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Require {
    /// The highest median latency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p50: Option<Span>,
    /// The highest 99th percentile of latency.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p99: Option<Span>,
    /// The fewest transactions a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<Rate>,
    /// The longest time without a commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longest_gap: Option<Span>,
    /// With `faults`: the longest time to recover from one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Span>,
}

impl Require {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
