//! Makes up for lost messages, and for a restart that emptied the memory.

use super::{Lanes, Mode, Slot};
use crate::{
    BatchRef, Effects,
    asynchronous::{Message, core::Core, messages::Audience},
};

impl Lanes {
    /// Asks what settled a slot, once until [`Self::forget_questions`].
    pub fn ask(
        &mut self,
        author: usize,
        slot: u64,
        audience: Audience,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        if let Some(state) = self
            .slot(author, slot)
            .filter(|it| it.kept.settled.is_none() && !it.asked.contains(&audience))
        {
            state.asked.push(audience);
            core.tell(audience, Message::Ask { author, slot }, fx);
        }
    }

    pub fn forget_questions(&mut self) {
        self.of
            .iter_mut()
            .flat_map(|lane| lane.slots.values_mut())
            .for_each(|slot| slot.asked.clear());
        self.candidates.append(&mut self.deferred);
    }

    pub fn is_forgotten(&self, author: usize, slot: u64) -> bool {
        self.of.get(author).is_some_and(|lane| slot <= lane.floor)
    }

    /// Says again what helps others to settle a slot.
    pub fn repeat(&self, author: usize, slot: u64, audience: Audience, core: &mut Core) {
        let Some(kept) = self.of.get(author).and_then(|lane| lane.kept(slot)) else {
            return;
        };
        if let Some((content, certificate)) = kept.settled.clone().zip(kept.certificate.clone()) {
            core.journal.say(
                audience,
                Message::Certified {
                    author,
                    slot,
                    content,
                    certificate,
                },
            );
        } else if !self.mode.has_certificates() {
            self.say_endorsement(author, slot, audience, core);
            let ready = kept
                .settled
                .as_ref()
                .map(|content| content.handle)
                .or(kept.ready);
            ready.inspect(|handle| {
                core.journal.say(
                    audience,
                    Message::Ready(BatchRef {
                        author,
                        sequence: slot,
                        handle: *handle,
                    }),
                )
            });
        }
    }

    /// The same for all that lies beyond `settled`.
    pub fn repeat_beyond(&self, settled: &[u64], peer: usize, core: &mut Core) {
        for (author, (lane, known)) in self.of.iter().zip(settled).enumerate() {
            lane.slots
                .keys()
                .filter(|slot| *slot > known)
                .for_each(|slot| self.repeat(author, *slot, Audience::One(peer), core));
        }
    }

    pub fn on_stuck(
        &mut self,
        author: usize,
        open: Option<u64>,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        let lane = &mut self.of[author];
        if lane
            .helped
            .is_some_and(|time| fx.now < time + core.patience / 2)
        {
            return;
        }
        lane.helped = Some(fx.now);
        let needs_vertex = self.mode == Mode::Dag;
        let is_unheard = |slot: &Slot| {
            slot.kept.settled.is_none()
                && (slot.offer.is_none() || (needs_vertex && slot.vertex.is_none()))
        };
        if open
            .and_then(|slot| self.slot(author, slot))
            .is_some_and(|slot| is_unheard(slot))
        {
            core.tell(Audience::One(author), Message::Unheard, fx);
        }
        for (number, slot) in self.of[author].unordered() {
            if !self.mode.has_certificates() || (author == self.me && slot.kept.settled.is_some()) {
                self.repeat(author, *number, Audience::All, core);
            } else if slot.kept.settled.is_none() {
                self.say_endorsement(author, *number, Audience::All, core);
            }
        }
    }
}
