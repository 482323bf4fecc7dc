use std::sync::Arc;

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use crate::{
    Batch, Payload, Wire,
    asynchronous::{Decision, Page},
    chain::{Block, Checkpoint, Item},
    message::encode,
    rounds::VotingState,
};

/// Towards `storage.retention`, a record counts as at least this many bytes, which bounds a store's index.
pub const MIN_RECORD_WEIGHT: u64 = 4 << 10;

/// Everything that a protocol stores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Record {
    Batch(Batch),
    Block(Block),
    Checkpoint(Arc<Checkpoint>),
    /// This validator has given its batches no sequence number this high.
    Lane(u64),
    Voting(Box<VotingState>),
    /// An asynchronous protocol's voting state.
    Journal(Arc<Page>),
    Decision(Arc<Decision>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Key {
    /// Never changes, and may be forgotten once it is old.
    Log(Item),
    /// Never forgotten. Each store replaces what it holds, unless that [`Record::appends`].
    Register(Register),
    /// By height. It belongs to the log too.
    Decision(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Register {
    /// The only record on which safety depends.
    Voting,
    Checkpoint,
    Lane,
}

impl Register {
    pub const ALL: [Self; 3] = [Self::Voting, Self::Checkpoint, Self::Lane];
}

impl Key {
    pub fn digest(&self) -> Digest {
        Digest::of(&encode(self))
    }
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::Batch(batch) => Key::Log(Item::Batch(batch.reference())),
            Self::Block(block) => Key::Log(Item::Block(block.reference())),
            Self::Checkpoint(_) => Key::Register(Register::Checkpoint),
            Self::Lane(_) => Key::Register(Register::Lane),
            Self::Voting(_) | Self::Journal(_) => Key::Register(Register::Voting),
            Self::Decision(decision) => Key::Decision(decision.height),
        }
    }

    pub fn appends(&self) -> bool {
        matches!(self, Self::Journal(page) if !page.is_first)
    }

    /// Does to a list of every register's records what a store does.
    pub fn file_into(self, registers: &mut Vec<Self>) {
        if !self.appends() {
            registers.retain(|other| other.key() != self.key());
        }
        registers.push(self);
    }
}

impl Wire for Record {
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
