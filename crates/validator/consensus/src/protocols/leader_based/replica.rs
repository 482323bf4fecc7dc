//! What every protocol on a chain does with its events: it tends the chain, checks each message
//! before it counts, and sends its own once they are signed and stored.

use super::chain::{Blocks, Chain, Checkpoint, CommitProof, Fetch, Pruned};
use crate::{
    core::{
        Effects, Event, Key, Message, Protocol, Register, Setup, Task, TaskId, TaskResult, Time,
    },
    parts::{
        collector::{Collector, Formed},
        inbox::Inbox,
        outbox::{Outbox, Signable},
    },
};

/// How validators vote blocks onto the chain.
pub(crate) trait Voting: Send + 'static {
    type Message: Signable;

    fn chain(&self) -> &Chain;

    fn parts(&mut self) -> Parts<'_, Self::Message>;

    fn start(&mut self, fx: &mut Effects);

    /// Whether a new batch could lead to a proposal now.
    fn may_propose(&self) -> bool;

    /// The collector verifies votes, so they go straight to [`Self::accept`].
    fn is_vote(message: &Self::Message) -> bool;

    /// The checks that `message` must pass. `None` when it is malformed or of no use. A certificate
    /// may go unchecked only if [`Self::accept`] would ignore it, then and at any later time.
    fn checks(&self, from: usize, message: &Self::Message) -> Option<Vec<Task>>;

    /// Acts on a vote, or on a message that has passed its checks.
    fn accept(&mut self, from: usize, message: &Self::Message, fx: &mut Effects);

    /// Makes what use it safely can of a message that was not admitted, usually for being late.
    fn on_refused(&mut self, from: usize, message: &Self::Message, fx: &mut Effects);

    /// The check of a peer's checkpoint, whose hashes are linked. `None` unless it would meet the
    /// commit rule.
    fn proof_check(checkpoint: &Checkpoint) -> Option<Task>;

    /// Called with the proof of a peer's checkpoint, once it has passed that check.
    fn on_proof(&mut self, proof: &CommitProof, fx: &mut Effects);

    fn on_formed(&mut self, formed: Formed, fx: &mut Effects);

    /// Sends a message that the outbox has released. By default it goes to all, and this
    /// validator's own vote counts too.
    fn send(&mut self, me: usize, message: Self::Message, fx: &mut Effects) {
        if Self::is_vote(&message) {
            self.accept(me, &message, fx);
        }
        fx.broadcast(message);
    }

    /// Polls the chain, and takes every step that the last event or the time has made possible.
    /// Returns when its own timers next need an event.
    fn step(&mut self, fx: &mut Effects) -> Time;
}

/// The parts that a [`Voting`] owns, and that the driver's answers are for.
pub(crate) struct Parts<'a, M> {
    pub chain: &'a mut Chain,
    pub collector: &'a mut Collector,
    pub outbox: &'a mut Outbox<M>,
}

/// One validator of a protocol on a chain.
pub(crate) struct Replica<V> {
    me: usize,
    voting: V,
    inbox: Inbox,
}

impl<V: Voting> Protocol for Replica<V> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        let Parts { chain, outbox, .. } = self.voting.parts();
        match event {
            // Nearly all events are batches that no block waits for.
            Event::Message {
                from,
                message: Message::Batch(batch),
            } => {
                if !chain.on_batch(from, batch, fx) {
                    return;
                }
            }
            Event::Message {
                from,
                message: Message::Ack(ack),
            } => {
                if !chain.on_ack(from, ack, fx) || !self.voting.may_propose() {
                    return;
                }
            }
            Event::Stored(Key::Log(item)) => {
                let was_awaited = chain.on_stored(item, fx.now);
                if !was_awaited && !self.voting.may_propose() {
                    return;
                }
            }
            Event::StoredBatches(runs) => {
                let was_awaited = chain.on_stored_batches(runs, fx.now);
                if !was_awaited && !self.voting.may_propose() {
                    return;
                }
            }
            Event::Start => self.voting.start(fx),
            Event::Payload(payload) => chain.submit(payload, fx),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer | Event::Misbehave(_) => {}
            Event::Stored(Key::Register(Register::Voting)) => outbox.on_stored(),
            Event::Loaded(Key::Log(item), record) => chain.on_loaded(item, record, fx),
            Event::Stored(_) | Event::Loaded(..) => {}
            Event::Computed(task, result) => self.on_computed(task, result, fx),
        }
        self.advance(fx);
    }

    fn has_room(&self) -> bool {
        self.voting.chain().has_room()
    }

    fn awaits_batches(&self) -> bool {
        self.voting.chain().lacks_anything() || self.voting.may_propose()
    }
}

