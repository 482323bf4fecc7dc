//! One author's batches that wait for a commit.

use quorumbench_spec::limits::MEMPOOL_BATCHES;
use smallvec::SmallVec;

use crate::core::{BatchRef, BatchRun, Time};

/// Every batch of every author passes through here, nearly always in order, so a lookup seldom
/// searches.
#[derive(Default)]
pub(super) struct Lane {
    /// In the order of their first batches. A block visits every lane, so the one run that a
    /// simulated lane mostly has is inline.
    runs: SmallVec<[Run; 1]>,
    count: usize,
    bytes: u64,
    /// Lower sequence numbers are committed or passed over.
    pub floor: u64,
    /// No batch that is held has a higher sequence number.
    ceiling: u64,
    /// With `batchAcks`: a quorum has received the batches with lower sequence numbers.
    pub acknowledged: u64,
    /// When the author's last batch came, and its number.
    pub latest: Option<(Time, u64)>,
}

/// Only the simulator brings more than one batch in a run.
struct Run {
    batches: BatchRun,
    /// Its time is that of the first batch, the only one that can follow a gap.
    held: Held,
}

#[derive(Clone, Copy)]
pub(super) struct Held {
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

    /// Whether it takes a batch that no block needs. The limits are twice the author's own, since
    /// that may learn of a commit before this validator does.
    pub fn has_room(&self, window_bytes: u64) -> bool {
        self.bytes < 2 * window_bytes && self.count < 2 * MEMPOOL_BATCHES
    }

    #[inline]
    pub fn get(&self, batch: &BatchRef) -> Option<&Held> {
        Some(&self.runs[self.find(batch).ok()?].held)
    }

    pub fn get_mut(&mut self, batch: &BatchRef) -> Option<&mut Held> {
        let place = self.find(batch).ok()?;
        Some(&mut self.runs[place].held)
    }

    pub fn starting_at(&self, sequence: u64) -> impl Iterator<Item = (&BatchRef, &Held)> {
        self.runs[self.first_run_up_to(sequence)..]
            .iter()
            .flat_map(move |run| {
                let batches = run.batches.starting_at(sequence);
                batches.map(|batch| (batch, &run.held))
            })
    }

    /// Returns whether the batch is new.
    pub fn hold(&mut self, batch: BatchRef, held: Held) -> bool {
        if batch.sequence < self.floor {
            return false;
        }
        let Err(place) = self.find(&batch) else {
            return false;
        };
        self.insert(place, BatchRun::single(batch), held);
        true
    }

    /// For stored batches that came from a correct author.
    pub fn hold_all(&mut self, batches: BatchRun, now: Time) {
        let held = Held {
            since: now,
            stored: true,
            from_author: true,
        };
        let first = batches.first_sequence();
        if first <= self.ceiling || first < self.floor {
            for batch in batches.iter() {
                self.hold(*batch, held);
            }
        } else if let Some(last) = self.runs.last_mut()
            && last.batches.join(&batches)
        {
            self.count_in(&batches);
        } else {
            self.insert(self.runs.len(), batches, held);
        }
    }

    fn insert(&mut self, place: usize, batches: BatchRun, held: Held) {
        self.count_in(&batches);
        self.runs.insert(place, Run { batches, held });
    }

    fn count_in(&mut self, batches: &BatchRun) {
        self.count += batches.count();
        self.bytes += batches.bytes();
        self.ceiling = self.ceiling.max(batches.last_sequence());
    }

    pub fn raise_floor(&mut self, floor: u64) {
        self.floor = floor;
        let passed = self.first_run_up_to(floor);
        for Run { batches, .. } in self.runs.drain(..passed) {
            self.count -= batches.count();
            self.bytes -= batches.bytes();
        }
        if self.runs.len() == 1 {
            self.runs.shrink_to_fit();
        }
        if let Some(Run { batches, .. }) = self.runs.first_mut()
            && batches.first_sequence() < floor
        {
            self.count -= (floor - batches.first_sequence()) as usize;
            let before = batches.bytes();
            batches.drop_before(floor);
            self.bytes -= before - batches.bytes();
        }
    }

