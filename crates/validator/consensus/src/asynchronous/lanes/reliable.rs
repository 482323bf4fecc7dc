//! Settles slots without signatures, by Bracha's echoes and readies.

use super::{Content, Lanes, Mode};
use crate::{
    BatchRef, Effects,
    asynchronous::{Message, core::Core, messages::Audience},
};

impl Lanes {
    pub fn on_echo(&mut self, from: usize, batch: &BatchRef, core: &mut Core, fx: &mut Effects) {
        if self.mode == Mode::Weak
            && let Some(slot) = self.slot(batch.author, batch.sequence)
        {
            slot.bracha.on_echo(from, batch.handle, core.quorums);
            self.react(batch.author, batch.sequence, core, fx);
        }
    }

    pub fn on_ready(&mut self, from: usize, batch: &BatchRef, core: &mut Core, fx: &mut Effects) {
        if !self.mode.has_certificates()
            && let Some(slot) = self.slot(batch.author, batch.sequence)
        {
            slot.bracha.on_ready(from, batch.handle, core.quorums);
            self.react(batch.author, batch.sequence, core, fx);
        }
    }

    pub(super) fn react(
        &mut self,
        author: usize,
        sequence: u64,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        let lane = &mut self.of[author];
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
            .filter(|_| slot.kept.settled.is_none());
        // Shards are not stored, so with them it takes the whole batch to be ready.
        if self.mode == Mode::Coded && sequence > lane.ordered && !core.shelf.has(&batch) {
            self.rebuild(batch, core, fx);
        } else if slot.kept.ready.is_none() {
            slot.kept.ready = Some(handle);
            self.record(author, sequence, core);
            core.journal.say(Audience::All, Message::Ready(batch));
        }
        if let Some(handle) = delivered {
            self.settle(
                author,
                sequence,
                Content {
                    handle,
                    vertex: None,
                },
                None,
                core,
            );
        }
    }
}
