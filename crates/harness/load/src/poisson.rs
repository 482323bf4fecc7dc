//! A seeded Poisson process in which any arrival can be looked up, by its number or its position.
//!
//! Arrivals come in blocks. A block's length is the sum of its exponential gaps, so it is drawn
//! from the gamma distribution in one step, and only that is kept. The gaps themselves are drawn
//! when they are needed, and scaled to that length, which leaves them exponential and independent.

use std::{cell::RefCell, f64::consts::TAU};

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use crate::schedule::MEAN_GAP;

const BLOCK: usize = 256;
/// An account looks at a few places in turn: what is due, what is overdue, and what commits.
const CACHED_BLOCKS: usize = 8;

pub(crate) struct Poisson(RefCell<Blocks>);

struct Blocks {
    seed: u64,
    /// Draws the blocks' lengths, in order.
    lengths: SmallRng,
    /// The position at which each block starts, as far as they have been needed.
    starts: Vec<u64>,
    /// The index of a block and its positions, in the slot that the index gives.
    cache: [Option<(usize, Vec<u64>)>; CACHED_BLOCKS],
}

impl Poisson {
    pub fn new(seed: u64) -> Self {
        let mut lengths = SmallRng::seed_from_u64(seed);
        Self(RefCell::new(Blocks {
            seed: lengths.random(),
            lengths,
            starts: vec![0],
            cache: Default::default(),
        }))
    }

    pub fn position(&self, number: u64) -> u64 {
        let number = number as usize;
        self.0.borrow_mut().positions(number / BLOCK)[number % BLOCK]
    }

    pub fn count_before(&self, position: u64) -> u64 {
        let mut blocks = self.0.borrow_mut();
        while blocks.end() < position {
            blocks.extend();
        }
        let started = blocks.starts.partition_point(|start| *start < position);
        let Some(index) = started.checked_sub(1) else {
            return 0;
        };
        let within = blocks.positions(index).partition_point(|it| *it < position);
        (index * BLOCK + within) as u64
    }
}

impl Blocks {
    fn end(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// Draws the next block's length by Wilson and Hilferty's approximation of the gamma
    /// distribution, which is very close for so large a shape.
    fn extend(&mut self) {
        // A standard normal variable, after Box and Muller.
        let angle = TAU * self.lengths.random::<f64>();
        let normal = (2.0 * exponential(&mut self.lengths)).sqrt() * angle.cos();
        let variance = 1.0 / (9.0 * BLOCK as f64);
        let gaps = BLOCK as f64 * (1.0 - variance + normal * variance.sqrt()).powi(3);
        self.starts
            .push(self.end() + (gaps * MEAN_GAP as f64) as u64);
    }

    fn positions(&mut self, index: usize) -> &[u64] {
        while self.starts.len() <= index + 1 {
            self.extend();
        }
        let slot = &mut self.cache[index % CACHED_BLOCKS];
        slot.take_if(|(cached, _)| *cached != index);
        let (_, positions) = slot.get_or_insert_with(|| {
            let rng = SmallRng::seed_from_u64(self.seed.wrapping_add(index as u64));
            (
                index,
                spread(self.starts[index], self.starts[index + 1], rng),
            )
        });
        positions
    }
}

/// The positions of one block's arrivals, of which the last is at `end`.
fn spread(start: u64, end: u64, mut rng: SmallRng) -> Vec<u64> {
    let mut total = 0.0;
    let sums: [f64; BLOCK] = std::array::from_fn(|_| {
        total += exponential(&mut rng);
        total
    });
    let length = (end - start) as f64;
    let position = |sum: f64| start + (sum / total * length) as u64;
    sums.map(position).into()
}

fn exponential(rng: &mut SmallRng) -> f64 {
    -(1.0 - rng.random::<f64>()).ln()
}
