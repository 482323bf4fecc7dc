//! What a validator must not forget. No message leaves before every entry written ahead of it is
//! stored, so a validator that restarts from those entries never contradicts itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    agreement::Input,
    committer::Decision,
    dag::SignedBlock,
    lanes::{Content, SlotRecord},
    messages::{Audience, Outgoing},
};
use crate::core::{Effects, FamilyRecord, Key, Register};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Committed(Arc<Decision>),
    Slot {
        author: usize,
        slot: u64,
        record: Box<SlotRecord>,
    },
    /// What this validator put in a slot of its own.
    Own(u64, Box<Content>),
    /// An epoch's agreement is deterministic, so its inputs are its state.
    Epoch(u64, Input),
    /// A block that has joined Mysticeti's DAG.
    Block(SignedBlock),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JournalPage {
    /// Whether it replaces the earlier pages.
    pub is_first: bool,
    pub entries: Vec<Entry>,
}

impl FamilyRecord for JournalPage {
    const TAG: u32 = 5;

    fn key(&self) -> Key {
        Key::Register(Register::Voting)
    }

    fn appends(&self) -> bool {
        !self.is_first
    }

    fn no_op() -> Option<Self> {
        Some(Self::default())
    }
}

/// One page is stored at a time, and holds all that was written meanwhile.
#[derive(Default)]
pub(crate) struct Journal {
    open: JournalPage,
    /// The messages that wait for the open page.
    held: Vec<(Audience, Outgoing)>,
    /// The messages that wait for the page that is being stored. `None` when no page is.
    storing: Option<Vec<(Audience, Outgoing)>>,
    released: Vec<(Audience, Outgoing)>,
}

impl Journal {
    pub fn write(&mut self, entry: Entry) {
        self.open.entries.push(entry);
    }

    /// Replaces the journal. `entries` must hold all that still matters of the earlier ones.
    pub fn start_over(&mut self, entries: Vec<Entry>) {
        self.open = JournalPage {
            is_first: true,
            entries,
        };
    }

    /// Queues a message behind the entries written so far.
    pub fn send(&mut self, audience: Audience, outgoing: impl Into<Outgoing>) {
        let queue = match &mut self.storing {
            _ if !self.open.entries.is_empty() => &mut self.held,
            Some(waiting) => waiting,
            None => &mut self.released,
        };
        queue.push((audience, outgoing.into()));
    }

    pub fn on_stored(&mut self) {
        self.released
            .extend(self.storing.take().unwrap_or_default());
    }

    /// Returns the messages that may go out now. Entries that no message waits for are left for a
    /// later page.
    pub fn flush(&mut self, fx: &mut Effects) -> Vec<(Audience, Outgoing)> {
        if self.storing.is_none() && (!self.held.is_empty() || self.open.is_first) {
            self.storing = Some(std::mem::take(&mut self.held));
            fx.store(std::mem::take(&mut self.open));
        }
        std::mem::take(&mut self.released)
    }
}
