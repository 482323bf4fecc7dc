//! This validator's open slot.

use std::{ops::RangeInclusive, sync::Arc};

use super::{Content, Lanes, Mode};
use crate::{
    core::{Batch, BatchRef, Coded, Effects, Observation, Payload, Task, TaskId},
    parts::counting::Voters,
    protocols::asynchronous::{
        Message,
        journal::Entry,
        messages::{Audience, Outgoing},
        services::Services,
        tusk::Vertex,
    },
};

/// Half the smallest window among the modes whose lanes run ahead of the order.
const MAX_UNORDERED_BATCHES: u64 = 32;

pub(super) struct OpenSlot {
    pub slot: u64,
    pub content: Content,
    pub voters: Voters,
    /// `None` after a restart, until the batch is loaded.
    payload: Option<Payload>,
    is_recorded: bool,
    encoding: Option<TaskId>,
    coded: Option<Arc<Coded>>,
    /// Who has yet to be sent the slot.
    unsent: Vec<Audience>,
}

impl OpenSlot {
    pub fn restored(slot: u64, content: Content) -> Self {
        Self {
            slot,
            content,
            voters: Voters::default(),
            payload: None,
            is_recorded: true,
            encoding: None,
            coded: None,
            unsent: vec![Audience::All],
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
        self.own.is_some() || self.by_author[self.me].highest > self.by_author[self.me].ordered
    }

    /// Whether this validator may open a slot at all, and whether that slot may hold transactions.
    pub fn room(&self) -> (bool, bool) {
        if self.own.is_some() {
            return (false, false);
        }
        let lane = &self.by_author[self.me];
        let unordered = lane.highest - lane.ordered;
        let bytes = lane.unordered_bytes();
        // Empty slots may stay unordered for good, so they must never keep transactions out.
        let max_unordered = if self.mode == Mode::Coded {
            1 + u64::from(bytes == 0)
        } else {
            self.mode.window()
        };
        let may_open = unordered < max_unordered;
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
        services: &mut Services,
        fx: &mut Effects,
    ) {
        let slot = self.by_author[self.me].highest + 1;
        let content = Content {
            handle: payload.handle,
            vertex,
        };
        services.batch_store.keep(
            Batch {
                author: self.me,
                sequence: slot,
                payload: payload.clone(),
            },
            fx,
        );
        self.own = Some(OpenSlot {
            payload: Some(payload),
            is_recorded: false,
            ..OpenSlot::restored(slot, content)
        });
    }

    /// Tells the driver that these slots of this validator's lane are now up for ordering.
    pub fn observe_included(&self, slots: RangeInclusive<u64>, fx: &mut Effects) {
        let contents = slots.filter_map(|slot| self.by_author[self.me].content(slot));
        for content in contents.filter(|content| content.handle.count > 0) {
            fx.observe(Observation::Included(content.handle));
        }
    }

    /// Takes back the open slot's payload after a restart, if `batch` has it.
    pub fn recover_own(&mut self, batch: &Batch) {
        let is_its_batch = |own: &&mut OpenSlot| {
            batch.reference()
                == BatchRef {
                    author: self.me,
                    sequence: own.slot,
                    handle: own.content.handle,
                }
        };
        if let Some(own) = self.own.as_mut().filter(is_its_batch) {
            own.payload.get_or_insert_with(|| batch.payload.clone());
        }
    }

    pub fn on_missing_slot(&mut self, peer: usize) {
        // One answer for each time that this validator said it was stuck.
        if let Some(own) = &mut self.own
            && self.resent_to.insert(peer)
        {
            own.unsent.push(Audience::One(peer));
        }
    }

    pub fn announce_stuck(&mut self, services: &mut Services, fx: &mut Effects) {
        self.resent_to = Voters::default();
        services.send_now(Audience::All, Message::Stuck(self.open_slot()), fx);
    }

    pub fn on_encoded(&mut self, task: TaskId, coded: &Arc<Coded>) {
        if let Some(own) = &mut self.own
            && own.encoding == Some(task)
        {
            own.coded = Some(coded.clone());
        }
    }

    /// Sends the open slot to those who have yet to get it. It waits until the batch is stored, so
    /// that a restart could send the same again.
    pub fn send_open_slot(&mut self, services: &mut Services, fx: &mut Effects) {
        let Some(own) = self.own.as_mut().filter(|own| !own.unsent.is_empty()) else {
            return;
        };
        let batch = BatchRef {
            author: self.me,
            sequence: own.slot,
            handle: own.content.handle,
        };
        let Some(payload) = &own.payload else {
            return services.batch_store.want(batch, false, fx);
        };
        if self.mode == Mode::Coded {
            let code = services.quorums.code;
            own.encoding.get_or_insert_with(|| {
                fx.compute(Task::Encode {
                    payload: payload.clone(),
                    code,
                })
            });
        }
        if !services.batch_store.has(&batch) || own.encoding.is_some() != own.coded.is_some() {
            return;
        }
        if !own.is_recorded {
            own.is_recorded = true;
            services
                .journal
                .write(Entry::Own(own.slot, own.content.clone().into()));
        }
        for audience in own.unsent.drain(..) {
            if let Some(vertex) = own.content.vertex.clone() {
                services.journal.send(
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
                services.journal.send(
                    audience,
                    Outgoing::Message(crate::core::Message::Batch(whole)),
                );
                continue;
            };
            for (to, (shard, proof)) in shards.iter().cloned().enumerate() {
                if audience == Audience::All || audience == Audience::One(to) {
                    services.journal.send(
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
