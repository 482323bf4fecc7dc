//! One file of the log. Each record is a header, its encoded head, and its payload if it has one.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, IoSlice, Write},
    os::unix::fs::FileExt,
    path::Path,
};

use bytes::Bytes;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use quorumbench_consensus::{MIN_RECORD_WEIGHT, Record, Wire};
use quorumbench_transport::Body;

use crate::payload;

/// The short key, and four bytes each for the lengths of the head and the body.
const HEADER_BYTES: usize = 24;
/// Stands in a header for the length of a body that is absent, which is not the same as empty.
const NO_BODY: u32 = u32::MAX;
const WRITE_BACK_BYTES: u64 = 2 << 20;

/// Half of a key's digest. A load checks the whole key against the content.
pub(super) type ShortKey = [u8; 16];

pub(super) struct Segment {
    /// Also the name of its file.
    pub number: u64,
    /// What its records count for towards the retention.
    pub weight: u64,
    file: File,
    length: u64,
    offsets: HashMap<ShortKey, u64>,
}

struct Header {
    key: ShortKey,
    head_bytes: usize,
    body_bytes: Option<usize>,
}

impl Header {
    fn decode(bytes: [u8; HEADER_BYTES]) -> Self {
        let [key @ .., h0, h1, h2, h3, b0, b1, b2, b3] = bytes;
        let head_bytes = u32::from_be_bytes([h0, h1, h2, h3]);
        let body_bytes = u32::from_be_bytes([b0, b1, b2, b3]);
        Self {
            key,
            head_bytes: head_bytes as usize,
            body_bytes: (body_bytes != NO_BODY).then_some(body_bytes as usize),
        }
    }

    fn content_bytes(&self) -> usize {
        self.head_bytes + self.body_bytes.unwrap_or(0)
    }
}

impl Segment {
    /// Cuts off a record that a crash left unfinished.
    pub fn open(directory: &Path, number: u64) -> io::Result<Self> {
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(directory.join(number.to_string()))?;
        let size = file.metadata()?.len();
        let mut segment = Self {
            number,
            weight: 0,
            file,
            length: 0,
            offsets: HashMap::new(),
        };
        while let Some(header) = segment.read_header(segment.length, size)? {
            segment.add_to_index(header.key, HEADER_BYTES + header.content_bytes());
        }
        if segment.length < size {
            segment.file.set_len(segment.length)?;
        }
        Ok(segment)
    }

    pub fn append(&mut self, key: ShortKey, record: &Record) -> io::Result<()> {
        let head = record.head();
        let body = record.payload().map(|payload| &payload.bytes[..]);
        let head_length = (head.len() as u32).to_be_bytes();
        let body_length = body.map_or(NO_BODY, |body| body.len() as u32).to_be_bytes();
        let mut parts = [
            IoSlice::new(&key),
            IoSlice::new(&head_length),
            IoSlice::new(&body_length),
            IoSlice::new(&head),
            IoSlice::new(body.unwrap_or_default()),
        ];
        let bytes: usize = parts.iter().map(|part| part.len()).sum();
        let mut rest = parts.as_mut_slice();
        while !rest.is_empty() {
            let written = self.file.write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
        }
        self.add_to_index(key, bytes);
        let has_crossed_a_multiple = self.length % WRITE_BACK_BYTES < bytes as u64;
        if has_crossed_a_multiple {
            self.start_write_back();
        }
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    pub fn offset_of(&self, key: &ShortKey) -> Option<u64> {
        self.offsets.get(key).copied()
    }

    pub fn read(&self, offset: u64) -> io::Result<Option<Record>> {
        let Some(header) = self.read_header(offset, self.length)? else {
            return Ok(None);
        };
        let mut content = vec![0; header.content_bytes()];
        self.file
            .read_exact_at(&mut content, offset + HEADER_BYTES as u64)?;
        let content = Bytes::from(content);
        let head = &content[..header.head_bytes];
        let body = header
            .body_bytes
            .map(|_| Body::new(content.slice(header.head_bytes..)));
        Ok(Record::decode(head, body.map(payload::from_body)))
    }

    /// `None` unless a whole record lies between `offset` and `end`.
    fn read_header(&self, offset: u64, end: u64) -> io::Result<Option<Header>> {
        let Some(space) = (end - offset).checked_sub(HEADER_BYTES as u64) else {
            return Ok(None);
        };
        let mut bytes = [0; HEADER_BYTES];
        self.file.read_exact_at(&mut bytes, offset)?;
        let header = Header::decode(bytes);
        let is_whole = header.head_bytes > 0 && header.content_bytes() as u64 <= space;
        Ok(is_whole.then_some(header))
    }

    /// For the record that starts at `self.length`.
    fn add_to_index(&mut self, key: ShortKey, bytes: usize) {
        self.offsets.insert(key, self.length);
        self.length += bytes as u64;
        self.weight += MIN_RECORD_WEIGHT.max(bytes as u64);
    }

    /// Left alone, the kernel writes gigabytes at once, and a vote's sync waits behind them for a
    /// second.
    fn start_write_back(&self) {
        _ = posix_fadvise(&self.file, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
    }
}