impl<V: Voting> Replica<V> {
    pub fn new(voting: V, setup: &Setup) -> Self {
        Self {
            me: setup.me,
            voting,
            inbox: Inbox::new(setup.committee.size()),
        }
    }

    fn on_message(&mut self, from: usize, message: Message, fx: &mut Effects) {
        let chain = self.voting.parts().chain;
        if let Some(vote) = message.get().filter(|it| V::is_vote(it)) {
            self.voting.accept(from, vote, fx);
        } else if let Some(&Fetch { item, have }) = message.get() {
            chain.on_fetch(from, item, have, fx);
        } else if let Some(Blocks(blocks)) = message.get() {
            chain.on_blocks(from, blocks, fx);
        } else {
            self.inbox.push(from, message);
        }
    }

    fn on_computed(&mut self, task: TaskId, result: TaskResult, fx: &mut Effects) {
        let collector = self.voting.parts().collector;
        if let Some(formed) = collector.on_computed(task, &result, fx) {
            self.voting.on_formed(formed, fx);
        }
        match result {
            TaskResult::Signed(signature) => self.voting.parts().outbox.on_signed(task, signature),
            TaskResult::Verified(valid) => {
                if let Some((from, message)) = self.inbox.on_verified(task, valid) {
                    self.on_admitted(from, message, fx);
                }
            }
            _ => {}
        }
    }

    /// Starts the checks on a message from the inbox.
    fn screen(&mut self, from: usize, message: Message, fx: &mut Effects) {
        match self.checks(from, &message) {
            Some(checks) if checks.is_empty() => self.on_admitted(from, message, fx),
            Some(checks) => self.inbox.verify(from, message, checks, fx),
            None => {
                if let Some(message) = message.get() {
                    self.voting.on_refused(from, message, fx);
                }
            }
        }
    }

    fn checks(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        let Some(Pruned { item, checkpoint }) = message.get() else {
            return self.voting.checks(from, message.get()?);
        };
        if !self.voting.chain().could_skip(item, checkpoint) || !checkpoint.is_linked() {
            return None;
        }
        Some(vec![V::proof_check(checkpoint)?])
    }

    fn on_admitted(&mut self, from: usize, message: Message, fx: &mut Effects) {
        if let Some(Pruned { item, checkpoint }) = message.get() {
            self.voting.on_proof(&checkpoint.proof, fx);
            let chain = self.voting.parts().chain;
            chain.on_pruned(from, *item, checkpoint.clone(), fx);
        } else if let Some(message) = message.get() {
            self.voting.accept(from, message, fx);
        }
    }

    fn advance(&mut self, fx: &mut Effects) {
        while let Some(message) = self.voting.parts().outbox.release() {
            self.voting.send(self.me, message, fx);
        }
        while let Some((from, message)) = self.inbox.pop() {
            self.screen(from, message, fx);
        }
        self.voting.parts().collector.tick(fx);
        let own_deadline = self.voting.step(fx);
        let Parts {
            chain, collector, ..
        } = self.voting.parts();
        let deadlines = [collector.deadline(fx.now), chain.deadline()];
        fx.wake_by(
            deadlines
                .into_iter()
                .flatten()
                .fold(own_deadline, Time::min),
        );
    }
}
