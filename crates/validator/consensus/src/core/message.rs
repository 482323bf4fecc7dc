//! What validators send each other. Batches are common to all protocols, and every other message
//! belongs to a family, which describes it through [`FamilyMessage`].

use std::{any::Any, fmt::Debug, sync::Arc};

use quorumbench_crypto::Signature;
use quorumbench_netmodel::Priority;
use quorumbench_spec::weights::ErasureCode;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    Ack, Batch, Decoder, Payload, Statement, Wire, encode,
    wire::{decode_body, encoded_size},
};

const BATCH_TAG: u32 = 0;
const BETWEEN_TWINS_TAG: u32 = 4;
const ACK_TAG: u32 = 9;

/// A message of any protocol. A clone is cheap, so the simulator passes it on without encoding it.
#[derive(Clone, Debug)]
pub enum Message {
    /// From its author, or in answer to a request.
    Batch(Batch),
    Ack(Ack),
    /// The head of a message between the twins of two equivocators. Correct validators ignore it.
    BetweenTwins(Vec<u8>),
    Family(Arc<dyn AnyMessage>),
}

/// A type of message that a family of protocols defines. The registry lists it for decoding.
pub trait FamilyMessage: Serialize + DeserializeOwned + Debug + Send + Sync + 'static {
    /// Names the type on the wire. No other type of message may have the same.
    const TAG: u32;

    /// One of [`Message::KINDS`].
    fn kind(&self) -> &'static str;

    fn byte_counts(&self, code: ErasureCode) -> ByteCounts;

    /// How many hashes its Merkle proof has, which the simulator charges its recipient for.
    fn merkle_steps(&self) -> usize {
        0
    }

    /// What the sender signed, if anything. The safety suite checks it for contradictions.
    fn statement(&self) -> Option<Statement> {
        None
    }

    /// What the sender commits itself to without a signature, for the same check.
    #[cfg(test)]
    fn promise(&self, _recipient: usize) -> Option<Promise> {
        None
    }

    /// A copy with `forgery` in place of the sender's signature, for the fault `bad-signatures`.
    /// `None` unless that signature is on a vote.
    fn with_forged_share(&self, _forgery: &Signature) -> Option<Self> {
        None
    }

    /// The bulk data that travels beside the head. Its field must be `#[serde(skip)]`.
    fn payload(&self) -> Option<&Payload> {
        None
    }

    fn payload_mut(&mut self) -> Option<&mut Payload> {
        None
    }
}

/// What a message's bytes are spent on. The rest, such as digests and numbers, counts as "other".
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ByteCounts {
    /// Transactions.
    pub payload: usize,
    /// Signatures, certificates and Merkle proofs.
    pub authenticators: usize,
    /// The redundancy that erasure coding adds to a batch.
    pub coding: usize,
}

impl ByteCounts {
    pub fn of_authenticators(authenticators: usize) -> Self {
        Self {
            authenticators,
            ..Self::default()
        }
    }
}

/// A correct validator never gives two values for one subject.
#[cfg(test)]
pub struct Promise {
    pub subject: Vec<u8>,
    pub value: quorumbench_crypto::Digest,
}

impl Message {
    /// The categories by which results split the bytes sent.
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
            Self::Ack(Ack::Received(_)) => "vote",
            Self::Ack(Ack::Quorum(_)) => "certificate",
            Self::BetweenTwins(_) => "proposal",
            Self::Family(message) => message.kind(),
        }
    }

    /// See [`FamilyMessage::merkle_steps`].
    pub fn merkle_steps(&self) -> usize {
        self.family().map_or(0, AnyMessage::merkle_steps)
    }

    pub fn priority(&self) -> Priority {
        // Receipts travel with the batches. Under Nagle's algorithm, so many small messages would
        // otherwise hold back every vote.
        if self.payload().is_some() || matches!(self, Self::Ack(Ack::Received(_))) {
            Priority::Bulk
        } else {
            Priority::Urgent
        }
    }

    /// What the sender signed, if anything.
    pub fn statement(&self) -> Option<Statement> {
        self.family()?.statement()
    }

    #[cfg(test)]
    pub(crate) fn promise(&self, recipient: usize) -> Option<Promise> {
        self.family()?.promise(recipient)
    }

    pub(crate) fn with_forged_share(&self, forgery: &Signature) -> Option<Self> {
        self.family()?.with_forged_share(forgery)
    }

    pub(crate) fn byte_counts(&self, code: ErasureCode) -> ByteCounts {
        match self {
            Self::Batch(batch) => ByteCounts {
                payload: batch.payload.handle.length as usize,
                ..ByteCounts::default()
            },
            Self::Ack(_) | Self::BetweenTwins(_) => ByteCounts::default(),
            Self::Family(message) => message.byte_counts(code),
        }
    }

    /// The family's message inside, if it is an `M`.
    pub(crate) fn get<M: FamilyMessage>(&self) -> Option<&M> {
        let message: &dyn Any = self.family()?;
        message.downcast_ref()
    }

    /// Like [`Self::get`], for a caller that holds on to the message.
    pub(crate) fn into_shared<M: FamilyMessage>(self) -> Option<Arc<M>> {
        let Self::Family(message) = self else {
            return None;
        };
        let message: Arc<dyn Any + Send + Sync> = message;
        message.downcast().ok()
    }

    fn family(&self) -> Option<&dyn AnyMessage> {
        match self {
            Self::Family(message) => Some(&**message),
            Self::Batch(_) | Self::Ack(_) | Self::BetweenTwins(_) => None,
        }
    }
}