    /// How many of the first of these batches, which are of this lane, are stored.
    #[inline]
    pub fn count_stored(&self, batches: &[BatchRef]) -> usize {
        let mut rest = batches;
        while let Some(first) = rest.first()
            && let Ok(place) = self.find(first)
            && let run = &self.runs[place]
            && run.held.stored
        {
            let own = run.batches.starting_at(first.sequence);
            rest = &rest[own.zip(rest).take_while(|(a, b)| a == b).count()..];
        }
        batches.len() - rest.len()
    }

    /// The place of the first run that reaches this number.
    fn first_run_up_to(&self, sequence: u64) -> usize {
        let is_before = |run: &Run| run.batches.last_sequence() < sequence;
        match &self.runs[..] {
            // Most questions are about the latest batch, and a search would wait for memory.
            [.., earlier, last] if is_before(earlier) && !is_before(last) => self.runs.len() - 1,
            runs => runs.partition_point(is_before),
        }
    }

    /// The place of the run that has the batch, or else the place for a new one.
    #[inline]
    fn find(&self, batch: &BatchRef) -> Result<usize, usize> {
        if batch.sequence > self.ceiling {
            return Err(self.runs.len());
        }
        let mut place = self.first_run_up_to(batch.sequence);
        // An author that equivocates has several batches with one number.
        while let Some(run) = self.runs.get(place)
            && let Some(rival) = run.batches.starting_at(batch.sequence).next()
            && rival <= batch
        {
            if rival == batch {
                return Ok(place);
            }
            place += 1;
        }
        Err(place)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::core::Handle;

    const STORED: Held = Held {
        since: Time::ZERO,
        stored: true,
        from_author: true,
    };

    fn batch(sequence: u64, length: u32) -> BatchRef {
        let handle = Handle {
            length,
            ..Handle::default()
        };
        BatchRef {
            author: 0,
            sequence,
            handle,
        }
    }

    #[test]
    fn it_holds_what_a_set_would_whether_batches_come_in_runs_or_have_rivals() {
        let mut sent = Vec::new();
        for sequence in 0..60 {
            sent.push(BatchRun::after(sent.last(), batch(sequence, 1)));
        }
        for seed in 0..200 {
            let mut random = StdRng::seed_from_u64(seed);
            let has_rivals = seed % 2 == 0;
            let mut lane = Lane::default();
            let mut set = BTreeSet::new();
            for step in 0..40 {
                let sequence: u64 = step + random.random_range(0..12);
                let floor = lane.floor;
                match random.random_range(0..5) {
                    0 => lane.raise_floor(floor.max(sequence.saturating_sub(8))),
                    1 | 2 if !has_rivals => {
                        let mut run = sent[sequence as usize].clone();
                        for next in &sent[sequence as usize + 1..][..3] {
                            assert!(run.join(next));
                        }
                        set.extend(run.iter());
                        lane.hold_all(run, Time::ZERO);
                    }
                    _ => {
                        let length = if has_rivals {
                            random.random_range(1..4)
                        } else {
                            1
                        };
                        let new = batch(sequence, length);
                        assert_eq!(lane.hold(new, STORED), sequence >= floor && set.insert(new));
                    }
                }
                set.retain(|it: &BatchRef| it.sequence >= lane.floor);
                let all = Vec::from_iter(set.iter().copied());
                let bytes = all.iter().map(|it| u64::from(it.handle.length)).sum();
                assert_eq!((lane.count, lane.bytes), (all.len(), bytes));
                assert_eq!(lane.count_stored(&all), all.len());
                let later = all.iter().filter(|it| it.sequence >= sequence);
                assert!(lane.starting_at(sequence).map(|it| it.0).eq(later));
                let wanted = Vec::from_iter((sequence..sequence + 9).map(|it| batch(it, 1)));
                let present = wanted.iter().take_while(|it| set.contains(it));
                assert_eq!(lane.count_stored(&wanted), present.count());
            }
        }
    }
}
