//! Whether one contender is better than another, or as good.

use crate::estimate::{Estimate, critical_t};

/// Differences within this share of the baseline count as equivalence.
pub const EQUIVALENCE_MARGIN: f64 = 0.05;

/// How a candidate stands to a baseline.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Higher,
    Lower,
    /// The 95% interval of the difference lies within [`EQUIVALENCE_MARGIN`].
    Equivalent,
    /// There is a difference, and it is no more than the allowance.
    WithinAllowance,
    /// `repeats` of each would settle it if the means and the spread stayed as they are.
    Inconclusive {
        repeats: usize,
    },
}

/// A candidate's mean less a baseline's.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    baseline: f64,
    mean: f64,
    /// The square of the standard error of `mean`.
    squared_error: f64,
    /// The degrees of freedom, which are 0 with a single repeat.
    freedom: f64,
    repeats: usize,
}

impl Difference {
    /// From (baseline, candidate) in repeats that had the same draws, whose effect then cancels.
    pub fn paired(pairs: &[(f64, f64)]) -> Option<Self> {
        let differences = Estimate::of(
            pairs
                .iter()
                .map(|(baseline, candidate)| candidate - baseline),
        )?;
        Some(Self {
            baseline: Estimate::of(pairs.iter().map(|(baseline, _)| *baseline))?.mean,
            mean: differences.mean,
            squared_error: differences.squared_error(),
            freedom: differences.count as f64 - 1.0,
            repeats: differences.count,
        })
    }

    /// By Welch's method.
    pub fn unpaired(baseline: &Estimate, candidate: &Estimate) -> Self {
        let repeats = baseline.count.min(candidate.count);
        let squared_error = baseline.squared_error() + candidate.squared_error();
        let share = |side: &Estimate| side.squared_error().powi(2) / (side.count - 1) as f64;
        let freedom = if repeats > 1 && squared_error > 0.0 {
            squared_error.powi(2) / (share(baseline) + share(candidate))
        } else {
            repeats as f64 - 1.0
        };
        Self {
            baseline: baseline.mean,
            mean: candidate.mean - baseline.mean,
            squared_error,
            freedom,
            repeats,
        }
    }

    /// `comparisons` is how many are made at once, this one included. `allowance` is the share of
    /// the baseline by which the method itself may be off.
    pub fn verdict(&self, comparisons: usize, allowance: f64) -> Verdict {
        if let Some(verdict) = self.decide(comparisons, allowance) {
            return verdict;
        }
        let is_enough = |repeats: &usize| {
            self.with_repeats(*repeats)
                .decide(comparisons, allowance)
                .is_some()
        };
        let fewest = (self.repeats + 1).max(3);
        let repeats = (fewest..100).find(is_enough).unwrap_or(100);
        Verdict::Inconclusive { repeats }
    }

    /// `None` when the interval is too wide for any verdict.
    fn decide(&self, comparisons: usize, allowance: f64) -> Option<Verdict> {
        let margin =
            |comparisons| Some(critical_t(self.freedom, comparisons)? * self.squared_error.sqrt());
        let size = self.mean.abs();
        let allowed = allowance * self.baseline.abs();
        // More comparisons make it no easier to find all of them equivalent, so this needs no
        // correction.
        if size + margin(1)? <= EQUIVALENCE_MARGIN * self.baseline.abs() {
            Some(Verdict::Equivalent)
        } else if size - margin(comparisons)? > allowed {
            Some(if self.mean > 0.0 {
                Verdict::Higher
            } else {
                Verdict::Lower
            })
        } else {
            (size + margin(1)? <= allowed).then_some(Verdict::WithinAllowance)
        }
    }

    /// What this difference would be with more repeats and the same spread.
    fn with_repeats(&self, repeats: usize) -> Self {
        let freedom_of_each = (self.freedom / (self.repeats as f64 - 1.0)).max(1.0);
        let squared_error = self.squared_error * self.repeats as f64 / repeats as f64;
        Self {
            squared_error,
            freedom: freedom_of_each * (repeats as f64 - 1.0),
            repeats,
            ..*self
        }
    }
}
