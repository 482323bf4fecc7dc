//! Whether the backlog, which is the load offered less the load committed, grows.
//!
//! Commits come in steps, so the backlog is a sawtooth, and a fault or a dead leader raises it for
//! a while. Only its floor, the line through the lowest points, shows growth: a committee that
//! keeps up comes back to the same floor again and again, and one that does not never does. Times
//! are seconds from the start of load, and a backlog is counted in seconds of load.

use std::ops::Range;

use quorumbench_results::tally::{INTERVAL, Interval, Tally};

/// A level floor rises by no more than this share of the time that passes.
const LEVEL_SLOPE: f64 = 0.01;
/// However long the run, a level floor also rises by no more than this share of its height, or by
/// [`NOISE_SECONDS`] if that is more.
const LEVEL_SHARE: f64 = 0.25;
const NOISE_SECONDS: f64 = 0.05;
/// A floor must be level for this many times its own height. Over less, a lucky decision can hide
/// an overload of 10%.
const MIN_SPAN_IN_HEIGHTS: f64 = 8.0;
const MIN_SPAN_SECONDS: f64 = 2.0;
const MIN_SPAN_TRANSACTIONS: f64 = 25.0;
/// The lowest of fewer troughs than this says little about the floor.
const MIN_TROUGHS: usize = 3;

/// The backlog just after a commit.
#[derive(Clone, Copy, Debug)]
struct Trough {
    time: f64,
    /// The load that still waits, which is the least latency that a transaction can have then.
    waiting: f64,
    /// `waiting` plus all the load that was rejected so far.
    backlog: f64,
    /// All commits so far.
    commits: u64,
}

pub(super) struct Backlog {
    troughs: Vec<Trough>,
    owed_per_second: f64,
    /// The load that was not rejected, and the commits of it, before each interval.
    accepted: Vec<u64>,
    paid: Vec<u64>,
}

/// How the floor moved through the thirds of a stretch.
pub(super) struct Trend {
    /// The lowest backlog in each third.
    floors: [f64; 3],
    /// The length of a third, in seconds.
    third: f64,
    /// The number of troughs in the third that has the fewest.
    fewest_troughs: usize,
}

impl Backlog {
    /// Uses the whole intervals before `now`. `None` when no load is owed, as in a closed loop.
    pub fn new(tally: &Tally, now: f64) -> Option<Self> {
        let length = INTERVAL.as_secs_f64();
        let intervals = &tally.intervals[..tally.intervals.len().min((now / length) as usize)];
        let owed: u64 = intervals.iter().map(|interval| interval.owed).sum();
        if owed == 0 {
            return None;
        }
        let owed_per_second = owed as f64 / (length * intervals.len() as f64);
        let accepted = running_totals(intervals, |interval| {
            interval.owed.saturating_sub(interval.rejected)
        });
        let rejected = running_totals(intervals, |interval| interval.rejected);
        let paid = running_totals(intervals, |interval| interval.paid);
        let commits = running_totals(intervals, |interval| interval.commits);

        let trough = |(index, interval): (usize, &Interval)| {
            let time = length * index as f64 + interval.commit_times().next_back()?.as_secs_f64();
            let waiting = (time - time_to_reach(&accepted, paid[index + 1])).max(0.0);
            let backlog = waiting + rejected[index] as f64 / owed_per_second;
            Some(Trough {
                time,
                waiting,
                backlog,
                commits: commits[index + 1],
            })
        };
        Some(Self {
            troughs: intervals.iter().enumerate().filter_map(trough).collect(),
            owed_per_second,
            accepted,
            paid,
        })
    }

    /// Whether the floor was level between two troughs, with none much lower since the first. The
    /// second comes after `covered`, and the first no later than halfway from `settled` to it.
    pub fn is_level(&self, settled: f64, covered: f64) -> bool {
        let late = &self.troughs[self.troughs.partition_point(|trough| trough.time < covered)..];
        // So small a backlog cannot have grown faster than a level floor may, whatever the troughs
        // before it were.
        if late
            .iter()
            .any(|trough| trough.backlog <= LEVEL_SLOPE * (trough.time - settled))
        {
            return true;
        }
        let mut lowest_since = f64::MAX;
        for first in self.troughs.iter().rev() {
            lowest_since = lowest_since.min(first.backlog);
            for second in late {
                let span = second.time - first.time;
                let needed_span = self
                    .min_span(first.waiting)
                    .max((second.time - settled) / 2.0);
                let tolerance =
                    (LEVEL_SLOPE * span).min((LEVEL_SHARE * first.waiting).max(NOISE_SECONDS));
                if span >= needed_span
                    && first.backlog.max(second.backlog) <= lowest_since + tolerance
                {
                    return true;
                }
            }
        }
        false
    }

    /// How long a floor of this height must be watched.
    pub fn min_span(&self, height: f64) -> f64 {
        (MIN_SPAN_IN_HEIGHTS * height)
            .max(MIN_SPAN_SECONDS)
            .max(MIN_SPAN_TRANSACTIONS / self.owed_per_second)
    }

