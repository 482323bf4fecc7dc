//! Confidence intervals over repeats, and comparisons between settings.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Differences within this share of the baseline count as equivalence.
pub const EQUIVALENCE_MARGIN: f64 = 0.05;

/// The mean of some repeats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub mean: f64,
    pub count: usize,
    pub(crate) variance: f64,
}

impl Estimate {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let samples: Vec<f64> = samples.into_iter().collect();
        let count = samples.len();
        let mean = samples.iter().sum::<f64>() / count as f64;
        let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
        (count > 0).then(|| Self { mean, count, variance: squares / (count.max(2) - 1) as f64 })
    }

    /// Half the width of the 95% confidence interval. One repeat has none.
    pub fn margin(&self) -> Option<f64> {
        Some(critical_t(self.count as f64 - 1.0, 1)? * self.squared_error().sqrt())
    }

    fn squared_error(&self) -> f64 {
        self.variance / self.count as f64
    }
}

/// For 95% intervals that hold for all of so many `comparisons` at once, by Bonferroni's correction.
fn critical_t(freedom: f64, comparisons: usize) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - 0.025 / comparisons.max(1) as f64))
}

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
    squared_error: f64,
    /// None with a single repeat.
    freedom: f64,
    repeats: usize,
}

impl Difference {
    /// From (baseline, candidate) in repeats that had the same draws, whose effect then cancels.
    pub fn paired(pairs: &[(f64, f64)]) -> Option<Self> {
        let differences = Estimate::of(pairs.iter().map(|(baseline, candidate)| candidate - baseline))?;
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
        let freedom = match repeats > 1 && squared_error > 0.0 {
            true => squared_error.powi(2) / (share(baseline) + share(candidate)),
            false => repeats as f64 - 1.0,
        };
        Self { baseline: baseline.mean, mean: candidate.mean - baseline.mean, squared_error, freedom, repeats }
    }

    /// This is one of so many `comparisons`. `allowance` is the share of the baseline by which the method itself may be off.
    pub fn verdict(&self, comparisons: usize, allowance: f64) -> Verdict {
        self.decide(comparisons, allowance).unwrap_or_else(|| {
            let is_enough = |repeats: &usize| self.with_repeats(*repeats).decide(comparisons, allowance).is_some();
            Verdict::Inconclusive { repeats: ((self.repeats + 1).max(3)..100).find(is_enough).unwrap_or(100) }
        })
    }

    fn decide(&self, comparisons: usize, allowance: f64) -> Option<Verdict> {
        let margin = |comparisons| Some(critical_t(self.freedom, comparisons)? * self.squared_error.sqrt());
        let (size, allowed) = (self.mean.abs(), allowance * self.baseline.abs());
        // More comparisons make it no easier to find all of them equivalent, so this needs no correction.
        if size + margin(1)? <= EQUIVALENCE_MARGIN * self.baseline.abs() {
            Some(Verdict::Equivalent)
        } else if size - margin(comparisons)? > allowed {
            Some(if self.mean > 0.0 { Verdict::Higher } else { Verdict::Lower })
        } else {
            (size + margin(1)? <= allowed).then_some(Verdict::WithinAllowance)
        }
    }

    fn with_repeats(&self, repeats: usize) -> Self {
        let freedom_of_each = (self.freedom / (self.repeats as f64 - 1.0)).max(1.0);
        let squared_error = self.squared_error * self.repeats as f64 / repeats as f64;
        Self { squared_error, freedom: freedom_of_each * (repeats as f64 - 1.0), repeats, ..*self }
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values.get((values.len() - 1) / 2)?) / 2.0)
}
