use std::sync::Arc;

use bytes::Bytes;
use quorumbench_crypto::{Certificate, Digest, Signature};
use serde::{Deserialize, Serialize};

use super::{agreement::Step, lanes::Content, ledger::Decision, tusk::Vertex};
use crate::{BatchRef, Kind, Payload, Round, Statement};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Message {
    /// Every signature travels like this, and only the certificate that they form has an effect.
    Share {
        statement: Statement,
        signature: Signature,
    },
    /// The rest of the sender's batch in this slot.
    Header {
        slot: u64,
        vertex: Arc<Vertex>,
    },
    Certified {
        author: usize,
        slot: u64,
        content: Content,
        certificate: Certificate,
    },
    Echo(BatchRef),
    Ready(BatchRef),
    /// The recipient's shard from the batch's author, or as an echo the sender's own.
    Shard {
        batch: BatchRef,
        is_echo: bool,
        root: Digest,
        proof: Bytes,
        #[serde(skip)]
        shard: Payload,
    },
    /// Asks what settled a slot.
    Ask {
        author: usize,
        slot: u64,
    },
    /// The sender's lane has not moved for a while. It may have a slot open.
    Stuck(Option<u64>),
    /// The sender has no batch for the recipient's open slot.
    Unheard,
    Pull(BatchRef),
    Lacks {
        batch: BatchRef,
        is_ordered: bool,
    },
    /// The sender stands at `height`, and has each lane settled up to its entry.
    Stalled {
        height: u64,
        settled: Vec<u64>,
    },
    Reached(u64),
    AskDecision(u64),
    Decision(Arc<Decision>),
    Pruned(u64),
    Step {
        epoch: u64,
        step: Step,
    },
    /// Asks for shares of Tusk's coins, from this round on.
    AskCoins(Round),
}

impl Message {
    /// One of [`crate::Message::KINDS`].
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Share { statement, .. } if statement.kind == Kind::Coin => "coin",
            Self::Share { .. } | Self::Echo(_) | Self::Ready(_) => "vote",
            Self::Header { .. } => "proposal",
            Self::Certified { .. } => "certificate",
            Self::Shard { .. } => "batch",
            Self::Step { step, .. } => step.kind(),
            Self::Stuck(_)
            | Self::Unheard
            | Self::Stalled { .. }
            | Self::Reached(_)
            | Self::AskCoins(_) => "timeout",
            Self::Ask { .. } | Self::Pull(_) | Self::Lacks { .. } => "fetch",
            Self::AskDecision(_) | Self::Decision(_) | Self::Pruned(_) => "fetch",
        }
    }

    /// The epoch of a message that belongs to an agreement, and its place there. A sender has one message for each.
    pub(crate) fn place(&self) -> Option<(u64, Place)> {
        match self {
            Self::Share { statement, .. } => Some((
                statement.round,
                Place::Share(statement.kind, statement.detail),
            )),
            Self::Step { epoch, step } => Some((*epoch, step.place())),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Place {
    Share(Kind, u64),
    /// The kind of step, and the numbers that tell one of that kind from another.
    Step(u8, [u16; 3]),
}

impl From<Message> for crate::Message {
    fn from(message: Message) -> Self {
        Self::Asynchronous(Arc::new(message))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Audience {
    One(usize),
    /// This validator too.
    All,
}

/// Something to say.
#[derive(Clone, Debug)]
pub(crate) enum Word {
    Message(crate::Message),
    /// Goes out as a [`Message::Share`].
    Sign(Statement),
}

impl From<Message> for Word {
    fn from(message: Message) -> Self {
        Self::Message(message.into())
    }
}
