//! Widens a calibration's margins to what other calibrations of the same machine have found. One
//! calibration takes seconds, so its own margins cannot show how the machine drifts over hours.

use quorumbench_spec::Signatures;
use statrs::statistics::Statistics;

use crate::costs::{Costs, SchemeCosts};

/// 95% of a normal distribution lie within this many standard deviations of its mean.
const DEVIATIONS: f64 = 1.96;

/// How far a further calibration may fall from those that gave `ours` and `others`.
fn spread(ours: f64, others: impl Iterator<Item = f64>) -> Option<f64> {
    let deviation = others.chain([ours]).std_dev();
    // It is not a number for a single value.
    deviation.is_finite().then_some(DEVIATIONS * deviation)
}

impl Costs {
    /// The times stay as they are, and no margin gets narrower.
    pub fn cover_drift(&mut self, others: &[Self]) {
        let figures_of = |costs: &Self| -> Vec<f64> {
            let mut host = costs.host;
            host.figures().into_iter().map(|micros| *micros).collect()
        };
        let ours = figures_of(self);
        let theirs: Vec<_> = others.iter().map(figures_of).collect();
        let margins = self.host_margins.iter_mut().flat_map(|it| it.figures());
        for (index, margin) in margins.enumerate() {
            let others = theirs.iter().map(|figures| figures[index]);
            *margin = margin.max(spread(ours[index], others).unwrap_or(0.0));
        }
        for row in &mut self.schemes {
            row.cover_drift(others);
        }
    }

    /// The row of exactly this size.
    pub fn row(&self, signatures: &Signatures, validators: usize) -> Option<&SchemeCosts> {
        let mut rows = self.of(signatures).into_iter();
        rows.find(|row| row.validators == validators)
    }
}

impl SchemeCosts {
    fn cover_drift(&mut self, others: &[Costs]) {
        let times_of = |row: &Self| -> Vec<f64> {
            let mut row = row.clone();
            row.timings().map(|timing| timing.micros).collect()
        };
        let theirs: Vec<_> = others
            .iter()
            .filter_map(|costs| costs.row(&self.signatures, self.validators))
            .map(times_of)
            .collect();
        for (index, timing) in self.timings().enumerate() {
            let others = theirs.iter().filter_map(|times| times.get(index).copied());
            if let Some(spread) = spread(timing.micros, others) {
                timing.margin = Some(spread.max(timing.margin.unwrap_or(0.0)));
            }
        }
    }
}
