//! The sending half of reliable UDP: cuts the stream into segments and retransmits lost ones.

use std::{
    collections::{BTreeSet, VecDeque},
    time::{Duration, Instant},
};

use bytes::Bytes;
use quorumbench_spec::Transport;

use super::{PROBE, SEGMENT, WINDOW};
use crate::datagram::PACKET_BYTES;

const SEGMENT_BYTES: usize = PACKET_BYTES - 9;
/// The runtime's timers are this coarse.
const GRANULARITY: Duration = Duration::from_millis(1);

pub(super) struct Sender {
    pub unsent: Bytes,
    /// The segments that are not yet acknowledged, from number `base` on.
    in_flight: VecDeque<Segment>,
    base: u64,
    /// The receiver takes segments below this.
    window_end: u64,
    /// The numbers of the segments that are to be sent again.
    to_retransmit: BTreeSet<u64>,
    /// The smoothed round trip and its variation.
    estimate: Option<(Duration, Duration)>,
    rto: Duration,
    min_rto: Duration,
    max_rto: Duration,
    /// When the retransmission timer fires.
    pub expires_at: Option<Instant>,
    pub retransmissions: u64,
}

struct Segment {
    bytes: Bytes,
    sent_at: Instant,
    was_retransmitted: bool,
}

impl Sender {
    pub fn new(timers: &Transport) -> Self {
        let [rto, min_rto, max_rto] = [timers.initial_rto, timers.min_rto, timers.max_rto]
            .map(|time| time.unwrap_or_default().0);
        Self {
            unsent: Bytes::new(),
            in_flight: VecDeque::new(),
            base: 0,
            window_end: WINDOW,
            to_retransmit: BTreeSet::new(),
            estimate: None,
            rto,
            min_rto,
            max_rto,
            expires_at: None,
            retransmissions: 0,
        }
    }

    /// The number of the next new segment.
    fn end(&self) -> u64 {
        self.base + self.in_flight.len() as u64
    }

    /// `next` is the first segment that the receiver lacks, and `missing` has distances from it.
    pub fn on_ack(
        &mut self,
        now: Instant,
        next: u64,
        window_end: u64,
        missing: impl Iterator<Item = usize>,
    ) {
        if !(self.base..=self.end()).contains(&next) {
            return;
        }
        self.window_end = self.window_end.max(window_end.min(next + WINDOW));
        let arrived: Vec<_> = self
            .in_flight
            .drain(..(next - self.base) as usize)
            .collect();
        if let Some(newest) = arrived.last() {
            // Karn's rule: an acknowledgement that covers a retransmission gives no sample.
            if arrived.iter().all(|segment| !segment.was_retransmitted) {
                self.on_rtt_sample(now - newest.sent_at);
            }
            self.base = next;
            self.to_retransmit = self.to_retransmit.split_off(&next);
            self.expires_at = (!self.in_flight.is_empty()).then(|| now + self.rto);
        }
        let round_trip = self
            .estimate
            .map_or(self.rto, |(smoothed, variation)| smoothed + variation);
        let is_overdue =
            |segment: &Segment| !segment.was_retransmitted || now > segment.sent_at + round_trip;
        let lost = missing.filter(|distance| self.in_flight.get(*distance).is_some_and(is_overdue));
        self.to_retransmit
            .extend(lost.map(|distance| next + distance as u64));
    }

    /// Updates the timeout from a measured round trip, as in section 2 of RFC 6298.
    fn on_rtt_sample(&mut self, measured: Duration) {
        let (smoothed, variation) = match self.estimate {
            None => (measured, measured / 2),
            Some((smoothed, variation)) => (
                (7 * smoothed + measured) / 8,
                (3 * variation + smoothed.abs_diff(measured)) / 4,
            ),
        };
        self.estimate = Some((smoothed, variation));
        self.rto = (smoothed + GRANULARITY.max(4 * variation))
            .max(self.min_rto)
            .min(self.max_rto);
    }

    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        if self.expires_at.take_if(|time| *time <= now).is_some() {
            if self.in_flight.is_empty() {
                return Some(vec![PROBE]);
            }
            self.rto = (2 * self.rto).min(self.max_rto);
            // The newest too: once it arrives, the receiver names all that is missing before it.
            self.to_retransmit.extend([self.base, self.end() - 1]);
        }
        if !self.in_flight.is_empty() || !self.unsent.is_empty() {
            self.expires_at.get_or_insert(now + self.rto);
        }
        let number = match self.to_retransmit.pop_first() {
            Some(number) => {
                let segment = &mut self.in_flight[(number - self.base) as usize];
                segment.sent_at = now;
                segment.was_retransmitted = true;
                self.retransmissions += 1;
                number
            }
            None if self.unsent.is_empty() || self.end() >= self.window_end => return None,
            None => {
                let bytes = self.unsent.split_to(self.unsent.len().min(SEGMENT_BYTES));
                self.in_flight.push_back(Segment {
                    bytes,
                    sent_at: now,
                    was_retransmitted: false,
                });
                self.end() - 1
            }
        };
        let segment = &self.in_flight[(number - self.base) as usize];
        Some([&[SEGMENT][..], &number.to_be_bytes(), &segment.bytes].concat())
    }
}
