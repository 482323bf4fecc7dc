//! One author's batches that wait for a commit.

use std::{collections::VecDeque, sync::Arc};

use quorumbench_spec::limits::MEMPOOL_BATCHES;

use crate::core::{BatchRef, Time};

/// Every batch of every author passes through here, nearly always in order, so a lookup seldom
/// searches.
#[derive(Default)]
pub(super) struct Lane {
    /// By sequence number, and then by handle.
    held: VecDeque<Held>,
    bytes: u64,
    /// Lower sequence numbers are committed or passed over.
    pub floor: u64,
    /// No batch that is held has a higher sequence number.
    ceiling: u64,
    /// With `batchAcks`: a quorum has received the batches with lower sequence numbers.
    pub acknowledged: u64,
    /// When the author's last batch came, and its number.
    pub latest: Option<(Time, u64)>,
}

pub(super) struct Held {
    /// Simulated validators share it, since a large committee holds millions.
    pub batch: Arc<BatchRef>,
    pub since: Time,
    pub stored: bool,
    pub from_author: bool,
}

impl Lane {
    pub fn above(floor: u64) -> Self {
        Self {
            floor,
            ..Self::default()
        }
    }

    pub fn get(&self, batch: &BatchRef) -> Option<&Held> {
        self.held.get(self.find(batch).ok()?)
    }

    pub fn get_mut(&mut self, batch: &BatchRef) -> Option<&mut Held> {
        let place = self.find(batch).ok()?;
        self.held.get_mut(place)
    }

    pub fn starting_at(&self, sequence: u64) -> impl Iterator<Item = &Held> {
        self.held.range(
            self.held
                .partition_point(|held| held.batch.sequence < sequence)..,
        )
    }

    /// Whether it takes a batch that no block needs. The limits are twice the author's own, since
    /// that may learn of a commit before this validator does.
    pub fn has_room(&self, window_bytes: u64) -> bool {
        self.bytes < 2 * window_bytes && self.held.len() < 2 * MEMPOOL_BATCHES
    }

    /// Returns whether the batch is new.
    #[inline(always)]
    pub fn hold(&mut self, held: Held) -> bool {
        let (sequence, length) = (held.batch.sequence, held.batch.handle.length);
        if sequence < self.floor {
            return false;
        }
        if sequence > self.ceiling {
            self.ceiling = sequence;
            self.held.push_back(held);
        } else if let Err(place) = self.find(&held.batch) {
            self.held.insert(place, held);
        } else {
            return false;
        }
        self.bytes += u64::from(length);
        true
    }

    pub fn raise_floor(&mut self, floor: u64) {
        self.floor = floor;
        while let Some(passed) = self.held.front().filter(|it| it.batch.sequence < floor) {
            self.bytes -= u64::from(passed.batch.handle.length);
            self.held.pop_front();
        }
    }

    /// Like `binary_search`, but it first tries where the batch would be if the lane had no gaps.
    #[inline]
    fn find(&self, batch: &BatchRef) -> Result<usize, usize> {
        let guess = batch.sequence.wrapping_sub(self.floor) as usize;
        if batch.sequence > self.ceiling {
            Err(self.held.len())
        } else if self.held.get(guess).is_some_and(|it| *it.batch == *batch) {
            Ok(guess)
        } else {
            self.held.binary_search_by(|it| (*it.batch).cmp(batch))
        }
    }
}
