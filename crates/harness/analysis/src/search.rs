//! Finds the highest rate that passes by bisection, and confirms it with a longer trial.

use quorumbench_spec::{
    Spec,
    limits::MAX_RATE,
    quantity::Span,
    trial::{Trial, confirmation_window},
};

const FIRST_RATE: u64 = 10_000;
const LOWEST_RATE: u64 = 10;
/// The rate moves by this factor until one trial has passed and one has failed.
const STEP_FACTOR: u64 = 4;
/// Bisection ends when the lowest failing rate is within this factor of the highest passing one.
const PRECISION: f64 = 1.05;
/// A trial can pass about 1% above the capacity, so the one that confirms it stays twice that far
/// below.
const CONFIRMED_SHARE: f64 = 0.98;

#[derive(Clone, Copy, Debug)]
pub struct Search {
    window: Span,
    confirmation_window: Span,
    /// The highest rate that has passed, in transactions a second.
    passed: Option<u64>,
    /// The lowest rate that has failed.
    failed: Option<u64>,
    failed_confirmations: u32,
    is_over: bool,
    is_confirmed: bool,
}

impl Search {
    pub fn new(spec: &Spec) -> Self {
        Self {
            window: spec.duration,
            confirmation_window: confirmation_window(spec),
            passed: None,
            failed: None,
            failed_confirmations: 0,
            is_over: false,
            is_confirmed: false,
        }
    }

    /// `None` when the search is over.
    pub fn next_trial(&self) -> Option<Trial> {
        if self.is_over {
            return None;
        }
        match self.next_bisection() {
            Some(rate) => Some(Trial {
                rate,
                window: self.window,
            }),
            None => Some(Trial {
                rate: self.rate_to_confirm()?,
                window: self.confirmation_window,
            }),
        }
    }

    /// Takes the outcome of [`Self::next_trial`].
    pub fn record(&mut self, has_passed: bool) {
        match self.next_bisection() {
            Some(rate) if has_passed => self.passed = Some(rate),
            Some(rate) => self.failed = Some(rate),
            None => {
                self.is_confirmed = has_passed;
                self.is_over = has_passed || self.rate_to_confirm() == Some(LOWEST_RATE);
                if !has_passed {
                    self.failed_confirmations += 1;
                }
            }
        }
    }

    /// Whether the last trial is the answer.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    pub fn failed_confirmations(&self) -> u32 {
        self.failed_confirmations
    }

    /// `None` once bisection has ended.
    fn next_bisection(&self) -> Option<u64> {
        match (self.passed, self.failed) {
            (None, None) => Some(FIRST_RATE),
            (Some(passed), None) => {
                (passed < MAX_RATE).then(|| (passed * STEP_FACTOR).min(MAX_RATE))
            }
            (None, Some(failed)) => {
                (failed > LOWEST_RATE).then(|| (failed / STEP_FACTOR).max(LOWEST_RATE))
            }
            (Some(passed), Some(failed)) => {
                let middle = (passed as f64 * failed as f64).sqrt().round() as u64;
                let can_narrow =
                    failed as f64 > passed as f64 * PRECISION && passed < middle && middle < failed;
                can_narrow.then_some(middle)
            }
        }
    }

    /// Each failed confirmation lowers the rate by twice as many steps as the one before.
    fn rate_to_confirm(&self) -> Option<u64> {
        let steps = (1 << self.failed_confirmations) - 1;
        let rate = self.passed? as f64 * CONFIRMED_SHARE / PRECISION.powi(steps);
        Some((rate as u64).max(LOWEST_RATE))
    }
}
