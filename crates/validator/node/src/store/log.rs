//! Batches and blocks, appended to segment files of which the oldest is deleted.

use std::{
    collections::{HashMap, VecDeque},
    fs::{self, File},
    io::{self, IoSlice, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use quorumbench_consensus::{Key, MIN_RECORD_WEIGHT, Record, Wire};
use quorumbench_transport::Body;

use crate::payload;

const SEGMENTS: u64 = 16;
/// The name, and the lengths of the head and the body.
const HEADER_BYTES: usize = 24;
const WRITE_BACK_BYTES: u64 = 2 << 20;
const NO_BODY: u32 = u32::MAX;

/// Half of a key's digest. A load checks the whole key against the content.
type Name = [u8; 16];

pub(super) struct Log {
    directory: PathBuf,
    retention: u64,
    current: Segment,
    /// Oldest first.
    closed: VecDeque<Segment>,
}

struct Segment {
    number: u64,
    file: File,
    length: u64,
    weight: u64,
    index: HashMap<Name, u64>,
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
            let next = Segment::open(&self.directory, self.current.number + 1)?;
            if durable {
                self.sync()?;
                File::open(&self.directory)?.sync_all()?;
            }
            self.closed
                .push_back(std::mem::replace(&mut self.current, next));
            // Leaves room for the new segment to fill.
            while self
                .closed
                .iter()
                .map(|segment| segment.weight)
                .sum::<u64>()
                > self.retention - self.retention / SEGMENTS
                && let Some(oldest) = self.closed.pop_front()
            {
                fs::remove_file(self.directory.join(oldest.number.to_string()))?;
            }
        }
        self.current.append(
            name(key),
            &record.head(),
            record.payload().map(|payload| &payload.bytes[..]),
        )
    }

    pub fn sync(&self) -> io::Result<()> {
        self.current.file.sync_data()
    }

    /// A record that was damaged on disk counts as missing, and is fetched from a peer.
    pub fn get(&self, key: Key) -> io::Result<Option<Record>> {
        let name = name(key);
        let mut newest_first = std::iter::once(&self.current).chain(self.closed.iter().rev());
        let found = newest_first.find_map(|segment| Some((segment, *segment.index.get(&name)?)));
        let Some((segment, offset)) = found else {
            return Ok(None);
        };
        Ok(segment.read(offset)?.filter(|record| record.key() == key))
    }
}

fn name(key: Key) -> Name {
    let digest = key.digest();
    std::array::from_fn(|position| digest.0[position])
}

impl Segment {
    /// Cuts off a record that a crash left unfinished.
    fn open(directory: &Path, number: u64) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(directory.join(number.to_string()))?;
        let size = file.metadata()?.len();
        let mut segment = Self {
            number,
            file,
            length: 0,
            weight: 0,
            index: HashMap::new(),
        };
        while let Some((name, head, body)) = segment.header(segment.length, size)? {
            segment.note(name, HEADER_BYTES + head + body.unwrap_or(0));
        }
        if segment.length < size {
            segment.file.set_len(segment.length)?;
        }
        Ok(segment)
    }

    /// The name and the lengths of the record at `offset`, if it ends by `end`.
    fn header(&self, offset: u64, end: u64) -> io::Result<Option<(Name, usize, Option<usize>)>> {
        let Some(room) = (end - offset).checked_sub(HEADER_BYTES as u64) else {
            return Ok(None);
        };
        let mut header = [0; HEADER_BYTES];
        self.file.read_exact_at(&mut header, offset)?;
        let [name @ .., h0, h1, h2, h3, b0, b1, b2, b3] = header;
        let head = u32::from_be_bytes([h0, h1, h2, h3]) as usize;
        let body = Some(u32::from_be_bytes([b0, b1, b2, b3]))
            .filter(|length| *length != NO_BODY)
            .map(|length| length as usize);
        Ok((head > 0 && (head + body.unwrap_or(0)) as u64 <= room).then_some((name, head, body)))
    }

    fn note(&mut self, name: Name, bytes: usize) {
        self.index.insert(name, self.length);
        self.length += bytes as u64;
        self.weight += MIN_RECORD_WEIGHT.max(bytes as u64);
    }

    fn append(&mut self, name: Name, head: &[u8], body: Option<&[u8]>) -> io::Result<()> {
        let lengths = [
            head.len() as u32,
            body.map_or(NO_BODY, |body| body.len() as u32),
        ]
        .map(u32::to_be_bytes);
        let mut parts = [
            &name,
            lengths.as_flattened(),
            head,
            body.unwrap_or_default(),
        ]
        .map(IoSlice::new);
        let bytes = parts.iter().map(|part| part.len()).sum();
        let mut rest = parts.as_mut_slice();
        while !rest.is_empty() {
            let written = self.file.write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
        }
        self.note(name, bytes);
        if self.length % WRITE_BACK_BYTES < bytes as u64 {
            self.start_write_back();
        }
        Ok(())
    }

    /// Left alone, the kernel writes gigabytes at once, and a vote's sync waits behind them for a second.
    fn start_write_back(&self) {
        let _ = nix::fcntl::posix_fadvise(
            &self.file,
            0,
            0,
            nix::fcntl::PosixFadviseAdvice::POSIX_FADV_DONTNEED,
        );
    }

    fn read(&self, offset: u64) -> io::Result<Option<Record>> {
        let Some((_, head, body)) = self.header(offset, self.length)? else {
            return Ok(None);
        };
        let mut bytes = vec![0; head + body.unwrap_or(0)];
        self.file
            .read_exact_at(&mut bytes, offset + HEADER_BYTES as u64)?;
        let bytes = Bytes::from(bytes);
        Ok(Record::decode(
            &bytes[..head],
            body.map(|_| payload::from_body(Body::new(bytes.slice(head..)))),
        ))
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_consensus::Batch;

    use super::*;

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
            (first..first + 150).for_each(|sequence| append(&mut log, sequence));
        }
        let log = Log::open(directory.path(), 1_000_000).unwrap();
        assert!((365..450).all(|sequence| has(&log, sequence)));
        assert!(!has(&log, 340));
        let files = fs::read_dir(directory.path()).unwrap();
        assert!(
            files
                .map(|file| file.unwrap().metadata().unwrap().len())
                .sum::<u64>()
                <= 1_000_000
        );
    }

    #[test]
    fn an_unfinished_or_damaged_record_is_missing_and_spares_the_rest() {
        let directory = tempfile::tempdir().unwrap();
        let mut log = Log::open(directory.path(), 1 << 30).unwrap();
        (0..3).for_each(|sequence| append(&mut log, sequence));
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
