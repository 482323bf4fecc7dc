//! Transactions as a protocol sees them: payloads, their handles, and batches.

use bytes::Bytes;
use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

/// All that a protocol knows about some transactions.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Handle {
    pub digest: Digest,
    /// In bytes.
    pub length: u32,
    /// The number of transactions.
    pub count: u32,
}

/// Transactions on their way through a protocol, which never reads `bytes`. The driver computes
/// `handle` from the bytes that it received, so a peer cannot lie about it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Payload {
    pub handle: Handle,
    pub bytes: Bytes,
}

impl Payload {
    /// `bytes` are transactions, each after its length, exactly as a client sent them.
    pub fn of_transactions(digest: Digest, bytes: Bytes) -> Self {
        let mut payload = Self {
            handle: Handle {
                digest,
                length: bytes.len() as u32,
                count: 0,
            },
            bytes,
        };
        payload.handle.count = payload.transactions().count() as u32;
        payload
    }

    /// A payload whose bytes are not transactions, such as a shard.
    pub fn opaque(bytes: Bytes) -> Self {
        Self {
            handle: Handle {
                digest: Digest::of(&bytes),
                length: bytes.len() as u32,
                count: 0,
            },
            bytes,
        }
    }

    pub fn empty() -> Self {
        Self::opaque(Bytes::new())
    }

    /// The transactions in order. It stops at one that is cut short, which only a Byzantine author
    /// sends.
    pub fn transactions(&self) -> impl Iterator<Item = &[u8]> {
        let mut bytes = &self.bytes[..];
        std::iter::from_fn(move || {
            let (length, rest) = bytes.split_first_chunk()?;
            let transaction;
            (transaction, bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
            Some(transaction)
        })
    }

    /// Whether the bytes are absent, as they always are in the simulator.
    pub(crate) fn is_only_a_handle(&self) -> bool {
        self.bytes.len() != self.handle.length as usize
    }
}

/// A payload in a numbered slot of its author's lane.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    pub author: usize,
    pub sequence: u64,
    /// Travels beside the encoded message, so that it is never copied.
    #[serde(skip)]
    pub payload: Payload,
}

/// Names one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BatchRef {
    pub author: usize,
    pub sequence: u64,
    pub handle: Handle,
}

/// What validators say of batches under `protocol.batchAcks`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ack {
    /// To the author of a batch that has arrived.
    Received(BatchRef),
    /// From an author to all: a quorum has received its batches up to this sequence number.
    Quorum(u64),
}

impl BatchRef {
    /// Names the batches that share one slot of a lane.
    pub(crate) fn all_in_slot(
        author: usize,
        sequence: u64,
        handles: &[Handle],
    ) -> impl Iterator<Item = Self> {
        handles.iter().map(move |&handle| Self {
            author,
            sequence,
            handle,
        })
    }
}

impl Batch {
    pub(super) fn payload_mut(&mut self) -> Option<&mut Payload> {
        Some(&mut self.payload)
    }

    pub fn reference(&self) -> BatchRef {
        BatchRef {
            author: self.author,
            sequence: self.sequence,
            handle: self.payload.handle,
        }
    }
}
