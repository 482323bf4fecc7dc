//! Turns the batches that a validator has stored into runs, without copying them.
//!
//! Each batch travels with a list of its author's latest ones, so a run is the end of such a list.
//! All validators share those lists, which therefore stay in the processor's cache.

use std::sync::Arc;

use quorumbench_consensus::{BatchRef, BatchRun};

/// More than an author sends in most rounds. A longer run is split.
const LONGEST_RUN: usize = 32;

/// A batch, and those of its author that lead up to it without a gap.
#[derive(Clone)]
pub(crate) struct Trail {
    author: usize,
    sequence: u64,
    list: Arc<[BatchRef]>,
}

impl Trail {
    /// `previous` is that of the last batch which the author sent.
    pub fn new(batch: BatchRef, previous: Option<&Trail>) -> Self {
        let previous = previous.filter(|it| it.sequence + 1 == batch.sequence);
        let earlier = previous.map_or(&[][..], |it| &it.list);
        let kept = &earlier[earlier.len().saturating_sub(LONGEST_RUN - 1)..];
        Self {
            author: batch.author,
            sequence: batch.sequence,
            list: kept.iter().copied().chain([batch]).collect(),
        }
    }

    fn last(&self, count: usize) -> BatchRun {
        let end = self.list.len();
        BatchRun::new(self.list.clone(), end - count..end)
    }
}

/// Each author's runs come in the order in which their batches arrived.
pub(crate) fn runs<'a>(
    arrived: impl Iterator<Item = &'a Trail>,
    validators: usize,
) -> Vec<BatchRun> {
    let mut runs = Vec::with_capacity(validators);
    // By author: the last batch of the run that may still grow, and the length of that run.
    let mut growing: Vec<Option<(&Trail, usize)>> = vec![None; validators];
    arrived.for_each(|trail| {
        let run = &mut growing[trail.author];
        match *run {
            Some((last, count))
                if last.sequence + 1 == trail.sequence && count < trail.list.len() =>
            {
                *run = Some((trail, count + 1));
            }
            _ => runs.extend(run.replace((trail, 1)).map(|(it, count)| it.last(count))),
        }
    });
    runs.extend(growing.iter().flatten().map(|(it, count)| it.last(*count)));
    runs
}

#[cfg(test)]
mod tests {
    use quorumbench_consensus::Handle;
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn runs_hold_what_arrived_despite_restarts_and_batches_that_came_another_way() {
        for seed in 0..50 {
            let mut random = StdRng::seed_from_u64(seed);
            let mut latest: [Option<Trail>; 3] = Default::default();
            let mut arrived = Vec::new();
            let mut expected: [Vec<BatchRef>; 3] = Default::default();
            for count in 0..400 {
                let author = random.random_range(0..3);
                let previous = latest[author].as_ref();
                let step = if random.random_bool(0.01) { 512 } else { 1 };
                let batch = BatchRef {
                    author,
                    sequence: previous.map_or(0, |it| it.sequence + step),
                    handle: Handle {
                        count,
                        ..Handle::default()
                    },
                };
                let trail = Trail::new(batch, previous);
                if random.random_bool(0.98) {
                    arrived.push(trail.clone());
                    expected[author].push(batch);
                }
                latest[author] = Some(trail);
            }

            let runs = runs(arrived.iter(), 3);
            assert!(runs.len() < arrived.len() / 8);
            let mut told: [Vec<BatchRef>; 3] = Default::default();
            for run in &runs {
                assert!(run.is_sorted_by(|a, b| a.sequence + 1 == b.sequence));
                told[run[0].author].extend(run.iter());
            }
            assert_eq!(told, expected);
        }
    }
}
