use bytes::Bytes;
use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

/// All that a protocol knows about some transactions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Handle {
    pub digest: Digest,
    pub length: u32,
    pub count: u32,
}

/// Transactions on their way through a protocol, which never reads `bytes`. The driver computes
/// `handle` from the bytes that it received, so a peer cannot lie about it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Payload {
    pub handle: Handle,
    pub bytes: Bytes,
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

impl Batch {
    pub fn reference(&self) -> BatchRef {
        BatchRef { author: self.author, sequence: self.sequence, handle: self.payload.handle }
    }
}
