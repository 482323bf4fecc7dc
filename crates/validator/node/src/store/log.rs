//! Batches and blocks, appended to segment files of which the oldest is written over.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use quorumbench_consensus::{Key, Record};

use super::{
    reserve::reserve,
    segment::{Segment, short_key},
};

/// The retention is split over this many segments.
const SEGMENTS: u64 = 16;

pub(super) struct Log {
    directory: PathBuf,
    retention: u64,
    current: Segment,
    /// Oldest first. Those that were reserved and are still empty come before the others.
    closed: VecDeque<Segment>,
}

impl Log {
    /// A new log makes ready for `expected_bytes`, as far as the retention holds them.
    pub fn open(directory: &Path, retention: u64, expected_bytes: u64) -> io::Result<Self> {
        if !directory.exists() {
            fs::create_dir_all(directory)?;
            reserve(directory, first_segments(retention, expected_bytes))?;
        }
        let names = fs::read_dir(directory)?
            .map(|entry| Ok(entry?.file_name()))
            .collect::<io::Result<Vec<_>>>()?;
        let mut numbers: Vec<u64> = names
            .iter()
            .filter_map(|name| name.to_str()?.parse().ok())
            .collect();
        numbers.sort_unstable();
        let last = numbers.pop().unwrap_or(0);
        let closed = numbers
            .iter()
            .map(|number| Segment::open(directory, *number))
            .collect::<io::Result<_>>()?;
        Ok(Self {
            directory: directory.into(),
            retention,
            current: Segment::open(directory, last)?,
            closed,
        })
    }

    /// With `durable`, a later [`Self::sync`] covers this record even if its segment is closed by then.
    pub fn append(&mut self, key: Key, record: &Record, durable: bool) -> io::Result<()> {
        if self.current.weight >= self.retention / SEGMENTS {
            self.start_next_segment(durable)?;
        }
        self.current.append(key, record)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.current.sync()
    }

