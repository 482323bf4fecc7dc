//! Makes up for lost messages, and for a restart that emptied the memory.

use super::{Content, Lanes, Slot};
use crate::{
    core::{BatchRef, Effects},
    protocols::lane_based::{Message, messages::Audience, services::Services},
};

impl Lanes {
    /// Asks what settled a slot, once until [`Self::forget_requests`].
    pub fn ask(
        &mut self,
        author: usize,
        slot: u64,
        audience: Audience,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        if let Some(state) = self
            .slot(author, slot)
            .filter(|it| it.record.settled.is_none() && !it.asked.contains(&audience))
        {
            state.asked.push(audience);
            services.send_now(audience, Message::Ask { author, slot }, fx);
        }
    }

    pub fn forget_requests(&mut self) {
        for lane in &mut self.by_author {
            for slot in lane.slots.values_mut() {
                slot.asked.clear();
            }
        }
        self.candidates.append(&mut self.deferred);
    }

    pub fn is_forgotten(&self, author: usize, slot: u64) -> bool {
        self.by_author
            .get(author)
            .is_some_and(|lane| slot <= lane.floor)
    }

    /// Sends again what helps others to settle a slot.
    pub fn repeat(&self, author: usize, slot: u64, audience: Audience, services: &mut Services) {
        let Some(record) = self
            .by_author
            .get(author)
            .and_then(|lane| lane.record(slot))
        else {
            return;
        };
        if let Some((content, certificate)) = record.settled.clone().zip(record.certificate.clone())
        {
            services.journal.send(
                audience,
                Message::Certified {
                    author,
                    slot,
                    content,
                    certificate,
                },
            );
        } else if self.mode.has_echoes() {
            self.send_endorsement(author, slot, audience, services);
            let ready = record
                .settled
                .as_ref()
                .and_then(Content::batch)
                .or(record.ready);
            if let Some(handle) = ready {
                let batch = BatchRef {
                    author,
                    sequence: slot,
                    handle,
                };
                services.journal.send(audience, Message::Ready(batch));
            }
        }
    }

    /// Does [`Self::repeat`] for every slot after those that `peer` has `settled`.
    pub fn repeat_beyond(&self, settled: &[u64], peer: usize, services: &mut Services) {
        for (author, (lane, known)) in self.by_author.iter().zip(settled).enumerate() {
            for slot in lane.slots.keys().filter(|slot| *slot > known) {
                self.repeat(author, *slot, Audience::One(peer), services);
            }
        }
    }

    /// Sends again what the author's unordered slots need, and asks for its open slot if that never
    /// arrived.
    pub fn on_stuck(
        &mut self,
        author: usize,
        open: Option<u64>,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        let lane = &mut self.by_author[author];
        if lane
            .answered_at
            .is_some_and(|time| fx.now < time + services.timeout / 2)
        {
            return;
        }
        lane.answered_at = Some(fx.now);
        let is_missing = |number: u64, slot: &Slot| match &slot.offer {
            _ if slot.record.settled.is_some() => false,
            None => true,
            Some(Content::Batch(_)) => false,
            Some(vertex) => !vertex
                .references(author, number)
                .all(|batch| services.batch_store.has_received(&batch)),
        };
        if let Some(number) = open
            && self
                .slot(author, number)
                .is_some_and(|slot| is_missing(number, slot))
        {
            services.send_now(Audience::One(author), Message::MissingSlot, fx);
        }
        for (number, slot) in self.by_author[author].unordered() {
            if self.mode.has_echoes() || (author == self.me && slot.record.settled.is_some()) {
                self.repeat(author, *number, Audience::All, services);
            } else if slot.record.settled.is_none() {
                self.send_endorsement(author, *number, Audience::All, services);
            }
        }
    }
}
