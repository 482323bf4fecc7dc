//! Rates and delays, which treat the bytes of a message and those of a packet alike.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{Nanos, Priority, Shaping};

/// The time for each byte, which is zero without a limit.
#[derive(Clone, Copy)]
pub(crate) struct Rate(f64);

impl Rate {
    fn of(bits_per_second: Option<u64>) -> Self {
        Self(bits_per_second.map_or(0.0, |bits| 8e9 / bits.max(1) as f64))
    }

    #[inline]
    pub fn time_for(self, bytes: u64) -> Nanos {
        if self.0 == 0.0 {
            0
        } else {
            (bytes as f64 * self.0) as Nanos
        }
    }
}

/// What waits for an upload, a link or a download.
#[derive(Default)]
struct Queue {
    urgent_busy_until: Nanos,
    busy_until: Nanos,
}

impl Queue {
    /// When the last byte leaves of a message that comes at `now`, and takes `sending`.
    #[inline]
    fn pass(&mut self, now: Nanos, sending: Nanos, priority: Priority) -> Nanos {
        if sending == 0 {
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

/// One validator's upload, and the link from it to each validator.
pub(crate) struct Wires {
    pub upload_rate: Rate,
    pub link_rate: Rate,
    upload: Queue,
    links: Vec<Link>,
    jitter_micros: u64,
    random: Box<StdRng>,
}

#[derive(Default)]
struct Link {
    is_cut: bool,
    delay: Nanos,
    queue: Queue,
    /// The latest arrival at each priority. Jitter never lets later bytes overtake it.
    last_arrival: [Nanos; 2],
}

/// When the first and the last of some bytes arrive.
pub(crate) struct Arrival {
    pub first: Nanos,
    pub last: Nanos,
}

impl Wires {
    pub fn new(shaping: &Shaping) -> Self {
        let mut wires = Self {
            upload_rate: Rate::of(None),
            link_rate: Rate::of(None),
            upload: Queue::default(),
            links: Vec::from_iter(shaping.delay_micros.iter().map(|_| Link::default())),
            jitter_micros: 0,
            random: Box::new(StdRng::seed_from_u64(shaping.seed)),
        };
        wires.reshape(shaping);
        wires
    }

    /// Bytes in flight keep their arrival times.
    pub fn reshape(&mut self, shaping: &Shaping) {
        self.upload_rate = Rate::of(shaping.bits_per_second);
        self.link_rate = Rate::of(shaping.link_bits_per_second);
        self.jitter_micros = shaping.jitter_micros;
        for (to, (link, micros)) in self.links.iter_mut().zip(&shaping.delay_micros).enumerate() {
            link.is_cut = shaping.cut.contains(&to);
            link.delay = micros.saturating_mul(1_000);
        }
    }

    /// The bytes pass the upload, urgent ones first. They then pass their link's own limit in the
    /// same way, and are delayed.
    #[inline]
    pub fn carry(&mut self, now: Nanos, to: usize, priority: Priority, bytes: u64) -> Arrival {
        let on_upload = self.upload_rate.time_for(bytes);
        let on_link = self.link_rate.time_for(bytes);
        let link = &mut self.links[to];
        let uploaded = self.upload.pass(now, on_upload, priority);
        // The link carries the first bytes while the upload still sends the rest.
        let carried = link.queue.pass(uploaded - on_upload, on_link, priority);
        let mut delay = link.delay;
        if self.jitter_micros > 0 {
            let jitter = self.jitter_micros.saturating_mul(1_000);
            delay = self
                .random
                .random_range(delay.saturating_sub(jitter)..=delay.saturating_add(jitter));
        }
        let last = &mut link.last_arrival[priority as usize];
        *last = uploaded.max(carried).saturating_add(delay).max(*last);
        Arrival {
            first: *last - on_upload.max(on_link),
            last: *last,
        }
    }

    /// For bytes whose arrival does not matter.
    #[inline]
    pub fn use_upload(&mut self, now: Nanos, bytes: u64) {
        let sending = self.upload_rate.time_for(bytes);
        self.upload.pass(now, sending, Priority::Bulk);
    }

    #[inline]
    pub fn is_cut(&self, to: usize) -> bool {
        self.links[to].is_cut
    }

    pub fn has_link_limit(&self) -> bool {
        self.link_rate.0 > 0.0
    }

    /// One way, without jitter.
    #[inline]
    pub fn delay(&self, to: usize) -> Nanos {
        self.links[to].delay
    }

    /// How long the upload needs for what it has already taken.
    #[inline]
    pub fn backlog(&self, now: Nanos) -> Nanos {
        self.upload.busy_until.saturating_sub(now)
    }

    /// How long a new batch for `to` would wait, for the upload and for that link.
    #[inline]
    pub fn backlog_to(&self, now: Nanos, to: usize) -> Nanos {
        let link = self.links[to].queue.busy_until.saturating_sub(now);
        link.max(self.backlog(now))
    }
}

/// A limit that all links to one validator share.
pub struct Downlink {
    rate: Rate,
    queue: Queue,
    last_arrival: [Nanos; 2],
}

impl Downlink {
    pub fn new(bits_per_second: u64) -> Self {
        Self {
            rate: Rate::of(Some(bits_per_second)),
            queue: Queue::default(),
            last_arrival: [0; 2],
        }
    }

    /// When a message is through whose link brings its last byte `now`, and brought its first no
    /// sooner than `earliest`.
    pub fn pass(&mut self, now: Nanos, earliest: Nanos, priority: Priority, bytes: u64) -> Nanos {
        let receiving = self.rate.time_for(bytes);
        let start = now.saturating_sub(receiving).max(earliest.min(now));
        let last = &mut self.last_arrival[priority as usize];
        // Strictly later, since a caller may take a message that is through at once out of turn.
        *last = self.queue.pass(start, receiving, priority).max(*last + 1);
        now.max(*last)
    }

    pub fn time_for(&self, bytes: u64) -> Nanos {
        self.rate.time_for(bytes)
    }

    /// How long the download needs for what it has already taken.
    pub fn backlog(&self, now: Nanos) -> Nanos {
        self.queue.busy_until.saturating_sub(now)
    }
}
