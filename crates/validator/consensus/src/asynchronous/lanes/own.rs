//! This validator's open slot.

use std::sync::Arc;

use super::{Content, Lanes, Mode};
use crate::{
    Batch, BatchRef, Effects, Payload, Task, TaskId,
    asynchronous::{
        Message,
        core::Core,
        counting::Voters,
        journal::Entry,
        messages::{Audience, Word},
        tusk::Vertex,
    },
    coding::Coded,
};

/// Half the smallest window of those that run ahead of the order.
const MAX_UNORDERED_BATCHES: u64 = 32;

pub(super) struct Own {
    pub slot: u64,
    pub content: Content,
    pub voters: Voters,
    /// Nothing after a restart, until it is loaded.
    payload: Option<Payload>,
    is_recorded: bool,
    encoding: Option<TaskId>,
    coded: Option<Arc<Coded>>,
    /// Who is still to get it.
    owed: Vec<Audience>,
}

impl Own {
    pub fn restored(slot: u64, content: Content) -> Self {
        let (voters, payload, encoding, coded) = Default::default();
        Self {
            slot,
            content,
            voters,
            payload,
            is_recorded: true,
            encoding,
            coded,
            owed: vec![Audience::All],
        }
    }

    pub fn entry(&self) -> Option<Entry> {
        self.is_recorded
            .then(|| Entry::Own(self.slot, self.content.clone().into()))
    }
}

impl Lanes {
    pub fn open_slot(&self) -> Option<u64> {
        self.own.as_ref().map(|own| own.slot)
    }

    /// Whether this validator has a slot that is not ordered.
    pub fn is_waiting(&self) -> bool {
        self.own.is_some() || self.of[self.me].highest > self.of[self.me].ordered
    }

    /// Whether it may open a slot at all, and whether one with transactions.
    pub fn room(&self) -> (bool, bool) {
        if self.own.is_some() {
            return (false, false);
        }
        let lane = &self.of[self.me];
        let unordered = lane.highest - lane.ordered;
        let bytes = lane.unordered_bytes();
        // Empty slots may stay unordered for good, so they must never keep transactions out.
        let most = if self.mode == Mode::Coded {
            1 + u64::from(bytes == 0)
        } else {
            self.mode.window()
        };
        let may_open = unordered < most;
        (
            may_open,
            may_open
                && (bytes == 0 || (unordered < MAX_UNORDERED_BATCHES && bytes < self.window_bytes)),
        )
    }

    pub fn open(
        &mut self,
        payload: Payload,
        vertex: Option<Arc<Vertex>>,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        let slot = self.of[self.me].highest + 1;
        let content = Content {
            handle: payload.handle,
            vertex,
        };
        core.shelf.keep(
            Batch {
                author: self.me,
                sequence: slot,
                payload: payload.clone(),
            },
            fx,
        );
        self.own = Some(Own {
            payload: Some(payload),
            is_recorded: false,
            ..Own::restored(slot, content)
        });
    }

    pub fn recover_own(&mut self, batch: &Batch) {
        let is_it = |own: &&mut Own| {
            batch.reference()
                == BatchRef {
                    author: self.me,
                    sequence: own.slot,
                    handle: own.content.handle,
                }
        };
        if let Some(own) = self.own.as_mut().filter(is_it) {
            own.payload.get_or_insert_with(|| batch.payload.clone());
        }
    }

    pub fn on_unheard(&mut self, peer: usize) {
        // One answer for each time that this validator said it was stuck.
        if let Some(own) = self.own.as_mut().filter(|_| self.invited.insert(peer)) {
            own.owed.push(Audience::One(peer));
        }
    }

    pub fn complain(&mut self, core: &mut Core, fx: &mut Effects) {
        self.invited = Voters::default();
        core.tell(Audience::All, Message::Stuck(self.open_slot()), fx);
    }

    pub fn on_encoded(&mut self, task: TaskId, coded: &Arc<Coded>) {
        self.own
            .iter_mut()
            .filter(|own| own.encoding == Some(task))
            .for_each(|own| own.coded = Some(coded.clone()));
    }

    /// Sends the open slot to those who are owed it, once a restart could send the same again.
    pub fn spread(&mut self, core: &mut Core, fx: &mut Effects) {
        let Some(own) = self.own.as_mut().filter(|own| !own.owed.is_empty()) else {
            return;
        };
        let batch = BatchRef {
            author: self.me,
            sequence: own.slot,
            handle: own.content.handle,
        };
        let Some(payload) = &own.payload else {
            return core.shelf.want(batch, false, fx);
        };
        if self.mode == Mode::Coded {
            let validators = self.of.len();
            own.encoding.get_or_insert_with(|| {
                fx.compute(Task::Encode {
                    payload: payload.clone(),
                    validators,
                })
            });
        }
        if !core.shelf.has(&batch) || own.encoding.is_some() != own.coded.is_some() {
            return;
        }
        if !std::mem::replace(&mut own.is_recorded, true) {
            own.entry()
                .into_iter()
                .for_each(|entry| core.journal.write(entry));
        }
        for audience in own.owed.drain(..) {
            if let Some(vertex) = own.content.vertex.clone() {
                core.journal.say(
                    audience,
                    Message::Header {
                        slot: own.slot,
                        vertex,
                    },
                );
            }
            let Some(Coded { root, shards }) = own.coded.as_deref() else {
                let whole = Batch {
                    author: self.me,
                    sequence: own.slot,
                    payload: payload.clone(),
                };
                core.journal
                    .say(audience, Word::Message(crate::Message::Batch(whole)));
                continue;
            };
            for (to, (shard, proof)) in shards.iter().cloned().enumerate() {
                if audience == Audience::All || audience == Audience::One(to) {
                    core.journal.say(
                        Audience::One(to),
                        Message::Shard {
                            batch,
                            is_echo: false,
                            root: *root,
                            proof,
                            shard,
                        },
                    );
                }
            }
        }
    }
}
