use std::{cmp::Ordering, collections::BinaryHeap};

use crate::Nanos;

/// Things by their time, and then in the order in which they were added.
pub(crate) struct Agenda<T> {
    heap: BinaryHeap<Entry<T>>,
    added: u64,
}

struct Entry<T> {
    time: Nanos,
    number: u64,
    item: T,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self { heap: BinaryHeap::new(), added: 0 }
    }
}

impl<T> Agenda<T> {
    pub fn push(&mut self, time: Nanos, item: T) {
        self.added += 1;
        self.heap.push(Entry { time, number: self.added, item });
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

impl<T> Ord for Entry<T> {
    fn cmp(&self, other: &Self) -> Ordering {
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