    /// The least load that was left waiting by any commit since `time`.
    pub fn floor_since(&self, time: f64) -> Option<f64> {
        self.troughs
            .iter()
            .filter(|trough| trough.time >= time)
            .map(|trough| trough.waiting)
            .reduce(f64::min)
    }

    /// The time of each commit from `time` on, with the load that it left waiting.
    pub fn waiting_since(&self, time: f64) -> impl Iterator<Item = (f64, f64)> {
        let later = self
            .troughs
            .iter()
            .filter(move |trough| trough.time >= time);
        later.map(|trough| (trough.time, trough.waiting))
    }

    /// When the oldest load was due that the commits of the interval around `time` left waiting.
    pub fn oldest_waiting(&self, time: f64) -> f64 {
        let next = (time / INTERVAL.as_secs_f64()) as usize + 1;
        time_to_reach(&self.accepted, self.paid[next.min(self.paid.len() - 1)])
    }

    /// `None` unless each third of `stretch` has a commit.
    pub fn trend(&self, stretch: &Range<f64>) -> Option<Trend> {
        let third = (stretch.end - stretch.start) / 3.0;
        let parts = [0.0, 1.0, 2.0].map(|part| {
            let start = stretch.start + part * third;
            let within = self
                .troughs
                .iter()
                .filter(|trough| (start..start + third).contains(&trough.time));
            within.map(|trough| trough.backlog).collect::<Vec<_>>()
        });
        let fewest_troughs = parts
            .iter()
            .map(Vec::len)
            .min()
            .filter(|count| *count > 0)?;
        Some(Trend {
            floors: parts.map(|part| part.into_iter().fold(f64::MAX, f64::min)),
            third,
            fewest_troughs,
        })
    }

    /// The rate of commits over `stretch`, which is widened to whole decisions so that its edges do
    /// not matter.
    pub fn commit_rate(&self, stretch: &Range<f64>) -> Option<f64> {
        // A decision reaches the validators at different times, so a trough with a lower one next
        // is only half way down.
        let is_whole = |at: &usize| {
            let trough = self.troughs[*at];
            let next = self.troughs.get(at + 1);
            next.is_none_or(|next| {
                next.backlog >= trough.backlog || next.time > trough.time + INTERVAL.as_secs_f64()
            })
        };
        let whole: Vec<_> = (0..self.troughs.len())
            .filter(is_whole)
            .map(|at| self.troughs[at])
            .collect();
        let first = whole
            .iter()
            .rfind(|trough| trough.time <= stretch.start)
            .or(whole.first())?;
        let last = whole
            .iter()
            .find(|trough| trough.time >= stretch.end)
            .or(whole.last())?;
        (last.time > first.time)
            .then(|| (last.commits - first.commits) as f64 / (last.time - first.time))
    }
}

impl Trend {
    /// The floor in the first third and in the last.
    pub fn ends(&self) -> (f64, f64) {
        (self.floors[0], self.floors[2])
    }

    /// Whether it rose without slowing down, and by more than `usual_latency`, which no luck
    /// explains.
    pub fn is_surely_growing(&self, usual_latency: f64) -> bool {
        let [first, middle, last] = self.floors;
        self.fewest_troughs >= MIN_TROUGHS
            && middle - first > LEVEL_SLOPE * self.third
            && last - middle > (middle - first) / 2.0
            && last - first > usual_latency + 2.0 * NOISE_SECONDS
    }

    pub fn is_growing(&self) -> bool {
        let [first, middle, last] = self.floors;
        let is_steady = first < middle
            && middle < last
            && last - first > (LEVEL_SHARE * first).max(NOISE_SECONDS);
        is_steady || last - first > LEVEL_SLOPE * 2.0 * self.third + LEVEL_SHARE * first
    }

    /// Whether its end was no steeper than a level floor's.
    pub fn has_levelled_off(&self) -> bool {
        let [_, middle, last] = self.floors;
        self.fewest_troughs >= MIN_TROUGHS && last - middle <= LEVEL_SLOPE * self.third
    }
}

/// The sum before each interval, and after the last.
fn running_totals(intervals: &[Interval], count: impl Fn(&Interval) -> u64) -> Vec<u64> {
    let sums = intervals.iter().scan(0, |sum, interval| {
        *sum += count(interval);
        Some(*sum)
    });
    std::iter::once(0).chain(sums).collect()
}

/// The last time at which `totals` were no more than `count`.
fn time_to_reach(totals: &[u64], count: u64) -> f64 {
    let index = totals.partition_point(|total| *total <= count) - 1;
    let within = totals.get(index + 1).map_or(0.0, |next| {
        (count - totals[index]) as f64 / (next - totals[index]) as f64
    });
    INTERVAL.as_secs_f64() * (index as f64 + within)
}
