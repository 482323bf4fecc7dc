//! The built-in emulator's model of one validator's connection. Time is an argument.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::{Deserialize, Serialize};

/// Each priority has its own stream to a peer, so a vote never waits for a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    Urgent,
    Bulk,
}

/// The links that leave one validator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shaping {
    /// The one-way delay to each validator.
    pub delay_micros: Vec<u64>,
    pub jitter_micros: u64,
    /// The upload that all links share.
    pub bits_per_second: Option<u64>,
    pub seed: u64,
}

/// Sends messages one after another at the upload's rate, urgent ones first, and then delays them.
pub struct Uplink {
    shaping: Shaping,
    jitter: StdRng,
    urgent_busy_until: Duration,
    busy_until: Duration,
    last_arrival: Vec<[Duration; 2]>,
}

impl Uplink {
    pub fn new(shaping: Shaping) -> Self {
        Self {
            jitter: StdRng::seed_from_u64(shaping.seed),
            urgent_busy_until: Duration::ZERO,
            busy_until: Duration::ZERO,
            last_arrival: vec![[Duration::ZERO; 2]; shaping.delay_micros.len()],
            shaping,
        }
    }

    /// Takes a message and says when its last byte reaches `to`.
    pub fn send(&mut self, now: Duration, to: usize, priority: Priority, bytes: usize) -> Duration {
        let sending = self
            .shaping
            .bits_per_second
            .map_or(Duration::ZERO, |rate| Duration::from_secs_f64(bytes as f64 * 8.0 / rate.max(1) as f64));
        // Urgent bytes jump the queue but still use up the upload.
        self.busy_until = self.busy_until.max(now) + sending;
        let departure = match priority {
            Priority::Bulk => self.busy_until,
            Priority::Urgent => {
                self.urgent_busy_until = self.urgent_busy_until.max(now) + sending;
                self.urgent_busy_until
            }
        };
        let (delay, jitter) = (self.shaping.delay_micros[to], self.shaping.jitter_micros);
        let delay = self.jitter.random_range(delay.saturating_sub(jitter)..=delay.saturating_add(jitter));
        let last = &mut self.last_arrival[to][priority as usize];
        *last = (departure + Duration::from_micros(delay)).max(*last);
        *last
    }

    /// How long the upload needs for what it has already taken.
    pub fn backlog(&self, now: Duration) -> Duration {
        self.busy_until.saturating_sub(now)
    }
}
