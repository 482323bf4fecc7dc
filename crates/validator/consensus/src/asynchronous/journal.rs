//! What a validator must not forget. Nothing is said before every entry written ahead of it is stored,
//! so a restart that reads them back contradicts nothing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    agreement::Input,
    lanes::{Content, Kept},
    ledger::Decision,
    messages::{Audience, Word},
};
use crate::{Effects, Record};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Committed(Arc<Decision>),
    Slot {
        author: usize,
        slot: u64,
        kept: Box<Kept>,
    },
    /// What this validator put in a slot of its own.
    Own(u64, Box<Content>),
    /// An epoch's agreement is deterministic, so its inputs are its state.
    Epoch(u64, Input),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Whether it replaces the earlier pages.
    pub is_first: bool,
    pub entries: Vec<Entry>,
}

/// One page is stored at a time, and holds all that was written meanwhile.
#[derive(Default)]
pub(crate) struct Journal {
    open: Page,
    /// What waits for the open page, and for the one that is being stored.
    held: Vec<(Audience, Word)>,
    storing: Option<Vec<(Audience, Word)>>,
    released: Vec<(Audience, Word)>,
}

impl Journal {
    pub fn write(&mut self, entry: Entry) {
        self.open.entries.push(entry);
    }

    /// `entries` must hold all that still matters of the earlier ones.
    pub fn start_over(&mut self, entries: Vec<Entry>) {
        self.open = Page {
            is_first: true,
            entries,
        };
    }

    pub fn say(&mut self, audience: Audience, word: impl Into<Word>) {
        let queue = match &mut self.storing {
            _ if !self.open.entries.is_empty() => &mut self.held,
            Some(waiting) => waiting,
            None => &mut self.released,
        };
        queue.push((audience, word.into()));
    }

    pub fn on_stored(&mut self) {
        self.released
            .extend(self.storing.take().unwrap_or_default());
    }

    /// Gives what may go out now. Entries that nothing waits for are left for a later page.
    pub fn flush(&mut self, fx: &mut Effects) -> Vec<(Audience, Word)> {
        if self.storing.is_none() && (!self.held.is_empty() || self.open.is_first) {
            self.storing = Some(std::mem::take(&mut self.held));
            fx.store(Record::Journal(Arc::new(std::mem::take(&mut self.open))));
        }
        std::mem::take(&mut self.released)
    }
}
