use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{ACKNOWLEDGEMENT, WINDOW};

const MISSING_NAMED: usize = 512;

pub(super) struct Receiver {
    ack_delay: Duration,
    /// The first segment that is missing.
    next: u64,
    /// The bytes of those before it that nobody has taken, from segment `taken` on.
    unread: Vec<u8>,
    taken: u64,
    early: BTreeMap<u64, Vec<u8>>,
    pub answer_at: Option<Instant>,
    /// What the last acknowledgement said.
    announced_edge: u64,
}

impl Receiver {
    pub fn new(ack_delay: Duration) -> Self {
        Self {
            ack_delay,
            next: 0,
            unread: Vec::new(),
            taken: 0,
            early: BTreeMap::new(),
            answer_at: None,
            announced_edge: WINDOW,
        }
    }

    pub fn on_segment(&mut self, now: Instant, number: u64, bytes: &[u8]) {
        // Only a lone segment in its place may wait for an answer, as in TCP.
        let may_wait = number == self.next && self.early.is_empty() && self.answer_at.is_none();
        self.answer_by(if may_wait { now + self.ack_delay } else { now });
        if (self.next..self.taken + WINDOW).contains(&number) {
            self.early.insert(number, bytes.into());
        }
        while let Some(bytes) = self.early.remove(&self.next) {
            self.unread.extend(bytes);
            self.next += 1;
        }
    }

    pub fn answer_by(&mut self, time: Instant) {
        self.answer_at = Some(self.answer_at.map_or(time, |planned| planned.min(time)));
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        self.taken = self.next;
        Some(std::mem::take(&mut self.unread)).filter(|bytes| !bytes.is_empty())
    }

    pub fn poll_packet(&mut self, now: Instant) -> Option<Vec<u8>> {
        let edge = self.taken + WINDOW;
        if self.answer_at.is_none_or(|time| time > now) && edge < self.announced_edge + WINDOW / 4 {
            return None;
        }
        self.answer_at = None;
        self.announced_edge = edge;
        let highest = self
            .early
            .last_key_value()
            .map_or(self.next, |(number, _)| *number);
        let missing = (self.next..highest)
            .filter(|number| !self.early.contains_key(number))
            .take(MISSING_NAMED);
        let mut packet = [
            &[ACKNOWLEDGEMENT][..],
            &self.next.to_be_bytes(),
            &edge.to_be_bytes(),
        ]
        .concat();
        packet.extend(missing.flat_map(|number| ((number - self.next) as u16).to_be_bytes()));
        Some(packet)
    }
}
