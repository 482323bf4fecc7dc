//! Compares the validators' commit orders as they grow.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_contract::{Hex, OrderCheckpoint};
use quorumbench_results::{Measurement, OrderReport, RunStatus};
use quorumbench_spec::Spec;

use crate::first_commit::{Commits, Leads};

/// A validator that is further behind than this is not compared until it has caught up.
const KEPT_HEIGHTS: usize = 1 << 18;

/// Checks safety: all correct validators must report the same hash at each height.
pub struct OrderAudit {
    /// By height.
    first_reports: BTreeMap<u64, FirstReport>,
    compared_heights: u64,
    /// Whether each validator has shared a height with another.
    is_compared: Vec<bool>,
    /// The last height that each validator reported.
    heights: Vec<u64>,
    byzantine: BTreeSet<usize>,
    /// Describes the first disagreement.
    pub divergence: Option<String>,
    /// The caller sets it while what it records was committed in the window.
    pub is_in_window: bool,
    /// Of the window's heights that are no longer in `first_reports`.
    leads: Leads,
}

struct FirstReport {
    validator: usize,
    hash: Hex,
    is_compared: bool,
    /// `None` for a height outside the window.
    commits: Option<Commits>,
}

impl OrderAudit {
    pub fn new(validators: usize) -> Self {
        Self {
            first_reports: BTreeMap::new(),
            compared_heights: 0,
            is_compared: vec![false; validators],
            heights: vec![0; validators],
            byzantine: BTreeSet::new(),
            divergence: None,
            is_in_window: false,
            leads: Leads::default(),
        }
    }

    pub fn ignoring(self, byzantine: BTreeSet<usize>) -> Self {
        Self { byzantine, ..self }
    }

    pub fn height(&self, validator: usize) -> u64 {
        self.heights[validator]
    }

    pub fn compared(&self) -> OrderReport {
        OrderReport {
            heights: self.compared_heights,
            validators: self.is_compared.iter().filter(|it| **it).count(),
        }
    }

    /// The mean time from a transaction's earliest commit to the one at its own validator.
    pub fn first_commit_lead_ms(&self) -> Option<f64> {
        let open = self.first_reports.values().flat_map(|it| &it.commits);
        open.fold(self.leads, Leads::with).mean_ms()
    }

    pub fn record(&mut self, validator: usize, checkpoints: Vec<OrderCheckpoint>) {
        for OrderCheckpoint { height, hash, time } in checkpoints {
            self.heights[validator] = height;
            if self.byzantine.contains(&validator) {
                continue;
            }
            let first = self
                .first_reports
                .entry(height)
                .or_insert_with(|| FirstReport {
                    validator,
                    hash: hash.clone(),
                    is_compared: false,
                    commits: self.is_in_window.then(Commits::default),
                });
            if let Some((commits, time)) = first.commits.as_mut().zip(time) {
                commits.add(time);
            }
            let other = first.validator;
            if other != validator {
                self.compared_heights += u64::from(!first.is_compared);
                first.is_compared = true;
                self.is_compared[other] = true;
                self.is_compared[validator] = true;
            }
            if first.hash != hash {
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
            let passed = self.first_reports.pop_first();
            if let Some(commits) = passed.and_then(|(_, first)| first.commits) {
                self.leads = self.leads.with(&commits);
            }
        }
    }
}

/// Says how much was compared. Commits that nobody could compare may be a fork, so they do not count.
pub(crate) fn add(measurement: &mut Measurement, spec: &Spec, compared: OrderReport) {
    measurement.order_audit = Some(compared);
    let has_commits = measurement.transactions.is_some_and(|it| it.committed > 0);
    let claims_progress = has_commits || measurement.status == RunStatus::Ok;
    if !claims_progress || !measurement.status.is_measured() {
        return;
    }
    let excused = spec.victims_of(|fault| fault.kind.silences() || fault.kind.is_byzantine());
    let expected = spec.validators - excused.len();
    // A halt or a stall says more, and may come from faults that left nobody to compare.
    let ran_throughout = matches!(measurement.status, RunStatus::Ok | RunStatus::Saturated);
    if compared.heights == 0 && ran_throughout {
        measurement.status = RunStatus::Invalid;
        measurement.reason = Some(
            "No two validators reported the same height, so their commit orders could not be compared. \
             Check the validator with `quorumbench conform`."
                .into(),
        );
    } else if compared.validators < expected && expected > 1 {
        measurement.warnings.push(format!(
            "the commit orders of only {} of {expected} correct validators were compared, since the others \
             shared no height with them",
            compared.validators
        ));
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
                time: None,
            })
            .collect()
    }

    #[test]
    fn the_lead_of_the_first_commit_is_a_mean_over_the_window_s_transactions() {
        let commit = |height, ms: u64, own_transactions| OrderCheckpoint {
            height,
            hash: Hex(Vec::new()),
            time: Some(quorumbench_contract::CommitTime {
                micros: 1_000 * ms,
                own_transactions,
            }),
        };
        let mut audit = OrderAudit::new(3).ignoring([2].into());
        audit.record(0, vec![commit(1, 900, 50)]);
        audit.record(1, vec![commit(1, 100, 50)]);
        assert_eq!(audit.first_commit_lead_ms(), None);
        audit.is_in_window = true;
        audit.record(2, vec![commit(2, 0, 9), commit(3, 0, 9)]);
        audit.record(0, vec![commit(2, 1_040, 3), commit(3, 2_000, 4)]);
        audit.is_in_window = false;
        audit.record(1, vec![commit(2, 1_000, 1), commit(3, 2_090, 2)]);
        let expected = (3.0 * 40.0 + 2.0 * 90.0) / 10.0;
        assert_eq!(audit.first_commit_lead_ms(), Some(expected));
    }

    #[test]
    fn a_lagging_or_rejoining_validator_agrees_and_a_fork_does_not() {
        let mut audit = OrderAudit::new(3);
        audit.record(0, order(&[(1, 1), (2, 2), (3, 3), (4, 4)]));
        audit.record(1, order(&[(1, 1)]));
        audit.record(2, order(&[(4, 4), (5, 5)]));
        assert_eq!(audit.divergence, None);
        assert_eq!(
            (audit.compared().heights, audit.compared().validators),
            (2, 3)
        );
        audit.record(1, order(&[(2, 2), (3, 9), (4, 9)]));
        assert_eq!(
            audit.divergence.unwrap(),
            "Validators 0 and 1 committed different orders at height 3."
        );
    }

    #[test]
    fn a_run_is_not_ok_unless_something_was_compared() {
        let judged = |orders: [&[(u64, u8)]; 4]| {
            let mut audit = OrderAudit::new(4);
            for (validator, steps) in orders.into_iter().enumerate() {
                audit.record(validator, order(steps));
            }
            let mut measurement = Measurement {
                status: RunStatus::Ok,
                ..Measurement::default()
            };
            add(&mut measurement, &Spec::default(), audit.compared());
            (measurement.status, measurement.warnings.len())
        };
        let shared: &[_] = &[(1, 1), (2, 2)];
        assert_eq!(judged([shared; 4]), (RunStatus::Ok, 0));
        assert_eq!(
            judged([shared, shared, shared, &[(3, 3)]]),
            (RunStatus::Ok, 1)
        );
        assert_eq!(judged([&[]; 4]), (RunStatus::Invalid, 0));
        let apart = judged([&[(1, 1), (1, 1)], &[(2, 2)], &[(3, 3)], &[(4, 4)]]);
        assert_eq!(apart, (RunStatus::Invalid, 0));
    }
}
