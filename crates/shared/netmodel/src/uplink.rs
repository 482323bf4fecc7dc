//! The built-in emulator's model of one validator's connection. Time is an argument.

use std::{collections::VecDeque, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::Shaping;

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
    shaping: Shaping,
    jitter: StdRng,
    upload: Queue,
    links: Vec<Link<T>>,
}

/// What waits for an upload or for a link.
#[derive(Default)]
struct Queue {
    urgent_busy_until: Duration,
    busy_until: Duration,
}

impl Queue {
    /// When the last byte leaves of a message that comes at `now`, and takes `sending`.
    fn pass(&mut self, now: Duration, sending: Duration, priority: Priority) -> Duration {
        if sending.is_zero() {
            return now;
        }
        // Urgent bytes jump the queue but still use up the rate.
        self.busy_until = self.busy_until.max(now) + sending;
        if priority == Priority::Bulk {
            return self.busy_until;
        }
        self.urgent_busy_until = self.urgent_busy_until.max(now) + sending;
        self.urgent_busy_until
    }
}

struct Link<T> {
    is_cut: bool,
    queue: Queue,
    /// The latest arrival at each priority. Jitter never lets a message overtake it.
    last_arrival: [Duration; 2],
    /// The messages that wait for a partition to heal, at each priority.
    stranded: [VecDeque<Transmission<T>>; 2],
    stranded_bytes: [usize; 2],
}

impl<T> Uplink<T> {
    pub fn new(shaping: Shaping) -> Self {
        let link = |to| Link {
            is_cut: shaping.cut.contains(&to),
            queue: Queue::default(),
            last_arrival: [Duration::ZERO; 2],
            stranded: [VecDeque::new(), VecDeque::new()],
            stranded_bytes: [0; 2],
        };
        Self {
            jitter: StdRng::seed_from_u64(shaping.seed),
            upload: Queue::default(),
            links: (0..shaping.delay_micros.len()).map(link).collect(),
            shaping,
        }
    }

    /// Messages in flight keep their arrival times. Returns those that waited at links that are now
    /// healed, which the caller must send again.
    pub fn reshape(&mut self, shaping: Shaping) -> Vec<Transmission<T>> {
        let mut freed = Vec::new();
        for (to, link) in self.links.iter_mut().enumerate() {
            link.is_cut = shaping.cut.contains(&to);
            if !link.is_cut {
                link.stranded_bytes = [0; 2];
                freed.extend(std::mem::take(&mut link.stranded).into_iter().flatten());
            }
        }
        self.shaping = shaping;
        freed
    }

    /// Takes a message and says when its last byte arrives, unless its link is cut.
    pub fn send(
        &mut self,
        now: Duration,
        transmission: Transmission<T>,
    ) -> Option<(Duration, Transmission<T>)> {
        let on_upload = self.time_for(transmission.bytes as u64);
        let on_link = self.link_time_for(transmission.bytes as u64);
        let link = &mut self.links[transmission.to];
        let stream = transmission.priority as usize;
        if link.is_cut {
            link.stranded_bytes[stream] += transmission.bytes;
            link.stranded[stream].push_back(transmission);
            while link.stranded_bytes[stream] > LINK_QUEUE_BYTES {
                link.stranded_bytes[stream] -= link.stranded[stream].pop_front()?.bytes;
            }
            return None;
        }
        let priority = transmission.priority;
        let uploaded = self.upload.pass(now, on_upload, priority);
        // The link carries the first bytes while the upload still sends the rest.
        let carried = link.queue.pass(uploaded - on_upload, on_link, priority);
        let departure = uploaded.max(carried);
        let mut delay = self.shaping.delay_micros[transmission.to];
        let jitter = self.shaping.jitter_micros;
        if jitter > 0 {
            delay = self
                .jitter
                .random_range(delay.saturating_sub(jitter)..=delay.saturating_add(jitter));
        }
        link.last_arrival[stream] =
            link.last_arrival[stream].max(departure + Duration::from_micros(delay));
        Some((link.last_arrival[stream], transmission))
    }

    pub fn is_cut(&self, to: usize) -> bool {
        self.links[to].is_cut
    }

    /// How long the upload needs for what it has already taken.
    pub fn backlog(&self, now: Duration) -> Duration {
        self.upload.busy_until.saturating_sub(now)
    }

    /// How long a new batch for `to` would wait, for the upload and for that link.
    pub fn backlog_to(&self, now: Duration, to: usize) -> Duration {
        let link = self.links[to].queue.busy_until.saturating_sub(now);
        link.max(self.backlog(now))
    }

    /// How long the upload takes to send `bytes`; zero when it has no limit.
    pub fn time_for(&self, bytes: u64) -> Duration {
        sending_time(bytes, self.shaping.bits_per_second)
    }

    /// The same for one link.
    pub fn link_time_for(&self, bytes: u64) -> Duration {
        sending_time(bytes, self.shaping.link_bits_per_second)
    }
}

fn sending_time(bytes: u64, bits_per_second: Option<u64>) -> Duration {
    let nanos = |rate: u64| u128::from(bytes) * 8_000_000_000 / u128::from(rate.max(1));
    Duration::from_nanos(bits_per_second.map_or(0, nanos) as u64)
}
