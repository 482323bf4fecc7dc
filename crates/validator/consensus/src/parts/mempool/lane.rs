//! One author's batches that wait for a commit.

use std::sync::Arc;

use quorumbench_spec::limits::MEMPOOL_BATCHES;
use smallvec::SmallVec;

use crate::core::{BatchRef, BatchRun, Time};

/// Every batch of every author passes through here, nearly always in order, so a lookup seldom
/// searches.
#[derive(Default)]
pub(super) struct Lane {
    /// In the order of their first batches. They are inline, since a block visits every lane.
    runs: SmallVec<[Run; 6]>,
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

/// Batches with consecutive numbers that came together. Only the simulator brings more than one.
struct Run {
    batches: BatchRun,
    /// The number of the first, which spares a search a look at the list.
    sequence: u64,
    bytes: u64,
    held: Held,
}

#[derive(Clone, Copy)]
pub(super) struct Held {
    pub since: Time,
    pub stored: bool,
    pub from_author: bool,
}

impl Run {
    fn last_sequence(&self) -> u64 {
        self.sequence + (self.batches.len() as u64 - 1)
    }

    fn has(&self, batch: &BatchRef) -> bool {
        let place = batch.sequence.wrapping_sub(self.sequence) as usize;
        self.batches.get(place) == Some(batch)
    }
}

fn bytes(batches: &[BatchRef]) -> u64 {
    batches.iter().map(|it| u64::from(it.handle.length)).sum()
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
            .flat_map(|run| run.batches.iter().map(|batch| (batch, &run.held)))
            .skip_while(move |(batch, _)| batch.sequence < sequence)
    }

    /// Returns whether the batch is new.
    pub fn hold(&mut self, batch: BatchRef, held: Held) -> bool {
        if batch.sequence < self.floor {
            return false;
        }
        let Err(place) = self.find(&batch) else {
            return false;
        };
        self.insert(place, BatchRun::new(Arc::new([batch]), 0..1), held);
        true
    }

    /// For batches of a correct author, with consecutive numbers.
    pub fn hold_all(&mut self, batches: BatchRun, held: Held) {
        if batches[0].sequence > self.ceiling && batches[0].sequence >= self.floor {
            return self.insert(self.runs.len(), batches, held);
        }
        for batch in batches.iter() {
            self.hold(*batch, held);
        }
    }

    fn insert(&mut self, place: usize, batches: BatchRun, held: Held) {
        let run = Run {
            sequence: batches[0].sequence,
            bytes: bytes(&batches),
            batches,
            held,
        };
        self.count += run.batches.len();
        self.bytes += run.bytes;
        self.ceiling = self.ceiling.max(run.last_sequence());
        self.runs.insert(place, run);
    }

    pub fn raise_floor(&mut self, floor: u64) {
        self.floor = floor;
        let passed = self.first_run_up_to(floor);
        for run in self.runs.drain(..passed) {
            self.count -= run.batches.len();
            self.bytes -= run.bytes;
        }
        if let Some(run) = self.runs.first_mut().filter(|run| run.sequence < floor) {
            let passed = (floor - run.sequence) as usize;
            let bytes = bytes(&run.batches[..passed]);
            self.count -= passed;
            self.bytes -= bytes;
            run.bytes -= bytes;
            run.batches.drop_first(passed);
            run.sequence = floor;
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
            let own = &run.batches[(first.sequence - run.sequence) as usize..];
            rest = &rest[own.iter().zip(rest).take_while(|(a, b)| a == b).count()..];
        }
        batches.len() - rest.len()
    }

    /// The place of the first run that reaches this number.
    fn first_run_up_to(&self, sequence: u64) -> usize {
        let is_before = |run: &Run| run.last_sequence() < sequence;
        if self.runs.spilled() {
            return self.runs.partition_point(is_before);
        }
        // A count waits for memory once, and a binary search at each of its steps.
        self.runs.iter().filter(|run| is_before(run)).count()
    }

    /// The place of the run that has the batch, or else the place for a new one.
    #[inline]
    fn find(&self, batch: &BatchRef) -> Result<usize, usize> {
        if batch.sequence > self.ceiling {
            return Err(self.runs.len());
        }
        let mut place = self.first_run_up_to(batch.sequence);
        // An author that equivocates has several batches with one number.
        while let Some(run) = self
            .runs
            .get(place)
            .filter(|run| run.sequence <= batch.sequence)
        {
            if run.has(batch) {
                return Ok(place);
            }
            if run.batches[0] > *batch {
                break;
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
                        let list =
                            Arc::<[_]>::from_iter((sequence..sequence + 6).map(|it| batch(it, 1)));
                        set.extend(&list[1..5]);
                        lane.hold_all(BatchRun::new(list, 1..5), STORED);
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
                assert_eq!((lane.count, lane.bytes), (all.len(), bytes(&all)));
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
