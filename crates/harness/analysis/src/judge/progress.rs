//! Did the committee keep up with what was offered to it? Times are seconds from the start of load.

use std::{ops::Range, time::Duration};

use quorumbench_results::{
    FaultReport,
    tally::{INTERVAL, Tally},
};
use quorumbench_spec::{Spec, trial::Timing};

use super::{
    backlog::{Backlog, Trend},
    outages::{Outages, length, overlap},
};

/// Of the window's load, this share may still wait at the end.
const MAX_PENDING_SHARE: f64 = 0.01;

/// What a trial has shown up to `now`, which is after its window and its last fault.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    /// With the trial's own rate, window and victims.
    pub spec: &'a Spec,
    pub leader_order: &'a [usize],
    pub tally: &'a Tally,
    /// One for each of the spec's episodes.
    pub faults: &'a [FaultReport],
    pub now: Duration,
}

#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    KeptUp,
    /// With the symptom, as a sentence.
    FellBehind(String),
    /// Commits stopped for `gap`, and came back. `explained` is nothing where faults took more than f.
    Halted {
        gap: Range<f64>,
        explained: Option<f64>,
    },
    Stalled {
        gap: Range<f64>,
        is_beyond_f: bool,
    },
    /// A window of `needed` seconds would tell.
    Unclear {
        needed: f64,
    },
}

pub struct Progress<'a> {
    observed: Observed<'a>,
    window: Range<f64>,
    now: f64,
    drain: f64,
    is_last_look: bool,
    backlog: Option<Backlog>,
    outages: Outages<'a>,
}

impl<'a> Progress<'a> {
    pub fn new(observed: Observed<'a>) -> Self {
        let timing = Timing::of(observed.spec);
        let window = timing.window.start.as_secs_f64()..timing.window.end.as_secs_f64();
        let now = observed.now.as_secs_f64();
        let backlog = Backlog::new(observed.tally, now);
        let floor = backlog
            .as_ref()
            .and_then(|it| it.floor_since(window.start).or(it.floor_since(0.0)));
        let median = || observed.tally.latency_ms().map(|latency| latency.p50 / 1e3);
        Self {
            outages: Outages::new(&observed, floor.or_else(median).unwrap_or(0.0)),
            drain: observed.spec.drain().as_secs_f64(),
            is_last_look: observed.now >= timing.end,
            observed,
            window,
            now,
            backlog,
        }
    }

    /// Whether the load can stop.
    pub fn is_clear(&self) -> bool {
        self.is_within_dead_turns() || !matches!(self.finding(), Finding::Unclear { .. })
    }

    pub(super) fn finding(&self) -> Finding {
        if let Some(stall) = self.stall() {
            return stall;
        }
        if self.is_within_dead_turns() {
            return Finding::Unclear {
                needed: self.needed_window(),
            };
        }
        let pace = self.pace();
        if matches!(pace, Finding::Unclear { .. }) && !self.is_last_look {
            return pace;
        }
        if let Some(gap) = self.outages.gap_beyond_f(&self.window) {
            return Finding::Halted {
                gap,
                explained: None,
            };
        }
        match self.outages.unexplained_gap(&self.window) {
            // An overload brings long gaps of its own.
            Some(gap) if !matches!(pace, Finding::FellBehind(_)) => Finding::Halted {
                explained: Some(self.outages.explained(&gap)),
                gap,
            },
            _ => pace,
        }
    }

    /// The window's load that committed, over its length. Behind a growing backlog that load commits late, and
    /// only the rate of commits says what the committee carries.
    pub(crate) fn throughput_tps(&self) -> f64 {
        let of_the_window =
            self.observed.tally.transactions.committed as f64 / length(&self.window);
        if self.stall().is_some() || self.pace() == Finding::KeptUp {
            return of_the_window;
        }
        // A short window holds too few decisions for a rate.
        let stretch = self.window.start..self.window.end.max(self.window.start + self.drain);
        self.backlog
            .as_ref()
            .and_then(|backlog| backlog.carried_rate(&stretch))
            .unwrap_or(of_the_window)
    }

