//! Priority queues by time. Ties go in the order of insertion, which keeps runs deterministic.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BinaryHeap},
};

use crate::Nanos;

pub(crate) struct TimeQueue<T> {
    heap: BinaryHeap<Entry<T>>,
    added: u64,
}

struct Entry<T> {
    time: Nanos,
    number: u64,
    item: T,
}

impl<T> Default for TimeQueue<T> {
    fn default() -> Self {
        Self {
            heap: BinaryHeap::new(),
            added: 0,
        }
    }
}

impl<T> TimeQueue<T> {
    pub fn push(&mut self, time: Nanos, item: T) {
        self.added += 1;
        self.heap.push(Entry {
            time,
            number: self.added,
            item,
        });
    }

    pub fn first(&self) -> Option<(Nanos, &T)> {
        self.heap.peek().map(|entry| (entry.time, &entry.item))
    }

    pub fn pop(&mut self) -> Option<(Nanos, T)> {
        self.heap.pop().map(|entry| (entry.time, entry.item))
    }

    pub fn len(&self) -> usize {
        self.heap.len()
    }
}

/// A [`TimeQueue`] for very many items. Only the earliest bucket is sorted, so the heap fits in
/// the CPU's cache.
pub(crate) struct CalendarQueue<T> {
    current: TimeQueue<T>,
    current_bucket: u64,
    later: BTreeMap<u64, Vec<(Nanos, T)>>,
}

impl<T> Default for CalendarQueue<T> {
    fn default() -> Self {
        Self {
            current: TimeQueue::default(),
            current_bucket: 0,
            later: BTreeMap::new(),
        }
    }
}

impl<T> CalendarQueue<T> {
    const BUCKET_WIDTH: Nanos = 1 << 19;

    pub fn push(&mut self, time: Nanos, item: T) {
        let bucket = time / Self::BUCKET_WIDTH;
        if bucket <= self.current_bucket {
            self.current.push(time, item);
        } else {
            self.later.entry(bucket).or_default().push((time, item));
        }
    }

    pub fn next_time(&mut self) -> Option<Nanos> {
        if self.current.len() == 0 {
            let (bucket, items) = self.later.pop_first()?;
            self.current_bucket = bucket;
            for (time, item) in items {
                self.current.push(time, item);
            }
        }
        self.current.first().map(|(time, _)| time)
    }

    /// The item whose time [`Self::next_time`] has just given.
    pub fn pop(&mut self) -> Option<T> {
        self.current.pop().map(|(_, item)| item)
    }
}

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        // Reversed, since `BinaryHeap` pops its greatest entry. One wide key compares in one step.
        let key = |entry: &Self| u128::from(entry.time) << 64 | u128::from(entry.number);
        key(other).cmp(&key(self))
    }
}

impl<T> PartialOrd for Entry<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> PartialEq for Entry<T> {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl<T> Eq for Entry<T> {}