impl<M: FamilyMessage> From<M> for Message {
    fn from(message: M) -> Self {
        Self::Family(Arc::new(message))
    }
}

impl Wire for Message {
    fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Batch(batch) => Some(&batch.payload),
            Self::Ack(_) | Self::BetweenTwins(_) => None,
            Self::Family(message) => message.payload(),
        }
    }

    fn head(&self) -> Vec<u8> {
        match self {
            Self::Batch(batch) => encode(&(BATCH_TAG, batch)),
            Self::Ack(ack) => encode(&(ACK_TAG, ack)),
            Self::BetweenTwins(head) => encode(&(BETWEEN_TWINS_TAG, head)),
            Self::Family(message) => message.head(),
        }
    }

    fn head_size(&self) -> usize {
        match self {
            Self::Batch(batch) => encoded_size(&(BATCH_TAG, batch)),
            Self::Ack(ack) => encoded_size(&(ACK_TAG, ack)),
            Self::BetweenTwins(head) => encoded_size(&(BETWEEN_TWINS_TAG, head)),
            Self::Family(message) => message.head_size(),
        }
    }
}

impl Decoder<Message> {
    pub const BATCH_MESSAGE: Self = Self {
        tag: BATCH_TAG,
        decode: |body, payload| decode_body(body, payload, Batch::payload_mut).map(Message::Batch),
    };

    pub const ACK: Self = Self {
        tag: ACK_TAG,
        decode: |body, payload| decode_body(body, payload, |_| None).map(Message::Ack),
    };

    pub const BETWEEN_TWINS: Self = Self {
        tag: BETWEEN_TWINS_TAG,
        decode: |body, payload| decode_body(body, payload, |_| None).map(Message::BetweenTwins),
    };

    pub const fn message<M: FamilyMessage>() -> Self {
        Self {
            tag: M::TAG,
            decode: |body, payload| decode_body(body, payload, M::payload_mut).map(Message::from),
        }
    }
}

/// [`FamilyMessage`] in a form that allows `dyn`. Families never implement it themselves.
pub trait AnyMessage: Any + Debug + Send + Sync {
    fn head(&self) -> Vec<u8>;
    fn head_size(&self) -> usize;
    fn kind(&self) -> &'static str;
    fn byte_counts(&self, code: ErasureCode) -> ByteCounts;
    fn merkle_steps(&self) -> usize;
    fn statement(&self) -> Option<Statement>;
    #[cfg(test)]
    fn promise(&self, recipient: usize) -> Option<Promise>;
    fn with_forged_share(&self, forgery: &Signature) -> Option<Message>;
    fn payload(&self) -> Option<&Payload>;
}

impl<M: FamilyMessage> AnyMessage for M {
    fn head(&self) -> Vec<u8> {
        encode(&(M::TAG, self))
    }

    fn head_size(&self) -> usize {
        encoded_size(&(M::TAG, self))
    }

    fn kind(&self) -> &'static str {
        FamilyMessage::kind(self)
    }

    fn byte_counts(&self, code: ErasureCode) -> ByteCounts {
        FamilyMessage::byte_counts(self, code)
    }

    fn merkle_steps(&self) -> usize {
        FamilyMessage::merkle_steps(self)
    }

    fn statement(&self) -> Option<Statement> {
        FamilyMessage::statement(self)
    }

    #[cfg(test)]
    fn promise(&self, recipient: usize) -> Option<Promise> {
        FamilyMessage::promise(self, recipient)
    }

    fn with_forged_share(&self, forgery: &Signature) -> Option<Message> {
        FamilyMessage::with_forged_share(self, forgery).map(Message::from)
    }

    fn payload(&self) -> Option<&Payload> {
        FamilyMessage::payload(self)
    }
}
