use std::sync::Arc;

use quorumbench_crypto::Signature;
use quorumbench_experiment::network::Priority;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Batch, Payload, Round, Statement,
    chain::{Block, Checkpoint, Item},
    rounds,
};

/// Everything that validators send each other. A clone is cheap.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// From its author, or in answer to `Fetch`.
    Batch(Batch),
    /// The sender has committed everything up to round `have`.
    Fetch {
        item: Item,
        have: Round,
    },
    /// A requested block and some of its ancestors, newest first.
    Blocks(Vec<Block>),
    /// The sender does not have `item`, and offers its latest commit instead.
    Pruned {
        item: Item,
        checkpoint: Arc<Checkpoint>,
    },
    /// An encoded message between the second selves of two equivocators. Correct validators ignore it.
    Aside(Vec<u8>),
    Rounds(Arc<rounds::Message>),
}

impl Message {
    pub const KINDS: [&str; 6] = ["batch", "proposal", "vote", "certificate", "timeout", "fetch"];

    /// One of [`Self::KINDS`].
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Batch(_) => "batch",
            Self::Fetch { .. } | Self::Blocks(_) | Self::Pruned { .. } => "fetch",
            Self::Aside(_) => "proposal",
            Self::Rounds(message) => message.kind(),
        }
    }

    /// What the sender signed, if anything.
    pub fn statement(&self) -> Option<Statement> {
        match self {
            Self::Rounds(message) => message.statement(),
            _ => None,
        }
    }

    /// The sender's signature, if it is meant for a certificate.
    pub(crate) fn share_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Rounds(message) => Arc::make_mut(message).share_mut(),
            _ => None,
        }
    }

    pub fn priority(&self) -> Priority {
        match self {
            Self::Batch(_) => Priority::Bulk,
            _ => Priority::Urgent,
        }
    }
}

impl Wire for Message {
    fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Batch(batch) => Some(&batch.payload),
            _ => None,
        }
    }

    fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Batch(batch) => Some(&mut batch.payload),
            _ => None,
        }
    }
}

/// A value that is encoded as a small head, with at most one payload beside it.
pub trait Wire: Serialize + DeserializeOwned {
    fn payload(&self) -> Option<&Payload>;

    fn payload_mut(&mut self) -> Option<&mut Payload>;

    fn head(&self) -> Vec<u8> {
        encode(self)
    }

    /// The length of the head and the payload, found without encoding.
    fn wire_size(&self) -> usize {
        let head = postcard::serialize_with_flavor(self, postcard::ser_flavors::Size::default());
        head.unwrap_or(0) + self.payload().map_or(0, |payload| payload.handle.length as usize)
    }

    fn decode(head: &[u8], payload: Option<Payload>) -> Option<Self> {
        let (mut value, rest): (Self, _) = postcard::take_from_bytes(head).ok()?;
        match (value.payload_mut(), payload) {
            (Some(slot), Some(payload)) => *slot = payload,
            (None, None) => {}
            _ => return None,
        }
        rest.is_empty().then_some(value)
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    // Postcard fails only on sequences of unknown length, and this crate has none.
    postcard::to_stdvec(value).unwrap_or_default()
}
