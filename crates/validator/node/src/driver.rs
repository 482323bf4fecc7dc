//! Gives a protocol its events, and carries out its actions.

use std::{pin::pin, sync::Arc};

use quorumbench_consensus::{
    Action, Effects, Event, Message, Observation, Protocol, Recipient, Wire,
};
use quorumbench_transport::{Channel, Frame, Transport};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, sleep_until},
};

use crate::{
    clients::{Gate, Notices},
    compute::Pool,
    counters::Counters,
    payload,
    store::Store,
};

/// The queue needs no bound of its own: each input holds a share of some budget, or answers an action.
pub(crate) type Inputs = mpsc::UnboundedSender<Input>;

pub(crate) struct Input {
    pub event: Event,
    pub _budget: Option<OwnedSemaphorePermit>,
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self {
            event,
            _budget: None,
        }
    }
}

pub(crate) struct Driver {
    pub protocol: Box<dyn Protocol>,
    pub me: usize,
    pub validators: usize,
    pub transport: Arc<dyn Transport>,
    pub store: Store,
    pub pool: Pool,
    pub gate: Arc<Gate>,
    pub notices: Arc<Notices>,
    pub counters: Arc<Counters>,
    pub inputs: Inputs,
}

impl Driver {
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Input>) {
        const INPUTS_PER_TURN: usize = 64;
        let epoch = Instant::now();
        let counters = self.counters.clone();
        let mut effects = Effects::default();
        let mut timer = pin!(sleep_until(epoch));
        let mut timer_is_set = false;
        let mut inputs = vec![Event::Start.into()];
        loop {
            counters.charge("protocol", || {
                for input in inputs.drain(..) {
                    effects.now = epoch.elapsed();
                    self.handle(input, &mut effects, |time| {
                        timer.as_mut().reset(epoch + time);
                        timer_is_set = true;
                    });
                }
            });
            tokio::select! {
                biased;
                () = &mut timer, if timer_is_set => {
                    timer_is_set = false;
                    inputs.push(Event::Timer.into());
                }
                _ = inbox.recv_many(&mut inputs, INPUTS_PER_TURN) => {}
            }
        }
    }

    fn handle(
        &mut self,
        input: Input,
        effects: &mut Effects,
        mut set_timer: impl FnMut(quorumbench_consensus::Time),
    ) {
        self.protocol.handle(input.event, effects);
        for action in effects.actions.drain(..) {
            match action {
                Action::Send(recipient, message) => self.send(recipient, &message),
                Action::SetTimer(time) => set_timer(time),
                Action::Store(record) => {
                    let inputs = self.inputs.clone();
                    self.store.put(record, move |key| {
                        _ = inputs.send(Event::Stored(key).into())
                    });
                }
                Action::Load(key) => {
                    let inputs = self.inputs.clone();
                    self.store.get(key, move |record| {
                        _ = inputs.send(Event::Loaded(key, record).into())
                    });
                }
                Action::Compute(id, task) => self.pool.submit(id, task),
                Action::Commit(mut commit) => {
                    self.counters.committed(&commit);
                    commit
                        .batches
                        .retain(|batch| batch.author == self.me && batch.handle.count > 0);
                    self.notices.announce(commit);
                }
                Action::Observe(observation) => self.observe(observation),
            }
        }
        // Before the input's budget is released, so that the next batch waits for the answer.
        self.gate.set_room(self.protocol.has_room());
    }

    fn send(&self, recipient: Recipient, message: &Message) {
        let body = message.payload().map(payload::to_body);
        let frame = Frame {
            channel: Channel::Protocol,
            head: message.head().into(),
            body,
        };
        let recipients = match recipient {
            // An answer to a fetch. On a link that is behind it would only cause more fetches.
            Recipient::One(to)
                if matches!(message, Message::Batch(_)) && self.transport.link(to).overdue =>
            {
                return;
            }
            Recipient::One(to) => to..to + 1,
            Recipient::Others => 0..self.validators,
        };
        let mut copies = 0;
        for to in recipients.filter(|to| *to != self.me) {
            self.transport.send(to, message.priority(), frame.clone());
            copies += 1;
        }
        self.counters.counts.lock().sent(
            message,
            frame.wire_size() as u64,
            copies,
            self.validators,
        );
    }

    fn observe(&self, observation: Observation) {
        self.counters.counts.lock().observed(observation);
        match observation {
            Observation::EnteredRound {
                round,
                after_timeout: true,
            } => tracing::warn!("round {} timed out", round - 1),
            Observation::Blocklisted(signer) => tracing::warn!("blocklisted validator {signer}"),
            Observation::Rejoined { height } => {
                tracing::info!("rejoined from the checkpoint at height {height}");
                self.notices.forget_waiting();
            }
            _ => {}
        }
    }
}