    pub(crate) fn longest_gap_ms(&self) -> f64 {
        (1e3 * self
            .outages
            .gaps_in(&self.window)
            .map(length)
            .fold(0.0, f64::max))
        .round()
    }

    /// For the episode with this number.
    pub(crate) fn recovery_ms(&self, number: usize) -> Option<f64> {
        let first_commits = self.observed.tally.recovery(number)?.as_secs_f64();
        let outage = self
            .outages
            .outage_end(number)
            .map(|end| end - self.outages.episodes[number].in_force.start);
        Some(1e3 * first_commits.max(outage.unwrap_or(0.0))).filter(|ms| ms.is_finite())
    }

    /// Whether a leader was silent for a whole timeout of the window.
    pub(super) fn had_a_dead_leader(&self) -> bool {
        let timeout = self.observed.spec.protocol.timeout.0.as_secs_f64();
        let mut tolerated = self
            .outages
            .episodes
            .iter()
            .filter(|it| !self.outages.is_beyond_f(it.in_force.start));
        tolerated.any(|it| it.silences() && overlap(&it.in_force, &self.window) > timeout)
    }

    fn stall(&self) -> Option<Finding> {
        let gap = self.outages.open_gap();
        let is_beyond_f = self.outages.is_beyond_f(self.now);
        let patience = match is_beyond_f {
            true => self.observed.spec.protocol.timeout.0.as_secs_f64(),
            false => self.outages.explained(&gap).max(self.drain),
        };
        // A committee gets its time to recover from the last fault.
        let since = if is_beyond_f {
            gap.start
        } else {
            gap.start.max(self.last_fault_end())
        };
        (self.now - since >= patience).then_some(Finding::Stalled { gap, is_beyond_f })
    }

    /// Whether the whole window fell into the turns of leaders that are dead for good. No extension makes up for that.
    fn is_within_dead_turns(&self) -> bool {
        let covers =
            |gap: &Range<f64>| gap.start <= self.window.start && self.window.end <= gap.end;
        let is_dead_turns =
            |gap: &Range<f64>| covers(gap) && length(gap) <= self.outages.explained(gap);
        self.observed.spec.rotation_warning().is_some()
            && self.outages.gaps_in(&self.window).any(is_dead_turns)
    }

    fn last_fault_end(&self) -> f64 {
        self.outages
            .episodes
            .iter()
            .filter(|it| !it.lasts())
            .map(|it| it.in_force.end)
            .fold(0.0, f64::max)
    }

    /// Kept up, fell behind, or unclear; whatever gaps there were.
    fn pace(&self) -> Finding {
        let unclear = Finding::Unclear {
            needed: self.needed_window(),
        };
        // What looks like an overload may be the start of a stall.
        let is_waiting = self.outages.open_gap().start < self.window.end
            && self.observed.tally.transactions.pending > 0;
        if (is_waiting || self.outages.is_beyond_f(self.now)) && !self.is_last_look {
            return unclear;
        }
        if let Some(symptom) = self.rejection().or_else(|| self.sure_growth()) {
            return Finding::FellBehind(symptom);
        }
        let Some(backlog) = &self.backlog else {
            return self.leftover().map_or(Finding::KeptUp, Finding::FellBehind);
        };
        let settled = self
            .outages
            .episodes
            .iter()
            .map(|it| it.last_change())
            .fold(self.window.start, f64::max);
        let is_level = backlog.is_level(settled, self.window.end);
        if is_level && self.leftover().is_none() {
            return Finding::KeptUp;
        }
        if !self.is_last_look {
            return unclear;
        }
        let Some(trend) = backlog.trend(&(settled..self.now)) else {
            return unclear;
        };
        let span = backlog.span_to_tell(backlog.floor_since(settled).unwrap_or(0.0));
        // A hump in the first third can hide the growth that the second half shows.
        let late_trend = backlog.trend(&((settled + self.now) / 2.0..self.now));
        if let Some(growing) = std::iter::once(&trend)
            .chain(&late_trend)
            .find(|it| !is_level && it.is_growing())
        {
            Finding::FellBehind(growth(growing))
        } else if is_level || (trend.has_levelled_off() && self.now - settled >= span) {
            self.leftover().map_or(Finding::KeptUp, Finding::FellBehind)
        } else {
            unclear
        }
    }

