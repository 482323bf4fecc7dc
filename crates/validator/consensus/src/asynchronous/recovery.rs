//! Asks peers for help when nothing moves or they are ahead, and answers them when they ask.

use super::{
    Engine, Message,
    ordering::{Ordering, Parts},
};
use crate::Effects;

impl<O: Ordering> Engine<O> {
    pub(super) fn keep_time(&mut self, fx: &mut Effects) {
        let Self {
            lanes,
            ledger,
            core,
            ordering,
            ..
        } = self;
        if lanes.has_work && !self.had_work {
            self.stall_at = fx.now + core.patience;
        }
        self.had_work = lanes.has_work;
        if self.stuck_at.is_some_and(|time| time <= fx.now) {
            self.stuck_at = Some(fx.now + core.patience);
            lanes.forget_questions();
            lanes.complain(core, fx);
        }
        // An idle validator asks too, since it cannot tell that it is not behind.
        if self.stall_at <= fx.now {
            self.has_stalled |= lanes.has_work;
            lanes.forget_questions();
            ledger.on_stall(fx);
            ordering.on_stall(&mut Parts { lanes, core, fx });
            self.ask_for_help(fx);
        } else if ledger.ahead > ledger.last.height + 1
            && ledger.is_open()
            && self.asked_at != Some(ledger.last.height)
        {
            self.ask_for_help(fx);
        }
    }

    fn plea(&self) -> Message {
        Message::Stalled {
            height: self.ledger.last.height,
            settled: self.lanes.of.iter().map(|lane| lane.settled).collect(),
        }
    }

    pub(super) fn ask_for_help(&mut self, fx: &mut Effects) {
        self.asked_at = Some(self.ledger.last.height);
        self.stall_at = fx.now + self.core.patience;
        fx.broadcast(self.plea());
    }

    pub(super) fn ask_for_missed(&self, fx: &mut Effects) {
        let peers = self
            .missed
            .iter()
            .enumerate()
            .filter(|(_, epoch)| **epoch > self.ledger.last.height);
        peers.for_each(|(peer, _)| fx.send(peer, self.plea()));
    }

    /// An answer is large, so a peer gets another only after a while or a decision.
    pub(super) fn help(&mut self, peer: usize, height: u64, settled: &[u64], fx: &mut Effects) {
        let own = self.ledger.last.height;
        self.ledger.on_reached(peer, height, fx);
        let is_repeated =
            |(earlier, time)| height <= earlier && fx.now < time + self.core.patience / 2;
        if height > own + 1 || self.answered[peer].is_some_and(is_repeated) {
            return;
        }
        self.answered[peer] = Some((height, fx.now));
        if height < own {
            fx.send(peer, Message::Reached(own));
            self.ledger.offer_after(peer, height, fx);
        }
        if height + 1 >= own {
            self.lanes.repeat_beyond(settled, peer, &mut self.core);
            self.ordering.repeat(peer, height, &mut self.core);
        }
    }
}
