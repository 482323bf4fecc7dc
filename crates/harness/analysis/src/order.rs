//! Compares the validators' commit orders as they grow.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_contract::{Hex, OrderCheckpoint};

/// A validator that is further behind than this is not compared until it has caught up.
const KEPT_HEIGHTS: usize = 1 << 18;

/// Checks safety: all correct validators must report the same hash at each height.
pub struct OrderAudit {
    /// The first validator to report each height, and its hash.
    first_reports: BTreeMap<u64, (usize, Hex)>,
    /// The last height that each validator reported.
    heights: Vec<u64>,
    byzantine: BTreeSet<usize>,
    /// Describes the first disagreement.
    pub divergence: Option<String>,
}

impl OrderAudit {
    pub fn new(validators: usize) -> Self {
        Self {
            first_reports: BTreeMap::new(),
            heights: vec![0; validators],
            byzantine: BTreeSet::new(),
            divergence: None,
        }
    }

    pub fn ignoring(self, byzantine: BTreeSet<usize>) -> Self {
        Self { byzantine, ..self }
    }

    pub fn height(&self, validator: usize) -> u64 {
        self.heights[validator]
    }

    pub fn record(&mut self, validator: usize, checkpoints: Vec<OrderCheckpoint>) {
        for OrderCheckpoint { height, hash } in checkpoints {
            self.heights[validator] = height;
            if self.byzantine.contains(&validator) {
                continue;
            }
            let (other, expected) = self
                .first_reports
                .entry(height)
                .or_insert_with(|| (validator, hash.clone()));
            if *expected != hash {
                self.divergence.get_or_insert_with(|| {
                    format!("Validators {other} and {validator} committed different orders at height {height}.")
                });
            }
        }
        // A height that every validator has passed will not be reported again.
        let lowest = self.heights.iter().copied().min().unwrap_or(0);
        while let Some((&oldest, _)) = self.first_reports.first_key_value() {
            if oldest >= lowest && self.first_reports.len() <= KEPT_HEIGHTS {
                break;
            }
            self.first_reports.pop_first();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(steps: &[(u64, u8)]) -> Vec<OrderCheckpoint> {
        steps
            .iter()
            .map(|(height, hash)| OrderCheckpoint {
                height: *height,
                hash: Hex(vec![*hash]),
            })
            .collect()
    }

    #[test]
    fn a_lagging_or_rejoining_validator_agrees_and_a_fork_does_not() {
        let mut audit = OrderAudit::new(3);
        audit.record(0, order(&[(1, 1), (2, 2), (3, 3), (4, 4)]));
        audit.record(1, order(&[(1, 1)]));
        audit.record(2, order(&[(4, 4), (5, 5)]));
        assert_eq!(audit.divergence, None);
        audit.record(1, order(&[(2, 2), (3, 9), (4, 9)]));
        assert_eq!(
            audit.divergence.unwrap(),
            "Validators 0 and 1 committed different orders at height 3."
        );
    }
}
