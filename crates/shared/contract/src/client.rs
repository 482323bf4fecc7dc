//! The binary protocol on a validator's client port.

use std::ops::Range;

/// The first bytes on a client connection.
pub const CLIENT_MAGIC: [u8; 4] = *b"QBC1";
/// The first bytes of a client that wants the times of each batch too.
pub const STAGES_MAGIC: [u8; 4] = *b"QBS1";

/// Tells clients which of the transactions given to this validator one commit holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Rises from notice to notice, also across a restart.
    pub number: u64,
    pub ids: Vec<Range<u64>>,
}

impl Notice {
    pub fn encode(&self, output: &mut Vec<u8>) {
        output.extend(self.number.to_be_bytes());
        output.extend((self.ids.len() as u32).to_be_bytes());
        for ids in &self.ids {
            output.extend(ids.start.to_be_bytes());
            output.extend(ids.end.wrapping_sub(ids.start).to_be_bytes());
        }
    }

    /// The first notice in `input` and its length, once all of it is there.
    pub fn decode(input: &[u8]) -> Option<(Self, usize)> {
        let (number, rest) = input.split_first_chunk()?;
        let (count, rest) = rest.split_first_chunk()?;
        // The number and the count take 12 bytes. Each range takes 16: its first id and its length.
        let length = (u32::from_be_bytes(*count) as usize).checked_mul(16)?;
        let (words, _) = rest.get(..length)?.as_chunks();
        let ids = words.chunks(2).map(|pair| {
            let first = u64::from_be_bytes(pair[0]);
            first..first.saturating_add(u64::from_be_bytes(pair[1]))
        });
        let notice = Self {
            number: u64::from_be_bytes(*number),
            ids: ids.collect(),
        };
        Some((notice, 12 + length))
    }
}

/// What a client sends first: it asks for every notice numbered above `after`.
pub fn client_hello(token: &str, after: u64) -> Vec<u8> {
    hello(CLIENT_MAGIC, token, after)
}

/// The same, for a validator with the capability [`crate::STAGES`]. It answers with a reading of its
/// clock, and follows each notice with [`crate::BatchTimes`].
pub fn stages_hello(token: &str, after: u64) -> Vec<u8> {
    hello(STAGES_MAGIC, token, after)
}

fn hello(magic: [u8; 4], token: &str, after: u64) -> Vec<u8> {
    let length = (token.len() as u16).to_be_bytes();
    [&magic[..], &after.to_be_bytes(), &length, token.as_bytes()].concat()
}
