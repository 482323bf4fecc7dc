//! The mean of some repeats, with its confidence interval.

use statrs::distribution::{ContinuousCDF, StudentsT};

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
        (count > 0).then(|| Self {
            mean,
            count,
            variance: squares / (count.max(2) - 1) as f64,
        })
    }

    /// Half the width of the 95% confidence interval. One repeat has none.
    pub fn margin(&self) -> Option<f64> {
        Some(critical_t(self.count as f64 - 1.0, 1)? * self.squared_error().sqrt())
    }

    pub(crate) fn squared_error(&self) -> f64 {
        self.variance / self.count as f64
    }
}

/// The critical value of Student's t for 95% intervals that hold for all `comparisons` at once, by
/// Bonferroni's correction.
pub(crate) fn critical_t(freedom: f64, comparisons: usize) -> Option<f64> {
    let tail = 0.025 / comparisons.max(1) as f64;
    let distribution = StudentsT::new(0.0, 1.0, freedom).ok()?;
    Some(distribution.inverse_cdf(1.0 - tail))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values.get((values.len() - 1) / 2)?) / 2.0)
}
