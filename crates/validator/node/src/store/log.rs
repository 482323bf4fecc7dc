//! Batches and blocks, appended to segment files of which the oldest is deleted.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use quorumbench_consensus::{Key, Record};

use super::segment::{Segment, ShortKey};

/// The retention is split over this many segments.
const SEGMENTS: u64 = 16;

pub(super) struct Log {
    directory: PathBuf,
    retention: u64,
    current: Segment,
    /// Oldest first.
    closed: VecDeque<Segment>,
}

impl Log {
    pub fn open(directory: &Path, retention: u64) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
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
        self.current.append(short_key(key), record)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.current.sync()
    }

    /// A record that was damaged on disk counts as missing, and is fetched from a peer.
    pub fn get(&self, key: Key) -> io::Result<Option<Record>> {
        let short_key = short_key(key);
        let newest_first = std::iter::once(&self.current).chain(self.closed.iter().rev());
        for segment in newest_first {
            if let Some(offset) = segment.offset_of(&short_key) {
                let record = segment.read(offset)?;
                return Ok(record.filter(|record| record.key() == key));
            }
        }
        Ok(None)
    }

    fn start_next_segment(&mut self, durable: bool) -> io::Result<()> {
        let next = Segment::open(&self.directory, self.current.number + 1)?;
        if durable {
            self.sync()?;
            File::open(&self.directory)?.sync_all()?;
        }
        let full = std::mem::replace(&mut self.current, next);
        self.closed.push_back(full);
        // Leaves room for the new segment to fill.
        let max_weight = self.retention - self.retention / SEGMENTS;
        while self.closed_weight() > max_weight
            && let Some(oldest) = self.closed.pop_front()
        {
            fs::remove_file(self.directory.join(oldest.number.to_string()))?;
        }
        Ok(())
    }

    fn closed_weight(&self) -> u64 {
        self.closed.iter().map(|segment| segment.weight).sum()
    }
}

fn short_key(key: Key) -> ShortKey {
    let digest = key.digest();
    std::array::from_fn(|position| digest.0[position])
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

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
            let mut log = Log::open(directory.path(), 1_000_000).unwrap();
            for sequence in first..first + 150 {
                append(&mut log, sequence);
            }
        }
        let log = Log::open(directory.path(), 1_000_000).unwrap();
        assert!((365..450).all(|sequence| has(&log, sequence)));
        assert!(!has(&log, 340));
        let files = fs::read_dir(directory.path()).unwrap();
        let sizes = files.map(|file| file.unwrap().metadata().unwrap().len());
        assert!(sizes.sum::<u64>() <= 1_000_000);
    }

    #[test]
    fn an_unfinished_or_damaged_record_is_missing_and_spares_the_rest() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log::open(directory.path(), 1 << 30).unwrap();
        for sequence in 0..3 {
            append(&mut log, sequence);
        }
        let file = File::options()
            .write(true)
            .open(directory.path().join("0"))
            .unwrap();
        file.write_all_at(b"damage", 5_000).unwrap();
        file.set_len(25_000).unwrap();
        let mut log = Log::open(directory.path(), 1 << 30).unwrap();
        append(&mut log, 3);
        assert_eq!(
            [0, 1, 2, 3].map(|sequence| has(&log, sequence)),
            [false, true, false, true]
        );
    }
}
