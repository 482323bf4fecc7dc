//! How a sender finds out about lost segments, and what it may send while it repairs them.

use std::ops::Range;

use super::{MILLISECOND, SEGMENT_BYTES, sender::Sender, window::Sample};
use crate::Nanos;

/// `TCP_FASTRETRANS_THRESH`: so many later segments show a loss without any wait.
const DUPLICATE_ACKS: u64 = 3;
/// `TCP_RTO_MAX`.
const MAX_TIMEOUT: Nanos = 120_000 * MILLISECOND;

#[derive(Default)]
pub(super) struct Losses {
    /// Those that the sender does not know of yet, in the order of sending.
    hidden: Vec<Hidden>,
    /// The places in the stream of those that wait to be sent again.
    known: Vec<Range<u64>>,
    recovery: Option<Recovery>,
    /// What the timer has done since the last acknowledgement.
    has_probed: bool,
    timeouts: u32,
}

struct Hidden {
    bytes: Range<u64>,
    sent_at: Nanos,
    /// How many later segments arrive.
    overtaken_by: u64,
    /// When their acknowledgements give it away.
    found_at: Option<Nanos>,
}

struct Recovery {
    /// It is over when the stream is acknowledged up to here.
    until: u64,
    ends_at: Option<Nanos>,
    /// `None` after a timeout, which is followed by slow start.
    reduction: Option<Reduction>,
}

/// The counts of proportional rate reduction (RFC 6937), in segments.
struct Reduction {
    earlier_window: u32,
    delivered: u32,
    sent: u32,
}

impl Losses {
    pub fn is_over(&self) -> bool {
        self.first_gap().is_none() && !self.is_recovering()
    }

    pub fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    /// The first byte that was sent and will not arrive without being sent again.
    pub fn first_gap(&self) -> Option<u64> {
        let hidden = self.hidden.iter().map(|lost| &lost.bytes);
        hidden.chain(&self.known).map(|bytes| bytes.start).min()
    }

    pub fn on_lost(&mut self, now: Nanos, bytes: Range<u64>) {
        self.count_sent(1);
        self.hidden.push(Hidden {
            bytes,
            sent_at: now,
            overtaken_by: 0,
            found_at: None,
        });
    }

    /// `tcp_rack_detect_loss`: a later segment's acknowledgement gives a loss away, after a quarter
    /// of a round trip in case it was only late.
    pub fn on_delivered(&mut self, now: Nanos, segments: u64, acked_at: Nanos, least: Nanos) {
        self.count_sent(segments as u32);
        for lost in &mut self.hidden {
            lost.overtaken_by += segments;
            let mut found_at = acked_at;
            if lost.overtaken_by < DUPLICATE_ACKS && self.recovery.is_none() {
                found_at = found_at.max(lost.sent_at + (acked_at - now) + least / 4);
            }
            lost.found_at = Some(lost.found_at.map_or(found_at, |time| time.min(found_at)));
        }
        let first_gap = self.first_gap();
        if let Some(recovery) = &mut self.recovery
            && first_gap.is_none_or(|gap| gap >= recovery.until)
        {
            recovery.ends_at.get_or_insert(acked_at);
        }
    }

    fn count_sent(&mut self, segments: u32) {
        if let Some(reduction) = self.recovery.as_mut().and_then(|it| it.reduction.as_mut()) {
            reduction.sent += segments;
        }
    }

    /// Takes note of the losses that are given away by `now`. `sent` is the end of what was sent.
    pub fn detect(&mut self, now: Nanos, sent: u64, sender: &mut Sender) {
        let is_found = |lost: &mut Hidden| lost.found_at.is_some_and(|time| time <= now);
        for lost in self.hidden.extract_if(.., is_found) {
            sender.in_flight -= 1;
            self.known.push(lost.bytes);
        }
        if self.recovery.is_none() && !self.known.is_empty() {
            // `tcp_enter_recovery`. The first repair goes out whatever the window.
            let reduction = Reduction {
                earlier_window: sender.window.segments(),
                delivered: 0,
                sent: 0,
            };
            self.recovery = Some(Recovery {
                until: sent,
                ends_at: None,
                reduction: Some(reduction),
            });
            sender.window.on_loss();
            sender.window.set(sender.in_flight + 1);
        }
    }

