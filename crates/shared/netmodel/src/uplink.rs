//! The built-in emulator's model of one validator's connection. Time is an argument.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use crate::{Nanos, Shaping, wires::Wires};

/// A link whose oldest message has waited this long is congested.
pub const CONGESTED_AFTER: Duration = Duration::from_millis(200);
/// While a peer is down, older messages are dropped: it fetches what it still needs when it is
/// back.
pub const STALE_AFTER: Duration = Duration::from_secs(2);
/// Beyond this much for one link, the oldest messages are dropped.
pub const LINK_QUEUE_BYTES: usize = 32 << 20;

/// Each priority has its own stream to a peer, so a vote never waits for a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Urgent,
    Bulk,
}

/// A message with its destination, priority and size.
pub struct Transmission<T> {
    pub to: usize,
    pub priority: Priority,
    pub bytes: usize,
    pub contents: T,
}

/// Sends messages one after another at the upload's rate, urgent ones first. Each then passes its
/// link's own limit in the same way, and is delayed.
/// Across a partition they wait for it to heal, as they would in TCP.
pub struct Uplink<T> {
    wires: Wires,
    /// By peer and priority.
    stranded: BTreeMap<(usize, usize), Stranded<T>>,
}

/// The messages that wait for a partition to heal.
struct Stranded<T> {
    messages: VecDeque<Transmission<T>>,
    bytes: usize,
}

fn nanos(time: Duration) -> Nanos {
    time.as_nanos() as Nanos
}

impl<T> Uplink<T> {
    pub fn new(shaping: Shaping) -> Self {
        Self {
            wires: Wires::new(&shaping),
            stranded: BTreeMap::new(),
        }
    }

    /// Messages in flight keep their arrival times. Returns those that waited at links that are now
    /// healed, which the caller must send again.
    pub fn reshape(&mut self, shaping: Shaping) -> Vec<Transmission<T>> {
        self.wires.reshape(&shaping);
        let mut freed = Vec::new();
        for ((to, _), stranded) in &mut self.stranded {
            if !self.wires.is_cut(*to) {
                stranded.bytes = 0;
                freed.extend(std::mem::take(&mut stranded.messages));
            }
        }
        freed
    }

    /// Takes a message and says when its last byte arrives, unless its link is cut.
    pub fn send(
        &mut self,
        now: Duration,
        transmission: Transmission<T>,
    ) -> Option<(Duration, Transmission<T>)> {
        let Transmission {
            to,
            priority,
            bytes,
            ..
        } = transmission;
        if !self.wires.is_cut(to) {
            let arrival = self.wires.carry(nanos(now), to, priority, bytes as u64);
            return Some((Duration::from_nanos(arrival.last), transmission));
        }
        let stranded = self.stranded.entry((to, priority as usize));
        let stranded = stranded.or_insert_with(|| Stranded {
            messages: VecDeque::new(),
            bytes: 0,
        });
        stranded.bytes += bytes;
        stranded.messages.push_back(transmission);
        while stranded.bytes > LINK_QUEUE_BYTES {
            stranded.bytes -= stranded.messages.pop_front()?.bytes;
        }
        None
    }

    pub fn is_cut(&self, to: usize) -> bool {
        self.wires.is_cut(to)
    }

    /// One way, without jitter.
    pub fn delay(&self, to: usize) -> Duration {
        Duration::from_nanos(self.wires.delay(to))
    }

    /// How long the upload needs for what it has already taken.
    pub fn backlog(&self, now: Duration) -> Duration {
        Duration::from_nanos(self.wires.backlog(nanos(now)))
    }

    /// How long a new batch for `to` would wait, for the upload and for that link.
    pub fn backlog_to(&self, now: Duration, to: usize) -> Duration {
        Duration::from_nanos(self.wires.backlog_to(nanos(now), to))
    }

    /// How long the upload takes to send `bytes`; zero when it has no limit.
    pub fn time_for(&self, bytes: u64) -> Duration {
        Duration::from_nanos(self.wires.upload_rate.time_for(bytes))
    }

    /// The same for one link.
    pub fn link_time_for(&self, bytes: u64) -> Duration {
        Duration::from_nanos(self.wires.link_rate.time_for(bytes))
    }
}
