//! Whether the backlog that bursts or a trace leave behind drains. While the rate varies, a growing
//! backlog is no overload, and a level one is no proof that the committee has caught up. Times are
//! seconds from the start of load.

use std::{ops::Range, time::Duration};

use quorumbench_results::tally::INTERVAL;
use quorumbench_spec::{Spec, rates::PARTS_PER_TRANSACTION};

use super::{backlog::Backlog, outages::ordinary_delay};

/// The backlog is back at its floor once it is within this of twice the lowest that it gets later.
const FLOOR_NOISE_SECONDS: f64 = 0.1;
/// The usual latency is the least that this many commits at the start of load leave waiting.
const FIRST_COMMITS: usize = 4;
/// As at a steady rate, a trial may pass at 1% above the capacity.
const CARRIED_SHARE: f64 = 0.99;

pub(super) struct Peaks {
    /// From the first change of rate to the last.
    varying: Range<f64>,
    pub drain: Drain,
}

#[derive(Clone, Copy)]
pub(super) enum Drain {
    /// Holds the time of the commit that showed it.
    Done(f64),
    Awaited,
    /// The committee cannot carry the window's mean rate.
    Overdue,
}

impl Peaks {
    /// `None` at a steady rate.
    pub fn new(spec: &Spec, backlog: &Backlog) -> Option<Self> {
        let profile = spec.rate_profile()?;
        let varying = profile.varying()?;
        let varying = varying.start.as_secs_f64()..varying.end.as_secs_f64();
        // Later on, the floor may be high from a peak, or nothing in a pause.
        let first_commits = backlog.waiting_since(0.0).take(FIRST_COMMITS);
        let usual_latency = first_commits
            .map(|(_, waiting)| waiting)
            .reduce(f64::min)
            .unwrap_or(0.0);
        let ordinary = ordinary_delay(spec, usual_latency) + INTERVAL.as_secs_f64();
        let start = varying.start.max(spec.warmup.0.as_secs_f64());
        // A window's length from the first burst holds as much load as the window itself, so a
        // committee that is clear by then has carried the mean rate. After a trace the load goes on
        // at its mean, so to drain at all shows the same.
        let deadline = match spec.load.trace {
            Some(_) => f64::INFINITY,
            None => start + spec.duration.0.as_secs_f64(),
        };
        let mean_rate = spec.mean_rate()?;
        let has_carried_mean = |time: f64, waiting: f64| {
            let offered_before = |seconds| profile.offered_before(Duration::from_secs_f64(seconds));
            let carried = offered_before(time - waiting).saturating_sub(offered_before(start));
            let expected = mean_rate * (time - start - usual_latency);
            (carried / PARTS_PER_TRANSACTION) as f64 >= CARRIED_SHARE * expected
        };
        let mut was_behind = false;
        let outcome = |(time, waiting): (f64, f64)| {
            if waiting > ordinary {
                was_behind = true;
                (time >= deadline).then_some(Drain::Overdue)
            } else if time - waiting < varying.end {
                // What a short burst has left waiting is still young when it ends.
                None
            } else if was_behind && time + ordinary >= deadline && !has_carried_mean(time, waiting)
            {
                // So near the deadline, an ordinary delay would hide a small overload.
                Some(Drain::Overdue)
            } else {
                Some(Drain::Done(time))
            }
        };
        let drain = backlog.waiting_since(varying.end).find_map(outcome);
        Some(Self {
            drain: drain.unwrap_or(Drain::Awaited),
            varying,
        })
    }

    /// The stretch in which the backlog says nothing about the steady rate.
    pub fn until_drained(&self) -> Range<f64> {
        match self.drain {
            Drain::Done(time) => self.varying.start..time,
            Drain::Awaited | Drain::Overdue => self.varying.start..f64::INFINITY,
        }
    }

    /// From the last change of rate until the backlog was back at its floor.
    pub fn drain_time(&self, backlog: &Backlog) -> Option<f64> {
        let Drain::Done(drained) = self.drain else {
            return None;
        };
        let floor = 2.0 * backlog.floor_since(drained)? + FLOOR_NOISE_SECONDS;
        let mut troughs = backlog.waiting_since(drained);
        let (time, waiting) = troughs.find(|(_, waiting)| *waiting <= floor)?;
        Some(time - waiting - self.varying.end)
    }

    /// Describes a backlog that has not drained by `now`.
    pub fn symptom(&self, backlog: &Backlog, now: f64) -> String {
        format!(
            "The backlog did not drain in time: {:.0} s after the rate last changed, load had been waiting for {:.1} s.",
            now - self.varying.end,
            (now - backlog.oldest_waiting(now)).max(0.0)
        )
    }
}
