//! Maps an axis's values to pixels, and chooses its ticks.

use crate::{
    format::tick,
    plot::{Axis, Scale, extent},
};

/// One wide interval must not flatten everything else, so it may run off the plot.
const MOST_ROOM_FOR_INTERVALS: f64 = 1.5;
const MAX_NAMES: usize = 16;

pub(super) struct Ruler {
    is_log: bool,
    low: f64,
    high: f64,
    /// The pixels of `low` and `high`.
    ends: (f64, f64),
    pub ticks: Vec<(f64, String)>,
}

impl Ruler {
    /// For `values`, each with the margin of its interval.
    pub fn new(axis: &Axis, values: &[(f64, f64)], ends: (f64, f64)) -> Self {
        let (least, most) = extent(values.iter().map(|(value, _)| *value));
        let (_, reach) = extent(values.iter().map(|(value, margin)| value + margin));
        let reach = reach.min(MOST_ROOM_FOR_INTERVALS * most);
        let ticks = match axis.scale {
            Scale::Linear => round_numbers(reach),
            Scale::Log => powers_of_ten(least, most),
            Scale::Nines => (0..=most.ceil().clamp(1.0, 9.0) as usize)
                .map(nines)
                .collect(),
            Scale::Named => {
                let all = axis.names.iter().cloned().enumerate();
                let step = axis.names.len().div_ceil(MAX_NAMES).max(1);
                all.step_by(step)
                    .map(|(at, name)| (at as f64, name))
                    .collect()
            }
        };
        let (low, high) = match axis.scale {
            Scale::Named => (-0.5, axis.names.len() as f64 - 0.5),
            _ => extent(ticks.iter().map(|(value, _)| *value)),
        };
        Self {
            is_log: axis.scale == Scale::Log,
            low,
            high,
            ends,
            ticks,
        }
    }

    /// A value beyond the axis is at its end.
    pub fn pixel(&self, value: f64) -> f64 {
        let position = |value: f64| if self.is_log { value.ln() } else { value };
        let value = value.max(self.low).min(self.high);
        let share =
            (position(value) - position(self.low)) / (position(self.high) - position(self.low));
        self.ends.0 + share * (self.ends.1 - self.ends.0)
    }
}

/// From 0 to at least `most`, in steps of 1, 2 or 5 times a power of ten.
fn round_numbers(most: f64) -> Vec<(f64, String)> {
    let most = if most > 0.0 { most.min(1e300) } else { 1.0 };
    let power = 10f64.powf((most / 7.0).log10().floor());
    let factor = [1.0, 2.0, 5.0]
        .into_iter()
        .find(|it| 7.0 * it * power >= most);
    let step = power * factor.unwrap_or(10.0);
    let values = (0..=(most / step).ceil().min(8.0) as u32).map(|count| f64::from(count) * step);
    values.map(|value| (value, tick(value))).collect()
}

fn powers_of_ten(least: f64, most: f64) -> Vec<(f64, String)> {
    let exponents = least.log10().floor() as i32..=most.log10().ceil() as i32;
    let values = exponents.map(|exponent| 10f64.powi(exponent));
    values.map(|value| (value, tick(value))).collect()
}

fn nines(count: usize) -> (f64, String) {
    let percent = 100.0 - 10f64.powf(2.0 - count as f64);
    let decimals = count.saturating_sub(2);
    (count as f64, format!("{percent:.decimals$}%"))
}