    /// A fault that silences validators for a while excuses what was rejected until they had recovered.
    fn rejection(&self) -> Option<String> {
        let excuses: Vec<_> = self
            .outages
            .episodes
            .iter()
            .filter(|it| it.silences() && !it.lasts())
            .collect();
        let intervals = self.observed.tally.intervals.iter().enumerate();
        let mut rejections =
            intervals
                .filter(|(_, interval)| interval.rejected > 0)
                .map(|(index, _)| {
                    let start = INTERVAL.as_secs_f64() * index as f64;
                    start..start + INTERVAL.as_secs_f64()
                });
        // A validator pushes back until it has stored or sent its batches, so load that was due before may still wait.
        let patience = Timing::of(self.observed.spec).patience.as_secs_f64();
        let is_excused = |due: &Range<f64>| {
            excuses
                .iter()
                .any(|it| overlap(&(due.start..due.end + patience), &it.touched) > 0.0)
        };
        let first = rejections.find(|due| due.end > self.window.start && !is_excused(due))?;
        Some(match self.observed.tally.transactions.rejected {
            count @ 1.. if first.start < self.window.end => {
                format!(
                    "Validators pushed back until {:.1}% of the load was rejected.",
                    100.0 * self.share(count)
                )
            }
            _ => format!(
                "Validators pushed back until load was rejected, from {:.0} s on.",
                first.start
            ),
        })
    }

    /// Growth in any stretch that has no passing fault in it, so that no fault hides an overload beside it.
    fn sure_growth(&self) -> Option<String> {
        let backlog = self.backlog.as_ref()?;
        let usual_latency = backlog.floor_since(0.0)?;
        let episodes = &self.outages.episodes;
        let changes = episodes
            .iter()
            .flat_map(|it| [it.in_force.start, it.in_force.end]);
        let mut edges: Vec<f64> = changes
            .filter(|time| (self.window.start..self.now).contains(time))
            .collect();
        edges.extend([self.window.start, self.now]);
        edges.sort_by(f64::total_cmp);
        let stretches = edges.windows(2).map(|pair| pair[0]..pair[1]);
        let is_calm = |stretch: &Range<f64>| {
            episodes
                .iter()
                .all(|it| it.lasts() || overlap(&it.in_force, stretch) == 0.0)
        };
        let is_long = |stretch: &Range<f64>| {
            length(stretch) >= backlog.span_to_tell(usual_latency).max(self.drain)
        };
        let mut trends = stretches
            .filter(|it| is_calm(it) && is_long(it))
            .filter_map(|it| backlog.trend(&it));
        trends
            .find(|trend| trend.is_surely_growing(usual_latency))
            .map(|trend| growth(&trend))
    }

    fn leftover(&self) -> Option<String> {
        let share = self.share(self.observed.tally.transactions.pending);
        let waited = self.now - self.window.end;
        (share > MAX_PENDING_SHARE).then(|| {
            format!(
                "{:.1}% of the load was still pending {waited:.0} s after the window.",
                100.0 * share
            )
        })
    }

    /// Of what was offered to live validators.
    pub(super) fn share(&self, count: u64) -> f64 {
        let counts = &self.observed.tally.transactions;
        count as f64
            / counts
                .offered
                .saturating_sub(counts.unreachable + counts.lost)
                .max(1) as f64
    }

    fn needed_window(&self) -> f64 {
        let floor = self
            .backlog
            .as_ref()
            .and_then(|it| Some(it.span_to_tell(it.floor_since(self.window.start)?)));
        let rotation = self
            .observed
            .spec
            .dead_leaders()
            .map(|dead| dead.longest_rotation.as_secs_f64());
        let twice_the_gap = 2.0 * self.longest_gap_ms() / 1e3;
        [floor, rotation]
            .into_iter()
            .flatten()
            .fold(twice_the_gap.max(2.0 * length(&self.window)), f64::max)
            .ceil()
    }
}

fn growth(trend: &Trend) -> String {
    let (first, last) = trend.ends();
    format!(
        "The backlog grew from {:.0} ms of load to {:.0} ms.",
        1e3 * first,
        1e3 * last
    )
}
