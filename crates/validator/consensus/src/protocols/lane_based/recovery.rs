//! Asks peers for help when nothing moves or they are ahead, and answers them when they ask.

use super::{
    Engine, Message,
    ordering::{Context, Ordering},
};
use crate::core::Effects;

impl<O: Ordering> Engine<O> {
    /// Asks for help if this validator has stalled, is stuck, or has fallen behind.
    pub(super) fn check_timers(&mut self, fx: &mut Effects) {
        let Self {
            lanes,
            committer,
            services,
            ordering,
            ..
        } = self;
        if lanes.has_work && !self.had_work {
            self.stall_at = fx.now + services.timeout;
        }
        self.had_work = lanes.has_work;
        if self.stuck_at.is_some_and(|time| time <= fx.now) {
            self.stuck_at = Some(fx.now + services.timeout);
            lanes.forget_requests();
            lanes.announce_stuck(services, fx);
        }
        // An idle validator asks too, since it cannot tell that it is not behind.
        if self.stall_at <= fx.now {
            self.has_stalled |= lanes.has_work;
            lanes.forget_requests();
            committer.on_stall(fx);
            ordering.on_stall(&mut Context {
                lanes,
                services,
                fx,
            });
            self.request_sync(fx);
        } else if committer.ahead > committer.last.height + 1
            && committer.is_open()
            && self.asked_at != Some(committer.last.height)
        {
            self.request_sync(fx);
        }
    }

    fn stalled_message(&self) -> Message {
        Message::Stalled {
            height: self.committer.last.height,
            settled: self
                .lanes
                .by_author
                .iter()
                .map(|lane| lane.settled)
                .collect(),
        }
    }

    pub(super) fn request_sync(&mut self, fx: &mut Effects) {
        self.asked_at = Some(self.committer.last.height);
        self.stall_at = fx.now + self.services.timeout;
        fx.broadcast(self.stalled_message());
    }

    /// Asks again those peers whose messages were dropped for being too early.
    pub(super) fn request_missed_epochs(&self, fx: &mut Effects) {
        let peers = self
            .missed
            .iter()
            .enumerate()
            .filter(|(_, epoch)| **epoch > self.committer.last.height);
        for (peer, _) in peers {
            fx.send(peer, self.stalled_message());
        }
    }

    /// Answers a peer's request for help. An answer is large, so the peer gets another only after a
    /// while or at a new height.
    pub(super) fn on_stalled(
        &mut self,
        peer: usize,
        height: u64,
        settled: &[u64],
        fx: &mut Effects,
    ) {
        let own = self.committer.last.height;
        self.committer.on_reached(peer, height, fx);
        let is_repeated =
            |(earlier, time)| height <= earlier && fx.now < time + self.services.timeout / 2;
        if height > own + 1 || self.answered[peer].is_some_and(is_repeated) {
            return;
        }
        self.answered[peer] = Some((height, fx.now));
        if height < own {
            fx.send(peer, Message::Reached(own));
            self.committer.offer_after(peer, height, fx);
            let is_ahead_alone = self.asked_at == Some(own) && self.committer.ahead <= height;
            if self.has_stalled || is_ahead_alone {
                self.ordering.justify(peer, &mut self.services);
            }
        }
        if height + 1 >= own {
            self.lanes.repeat_beyond(settled, peer, &mut self.services);
            self.ordering.repeat(peer, height, &mut self.services);
        }
    }
}
