//! Settles slots without signatures, by Bracha's echoes and readies.

use super::{Content, Lanes, Mode};
use crate::{
    core::{BatchRef, Effects},
    protocols::lane_based::{Message, messages::Audience, services::Services},
};

impl Lanes {
    pub fn on_echo(
        &mut self,
        from: usize,
        batch: &BatchRef,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        if self.mode == Mode::Weak
            && let Some(slot) = self.slot(batch.author, batch.sequence)
        {
            slot.bracha.on_echo(from, batch.handle, &services.quorums);
            self.advance_broadcast(batch.author, batch.sequence, services, fx);
        }
    }

    pub fn on_ready(
        &mut self,
        from: usize,
        batch: &BatchRef,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        if self.mode.has_echoes()
            && let Some(slot) = self.slot(batch.author, batch.sequence)
        {
            slot.bracha.on_ready(from, batch.handle, &services.quorums);
            self.advance_broadcast(batch.author, batch.sequence, services, fx);
        }
    }

    /// Sends the ready, and settles the slot, as far as the echoes and readies allow.
    pub(super) fn advance_broadcast(
        &mut self,
        author: usize,
        sequence: u64,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        let lane = &mut self.by_author[author];
        let Some(slot) = lane.slots.get_mut(&sequence) else {
            return;
        };
        let Some(handle) = slot.bracha.supported else {
            return;
        };
        let batch = BatchRef {
            author,
            sequence,
            handle,
        };
        let delivered = slot
            .bracha
            .delivered
            .filter(|_| slot.record.settled.is_none());
        // Shards are not stored, so with them it takes the whole batch to be ready.
        if self.mode == Mode::Coded && sequence > lane.ordered && !services.batch_store.has(&batch)
        {
            self.rebuild(batch, services, fx);
        } else if slot.record.ready.is_none() {
            slot.record.ready = Some(handle);
            self.write_record(author, sequence, services);
            services.journal.send(Audience::All, Message::Ready(batch));
        }
        if let Some(handle) = delivered {
            self.settle(author, sequence, Content::Batch(handle), None, services);
        }
    }
}
