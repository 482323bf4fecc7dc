//! Decides whether the committee kept up with its load. Times are seconds from the start of load.

use std::{ops::Range, time::Duration};

use quorumbench_results::{
    FaultReport,
    tally::{INTERVAL, Tally},
};
use quorumbench_spec::{Spec, rotation::Rotation, trial::Timing};

use super::{
    backlog::{Backlog, Trend},
    outages::{Outages, length, overlap},
    peaks::{Drain, Peaks},
};

/// Of the window's load, this share may still wait at the end.
const MAX_PENDING_SHARE: f64 = 0.01;

/// What a trial has shown up to `now`, which is after its window and its last fault.
#[derive(Clone, Copy)]
pub struct Observed<'a> {
    /// With the trial's own rate, window and victims.
    pub spec: &'a Spec,
    pub rotation: &'a Rotation,
    pub tally: &'a Tally,
    /// One for each of the spec's episodes.
    pub faults: &'a [FaultReport],
    pub now: Duration,
}

#[derive(Debug, PartialEq)]
pub(super) enum Finding {
    KeptUp,
    /// Holds the symptom, as a sentence.
    FellBehind(String),
    /// Commits stopped for `gap`, and came back. `explained` is how many seconds dead leaders and
    /// the usual pace account for; it is `None` when faults took more than f of the stake.
    Halted {
        gap: Range<f64>,
        explained: Option<f64>,
    },
    /// Commits stopped, and did not come back.
    Stalled {
        gap: Range<f64>,
        is_beyond_f: bool,
    },
    /// A window of `needed` seconds would tell.
    Unclear {
        needed: f64,
    },
}

/// Judges the commits of one trial over time.
pub struct Progress<'a> {
    observed: Observed<'a>,
    window: Range<f64>,
    now: f64,
    drain: f64,
    /// Whether the longest extension is over, so that no more load will follow.
    is_out_of_time: bool,
    backlog: Option<Backlog>,
    outages: Outages<'a>,
    /// `None` at a steady rate.
    peaks: Option<Peaks>,
}

