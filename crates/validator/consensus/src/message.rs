use std::sync::Arc;

use quorumbench_crypto::Signature;
use quorumbench_netmodel::Priority;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Batch, Payload, Round, Statement,
    asynchronous::{
        self,
        Message::{Shard, Share},
    },
    chain::{Block, Checkpoint, Item},
    coding, rounds,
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
    Asynchronous(Arc<asynchronous::Message>),
}

impl Message {
    pub const KINDS: [&str; 7] = [
        "batch",
        "proposal",
        "vote",
        "certificate",
        "coin",
        "timeout",
        "fetch",
    ];

    /// One of [`Self::KINDS`].
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Batch(_) => "batch",
            Self::Fetch { .. } | Self::Blocks(_) | Self::Pruned { .. } => "fetch",
            Self::Aside(_) => "proposal",
            Self::Rounds(message) => message.kind(),
            Self::Asynchronous(message) => message.kind(),
        }
    }

    /// What the sender signed, if anything.
    pub fn statement(&self) -> Option<Statement> {
        match self {
            Self::Rounds(message) => message.statement(),
            Self::Asynchronous(message) => {
                if let Share { statement, .. } = **message {
                    Some(statement)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    /// The sender's signature, if it is meant for a certificate.
    pub(crate) fn share_mut(&mut self) -> Option<&mut Signature> {
        match self {
            Self::Rounds(message) => Arc::make_mut(message).share_mut(),
            Self::Asynchronous(message) => {
                if let Share { signature, .. } = Arc::make_mut(message) {
                    Some(signature)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    pub fn priority(&self) -> Priority {
        if self.payload().is_some() {
            Priority::Bulk
        } else {
            Priority::Urgent
        }
    }

    /// Its bytes of transactions, of authenticators, and of the redundancy that coding a batch adds.
    pub fn contents(&self, validators: usize) -> [usize; 3] {
        let body = self
            .payload()
            .map_or(0, |payload| payload.handle.length as usize);
        // A validator gets a shard from everyone, and the batch once.
        let payload = if matches!(self, Self::Batch(_)) {
            body
        } else {
            body * coding::data_shards(validators) / validators
        };
        [
            payload,
            postcard::serialize_with_flavor(self, Authenticators(0)).unwrap_or(0),
            body - payload,
        ]
    }
}

/// Adds up the byte strings in a head. Each is a signature, a certificate, a Merkle proof, or part of
/// JUMBO's coded certificates. Postcard writes a digest byte by byte, and a number as at most ten bytes.
struct Authenticators(usize);

impl postcard::ser_flavors::Flavor for Authenticators {
    type Output = usize;

    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        self.0 += if bytes.len() > 10 { bytes.len() } else { 0 };
        Ok(())
    }

    fn try_push(&mut self, _: u8) -> postcard::Result<()> {
        Ok(())
    }

    fn finalize(self) -> postcard::Result<usize> {
        Ok(self.0)
    }
}

impl Wire for Message {
    fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Batch(batch) => Some(&batch.payload),
            Self::Asynchronous(message) => {
                if let Shard { shard, .. } = &**message {
                    Some(shard)
                } else {
                    None
                }
            }
            _ => None,
        }
    }

    fn payload_mut(&mut self) -> Option<&mut Payload> {
        match self {
            Self::Batch(batch) => Some(&mut batch.payload),
            Self::Asynchronous(message) => {
                if let Shard { shard, .. } = Arc::make_mut(message) {
                    Some(shard)
                } else {
                    None
                }
            }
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
        head.unwrap_or(0)
            + self
                .payload()
                .map_or(0, |payload| payload.handle.length as usize)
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

#[cfg(test)]
mod tests {
    use quorumbench_crypto::Digest;

    use super::*;
    use crate::{BatchRef, Kind};

    #[test]
    fn contents_count_signatures_and_proofs_but_neither_digests_nor_numbers() {
        let statement = Statement {
            kind: Kind::Slot,
            round: u64::MAX,
            value: Digest([9; 32]),
            detail: u64::MAX,
        };
        let share = Message::from(Share {
            statement,
            signature: Signature(vec![0; 48].into()),
        });
        let shard = Payload::opaque(vec![0; 700].into());
        let batch = BatchRef {
            author: 0,
            sequence: 1,
            handle: shard.handle,
        };
        let shard = Message::from(Shard {
            batch,
            is_echo: true,
            root: statement.value,
            proof: vec![0; 96].into(),
            shard,
        });
        assert_eq!(
            [share.contents(7), shard.contents(7)],
            [[0, 48, 0], [300, 96, 400]]
        );
    }
}
