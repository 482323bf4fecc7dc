//! Keeps the last minute of numbered items, so that a reader who reconnects can catch up.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

const KEPT_FOR: Duration = Duration::from_secs(60);
const MAX_BYTES: usize = 4 << 20;

struct Entry<T> {
    number: u64,
    added: Instant,
    item: T,
}

pub struct Recent<T> {
    entries: VecDeque<Entry<T>>,
    bytes: usize,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            bytes: 0,
        }
    }
}

impl<T: AsRef<[u8]>> Recent<T> {
    /// Numbers must rise.
    pub fn push(&mut self, now: Instant, number: u64, item: T) {
        while let Some(oldest) = self.entries.front()
            && (self.bytes > MAX_BYTES || now > oldest.added + KEPT_FOR)
        {
            self.bytes -= oldest.item.as_ref().len();
            self.entries.pop_front();
        }
        self.bytes += item.as_ref().len();
        self.entries.push_back(Entry {
            number,
            added: now,
            item,
        });
    }

    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, &T)> {
        let first = self.entries.partition_point(|entry| entry.number <= number);
        self.entries
            .range(first..)
            .map(|entry| (entry.number, &entry.item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drops_what_is_too_old_or_too_much() {
        let mut recent = Recent::default();
        let start = Instant::now();
        let numbers = |recent: &Recent<_>, after| {
            recent
                .after(after)
                .map(|(number, _)| number)
                .collect::<Vec<_>>()
        };
        for number in 1..=5 {
            recent.push(start + Duration::from_secs(25 * number), number, vec![0]);
        }
        assert_eq!(numbers(&recent, 0), [3, 4, 5]);
        assert_eq!(numbers(&recent, 4), [5]);
        let now = start + Duration::from_secs(125);
        for number in 6..=9 {
            recent.push(now, number, vec![0; MAX_BYTES / 2]);
        }
        assert_eq!(numbers(&recent, 0), [7, 8, 9]);
    }
}