impl<'a> Progress<'a> {
    pub fn new(observed: Observed<'a>) -> Self {
        let timing = Timing::of(observed.spec);
        let window = timing.window.start.as_secs_f64()..timing.window.end.as_secs_f64();
        let now = observed.now.as_secs_f64();
        let backlog = Backlog::new(observed.tally, now);
        let floor = backlog.as_ref().and_then(|backlog| {
            backlog
                .floor_since(window.start)
                .or(backlog.floor_since(0.0))
        });
        let median = || observed.tally.latency_ms().map(|latency| latency.p50 / 1e3);
        let usual_latency = floor.or_else(median).unwrap_or(0.0);
        Self {
            outages: Outages::new(&observed, backlog.as_ref(), usual_latency),
            peaks: backlog
                .as_ref()
                .and_then(|backlog| Peaks::new(observed.spec, backlog)),
            drain: observed.spec.drain().as_secs_f64(),
            is_out_of_time: observed.now >= timing.end,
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
        if matches!(pace, Finding::Unclear { .. }) && !self.is_out_of_time {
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

    /// The window's load that committed, over its length. Behind a growing backlog that load
    /// commits late, and only the rate of commits says what the committee carries.
    pub(crate) fn throughput_tps(&self) -> f64 {
        let window_tps = self.observed.tally.transactions.committed as f64 / length(&self.window);
        if self.stall().is_some() || self.pace() == Finding::KeptUp {
            return window_tps;
        }
        // A short window holds too few decisions for a rate.
        let stretch = self.window.start..self.window.end.max(self.window.start + self.drain);
        self.backlog
            .as_ref()
            .and_then(|backlog| backlog.commit_rate(&stretch))
            .unwrap_or(window_tps)
    }

    pub(crate) fn burst_drain_ms(&self) -> Option<f64> {
        let has_bursts = !self.observed.spec.load.bursts.is_empty();
        let peaks = self.peaks.as_ref().filter(|_| has_bursts)?;
        Some((1e3 * peaks.drain_time(self.backlog.as_ref()?)?).round())
    }

    pub(crate) fn longest_gap_ms(&self) -> f64 {
        (1e3 * self
            .outages
            .gaps_in(&self.window)
            .map(length)
            .fold(0.0, f64::max))
        .round()
    }

    /// The time that the committee took to recover from the episode with this number.
    pub(crate) fn recovery_ms(&self, number: usize) -> Option<f64> {
        let first_commits = self.observed.tally.recovery(number)?.as_secs_f64();
        let outage = self
            .outages
            .outage_end(number)
            .map(|end| end - self.outages.episodes[number].in_force.start);
        Some(1e3 * first_commits.max(outage.unwrap_or(0.0))).filter(|ms| ms.is_finite())
    }

    /// Whether faults ever took more than f of the stake.
    pub(crate) fn lost_its_quorum(&self) -> bool {
        let mut episodes = self.outages.episodes.iter();
        episodes.any(|episode| self.outages.is_beyond_f(episode.in_force.start))
    }

    /// Whether a leader was silent for a whole timeout of the window.
    pub(super) fn had_a_dead_leader(&self) -> bool {
        let timeout = self.observed.spec.protocol.timeout.0.as_secs_f64();
        let mut tolerated = self
            .outages
            .episodes
            .iter()
            .filter(|episode| !self.outages.is_beyond_f(episode.in_force.start));
        tolerated
            .any(|episode| episode.silences() && overlap(&episode.in_force, &self.window) > timeout)
    }

    /// Finds a stall if the last commit is longer ago than anything explains.
    fn stall(&self) -> Option<Finding> {
        let gap = self.outages.open_gap();
        let is_beyond_f = self.outages.is_beyond_f(self.now);
        let timeout = self.observed.spec.protocol.timeout.0.as_secs_f64();
        let (since, patience) = if is_beyond_f {
            (gap.start, timeout)
        } else {
            // A committee gets its time to recover from the last fault.
            let since = gap.start.max(self.last_fault_end());
            (since, self.outages.explained(&gap).max(self.drain))
        };
        (self.now - since >= patience).then_some(Finding::Stalled { gap, is_beyond_f })
    }

    /// Whether the whole window fell into the turns of leaders that are dead for good. No extension
    /// makes up for that.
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
            .filter(|episode| !episode.is_permanent())
            .map(|episode| episode.in_force.end)
            .fold(0.0, f64::max)
    }

    /// Whether the committee kept up, fell behind, or neither is clear yet. Gaps between commits
    /// are judged elsewhere.
    fn pace(&self) -> Finding {
        let unclear = Finding::Unclear {
            needed: self.needed_window(),
        };
        // What looks like an overload may be the start of a stall.
        let is_waiting = self.outages.open_gap().start < self.window.end
            && self.observed.tally.transactions.pending > 0;
        if (is_waiting || self.outages.is_beyond_f(self.now)) && !self.is_out_of_time {
            return unclear;
        }
        if let Some(symptom) = self
            .rejection_symptom()
            .or_else(|| self.sure_growth_symptom())
        {
            return Finding::FellBehind(symptom);
        }
        let Some(backlog) = &self.backlog else {
            return self
                .pending_symptom()
                .map_or(Finding::KeptUp, Finding::FellBehind);
        };
        let steady_since = match &self.peaks {
            None => self.window.start,
            Some(peaks) => match peaks.drain {
                Drain::Done(time) => time.max(self.window.start),
                Drain::Awaited if !self.is_out_of_time => return unclear,
                Drain::Awaited | Drain::Overdue => {
                    return Finding::FellBehind(peaks.symptom(backlog, self.now));
                }
            },
        };
        let settled = self
            .outages
            .episodes
            .iter()
            .map(|episode| episode.last_change())
            .fold(steady_since, f64::max);
        let is_level = backlog.is_level(settled, self.window.end);
        if is_level && self.pending_symptom().is_none() {
            return Finding::KeptUp;
        }
        if !self.is_out_of_time {
            return unclear;
        }
        let Some(trend) = backlog.trend(&(settled..self.now)) else {
            return unclear;
        };
        let span = backlog.min_span(backlog.floor_since(settled).unwrap_or(0.0));
        // A hump in the first third can hide the growth that the second half shows.
        let late_trend = backlog.trend(&((settled + self.now) / 2.0..self.now));
        let growing = std::iter::once(&trend)
            .chain(&late_trend)
            .find(|trend| trend.is_growing());
        if !is_level && let Some(growing) = growing {
            Finding::FellBehind(describe_growth(growing))
        } else if is_level || (trend.has_levelled_off() && self.now - settled >= span) {
            self.pending_symptom()
                .map_or(Finding::KeptUp, Finding::FellBehind)
        } else {
            unclear
        }
    }

    /// Describes rejected load, if there was any. A temporary fault that silences validators
    /// excuses what was rejected until they had recovered.
    fn rejection_symptom(&self) -> Option<String> {
        let excuses: Vec<_> = self
            .outages
            .episodes
            .iter()
            .filter(|episode| episode.silences() && !episode.is_permanent())
            .collect();
        let intervals = self.observed.tally.intervals.iter().enumerate();
        let mut rejections =
            intervals
                .filter(|(_, interval)| interval.rejected > 0)
                .map(|(index, _)| {
                    let start = INTERVAL.as_secs_f64() * index as f64;
                    start..start + INTERVAL.as_secs_f64()
                });
        // A validator pushes back until it has stored or sent its batches, so load that was due
        // before may still wait.
        let patience = Timing::of(self.observed.spec).patience.as_secs_f64();
        let is_excused = |due: &Range<f64>| {
            excuses.iter().any(|episode| {
                overlap(&(due.start..due.end + patience), &episode.until_recovered) > 0.0
            })
        };
        let first = rejections.find(|due| due.end > self.window.start && !is_excused(due))?;
        let rejected = self.observed.tally.transactions.rejected;
        if rejected > 0 && first.start < self.window.end {
            Some(format!(
                "Validators pushed back until {:.1}% of the load was rejected.",
                100.0 * self.share(rejected)
            ))
        } else {
            Some(format!(
                "Validators pushed back until load was rejected, from {:.0} s on.",
                first.start
            ))
        }
    }

    /// Describes clear growth of the backlog in any stretch without a temporary fault or a peak
    /// of load, so that neither hides an overload beside it.
    fn sure_growth_symptom(&self) -> Option<String> {
        let backlog = self.backlog.as_ref()?;
        let usual_latency = backlog.floor_since(0.0)?;
        let episodes = &self.outages.episodes;
        let peaks = self.peaks.as_ref().map(Peaks::until_drained);
        let changes = episodes
            .iter()
            .map(|episode| &episode.in_force)
            .chain(&peaks)
            .flat_map(|stretch| [stretch.start, stretch.end]);
        let mut edges: Vec<f64> = changes
            .filter(|time| (self.window.start..self.now).contains(time))
            .collect();
        edges.extend([self.window.start, self.now]);
        edges.sort_by(f64::total_cmp);
        let stretches = edges.windows(2).map(|pair| pair[0]..pair[1]);
        let is_undisturbed = |stretch: &Range<f64>| {
            episodes
                .iter()
                .all(|episode| episode.is_permanent() || overlap(&episode.in_force, stretch) == 0.0)
                && peaks.iter().all(|peaks| overlap(peaks, stretch) == 0.0)
        };
        let is_long = |stretch: &Range<f64>| {
            length(stretch) >= backlog.min_span(usual_latency).max(self.drain)
        };
        let mut trends = stretches
            .filter(|stretch| is_undisturbed(stretch) && is_long(stretch))
            .filter_map(|stretch| backlog.trend(&stretch));
        trends
            .find(|trend| trend.is_surely_growing(usual_latency))
            .map(|trend| describe_growth(&trend))
    }

    /// Describes the window's load that has not committed, if there is too much of it.
    fn pending_symptom(&self) -> Option<String> {
        let share = self.share(self.observed.tally.transactions.pending);
        let waited = self.now - self.window.end;
        (share > MAX_PENDING_SHARE).then(|| {
            format!(
                "{:.1}% of the load was still pending {waited:.0} s after the window.",
                100.0 * share
            )
        })
    }

    /// `count` as a share of what was offered to live validators.
    pub(super) fn share(&self, count: u64) -> f64 {
        let counts = &self.observed.tally.transactions;
        let to_live_validators = counts
            .offered
            .saturating_sub(counts.unreachable + counts.lost);
        count as f64 / to_live_validators.max(1) as f64
    }

    /// A length of window, in seconds, that should give a clear finding.
    fn needed_window(&self) -> f64 {
        let floor = self
            .backlog
            .as_ref()
            .and_then(|backlog| Some(backlog.min_span(backlog.floor_since(self.window.start)?)));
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

fn describe_growth(trend: &Trend) -> String {
    let (first, last) = trend.ends();
    format!(
        "The backlog grew from {:.0} ms of load to {:.0} ms.",
        1e3 * first,
        1e3 * last
    )
}
