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
    /// From segment `base` on.
    flight: VecDeque<Segment>,
    base: u64,
    /// The receiver takes segments below this.
    edge: u64,
    due: BTreeSet<u64>,
    /// The smoothed round trip and its variation.
    estimate: Option<(Duration, Duration)>,
    rto: Duration,
    bounds: [Duration; 2],
    pub expires_at: Option<Instant>,
    pub retransmissions: u64,
}

struct Segment {
    bytes: Bytes,
    sent_at: Instant,
    was_repeated: bool,
}

impl Sender {
    pub fn new(timers: &Transport) -> Self {
        let [rto, min, max] = [timers.initial_rto, timers.min_rto, timers.max_rto]
            .map(|time| time.unwrap_or_default().0);
        let (unsent, flight, due) = Default::default();
        Self {
            unsent,
            flight,
            base: 0,
            edge: WINDOW,
            due,
            estimate: None,
            rto,
            bounds: [min, max],
            expires_at: None,
            retransmissions: 0,
        }
    }

    fn end(&self) -> u64 {
        self.base + self.flight.len() as u64
    }

    /// `missing` counts from `next`.
    pub fn on_acknowledgement(
        &mut self,
        now: Instant,
        next: u64,
        edge: u64,
        missing: impl Iterator<Item = usize>,
    ) {
        if !(self.base..=self.end()).contains(&next) {
            return;
        }
        self.edge = self.edge.max(edge.min(next + WINDOW));
        let arrived: Vec<_> = self.flight.drain(..(next - self.base) as usize).collect();
        if let Some(newest) = arrived.last() {
            // Karn's rule: an answer that a repeated segment held up times nothing.
            if arrived.iter().all(|segment| !segment.was_repeated) {
                self.sample(now - newest.sent_at);
            }
            self.base = next;
            self.due = self.due.split_off(&next);
            self.expires_at = (!self.flight.is_empty()).then(|| now + self.rto);
        }
        let round_trip = self
            .estimate
            .map_or(self.rto, |(smoothed, variation)| smoothed + variation);
        let is_overdue =
            |segment: &Segment| !segment.was_repeated || now > segment.sent_at + round_trip;
        let lost = missing.filter(|distance| self.flight.get(*distance).is_some_and(is_overdue));
        self.due.extend(lost.map(|distance| next + distance as u64));
    }

    fn sample(&mut self, measured: Duration) {
        let (smoothed, variation) =
            self.estimate
                .map_or((measured, measured / 2), |(smoothed, variation)| {
                    (
                        (7 * smoothed + measured) / 8,
                        (3 * variation + smoothed.abs_diff(measured)) / 4,
                    )
                });
        self.estimate = Some((smoothed, variation));
        self.rto = (smoothed + GRANULARITY.max(4 * variation))
            .max(self.bounds[0])
            .min(self.bounds[1]);
    }

    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        if self.expires_at.take_if(|time| *time <= now).is_some() {
            if self.flight.is_empty() {
                return Some(vec![PROBE]);
            }
            self.rto = (2 * self.rto).min(self.bounds[1]);
            // The newest too: once it arrives, the receiver names all that is missing before it.
            self.due.extend([self.base, self.end() - 1]);
        }
        if !self.flight.is_empty() || !self.unsent.is_empty() {
            self.expires_at.get_or_insert(now + self.rto);
        }
        let number = match self.due.pop_first() {
            Some(number) => {
                let segment = &mut self.flight[(number - self.base) as usize];
                segment.sent_at = now;
                segment.was_repeated = true;
                self.retransmissions += 1;
                number
            }
            None if self.unsent.is_empty() || self.end() >= self.edge => return None,
            None => {
                let bytes = self.unsent.split_to(self.unsent.len().min(SEGMENT_BYTES));
                self.flight.push_back(Segment {
                    bytes,
                    sent_at: now,
                    was_repeated: false,
                });
                self.end() - 1
            }
        };
        Some(
            [
                &[SEGMENT][..],
                &number.to_be_bytes(),
                &self.flight[(number - self.base) as usize].bytes,
            ]
            .concat(),
        )
    }
}
