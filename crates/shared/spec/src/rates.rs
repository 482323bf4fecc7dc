//! The rate of an open loop over time, with its bursts or its trace. Times count from the start of
//! load, and rates are transactions a second over the whole committee.

use std::{ops::Range, time::Duration};

use crate::{Spec, Trace, limits::MAX_RATE, quantity::Rate};

/// Rates times nanoseconds count billionths of a transaction, so all sums are exact.
pub const PARTS_PER_TRANSACTION: u128 = 1_000_000_000;

#[derive(Clone, Debug)]
pub struct RateProfile {
    /// The first starts at 0. The last never ends, and its rate is not 0.
    steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug)]
struct Step {
    start: Duration,
    rate: u64,
    /// The parts of transactions that fall due before `start`.
    offered: u128,
}

impl Step {
    fn offered_before(self, time: Duration) -> u128 {
        self.offered + (time - self.start).as_nanos() * u128::from(self.rate)
    }
}

impl Trace {
    /// The rate in each second of `window`. A trace that is too short repeats.
    fn over(&self, window: Duration) -> impl Iterator<Item = u64> {
        let seconds = window.as_secs_f64().ceil() as usize;
        self.0.iter().copied().cycle().take(seconds)
    }

    /// In whole transactions a second, and at least 1 unless the trace is silent throughout.
    pub fn mean_over(&self, window: Duration) -> u64 {
        let offered_in = |(second, rate): (usize, u64)| {
            let length = (window.as_secs_f64() - second as f64).min(1.0);
            rate as f64 * length
        };
        let offered: f64 = self.over(window).enumerate().map(offered_in).sum();
        let mean = (offered / window.as_secs_f64()).round() as u64;
        mean.max(u64::from(offered > 0.0))
    }
}

impl RateProfile {
    pub fn steady(rate: u64) -> Self {
        let step = Step {
            start: Duration::ZERO,
            rate: rate.max(1),
            offered: 0,
        };
        Self { steps: vec![step] }
    }

    /// `rate` stands for the spec's `load.rate`, so that a search can try its own.
    pub fn of(spec: &Spec, rate: u64) -> Self {
        let rate = rate.max(1);
        let mut profile = Self::steady(rate);
        let mut bursts = spec.load.bursts.clone();
        bursts.sort_by_key(|burst| burst.at);
        for burst in bursts {
            profile.change(burst.during().start, rate as f64 * burst.times);
            profile.change(burst.during().end, rate as f64);
        }
        if let Some(trace) = &spec.load.trace {
            let scale = rate as f64 / trace.mean_over(spec.duration.0) as f64;
            for (second, traced) in (0..).zip(trace.over(spec.duration.0)) {
                let start = spec.warmup.0 + Duration::from_secs(second);
                profile.change(start, traced as f64 * scale);
            }
            profile.change(spec.warmup.0 + spec.duration.0, rate as f64);
        }
        profile
    }

    fn change(&mut self, start: Duration, rate: f64) {
        self.steps.push(Step {
            start,
            rate: (rate.round() as u64).min(MAX_RATE),
            offered: self.offered_before(start),
        });
    }

    fn index_at(&self, time: Duration) -> usize {
        self.steps.partition_point(|step| step.start <= time) - 1
    }

    /// In [parts of a transaction](PARTS_PER_TRANSACTION).
    pub fn offered_before(&self, time: Duration) -> u128 {
        self.steps[self.index_at(time)].offered_before(time)
    }

    /// The last nanosecond before which no more than `offered` parts fall due.
    pub fn time_of(&self, offered: u128) -> Duration {
        // Of the steps that start with the same sum, all but the last are pauses or have no length.
        let step = self.steps[self.steps.partition_point(|step| step.offered <= offered) - 1];
        let nanos = (offered - step.offered) / u128::from(step.rate);
        step.start + Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
    }

    pub fn mean(&self, during: &Range<Duration>) -> f64 {
        let offered = self.offered_before(during.end) - self.offered_before(during.start);
        offered as f64 / (during.end - during.start).as_nanos() as f64
    }

    /// The lowest rate outside the pauses.
    pub fn lowest(&self) -> u64 {
        let rates = self.steps.iter().map(|step| step.rate);
        rates.filter(|rate| *rate > 0).min().unwrap_or(1)
    }

    /// `time` itself, or the end of the pause that it falls into.
    pub fn resumes_at(&self, time: Duration) -> Duration {
        self.time_of(self.offered_before(time))
    }

    /// From the first change of rate to the last. `None` for a steady rate.
    pub fn varying(&self) -> Option<Range<Duration>> {
        Some(self.steps.get(1)?.start..self.steps.last()?.start)
    }
}

impl Spec {
    /// `None` unless `load.rate` is a number.
    pub fn rate_profile(&self) -> Option<RateProfile> {
        match self.load.rate {
            Rate::Fixed(rate) => Some(RateProfile::of(self, rate)),
            Rate::Search | Rate::ClosedLoop => None,
        }
    }

    /// The mean rate over the window. `None` unless `load.rate` is a number.
    pub fn mean_rate(&self) -> Option<f64> {
        let window = self.warmup.0..self.warmup.0 + self.duration.0;
        Some(self.rate_profile()?.mean(&window))
    }
}
