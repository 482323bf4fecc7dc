//! A set of transaction numbers that stays small when they are consecutive.

use std::{collections::BTreeMap, ops::Range};

/// A set of numbers, kept as ranges ("runs").
#[derive(Default)]
pub(crate) struct IdSet {
    /// Maps the end of each run to its start.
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

    /// Removes `ids`, and returns those that were in the set.
    pub fn take(&mut self, ids: &Range<u64>) -> Vec<Range<u64>> {
        let runs: Vec<_> = self.overlapping(ids).collect();
        let mut taken = Vec::with_capacity(runs.len());
        for run in runs {
            self.runs.remove(&run.end);
            // Put back the parts of the run on either side of `ids`.
            self.insert(run.start..ids.start);
            self.insert(ids.end..run.end);
            taken.push(run.start.max(ids.start)..run.end.min(ids.end));
        }
        taken
    }

    pub fn lowest(&self) -> Option<u64> {
        self.runs.values().next().copied()
    }

    pub fn count_within(&self, ids: &Range<u64>) -> u64 {
        self.overlapping(ids).map(|run| overlap(&run, ids)).sum()
    }

    /// Those of `ids` that are in the set, lowest first.
    pub fn within(&self, ids: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.overlapping(ids)
            .map(|run| run.start.max(ids.start)..run.end.min(ids.end))
    }

    pub fn first_within(&self, ids: &Range<u64>) -> Option<Range<u64>> {
        self.within(ids).next()
    }

    fn overlapping(&self, ids: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let later = self
            .runs
            .range(ids.start.saturating_add(1)..)
            .map(|(end, start)| *start..*end);
        later.take_while(|run| overlap(run, ids) > 0)
    }
}
