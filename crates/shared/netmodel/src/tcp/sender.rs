//! The segments that one connection has in flight, and when they are acknowledged.

use smallvec::SmallVec;

use super::{
    MILLISECOND, SEGMENT_BYTES, Stream,
    path::Path,
    window::{Sample, Window},
    wire_bytes,
};
use crate::Nanos;

/// `TCP_RTO_MIN`, which Linux adds to the round trip.
const MIN_TIMEOUT: Nanos = 200 * MILLISECOND;
/// `TCP_DELACK_MIN`.
const ACK_DELAY: Nanos = 40 * MILLISECOND;
/// Flights closer together than this part of a round trip count as one, which bounds their number.
const FLIGHTS_PER_ROUND_TRIP: u64 = 16;

pub(super) struct Sender {
    pub window: Window,
    /// Those that arrive, oldest first. They are inline, since a broadcast visits every connection.
    flights: SmallVec<[Flight; 7]>,
    /// The segments in `flights`, and those that are lost but not yet known to be.
    pub in_flight: u32,
    /// Whether the receiver holds back its acknowledgement of the last flight.
    is_ack_delayed: bool,
    /// Smoothed.
    pub round_trip: Nanos,
    pub last_sent: Nanos,
    /// When the last flight is acknowledged.
    pub last_acked_at: Nanos,
    /// The same for the last segment that was not full. If that acknowledgement is lost, this is
    /// when a later one or a probe ends Nagle's wait.
    pub small_acked_at: Nanos,
}

struct Flight {
    acked_at: Nanos,
    segments: u32,
    round_trip_micros: u32,
}

/// What becomes of the last byte of a flight.
pub(super) struct Delivery {
    pub arrival: Nanos,
    pub acked_at: Nanos,
}

impl Sender {
    pub fn new() -> Self {
        Self {
            window: Window::new(),
            flights: SmallVec::new(),
            in_flight: 0,
            is_ack_delayed: false,
            round_trip: 0,
            last_sent: 0,
            last_acked_at: 0,
            small_acked_at: 0,
        }
    }

    /// The retransmission timeout.
    #[inline]
    pub fn timeout(&self) -> Nanos {
        self.round_trip + MIN_TIMEOUT
    }

    /// How many more segments the window allows.
    #[inline]
    pub fn room(&self) -> u64 {
        self.window.segments().saturating_sub(self.in_flight).into()
    }

    #[inline]
    pub fn next_ack(&self) -> Option<Nanos> {
        self.flights.first().map(|flight| flight.acked_at)
    }

    /// Takes the oldest flight if it is acknowledged by `now`. The caller adjusts the window.
    #[inline]
    pub fn take_ack(&mut self, now: Nanos, least: Nanos) -> Option<(Nanos, Sample)> {
        self.next_ack().filter(|time| *time <= now)?;
        let flight = self.flights.remove(0);
        let sample = Sample {
            segments: flight.segments,
            round_trip: 1_000 * Nanos::from(flight.round_trip_micros),
            least,
        };
        self.in_flight -= flight.segments;
        // Each acknowledgement, of two segments, moves the estimate by an eighth.
        let eighths = u64::from(flight.segments.div_ceil(2).min(8));
        self.round_trip = (self.round_trip * (8 - eighths) + sample.round_trip * eighths) / 8;
        self.window
            .on_sample(flight.acked_at, sample, self.last_acked_at);
        Some((flight.acked_at, sample))
    }

    /// Call it before sending.
    #[inline]
    pub fn resume(&mut self, now: Nanos, least: Nanos) {
        if self.round_trip == 0 {
            // The handshake has measured it.
            self.round_trip = least;
        }
        if self.in_flight == 0 {
            let timeout = self.timeout();
            self.window.on_idle(now, now - self.last_sent, timeout);
            self.last_sent = now;
        }
    }

    /// Sends segments that all arrive. `may_delay_ack` is false if they end a write or follow a gap.
    #[inline]
    pub fn launch(
        &mut self,
        now: Nanos,
        stream: Stream,
        bytes: u64,
        may_delay_ack: bool,
        path: &mut Path,
    ) -> Delivery {
        let segments = bytes.div_ceil(SEGMENT_BYTES) as u32;
        let Stream { to, priority } = stream;
        let arrival = path.wires.carry(now, to, priority, wire_bytes(bytes));
        let way_back = path.return_delays[to];
        let mut acked_at = arrival.first + way_back;
        if arrival.last > arrival.first {
            acked_at += (arrival.last - arrival.first) / u64::from(segments);
        }
        let round_trip = acked_at - now;

        // `__tcp_ack_snd_check` answers every second segment at once, and `tcp_cleanup_rbuf` the end
        // of a write, as soon as it is read. That leaves a full segment that comes alone.
        let is_second = self.is_ack_delayed && acked_at <= self.last_acked_at;
        self.is_ack_delayed = may_delay_ack && bytes == SEGMENT_BYTES && !is_second;
        if self.is_ack_delayed {
            acked_at += ACK_DELAY;
        }

        let nearness = round_trip / FLIGHTS_PER_ROUND_TRIP;
        match self.flights.last_mut() {
            Some(last) if acked_at <= last.acked_at + nearness => {
                last.segments += segments;
                last.acked_at = last.acked_at.min(acked_at);
                self.last_acked_at = last.acked_at;
            }
            _ => {
                self.flights.push(Flight {
                    acked_at,
                    segments,
                    round_trip_micros: (round_trip / 1_000).min(u32::MAX.into()) as u32,
                });
                self.last_acked_at = acked_at;
            }
        }
        self.in_flight += segments;
        self.last_sent = now;
        self.small_acked_at = self.small_acked_at.min(acked_at);

        let mut delivery = Delivery {
            arrival: arrival.last,
            acked_at: arrival.last + way_back,
        };
        if path.uses_nagle && path.loses_ack() {
            // Earlier segments are acknowledged by then, so the timer is that of a single one.
            delivery.acked_at = delivery.acked_at.max(now + self.timeout());
        }
        delivery
    }

    /// Sends one segment that is lost.
    pub fn waste(
        &mut self,
        now: Nanos,
        Stream { to, priority }: Stream,
        bytes: u64,
        path: &mut Path,
    ) {
        path.wires.carry(now, to, priority, wire_bytes(bytes));
        self.in_flight += 1;
        self.last_sent = now;
    }

    /// Call it after sending. `was_held` says that the segments had waited for the window.
    #[inline]
    pub fn validate_window(&mut self, now: Nanos, was_held: bool, is_recovering: bool) {
        let is_full = was_held || self.room() == 0;
        self.window
            .on_sent(now, self.in_flight, is_full, self.last_acked_at);
        if !is_recovering {
            let timeout = self.timeout();
            self.window.decay(now, timeout);
        }
    }
}
