//! Cuts a trial's window into the times before, during and after its faults and bursts.

use std::{ops::Range, time::Duration};

use quorumbench_spec::{Spec, trial::Timing};

use crate::PhaseName;

/// Stretches that cover the window, in order. The time between two episodes comes `after` the
/// first. There are none without faults and bursts.
pub fn timetable(spec: &Spec) -> Vec<(PhaseName, Range<Duration>)> {
    let window = Timing::of(spec).window;
    let faults = spec.episodes().into_iter();
    let faults = faults.map(|episode| episode.start..episode.end.unwrap_or(Duration::MAX));
    let bursts = spec.load.bursts.iter().map(|burst| burst.during());
    // What lasts for the whole window is the background against which the rest happens.
    let (background, mut events): (Vec<_>, Vec<_>) = faults
        .chain(bursts)
        .partition(|time| time.start <= window.start && window.end <= time.end);
    let is_in_window = |time: &Range<Duration>| time.start < window.end && window.start < time.end;
    if !background.is_empty() && !events.iter().any(is_in_window) {
        return vec![(PhaseName::During, window)];
    }
    if events.is_empty() {
        return Vec::new();
    }

    events.sort_by_key(|time| time.start);
    let mut stretches: Vec<(PhaseName, Range<Duration>)> = Vec::new();
    let mut extend_to = |name, end: Duration| {
        let start = stretches.last().map_or(window.start, |(_, time)| time.end);
        let end = end.min(window.end);
        match stretches.last_mut() {
            _ if end <= start => {}
            Some((last, time)) if *last == name => time.end = end,
            _ => stretches.push((name, start..end)),
        }
    };
    extend_to(PhaseName::Before, events[0].start);
    for event in events {
        extend_to(PhaseName::After, event.start);
        extend_to(PhaseName::During, event.end);
    }
    extend_to(PhaseName::After, window.end);
    stretches
}
