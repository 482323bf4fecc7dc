use std::{
    cmp::Ordering,
    collections::{BTreeMap, BinaryHeap},
};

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
        Self {
            heap: BinaryHeap::new(),
            added: 0,
        }
    }
}

impl<T> Agenda<T> {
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

/// An [`Agenda`] for very many things. Only those of the nearest page are in order, so they fit a cache.
pub(crate) struct Calendar<T> {
    open: Agenda<T>,
    open_page: u64,
    later: BTreeMap<u64, Vec<(Nanos, T)>>,
}

impl<T> Default for Calendar<T> {
    fn default() -> Self {
        Self {
            open: Agenda::default(),
            open_page: 0,
            later: BTreeMap::new(),
        }
    }
}

impl<T> Calendar<T> {
    const PAGE: Nanos = 1 << 19;

    pub fn push(&mut self, time: Nanos, item: T) {
        match time / Self::PAGE {
            page if page <= self.open_page => self.open.push(time, item),
            page => self.later.entry(page).or_default().push((time, item)),
        }
    }

    pub fn next_time(&mut self) -> Option<Nanos> {
        if self.open.len() == 0 {
            let items;
            (self.open_page, items) = self.later.pop_first()?;
            items
                .into_iter()
                .for_each(|(time, item)| self.open.push(time, item));
        }
        self.open.first().map(|(time, _)| time)
    }

    /// The thing whose time [`Self::next_time`] has just given.
    pub fn pop(&mut self) -> Option<T> {
        self.open.pop().map(|(_, item)| item)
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
