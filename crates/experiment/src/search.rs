//! Finds the highest rate that passes, by bisection.

const FIRST_RATE: u64 = 10_000;
const LOWEST_RATE: u64 = 10;
const HIGHEST_RATE: u64 = 100_000_000;
const STRIDE: u64 = 4;
/// The search ends when the lowest failing rate is within this factor of the highest passing one.
const PRECISION: f64 = 1.05;

/// Three strides and five halvings.
pub const TYPICAL_TRIALS: u32 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub struct Search {
    passed: Option<u64>,
    failed: Option<u64>,
}

impl Search {
    /// The rate to try next, or nothing when the search is over.
    pub fn next_rate(&self) -> Option<u64> {
        match (self.passed, self.failed) {
            (None, None) => Some(FIRST_RATE),
            (Some(passed), None) => (passed < HIGHEST_RATE).then(|| (passed * STRIDE).min(HIGHEST_RATE)),
            (None, Some(failed)) => (failed > LOWEST_RATE).then(|| (failed / STRIDE).max(LOWEST_RATE)),
            (Some(passed), Some(failed)) => {
                let middle = (passed as f64 * failed as f64).sqrt().round() as u64;
                let open = failed as f64 > passed as f64 * PRECISION && passed < middle && middle < failed;
                open.then_some(middle)
            }
        }
    }

    pub fn record(&mut self, rate: u64, passed: bool) {
        *(if passed { &mut self.passed } else { &mut self.failed }) = Some(rate);
    }
}
