//! A trial is one committee under one rate of load. A run has one trial, unless it searches for the
//! highest rate.

use std::{ops::Range, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{Spec, limits::LONGEST_WINDOW, quantity::Span};

/// A typical search takes three trials to bracket the rate and five to bisect it, before it
/// confirms its answer.
pub(crate) const TYPICAL_SEARCH_TRIALS: u32 = 8;
const SHORTEST_CONFIRMATION: Span = Span::secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// Transactions a second, or 0 for a closed loop.
    pub rate: u64,
    pub window: Span,
}

/// The window of the trial that confirms a search's answer. It is longer than the others, unless
/// that would dilute the bursts or the trace.
pub fn confirmation_window(spec: &Spec) -> Span {
    if spec.load.varies() {
        return spec.duration;
    }
    Span(2 * spec.duration.0).clamp(SHORTEST_CONFIRMATION, LONGEST_WINDOW)
}

/// The timetable of a trial, counted from the start of load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Timing {
    /// The transactions that fall due in this time are the ones that are measured.
    pub window: Range<Duration>,
    /// Load goes on until then, unless the window's transactions have committed sooner.
    pub drain_end: Duration,
    /// The end of the longest extension, at which load stops.
    pub end: Duration,
    /// A transaction that its validator has not taken this long after it was due is rejected.
    pub patience: Duration,
}

impl Timing {
    pub fn of(spec: &Spec) -> Self {
        let window = spec.warmup.0..spec.warmup.0 + spec.duration.0;
        let end = window.end + spec.longest_extension();
        let patience = if spec.load.varies() {
            // A peak may be above the capacity on purpose, and the question is whether it drains.
            end
        } else {
            // One silent leader must not turn waiting transactions into rejected ones.
            spec.protocol.timeout.0.max(Duration::from_secs(2))
        };
        Self {
            drain_end: window.end + spec.drain(),
            end,
            window,
            patience,
        }
    }
}
