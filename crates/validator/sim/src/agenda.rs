//! What is due when. Ties go in the order of insertion, which keeps runs deterministic.
//!
//! Time is cut into slices of about a millisecond, and only the present slice is sorted. Where no
//! message is quicker than a slice, validators cannot affect each other within one. Each then gets
//! all its events of the slice in a row, while its state is in the CPU's cache.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use crate::Nanos;

const SLICE_BITS: u32 = 20;
pub(crate) const SLICE: Nanos = 1 << SLICE_BITS;
/// So many slices ahead are found without a search.
const NEAR_SLICES: u64 = 1 << 10;

pub(crate) struct Entry<T> {
    pub time: Nanos,
    /// The validator or the machine that it is for.
    pub owner: usize,
    pub item: T,
}

pub(crate) struct Agenda<T> {
    /// Whether the present slice goes by owner, and only then by time.
    by_owner: bool,
    /// The present slice ends here, or sooner if the caller has asked for no more.
    horizon: Nanos,
    /// Its entries, in the order of insertion.
    present: Vec<Option<Entry<T>>>,
    /// The keys of those that it began with, first one last, and of those that have come since.
    sorted: Vec<Key>,
    late: BinaryHeap<Reverse<Key>>,
    /// By the number of the slice, which for `near` wraps round.
    near: Vec<Vec<Option<Entry<T>>>>,
    far: BTreeMap<u64, Vec<Option<Entry<T>>>>,
    /// Emptied lists, whose memory is still in the cache.
    spare: Vec<Vec<Option<Entry<T>>>>,
}

/// From the highest bits down: the owner if that counts, the time in the slice, and the place in
/// `present`.
type Key = u64;

impl<T> Agenda<T> {
    pub fn new(by_owner: bool) -> Self {
        Self {
            by_owner,
            horizon: 0,
            present: Vec::new(),
            sorted: Vec::new(),
            late: BinaryHeap::new(),
            near: (0..NEAR_SLICES).map(|_| Vec::new()).collect(),
            far: BTreeMap::new(),
            spare: Vec::new(),
        }
    }

    /// From now on, one owner may schedule for another within a slice. Call it only after
    /// [`Self::pop`] has given `None`.
    pub fn keep_strict_order(&mut self) {
        self.by_owner = false;
    }

    #[inline]
    fn key(&self, time: Nanos, owner: usize, place: usize) -> Key {
        let owner = if self.by_owner { owner as u64 } else { 0 };
        (((owner << SLICE_BITS) | (time % SLICE)) << u32::BITS) | place as u64
    }

    #[inline]
    pub fn push(&mut self, time: Nanos, owner: usize, item: T) {
        let entry = Some(Entry { time, owner, item });
        let slice = time / SLICE;
        if time <= self.horizon {
            let key = self.key(time, owner, self.present.len());
            self.late.push(Reverse(key));
            self.present.push(entry);
        } else if slice - self.horizon / SLICE < NEAR_SLICES {
            let entries = &mut self.near[(slice % NEAR_SLICES) as usize];
            if entries.capacity() == 0 {
                *entries = self.spare.pop().unwrap_or_default();
            }
            entries.push(entry);
        } else {
            self.far.entry(slice).or_default().push(entry);
        }
    }

    /// The next entry that is due by `end`, which must never fall.
    #[inline]
    pub fn pop(&mut self, end: Nanos) -> Option<Entry<T>> {
        loop {
            let key = match (self.sorted.last(), self.late.peek()) {
                (Some(sorted), Some(Reverse(late))) if sorted < late => self.sorted.pop()?,
                (_, Some(_)) => self.late.pop()?.0,
                (Some(_), None) => self.sorted.pop()?,
                (None, None) if self.horizon >= end => return None,
                (None, None) => {
                    self.open_slice(end);
                    continue;
                }
            };
            return self.present[key as u32 as usize].take();
        }
    }

    fn open_slice(&mut self, end: Nanos) {
        let slice = (self.horizon + 1) / SLICE;
        let last = (slice + 1) * SLICE - 1;
        self.horizon = last.min(end);
        let near = &mut self.near[(slice % NEAR_SLICES) as usize];
        let mut entries = std::mem::take(near);
        if let Some(earlier) = self.far.remove(&slice) {
            entries.splice(..0, earlier);
        }
        if end < last {
            let is_beyond =
                |entry: &mut Option<Entry<T>>| entry.as_ref().is_some_and(|it| it.time > end);
            near.extend(entries.extract_if(.., is_beyond));
        }
        self.present.clear();
        self.present.append(&mut entries);
        if entries.capacity() > 0 {
            self.spare.push(entries);
        }
        for (place, entry) in self.present.iter().flatten().enumerate() {
            self.sorted.push(self.key(entry.time, entry.owner, place));
        }
        self.sorted.sort_unstable_by(|a, b| b.cmp(a));
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Each entry schedules another for its own owner, soon or far ahead.
    fn drain(by_owner: bool) -> Vec<(Nanos, usize)> {
        let mut random = StdRng::seed_from_u64(1);
        let mut agenda = Agenda::new(by_owner);
        for _ in 0..2_000 {
            let time = random.random_range(0..20 * SLICE) / 1_000 * 1_000;
            agenda.push(time, random.random_range(0..1_000), 0);
        }
        let delays = [0, 100, SLICE, (NEAR_SLICES - 1) * SLICE, 3_000 * SLICE];
        let mut taken = Vec::new();
        for end in [
            0,
            SLICE / 3,
            SLICE - 1,
            7 * SLICE,
            7 * SLICE + 5,
            5_000 * SLICE,
        ] {
            while let Some(Entry { time, owner, item }) = agenda.pop(end) {
                assert!(time <= end);
                taken.push((time, owner));
                if let Some(delay) = delays.get(item) {
                    agenda.push(time + delay, owner, item + 1);
                }
            }
        }
        taken
    }

    #[test]
    fn every_entry_comes_once_and_each_owner_sees_time_rise() {
        let mut strict = drain(false);
        assert_eq!(strict.len(), 6 * 2_000);
        assert!(strict.is_sorted_by_key(|(time, _)| *time));

        let mut grouped = drain(true);
        assert!(grouped.is_sorted_by_key(|(time, _)| time / SLICE));
        assert_ne!(grouped, strict);
        for taken in [&mut strict, &mut grouped] {
            taken.sort_by_key(|(_, owner)| *owner);
        }
        assert_eq!(grouped, strict);
    }
}
