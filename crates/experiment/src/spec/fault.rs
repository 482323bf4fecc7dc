use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Count, Span};

/// Something that goes wrong at a planned time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Fault {
    /// `crash` stops validators, which restart from their stores; `partition` cuts them off from the rest.
    pub kind: FaultKind,
    /// How many validators, taken from the end of the committee, or `f` for as many as it tolerates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validators: Option<Count>,
    /// Which validators, counted from 0, in place of `validators`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<usize>>,
    /// When it begins, from the start of load; at once when left out.
    #[serde(default)]
    pub at: Span,
    /// How long it lasts; for good when left out.
    #[serde(default, rename = "for", skip_serializing_if = "Option::is_none")]
    pub length: Option<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FaultKind {
    Crash,
    Partition,
}

impl Fault {
    pub fn victims(&self, stakes: &[u64]) -> Vec<usize> {
        let count = match self.validators {
            None => return self.ids.clone().unwrap_or_default(),
            Some(Count::Exactly(count)) => count,
            Some(Count::Tolerated) => {
                let mut left = stakes.iter().sum::<u64>().saturating_sub(1) / 3;
                stakes
                    .iter()
                    .rev()
                    .take_while(|stake| left.checked_sub(**stake).map(|rest| left = rest).is_some())
                    .count()
            }
        };
        (stakes.len().saturating_sub(count)..stakes.len()).collect()
    }

    pub fn end(&self) -> Option<Duration> {
        Some(self.at.0 + self.length?.0)
    }
}
