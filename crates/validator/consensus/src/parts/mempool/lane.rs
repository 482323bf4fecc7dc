//! One author's batches that wait for a commit.

use std::collections::VecDeque;

use crate::core::{BatchRef, Handle, Time};

/// Every batch of every author passes through here, nearly always in order, so a lookup seldom
/// searches.
#[derive(Default)]
pub(super) struct Lane {
    /// By sequence number, and then by handle.
    held: VecDeque<Held>,
    pub bytes: u64,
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
    pub sequence: u64,
    pub handle: Handle,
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

    pub fn len(&self) -> usize {
        self.held.len()
    }

    pub fn get(&self, batch: &BatchRef) -> Option<&Held> {
        self.held
            .get(self.find(batch.sequence, &batch.handle).ok()?)
    }

    pub fn get_mut(&mut self, batch: &BatchRef) -> Option<&mut Held> {
        let place = self.find(batch.sequence, &batch.handle).ok()?;
        self.held.get_mut(place)
    }

    pub fn starting_at(&self, sequence: u64) -> impl Iterator<Item = &Held> {
        self.held
            .range(self.held.partition_point(|held| held.sequence < sequence)..)
    }

    /// Returns whether the batch is new.
    pub fn hold(&mut self, held: Held) -> bool {
        if held.sequence < self.floor {
            return false;
        }
        let Err(place) = self.find(held.sequence, &held.handle) else {
            return false;
        };
        self.bytes += u64::from(held.handle.length);
        self.ceiling = self.ceiling.max(held.sequence);
        self.held.insert(place, held);
        true
    }

    pub fn raise_floor(&mut self, floor: u64) {
        self.floor = floor;
        while let Some(passed) = self.held.front().filter(|held| held.sequence < floor) {
            self.bytes -= u64::from(passed.handle.length);
            self.held.pop_front();
        }
    }

    /// Like `binary_search`, but it first tries where the batch would be if the lane had no gaps.
    fn find(&self, sequence: u64, handle: &Handle) -> Result<usize, usize> {
        let guess = sequence.wrapping_sub(self.floor) as usize;
        if sequence > self.ceiling {
            Err(self.held.len())
        } else if self
            .held
            .get(guess)
            .is_some_and(|held| held.sequence == sequence && held.handle == *handle)
        {
            Ok(guess)
        } else {
            self.held
                .binary_search_by(|held| (held.sequence, &held.handle).cmp(&(sequence, handle)))
        }
    }
}
