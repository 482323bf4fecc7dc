//! The congestion window: slow start, CUBIC, and what becomes of a window that is not used.

use super::{MILLISECOND, SEGMENT_BYTES};
use crate::Nanos;

/// `TCP_INIT_CWND`.
const INITIAL: f32 = 10.0;
/// A socket keeps all that is in flight, and its buffer grows to the last value of `tcp_wmem`.
const MAX_SEGMENTS: u32 = ((4 << 20) / SEGMENT_BYTES) as u32;
/// What a loss leaves of the window, and the scale of the cubic curve in segments and seconds.
const BETA: f32 = 0.7;
const SCALE: f32 = 0.4;
/// HyStart leaves smaller windows alone, and needs 8 acknowledgements of two segments each.
const HYSTART_WINDOW: f32 = 16.0;
const HYSTART_SEGMENTS: u32 = 16;

/// All sizes are in segments.
pub(super) struct Window {
    /// `snd_cwnd`, with the part of a segment that it has earned towards the next.
    size: f32,
    /// `snd_ssthresh`.
    threshold: f32,
    /// Whether the window held the sender back in the latest round trip, and the most that was in
    /// flight in it. Both hold until `usage_until`.
    was_full: bool,
    peak: u32,
    usage_until: Nanos,
    /// The most that was in flight since the window was last needed, or last shrunk for disuse.
    used: u32,
    validated_at: Nanos,
    /// How many segments of HyStart's round met a queue. `None` once one has met none.
    queued_in_round: Option<u32>,
    round_until: Nanos,
    /// The window at the last loss, or 0.
    last_max: f32,
    epoch: Option<Box<Epoch>>,
}

/// CUBIC's curve since the last loss.
struct Epoch {
    start: Nanos,
    /// The curve is flat at this window, so many seconds after its start.
    plateau: f32,
    plateau_after: f32,
    /// The window that Reno would have by now.
    reno: f32,
    /// What was acknowledged while the window had caught up with both.
    credit: f32,
}

impl Window {
    pub fn new() -> Self {
        Self {
            size: INITIAL,
            threshold: f32::INFINITY,
            was_full: false,
            peak: 0,
            usage_until: 0,
            used: 0,
            validated_at: 0,
            queued_in_round: None,
            round_until: 0,
            last_max: 0.0,
            epoch: None,
        }
    }

    #[inline]
    pub fn segments(&self) -> u32 {
        self.size as u32
    }

    pub fn threshold(&self) -> u32 {
        self.threshold as u32
    }

    pub fn set(&mut self, segments: u32) {
        self.size = segments as f32;
    }

    #[inline]
    fn is_in_slow_start(&self) -> bool {
        self.size < self.threshold
    }

    /// `tcp_is_cwnd_limited`: only a window that is needed grows.
    #[inline]
    fn is_needed(&self) -> bool {
        self.was_full || (self.is_in_slow_start() && self.segments() < 2 * self.peak)
    }

    /// `tcp_cwnd_restart`: the window halves for each `timeout` in which nothing was sent.
    #[inline]
    pub fn on_idle(&mut self, now: Nanos, idle: Nanos, timeout: Nanos) {
        if let Some(epoch) = &mut self.epoch {
            epoch.start = now.min(epoch.start + idle);
        }
        if idle > timeout {
            let halvings = ((idle - 1) / timeout).min(31);
            let halved = (self.segments() >> halvings) as f32;
            self.shrink_unused(now, halved.max(INITIAL.min(self.size)));
        }
    }

    /// `tcp_cwnd_validate`, after sending. `acked_at` is when all that is in flight has arrived.
    #[inline]
    pub fn on_sent(&mut self, now: Nanos, in_flight: u32, is_full: bool, acked_at: Nanos) {
        if now >= self.usage_until || is_full || (!self.was_full && in_flight > self.peak) {
            self.was_full = is_full;
            self.peak = in_flight;
            self.usage_until = acked_at;
        }
        if self.is_needed() {
            self.used = 0;
            self.validated_at = now;
        } else {
            self.used = self.used.max(in_flight);
        }
    }

    /// `tcp_cwnd_application_limited`: after each `timeout`, half of what went unused is given up.
    #[inline]
    pub fn decay(&mut self, now: Nanos, timeout: Nanos) {
        if now - self.validated_at >= timeout {
            let used = INITIAL.max(self.used as f32);
            let halfway = ((self.size + used) / 2.0).floor();
            self.shrink_unused(now, halfway.min(self.size));
        }
    }

    fn shrink_unused(&mut self, now: Nanos, size: f32) {
        if size < self.size {
            self.threshold = self.threshold.max((0.75 * self.size).floor());
            self.size = size;
        }
        self.used = 0;
        self.validated_at = now;
    }

