//! The figures before, during and after faults and bursts, and the time until latency is normal.

use std::{ops::Range, time::Duration};

use quorumbench_results::{
    Measurement, Phase, PhaseName, RunStatus,
    phases::timetable,
    tally::{INTERVAL, Interval, Tally},
};
use quorumbench_spec::{quantity::Rate, trial::Timing};

use crate::judge::Observed;

/// Latency is normal up to this factor above the usual, plus the noise of a real machine's timers.
const NORMAL_FACTOR: f64 = 1.2;
const NOISE: Duration = Duration::from_millis(5);
/// The usual latency is this quantile of the intervals' means.
const USUAL_QUANTILE: f64 = 0.9;
/// It must stay normal for this many intervals, or for all that are left.
const CALM_INTERVALS: usize = 10;
const FEWEST_CALM_INTERVALS: usize = 2;
/// An interval is not normal unless this share of its load has committed.
const RESOLVED_SHARE: f64 = 0.99;

/// `measurement` must have its status.
pub(crate) fn add(measurement: &mut Measurement, observed: &Observed) {
    let timetable = timetable(observed.spec);
    let times_of = |name: PhaseName| {
        let stretches = timetable.iter().filter(|(phase, _)| *phase == name);
        stretches.map(|(_, time)| time.clone()).collect::<Vec<_>>()
    };
    let names = [PhaseName::Before, PhaseName::During, PhaseName::After];
    let phase = |name| phase(name, &times_of(name), observed.tally);
    measurement.phases = names.into_iter().filter_map(phase).collect();

    let is_over = matches!(timetable.last(), Some((PhaseName::After, _)));
    if is_over {
        let calm_times = times_of(PhaseName::After);
        let time = back_to_normal(observed, &calm_times, measurement.status);
        measurement.back_to_normal_ms = time.map(|time| time.as_millis() as f64);
    }
}

fn phase(name: PhaseName, times: &[Range<Duration>], whole: &Tally) -> Option<Phase> {
    let span = times.first()?.start..times.last()?.end;
    // The only phase of a window has no tally of its own.
    let tally = whole.phases.get(&name).unwrap_or(whole);
    let length: Duration = times.iter().map(|time| time.end - time.start).sum();
    let commits: f64 = times.iter().map(|time| whole.commits_in(time)).sum();
    Some(Phase {
        name,
        start_seconds: span.start.as_secs_f64(),
        end_seconds: span.end.as_secs_f64(),
        throughput_tps: tally.transactions.committed as f64 / length.as_secs_f64(),
        committed_tps: commits / length.as_secs_f64(),
        latency_ms: tally.latency_ms(),
        latency_of_all_ms: (tally.transactions.missing() > 0).then(|| tally.latency_of_all_ms()),
        transactions: tally.transactions,
    })
}

/// The longest over `calm_times`. Where latency was not normal before the next episode, that one
/// starts with the backlog and accounts for both.
fn back_to_normal(
    observed: &Observed,
    calm_times: &[Range<Duration>],
    status: RunStatus,
) -> Option<Duration> {
    let last = calm_times.last()?;
    let usual = latency_before(observed).or_else(|| {
        // Where faults began with the load, only a run that has settled shows what is usual.
        let settled = last.end - (last.end - last.start) / 3..last.end;
        let means = intervals_in(observed.tally, &settled).filter_map(|(_, it)| mean_latency(it));
        usual(means.collect()).filter(|_| matches!(status, RunStatus::Ok | RunStatus::Halted))
    })?;
    let limit = usual.mul_f64(NORMAL_FACTOR) + NOISE;
    let wait = |time: &Range<Duration>| wait_for_normal(observed, time, limit);
    wait(last)?;
    calm_times.iter().filter_map(wait).max()
}

/// The usual latency of the load that had committed before anything happened: in the window or,
/// failing that, in the warm-up.
fn latency_before(observed: &Observed) -> Option<Duration> {
    let spec = observed.spec;
    let window = Timing::of(spec).window;
    let faults = spec.episodes().into_iter();
    let faults = faults.map(|episode| episode.start..episode.end.unwrap_or(Duration::MAX));
    let bursts = spec.load.bursts.iter().map(|burst| burst.during());
    let events = faults.chain(bursts).filter(|time| time.end < window.end);
    let first_event = events.map(|time| time.start).min()?;
    [window.start, Duration::ZERO].into_iter().find_map(|from| {
        let before = from..first_event;
        let means = intervals_in(observed.tally, &before).filter_map(|(start, interval)| {
            mean_latency(interval).filter(|mean| start + INTERVAL + *mean <= first_event)
        });
        usual(means.collect())
    })
}

fn usual(mut means: Vec<Duration>) -> Option<Duration> {
    means.sort_unstable();
    let place = (USUAL_QUANTILE * means.len() as f64) as usize;
    means.get(place).copied()
}

/// From the start of a calm time until the load that falls due has a normal latency, and keeps it.
fn wait_for_normal(
    observed: &Observed,
    time: &Range<Duration>,
    limit: Duration,
) -> Option<Duration> {
    // A real fault ends a little later than planned.
    let episodes = std::iter::zip(observed.spec.episodes(), observed.faults);
    let ends = episodes
        .filter(|(planned, _)| planned.end == Some(time.start))
        .filter_map(|(_, report)| report.end_seconds);
    let ended = ends.map(Duration::from_secs_f64).fold(time.start, Ord::max);

    let is_closed_loop = observed.spec.load.rate == Rate::ClosedLoop;
    let is_normal = |(_, interval): &(Duration, &Interval)| match mean_latency(interval) {
        Some(mean) => {
            mean <= limit && interval.resolved as f64 >= RESOLVED_SHARE * interval.owed as f64
        }
        // In a closed loop, nothing falls due while nothing commits.
        None => interval.owed == 0 && !is_closed_loop,
    };
    let intervals: Vec<_> = intervals_in(observed.tally, &(ended..time.end)).collect();
    let candidates = (intervals.len() + 1).saturating_sub(FEWEST_CALM_INTERVALS);
    let first_calm = (0..candidates).find(|first| {
        intervals[*first..]
            .iter()
            .take(CALM_INTERVALS)
            .all(is_normal)
    })?;
    Some(match first_calm {
        0 => Duration::ZERO,
        _ => intervals[first_calm].0 - ended,
    })
}

/// The intervals that lie wholly in `time`, each with its start.
fn intervals_in<'a>(
    tally: &'a Tally,
    time: &Range<Duration>,
) -> impl Iterator<Item = (Duration, &'a Interval)> + use<'a> {
    let Range { start, end } = *time;
    let timed = (0..).map(|index| INTERVAL * index).zip(&tally.intervals);
    timed.filter(move |(from, _)| start <= *from && *from + INTERVAL <= end)
}

fn mean_latency(interval: &Interval) -> Option<Duration> {
    let micros = interval.latency_micros.checked_div(interval.resolved)?;
    Some(Duration::from_micros(micros))
}
