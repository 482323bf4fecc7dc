//! A height and a round in one number, which rises throughout a run.

use serde::{Deserialize, Serialize};

use crate::core::{BlockRef, Round};

const ROUND_BITS: u32 = 24;

/// A height is numbered by the turn of its first proposer, and each further round takes the next
/// turn. A block's `round` is the turn in which it was built, and the next height starts after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct View(pub u64);

impl View {
    /// Round 0 of the height after `block`.
    pub fn after(block: BlockRef) -> Self {
        Self(
            block
                .round
                .saturating_add(1)
                .saturating_mul(1 << ROUND_BITS),
        )
    }

    pub fn height(self) -> u64 {
        self.0 >> ROUND_BITS
    }

    pub fn round(self) -> u32 {
        (self.0 % (1 << ROUND_BITS)) as u32
    }

    pub fn turn(self) -> Round {
        self.height() + u64::from(self.round())
    }

    /// Round 0 of this height.
    pub fn first(self) -> Self {
        Self(self.height() << ROUND_BITS)
    }

    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}