    /// `hystart_update`: slow start ends when a round trip's first segments all meet a queue.
    /// `acked_at` is when all that is in flight has arrived.
    #[inline]
    pub fn on_sample(&mut self, now: Nanos, sample: Sample, acked_at: Nanos) {
        if self.size < HYSTART_WINDOW || !self.is_in_slow_start() {
            return;
        }
        if now > self.round_until {
            self.round_until = acked_at;
            self.queued_in_round = Some(0);
        }
        let margin = (sample.least / 8).clamp(4 * MILLISECOND, 16 * MILLISECOND);
        let met_queue = sample.round_trip > sample.least + margin;
        let queued = self.queued_in_round.filter(|_| met_queue);
        self.queued_in_round = queued.map(|queued| queued + sample.segments);
        if self.queued_in_round >= Some(HYSTART_SEGMENTS) {
            self.threshold = self.size.floor();
        }
    }

    /// `cubictcp_cong_avoid`.
    #[inline]
    pub fn grow(&mut self, now: Nanos, sample: Sample) {
        if !self.is_needed() {
            return;
        }
        let mut acked = sample.segments as f32;
        if self.is_in_slow_start() {
            let mut limit = self.threshold;
            if !self.was_full {
                limit = limit.min(2.0 * self.peak as f32);
            }
            let gain = acked.min(limit - self.size);
            self.size += gain;
            acked -= gain;
        }
        if acked > 0.0 && self.was_full {
            self.follow_curve(now, acked, sample.least);
        }
        self.size = self.size.min(MAX_SEGMENTS as f32);
    }

    /// `bictcp_update`.
    fn follow_curve(&mut self, now: Nanos, acked: f32, round_trip: Nanos) {
        let size = self.size.floor();
        let plateau = self.last_max.max(size);
        let epoch = self.epoch.get_or_insert_with(|| {
            Box::new(Epoch {
                start: now,
                plateau,
                plateau_after: ((plateau - size) / SCALE).cbrt(),
                reno: size,
                credit: 0.0,
            })
        });
        let seconds = (now + round_trip).saturating_sub(epoch.start) as f32 / 1e9;
        let cubic = epoch.plateau + (SCALE * (seconds - epoch.plateau_after).powi(3)).trunc();
        epoch.reno += acked / size * 3.0 * (1.0 - BETA) / (1.0 + BETA);
        let behind = cubic.max(epoch.reno.floor()) - size;
        if self.last_max == 0.0 {
            // Before any loss, the window gains at least a twentieth in each round trip.
            self.size += acked / size * behind.clamp(size / 20.0, size / 2.0);
        } else if behind <= 0.0 {
            epoch.credit += acked;
        } else {
            let each_segment = behind.min(size / 2.0) / size;
            // `tcp_cong_avoid_ai` turns the credit into one segment at most.
            let saved = (std::mem::take(&mut epoch.credit) * each_segment).min(1.0);
            self.size += (saved + acked * each_segment).min(behind);
        }
    }

    /// `cubictcp_recalc_ssthresh`. The caller brings the window down to the new threshold.
    pub fn on_loss(&mut self) {
        let size = self.size.floor();
        self.last_max = if size < self.last_max {
            (size * (1.0 + BETA) / 2.0).floor()
        } else {
            size
        };
        // Linux's factor is 717 / 1024, just above BETA, so that a window of 10 leaves 7.
        self.threshold = (size * 717.0 / 1_024.0).floor().max(2.0);
        self.epoch = None;
    }

    /// `tcp_enter_loss`.
    pub fn on_timeout(&mut self) {
        self.size = 1.0;
        self.last_max = 0.0;
        self.epoch = None;
    }
}

/// What the acknowledgement of one flight shows.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub segments: u32,
    pub round_trip: Nanos,
    /// The round trip with empty queues.
    pub least: Nanos,
}

#[cfg(test)]
mod tests {
    use super::{Sample, Window};

    #[test]
    fn after_a_loss_the_window_grows_as_soon_as_renos_would() {
        let mut window = Window::new();
        window.on_loss();
        window.on_sent(0, 10, true, 0);
        let one_segment = Sample {
            segments: 1,
            round_trip: 0,
            least: 0,
        };
        // No time passes, so the curve stays flat. Reno gains 9/17 of a segment for each window.
        for _ in 0..18 {
            window.grow(0, one_segment);
        }
        assert_eq!(window.segments(), 10);
        window.grow(0, one_segment);
        assert_eq!(window.segments(), 11);
    }
}
