//! The receiving half of reliable UDP: puts segments in order and acknowledges them.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{ACKNOWLEDGEMENT, WINDOW};

const MAX_MISSING_PER_ACK: usize = 512;

pub(super) struct Receiver {
    ack_delay: Duration,
    /// The first segment that is missing.
    next: u64,
    /// The bytes of those before it that nobody has taken, from segment `taken` on.
    unread: Vec<u8>,
    taken: u64,
    out_of_order: BTreeMap<u64, Vec<u8>>,
    /// When the next acknowledgement is due.
    pub ack_at: Option<Instant>,
    /// The end of the window in the last acknowledgement.
    announced_window_end: u64,
}

impl Receiver {
    pub fn new(ack_delay: Duration) -> Self {
        Self {
            ack_delay,
            next: 0,
            unread: Vec::new(),
            taken: 0,
            out_of_order: BTreeMap::new(),
            ack_at: None,
            announced_window_end: WINDOW,
        }
    }

    pub fn on_segment(&mut self, now: Instant, number: u64, bytes: &[u8]) {
        // As in TCP, only the acknowledgement of a single segment that came in order is delayed.
        let may_wait = number == self.next && self.out_of_order.is_empty() && self.ack_at.is_none();
        self.ack_by(if may_wait { now + self.ack_delay } else { now });
        if (self.next..self.taken + WINDOW).contains(&number) {
            self.out_of_order.insert(number, bytes.into());
        }
        while let Some(bytes) = self.out_of_order.remove(&self.next) {
            self.unread.extend(bytes);
            self.next += 1;
        }
    }

    pub fn ack_by(&mut self, time: Instant) {
        self.ack_at = Some(self.ack_at.map_or(time, |planned| planned.min(time)));
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        self.taken = self.next;
        let bytes = std::mem::take(&mut self.unread);
        (!bytes.is_empty()).then_some(bytes)
    }

    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        let window_end = self.taken + WINDOW;
        let is_due = self.ack_at.is_some_and(|time| time <= now);
        let window_has_moved = window_end >= self.announced_window_end + WINDOW / 4;
        if !is_due && !window_has_moved {
            return None;
        }
        self.ack_at = None;
        self.announced_window_end = window_end;
        let highest = self
            .out_of_order
            .last_key_value()
            .map_or(self.next, |(number, _)| *number);
        let missing = (self.next..highest)
            .filter(|number| !self.out_of_order.contains_key(number))
            .take(MAX_MISSING_PER_ACK);
        let mut packet = [
            &[ACKNOWLEDGEMENT][..],
            &self.next.to_be_bytes(),
            &window_end.to_be_bytes(),
        ]
        .concat();
        packet.extend(missing.flat_map(|number| ((number - self.next) as u16).to_be_bytes()));
        Some(packet)
    }
}
