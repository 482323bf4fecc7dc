//! One file of the log. Each record is a header, its encoded head, and its payload if it has one.
//!
//! A file is written over when it is used again, so its records end at the first bad header, and
//! not where the file does.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, IoSlice},
    os::unix::fs::FileExt,
    path::Path,
};

use bytes::Bytes;
use nix::{
    fcntl::{PosixFadviseAdvice, posix_fadvise},
    sys::uio::pwritev,
};
use quorumbench_consensus::{Key, MIN_RECORD_WEIGHT, Record, Wire};
use quorumbench_transport::Body;

use super::header::{HEADER_BYTES, Header, ShortKey};
use crate::payload;

const WRITE_BACK_BYTES: u64 = 2 << 20;
const DISK_BLOCK_BYTES: u64 = 4 << 10;

pub(super) struct Segment {
    /// Also the name of its file.
    pub number: u64,
    /// What its records count for towards the retention.
    pub weight: u64,
    file: File,
    /// Where its records end.
    length: u64,
    offsets: HashMap<ShortKey, u64>,
}

impl Segment {
    /// Leaves out a record that a crash left unfinished.
    pub fn open(directory: &Path, number: u64) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(directory.join(number.to_string()))?;
        let size = file.metadata()?.len();
        let mut segment = Self::empty(file, number);
        let mut next = segment.read_header(0, size)?;
        while let Some(header) = next {
            next = segment.read_header(segment.length + header.record_bytes(), size)?;
            let is_last = next.is_none();
            if is_last && segment.read(segment.length, &header)?.is_none() {
                break;
            }
            segment.add_to_index(&header);
        }
        Ok(segment)
    }

    /// Makes its file that of a new segment. Writing over a file costs far less than filling a new one.
    pub fn reuse(self, directory: &Path, number: u64) -> io::Result<Self> {
        let [old, new] = [self.number, number].map(|it| directory.join(it.to_string()));
        fs::rename(old, new)?;
        Ok(Self::empty(self.file, number))
    }

    fn empty(file: File, number: u64) -> Self {
        Self {
            number,
            weight: 0,
            file,
            length: 0,
            offsets: HashMap::new(),
        }
    }

    pub fn append(&mut self, key: Key, record: &Record) -> io::Result<()> {
        let head = record.head();
        let body = record.payload().map(|payload| &payload.bytes[..]);
        let header = Header {
            key: short_key(key),
            head_bytes: head.len(),
            body_bytes: body.map(<[u8]>::len),
            head_checksum: crc32fast::hash(&head),
        };
        let start = self.length;
        let end = start + header.record_bytes();
        self.write(&mut [
            IoSlice::new(&header.encode(self.number)),
            IoSlice::new(&head),
            IoSlice::new(body.unwrap_or_default()),
            IoSlice::new(padding(start, end)),
        ])?;
        self.add_to_index(&header);
        if start / WRITE_BACK_BYTES < end / WRITE_BACK_BYTES {
            self.start_write_back();
        }
        Ok(())
    }

    /// Frees what an earlier use of the file has left behind the records.
    pub fn close(&self) -> io::Result<()> {
        self.file.set_len(self.length)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// `None` also for a record that was damaged.
    pub fn get(&self, key: &ShortKey) -> io::Result<Option<Record>> {
        let Some(&offset) = self.offsets.get(key) else {
            return Ok(None);
        };
        match self.read_header(offset, self.length)? {
            Some(header) => self.read(offset, &header),
            None => Ok(None),
        }
    }

    /// Writes at the end of the records.
    fn write(&self, mut parts: &mut [IoSlice]) -> io::Result<()> {
        let mut offset = self.length;
        while !parts.is_empty() {
            let written = pwritev(&self.file, parts, offset as i64)?;
            IoSlice::advance_slices(&mut parts, written);
            offset += written as u64;
        }
        Ok(())
    }

    /// `None` unless the content is what the header at `offset` says.
    fn read(&self, offset: u64, header: &Header) -> io::Result<Option<Record>> {
        let mut content = vec![0; header.record_bytes() as usize - HEADER_BYTES];
        self.file
            .read_exact_at(&mut content, offset + HEADER_BYTES as u64)?;
        let content = Bytes::from(content);
        let head = &content[..header.head_bytes];
        if crc32fast::hash(head) != header.head_checksum {
            return Ok(None);
        }
        let body = header
            .body_bytes
            .map(|_| Body::new(content.slice(header.head_bytes..)));
        let record = Record::decode(head, body.map(payload::from_body));
        Ok(record.filter(|record| short_key(record.key()) == header.key))
    }

    /// `None` unless a record starts at `offset`, and ends by `end`.
    fn read_header(&self, offset: u64, end: u64) -> io::Result<Option<Header>> {
        if offset + HEADER_BYTES as u64 > end {
            return Ok(None);
        }
        let mut bytes = [0; HEADER_BYTES];
        self.file.read_exact_at(&mut bytes, offset)?;
        let header = Header::decode(&bytes, self.number);
        Ok(header.filter(|header| offset + header.record_bytes() <= end))
    }

    /// For the record that starts at `self.length`.
    fn add_to_index(&mut self, header: &Header) {
        self.offsets.insert(header.key, self.length);
        self.length += header.record_bytes();
        self.weight += MIN_RECORD_WEIGHT.max(header.record_bytes());
    }

    /// Left alone, the kernel writes gigabytes at once, and a vote's sync waits behind them for a
    /// second. The block that the next record starts in stays in memory.
    fn start_write_back(&self) {
        let whole_blocks = self.length - self.length % DISK_BLOCK_BYTES;
        let advice = PosixFadviseAdvice::POSIX_FADV_DONTNEED;
        _ = posix_fadvise(&self.file, 0, whole_blocks as i64, advice);
    }
}

/// Zeros up to the end of a block that a write enters. To change only a part of a used block, the
/// kernel would first read it from the disk.
fn padding(start: u64, end: u64) -> &'static [u8] {
    static ZEROS: [u8; DISK_BLOCK_BYTES as usize] = [0; _];
    let block_end = end.next_multiple_of(DISK_BLOCK_BYTES);
    if start.next_multiple_of(DISK_BLOCK_BYTES) == block_end {
        return &[];
    }
    &ZEROS[..(block_end - end) as usize]
}

pub(super) fn short_key(key: Key) -> ShortKey {
    let digest = key.digest();
    std::array::from_fn(|position| digest.0[position])
}