    /// A record that was damaged on disk counts as missing, and is fetched from a peer.
    pub fn get(&self, key: Key) -> io::Result<Option<Record>> {
        let short_key = short_key(key);
        let newest_first = std::iter::once(&self.current).chain(self.closed.iter().rev());
        for segment in newest_first {
            if let Some(record) = segment.get(&short_key)?
                && record.key() == key
            {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn start_next_segment(&mut self, durable: bool) -> io::Result<()> {
        self.current.close()?;
        let number = self.current.number + 1;
        let next = match self.take_spare()? {
            Some(spare) => spare.reuse(&self.directory, number)?,
            None => Segment::open(&self.directory, number)?,
        };
        if durable {
            self.sync()?;
            File::open(&self.directory)?.sync_all()?;
        }
        let full = std::mem::replace(&mut self.current, next);
        self.closed.push_back(full);
        Ok(())
    }

    /// Drops the oldest segments until the retention has room for another. Gives one of those, or
    /// else one that was reserved.
    fn take_spare(&mut self) -> io::Result<Option<Segment>> {
        let max_weight = self.retention - self.retention / SEGMENTS;
        let mut spare = None;
        while self.closed_weight() + self.current.weight > max_weight
            && let Some(oldest) = self.closed.pop_front()
        {
            if let Some(surplus) = spare.replace(oldest) {
                fs::remove_file(self.directory.join(surplus.number.to_string()))?;
            }
        }
        if spare.is_none() && self.closed.front().is_some_and(|it| it.weight == 0) {
            spare = self.closed.pop_front();
        }
        Ok(spare)
    }

    /// A reserved segment takes its share of the retention although it is empty.
    fn closed_weight(&self) -> u64 {
        let weight = |segment: &Segment| match segment.weight {
            0 => self.retention / SEGMENTS,
            weight => weight,
        };
        self.closed.iter().map(weight).sum()
    }
}

/// The numbers and lengths of the segments that the first `bytes` go to, in the order of their use.
fn first_segments(retention: u64, bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    let each = retention / SEGMENTS;
    // A segment's last record runs over its share, so the retention holds one segment fewer.
    let count = bytes.div_ceil(each).min(SEGMENTS - 1);
    // The one with the highest number is the current one.
    let numbers = std::iter::once(SEGMENTS).chain(0..);
    let lengths = (0..count).map(move |place| each.min(bytes - place * each));
    numbers.zip(lengths)
}

#[cfg(test)]
mod tests {
    use std::{
        collections::BTreeSet,
        os::unix::fs::{FileExt, MetadataExt},
    };

    use quorumbench_consensus::Batch;
    use quorumbench_transport::Body;

    use super::*;
    use crate::payload;

    fn batch(sequence: u64) -> Record {
        let payload = payload::from_body(Body::new(vec![sequence as u8; 10_000].into()));
        Record::Batch(Batch {
            author: 0,
            sequence,
            payload,
        })
    }

    fn append(log: &mut Log, sequence: u64) {
        log.append(batch(sequence).key(), &batch(sequence), false)
            .unwrap();
    }

    fn has(log: &Log, sequence: u64) -> bool {
        log.get(batch(sequence).key())
            .unwrap()
            .is_some_and(|record| record == batch(sequence))
    }

    #[test]
    fn keeps_the_newest_records_within_the_retention_across_restarts() {
        let directory = tempfile::tempdir().unwrap();
        for first in [0, 150, 300] {
            let mut log = Log::open(directory.path(), 1_000_000, 0).unwrap();
            for sequence in first..first + 150 {
                append(&mut log, sequence);
            }
        }
        let log = Log::open(directory.path(), 1_000_000, 0).unwrap();
        assert!((365..450).all(|sequence| has(&log, sequence)));
        assert!(!has(&log, 340));
        let files = fs::read_dir(directory.path()).unwrap();
        let sizes = files.map(|file| file.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 1_000_000);
    }

    #[test]
    fn an_unfinished_or_damaged_record_is_missing_and_spares_the_rest() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log::open(directory.path(), 1 << 30, 0).unwrap();
        for sequence in 0..3 {
            append(&mut log, sequence);
        }
        let file = File::options()
            .write(true)
            .open(directory.path().join("0"))
            .unwrap();
        file.write_all_at(b"damage", 5_000).unwrap();
        file.set_len(25_000).unwrap();
        let mut log = Log::open(directory.path(), 1 << 30, 0).unwrap();
        append(&mut log, 3);
        assert_eq!(
            [0, 1, 2, 3].map(|sequence| has(&log, sequence)),
            [false, true, false, true]
        );
    }

    fn files(directory: &Path) -> Vec<fs::Metadata> {
        let entries = fs::read_dir(directory).unwrap();
        entries.map(|it| it.unwrap().metadata().unwrap()).collect()
    }

    #[test]
    fn a_file_that_is_used_again_shows_none_of_its_earlier_records_after_a_restart() {
        let directory = tempfile::tempdir().unwrap();
        let open = || Log::open(directory.path(), 1_000_000, 0).unwrap();
        let mut log = open();
        // Records of one length lie exactly over those before them.
        for sequence in 128..400 {
            append(&mut log, sequence);
            let kept = |log: &Log| (log.current.weight, log.closed_weight());
            let before = kept(&log);
            log = open();
            assert_eq!(kept(&log), before);
            assert!(has(&log, sequence));
        }
        assert!(log.current.number > 2 * SEGMENTS);
    }

    #[test]
    fn a_write_that_broke_off_over_earlier_records_is_written_anew() {
        let directory = tempfile::tempdir().unwrap();
        let open = || Log::open(directory.path(), 1_000_000, 0).unwrap();
        let mut log = open();
        for sequence in 0..199 {
            append(&mut log, sequence);
        }
        let path = directory.path().join(log.current.number.to_string());
        let end = log.current.weight as usize;
        let before = fs::read(&path).unwrap();
        append(&mut log, 199);
        let whole = fs::read(&path).unwrap();
        assert_eq!(whole.len(), before.len(), "the file was used before");
        for written in [10, 32, 40, 5_000, 10_000] {
            let torn = [&whole[..end + written], &before[end + written..]].concat();
            fs::write(&path, torn).unwrap();
            let mut log = open();
            assert_eq!(log.current.weight as usize, end);
            assert!(has(&log, 198) && !has(&log, 199));
            append(&mut log, 200);
            assert!(has(&open(), 200));
        }
    }

    #[test]
    fn a_log_in_memory_claims_what_it_expects_at_once_and_then_needs_no_new_file() {
        let memory = tempfile::tempdir_in("/dev/shm").unwrap();
        let bytes = |directory: &Path| files(directory).iter().map(|it| it.len()).sum::<u64>();
        let light = memory.path().join("light");
        Log::open(&light, 1_000_000, 100_000).unwrap();
        assert_eq!(bytes(&light), 100_000);

        let heavy = memory.path().join("heavy");
        let inodes = || BTreeSet::from_iter(files(&heavy).iter().map(|it| it.ino()));
        Log::open(&heavy, 1_000_000, u64::MAX).unwrap();
        let reserved = inodes();
        assert!(bytes(&heavy) > 900_000);
        for first in (0..300).step_by(30) {
            let mut log = Log::open(&heavy, 1_000_000, u64::MAX).unwrap();
            for sequence in first..first + 30 {
                append(&mut log, sequence);
            }
            let newest = first.saturating_sub(55)..first + 30;
            assert!(newest.into_iter().all(|sequence| has(&log, sequence)));
            assert!(inodes().is_subset(&reserved) && bytes(&heavy) <= 1_000_000);
        }
    }
}
