//! What all of a validator's connections share.

use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{Nanos, Shaping, wires::Wires};

pub(super) struct Path {
    pub wires: Wires,
    /// By peer.
    pub return_delays: Vec<Nanos>,
    pub uses_nagle: bool,
    pub retransmissions: u64,
    /// The share of segments that are lost.
    loss: f64,
    /// How many more segments arrive before one is lost.
    until_loss: u64,
    random: Box<StdRng>,
}

impl Path {
    pub fn new(shaping: &Shaping, uses_nagle: bool) -> Self {
        let wires = Wires::new(shaping);
        let mut path = Self {
            return_delays: Vec::from_iter(
                (0..shaping.delay_micros.len()).map(|to| wires.delay(to)),
            ),
            wires,
            uses_nagle,
            retransmissions: 0,
            loss: 0.0,
            until_loss: 0,
            random: Box::new(StdRng::seed_from_u64(!shaping.seed)),
        };
        path.reshape(shaping);
        path
    }

    pub fn reshape(&mut self, shaping: &Shaping) {
        self.wires.reshape(shaping);
        self.loss = f64::from(shaping.loss) / 1e6;
        self.draw_next_loss();
    }

    /// With empty queues, and without jitter.
    #[inline]
    pub fn round_trip(&self, to: usize) -> Nanos {
        self.wires.delay(to) + self.return_delays[to]
    }

    /// Whether none of the next `segments` would be lost.
    #[inline]
    pub fn would_deliver(&self, segments: u64) -> bool {
        segments <= self.until_loss
    }

    /// Sends up to `segments`, and says how many of them arrive. If none does, one was lost.
    #[inline]
    pub fn deliver(&mut self, segments: u64) -> u64 {
        let delivered = segments.min(self.until_loss);
        self.until_loss -= delivered;
        if delivered == 0 {
            self.draw_next_loss();
        }
        delivered
    }

    #[inline]
    pub fn is_lossy(&self) -> bool {
        self.loss > 0.0
    }

    /// The way back loses as much as the way there.
    pub fn loses_ack(&mut self) -> bool {
        self.is_lossy() && self.random.random_bool(self.loss)
    }

    /// Losses are independent, so the gaps between them are geometric.
    fn draw_next_loss(&mut self) {
        self.until_loss = if self.loss == 0.0 {
            u64::MAX
        } else {
            let uniform = 1.0 - self.random.random::<f64>();
            (uniform.ln() / (1.0 - self.loss).ln()) as u64
        };
    }
}
