//! What stands before each record in a segment.

/// The short key, and four bytes each for the two lengths and the two checksums.
pub(super) const HEADER_BYTES: usize = 32;
/// Stands for the length of a body that is absent, which is not the same as empty.
const NO_BODY: u32 = u32::MAX;

/// Half of a key's digest. A load checks the whole key against the content.
pub(super) type ShortKey = [u8; 16];

pub(super) struct Header {
    pub key: ShortKey,
    pub head_bytes: usize,
    pub body_bytes: Option<usize>,
    /// A body needs none, since its digest is part of its record's key.
    pub head_checksum: u32,
}

impl Header {
    pub fn encode(&self, segment: u64) -> [u8; HEADER_BYTES] {
        let body_bytes = self.body_bytes.map_or(NO_BODY, |bytes| bytes as u32);
        let words = [self.head_bytes as u32, body_bytes, self.head_checksum];
        let mut bytes = [0; HEADER_BYTES];
        bytes[..16].copy_from_slice(&self.key);
        bytes[16..28].copy_from_slice(words.map(u32::to_be_bytes).as_flattened());
        let checksum = checksum(segment, &bytes[..28]);
        bytes[28..].copy_from_slice(&checksum.to_be_bytes());
        bytes
    }

    /// `None` for whatever was not written as a header of this segment.
    pub fn decode(bytes: &[u8; HEADER_BYTES], segment: u64) -> Option<Self> {
        let (key, rest) = bytes.split_first_chunk()?;
        let words: [[u8; 4]; 4] = rest.as_chunks().0.try_into().ok()?;
        let [head_bytes, body_bytes, head_checksum, stored] = words.map(u32::from_be_bytes);
        let is_ours = head_bytes > 0 && stored == checksum(segment, &bytes[..28]);
        is_ours.then(|| Self {
            key: *key,
            head_bytes: head_bytes as usize,
            body_bytes: (body_bytes != NO_BODY).then_some(body_bytes as usize),
            head_checksum,
        })
    }

    /// Of the header, the head and the body together.
    pub fn record_bytes(&self) -> u64 {
        (HEADER_BYTES + self.head_bytes + self.body_bytes.unwrap_or(0)) as u64
    }
}

/// Covers the segment's number, so that the headers of a file's earlier use do not pass.
fn checksum(segment: u64, fields: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&segment.to_be_bytes());
    hasher.update(fields);
    hasher.finalize()
}
