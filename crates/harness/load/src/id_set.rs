use std::{collections::BTreeMap, ops::Range};

/// A set of numbers, kept as runs.
#[derive(Default)]
pub(crate) struct IdSet {
    /// From the end of each run to its start.
    runs: BTreeMap<u64, u64>,
}

pub(crate) fn overlap(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

impl IdSet {
    /// `ids` must not be in the set.
    pub fn insert(&mut self, ids: Range<u64>) {
        if !ids.is_empty() {
            let start = self.runs.remove(&ids.start).unwrap_or(ids.start);
            self.runs.insert(ids.end, start);
        }
    }

    /// Removes `ids`, and gives those that were there.
    pub fn take(&mut self, ids: &Range<u64>) -> Vec<Range<u64>> {
        let touched: Vec<_> = self.touching(ids).collect();
        let cut = |run: Range<u64>| {
            self.runs.remove(&run.end);
            self.insert(run.start..ids.start);
            self.insert(ids.end..run.end);
            run.start.max(ids.start)..run.end.min(ids.end)
        };
        touched.into_iter().map(cut).collect()
    }

    pub fn lowest(&self) -> Option<u64> {
        self.runs.values().next().copied()
    }

    pub fn count_within(&self, ids: &Range<u64>) -> u64 {
        self.touching(ids).map(|run| overlap(&run, ids)).sum()
    }

    fn touching(&self, ids: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let later = self
            .runs
            .range(ids.start.saturating_add(1)..)
            .map(|(end, start)| *start..*end);
        later.take_while(|run| overlap(run, ids) > 0)
    }
}
