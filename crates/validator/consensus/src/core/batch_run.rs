//! One author's batches with consecutive numbers.
//!
//! A run is a stretch of a list that only grows. Simulated validators all share their authors'
//! lists, which therefore stay in the processor's cache, and two runs join without a copy.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::BatchRef;

/// Many times as many as wait for a commit, so that a lane seldom has a second run.
const SHARED_LIST_LENGTH: usize = 512;

/// It is never empty.
#[derive(Clone, Debug)]
pub struct BatchRun {
    list: Arc<[OnceLock<BatchRef>]>,
    places: Range<u32>,
    author: usize,
    /// The number of the first batch.
    sequence: u64,
    bytes: u64,
}

impl BatchRun {
    /// A run that no other will join.
    pub(crate) fn single(batch: BatchRef) -> Self {
        Self::at(Arc::new([OnceLock::from(batch)]), 0, batch)
    }

    /// A run of one batch, which can join the run of the author's `previous` one unless a number
    /// was skipped or their list is full.
    pub fn after(previous: Option<&Self>, batch: BatchRef) -> Self {
        if let Some(previous) = previous
            && (previous.author, previous.last_sequence() + 1) == (batch.author, batch.sequence)
            && let Some(next) = previous.list.get(previous.places.end as usize)
            && next.set(batch).is_ok()
        {
            return Self::at(previous.list.clone(), previous.places.end, batch);
        }
        let free = (1..SHARED_LIST_LENGTH).map(|_| OnceLock::new());
        let list = std::iter::once(OnceLock::from(batch)).chain(free);
        Self::at(list.collect(), 0, batch)
    }

    fn at(list: Arc<[OnceLock<BatchRef>]>, place: u32, batch: BatchRef) -> Self {
        Self {
            list,
            places: place..place + 1,
            author: batch.author,
            sequence: batch.sequence,
            bytes: batch.handle.length.into(),
        }
    }

    /// Takes in `next` if that carries on this run's stretch of its list. Returns whether it does.
    #[inline]
    pub fn join(&mut self, next: &Self) -> bool {
        let carries_on =
            Arc::ptr_eq(&self.list, &next.list) && self.places.end == next.places.start;
        if carries_on {
            self.places.end = next.places.end;
            self.bytes += next.bytes;
        }
        carries_on
    }

    #[inline]
    pub fn author(&self) -> usize {
        self.author
    }

    pub fn iter(&self) -> impl Iterator<Item = &BatchRef> {
        self.starting_at(self.sequence)
    }

    /// Its batches with this number or a higher one.
    #[inline]
    pub(crate) fn starting_at(&self, sequence: u64) -> impl Iterator<Item = &BatchRef> {
        let skipped = sequence.saturating_sub(self.sequence);
        let own = &self.list[self.places.start as usize..self.places.end as usize];
        own.iter().skip(skipped as usize).map_while(OnceLock::get)
    }

    pub(crate) fn count(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(crate) fn first_sequence(&self) -> u64 {
        self.sequence
    }

    pub(crate) fn last_sequence(&self) -> u64 {
        self.sequence + (self.count() as u64 - 1)
    }

    /// `sequence` must be that of one of its batches.
    pub(crate) fn drop_before(&mut self, sequence: u64) {
        let count = sequence - self.sequence;
        let dropped = self.iter().take(count as usize);
        self.bytes -= dropped.map(|it| u64::from(it.handle.length)).sum::<u64>();
        self.places.start += count as u32;
        self.sequence = sequence;
    }
}