    /// Adjusts the window for an acknowledgement.
    pub fn on_ack(&mut self, now: Nanos, sample: Sample, sender: &mut Sender) {
        self.has_probed = false;
        self.timeouts = 0;
        let has_ended = |recovery: &mut Recovery| recovery.ends_at.is_some_and(|time| time <= now);
        let ended = self.recovery.take_if(has_ended);
        let threshold = sender.window.threshold();
        if ended.is_some_and(|recovery| recovery.reduction.is_some()) {
            // `tcp_end_cwnd_reduction`. The segments that left with the repair already add to it.
            sender.window.set(threshold);
        }
        let Some(reduction) = self.recovery.as_mut().and_then(|it| it.reduction.as_mut()) else {
            return sender.window.grow(now, sample);
        };
        // `tcp_cwnd_reduction`.
        reduction.delivered += sample.segments;
        let allowed = if sender.in_flight > threshold {
            let share = (threshold * reduction.delivered).div_ceil(reduction.earlier_window);
            share.saturating_sub(reduction.sent)
        } else {
            let unspent = reduction.delivered.saturating_sub(reduction.sent);
            unspent
                .max(sample.segments)
                .min(threshold - sender.in_flight)
        };
        let first_repair = u32::from(reduction.sent == 0);
        sender
            .window
            .set(sender.in_flight + allowed.max(first_repair));
    }

    /// When the timer fires, if only it can find the losses that are left.
    fn deadline(&self, sender: &Sender) -> Option<Nanos> {
        let is_silent = sender.next_ack().is_none()
            && !self.hidden.is_empty()
            && self.hidden.iter().all(|lost| lost.found_at.is_none());
        let timeout = (sender.timeout() << self.timeouts.min(16)).min(MAX_TIMEOUT);
        // `tcp_schedule_loss_probe` allows for a delayed acknowledgement of a single segment.
        let wait = if self.may_probe() && sender.in_flight > 1 {
            timeout.min(2 * sender.round_trip + 2 * MILLISECOND)
        } else {
            timeout
        };
        is_silent.then(|| sender.last_sent.max(sender.last_acked_at) + wait)
    }

    fn may_probe(&self) -> bool {
        !self.has_probed && self.recovery.is_none()
    }

    /// Fires the timer if it is due. Returns a segment to send as a probe, whatever the window.
    pub fn on_timer(
        &mut self,
        now: Nanos,
        unsent: Range<u64>,
        sender: &mut Sender,
    ) -> Option<Range<u64>> {
        self.deadline(sender).filter(|time| *time <= now)?;
        if self.may_probe() {
            self.has_probed = true;
            // `tcp_send_loss_probe` prefers new bytes, even those that Nagle's algorithm holds.
            if !unsent.is_empty() {
                return Some(unsent.start..unsent.end.min(unsent.start + SEGMENT_BYTES));
            }
            let last = self.hidden.pop()?;
            sender.in_flight -= 1;
            // `tcp_process_tlp_ack`. With further losses, the recovery will do this.
            if self.hidden.is_empty() {
                sender.window.on_loss();
                sender.window.set(sender.window.threshold());
            }
            return Some(last.bytes);
        }
        if self.recovery.is_none() {
            sender.window.on_loss();
        }
        self.timeouts += 1;
        self.known
            .extend(self.hidden.drain(..).map(|lost| lost.bytes));
        self.recovery = Some(Recovery {
            until: unsent.start,
            ends_at: None,
            reduction: None,
        });
        sender.in_flight = 0;
        sender.last_sent = now;
        sender.window.on_timeout();
        None
    }

    /// The earliest segment that waits to be sent again.
    pub fn take_repair(&mut self) -> Option<Range<u64>> {
        let earliest = (0..self.known.len()).min_by_key(|place| self.known[*place].start)?;
        Some(self.known.swap_remove(earliest))
    }

    /// When the sender next learns something about its losses, if it has any.
    pub fn next_news(&self, sender: &Sender) -> Option<Nanos> {
        self.first_gap()?;
        let found = self.hidden.iter().filter_map(|lost| lost.found_at);
        found
            .chain(sender.next_ack())
            .chain(self.deadline(sender))
            .min()
    }
}
