//! The messages that links carry.

use bytes::Bytes;
pub(crate) use quorumbench_spec::limits::MAX_HEAD_BYTES;
use tokio::sync::OwnedSemaphorePermit;

use crate::seal::TAG_BYTES;

pub(crate) const TRACE_BYTES: usize = 8;
/// A header has one byte of flags, four each for the lengths of the head and the body, the trace
/// and the tag.
pub(crate) const HEADER_BYTES: usize = 9 + TRACE_BYTES + TAG_BYTES;
const _: () = assert!(HEADER_BYTES == quorumbench_netmodel::FRAME_HEADER_BYTES);

/// One message. A clone is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub channel: Channel,
    /// What one driver tells another about the message's causes. Protocols never see it.
    pub trace: [u8; TRACE_BYTES],
    /// The encoded message, without its bulk bytes.
    pub head: Bytes,
    pub body: Option<Body>,
}

/// Probes share the protocol's links, so that they measure its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Protocol,
    Probe,
}

/// Bulk bytes with their BLAKE3 hash, which both authenticates them and names them in consensus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Body {
    pub bytes: Bytes,
    pub digest: [u8; 32],
}

impl Body {
    pub fn new(bytes: Bytes) -> Self {
        Self {
            digest: blake3::hash(&bytes).into(),
            bytes,
        }
    }
}

impl Frame {
    pub fn wire_size(&self) -> usize {
        HEADER_BYTES + self.head.len() + self.body.as_ref().map_or(0, |body| body.bytes.len())
    }
}

#[derive(Debug)]
pub struct Received {
    pub from: usize,
    pub frame: Frame,
    /// The head's share of its link's receive budget. The body's bytes hold their own share.
    pub budget: OwnedSemaphorePermit,
}
