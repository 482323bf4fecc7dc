//! This validator's open slot.

use std::{ops::RangeInclusive, sync::Arc};

use super::{Content, Lanes, Mode};
use crate::{
    core::{Batch, BatchRef, Coded, Effects, Handle, Observation, Payload, Task, TaskId},
    parts::{coding::SharedProof, counting::Voters},
    protocols::lane_based::{
        Message,
        dag::Vertex,
        journal::Entry,
        messages::{Audience, Outgoing},
        services::Services,
    },
};

/// Half the smallest window among the modes whose lanes run ahead of the order.
const MAX_UNORDERED_BATCHES: u64 = 32;

pub(super) struct OpenSlot {
    pub slot: u64,
    pub content: Content,
    pub voters: Voters,
    /// After a restart, those that have been loaded so far.
    payloads: Vec<Payload>,
    /// Whether the worker has sent the batches, so that only the vertex has to follow.
    is_spread: bool,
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
            payloads: Vec::new(),
            is_spread: false,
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

    fn lacks(&self, handle: Handle) -> bool {
        self.content.handles().contains(&handle)
            && self.payloads.iter().all(|it| it.handle != handle)
    }

    fn send(&self, author: usize, audience: Audience, services: &mut Services) {
        let slot = self.slot;
        if let Content::Vertex(vertex) = &self.content {
            let vertex = vertex.clone();
            services
                .journal
                .send(audience, Message::Header { slot, vertex });
        }
        for payload in self.payloads.iter().filter(|_| !self.is_spread) {
            let mut named = self.content.references(author, slot);
            let reference = named.find(|it| it.handle == payload.handle);
            let batch = Batch {
                author,
                sequence: reference.map_or(slot, |it| it.sequence),
                payload: payload.clone(),
            };
            match &self.coded {
                Some(coded) => send_shards(batch.reference(), coded, audience, services),
                None => {
                    let whole = Outgoing::Message(crate::core::Message::Batch(batch));
                    services.journal.send(audience, whole);
                }
            }
        }
    }
}

fn send_shards(batch: BatchRef, coded: &Coded, audience: Audience, services: &mut Services) {
    for (to, (shard, proof)) in coded.shards.iter().cloned().enumerate() {
        if audience == Audience::All || audience == Audience::One(to) {
            let shard = Message::Shard {
                batch,
                is_echo: false,
                root: coded.root,
                proof: SharedProof::new(proof),
                shard,
            };
            services.journal.send(Audience::One(to), shard);
        }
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

    /// The first slot that this validator has not opened.
    pub fn next_slot(&self) -> u64 {
        self.open_slot().unwrap_or(self.by_author[self.me].highest) + 1
    }

    pub fn may_open(&self) -> bool {
        let lane = &self.by_author[self.me];
        // Empty slots may stay unordered for good, so they must never keep transactions out.
        let max_unordered = if self.mode == Mode::Coded {
            1 + u64::from(lane.unordered_bytes() == 0)
        } else {
            self.mode.window()
        };
        self.own.is_none() && lane.highest - lane.ordered < max_unordered
    }

    /// Whether a slot of one batch that opens now may hold transactions.
    pub fn may_fill(&self) -> bool {
        let lane = &self.by_author[self.me];
        let bytes = lane.unordered_bytes();
        bytes == 0
            || (lane.highest - lane.ordered < MAX_UNORDERED_BATCHES && bytes < self.window_bytes)
    }

    pub fn open(&mut self, payload: Payload, services: &mut Services, fx: &mut Effects) {
        let batch = Batch {
            author: self.me,
            sequence: self.next_slot(),
            payload: payload.clone(),
        };
        services.batch_store.keep(batch, fx);
        let content = Content::Batch(payload.handle);
        self.own = Some(OpenSlot {
            payloads: vec![payload],
            is_recorded: false,
            ..OpenSlot::restored(self.next_slot(), content)
        });
    }

    /// `payloads` are those that the vertex names, which the worker has sent and is storing.
    pub fn open_vertex(&mut self, vertex: Vertex, payloads: Vec<Payload>) {
        self.own = Some(OpenSlot {
            payloads,
            is_recorded: false,
            is_spread: true,
            ..OpenSlot::restored(self.next_slot(), Content::Vertex(vertex.into()))
        });
    }

    /// Tells the driver that these slots of this validator's lane are now up for ordering.
    pub fn observe_included(&self, slots: RangeInclusive<u64>, fx: &mut Effects) {
        let contents = slots.filter_map(|slot| self.by_author[self.me].content(slot));
        for handle in contents
            .flat_map(Content::handles)
            .filter(|it| it.count > 0)
        {
            fx.observe(Observation::Included(*handle));
        }
    }

    /// Takes back a payload of the open slot after a restart, if `batch` has one.
    pub fn recover_own(&mut self, batch: &Batch) {
        if let Some(own) = &mut self.own
            && batch.author == self.me
            && (own.content.references(self.me, own.slot)).any(|it| it == batch.reference())
            && own.lacks(batch.payload.handle)
        {
            own.payloads.push(batch.payload.clone());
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

    /// Sends the open slot to those who have yet to get it. It waits until the batches are stored,
    /// so that a restart could send the same again.
    pub fn send_open_slot(&mut self, services: &mut Services, fx: &mut Effects) {
        let Some(own) = self.own.as_mut().filter(|own| !own.unsent.is_empty()) else {
            return;
        };
        if own.payloads.len() < own.content.handles().len() {
            let batches = own.content.references(self.me, own.slot);
            for batch in batches.filter(|batch| own.lacks(batch.handle)) {
                services.batch_store.want(batch, false, fx);
            }
            return;
        }
        if let (Mode::Coded, [payload]) = (self.mode, &own.payloads[..]) {
            let code = services.quorums.code;
            own.encoding.get_or_insert_with(|| {
                fx.compute(Task::Encode {
                    payload: payload.clone(),
                    code,
                })
            });
        }
        let is_stored = (own.content.references(self.me, own.slot))
            .all(|batch| services.batch_store.has(&batch));
        if !is_stored || own.encoding.is_some() != own.coded.is_some() {
            return;
        }
        if !own.is_recorded {
            own.is_recorded = true;
            services
                .journal
                .write(Entry::Own(own.slot, own.content.clone().into()));
        }
        for audience in std::mem::take(&mut own.unsent) {
            own.send(self.me, audience, services);
        }
        own.is_spread = false;
    }
}
