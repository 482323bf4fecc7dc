//! Gives a protocol its events, and carries out its actions.

use std::{collections::VecDeque, pin::pin, sync::Arc};

use quorumbench_consensus::{
    Action, Commit, Effects, Event, Handle, Message, Observation, Protocol, Recipient, Time, Wire,
};
use quorumbench_contract::machine_clock;
use quorumbench_intake::{Filling, PathTime, StageClock};
use quorumbench_spec::weights::ErasureCode;
use quorumbench_transport::{Channel, Frame, Transport};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc},
    time::{Instant, sleep_until},
};

use crate::{
    clients::{Admission, Announcement, Notices},
    compute::ComputePool,
    counters::Counters,
    execution::Execution,
    payload,
    store::Store,
};

/// The driver's queue. It needs no bound of its own: each input either holds a permit from a
/// bounded budget, or answers an action.
pub(crate) type Inputs = mpsc::UnboundedSender<Input>;

pub(crate) struct Input {
    pub event: Event,
    pub cause: Option<PathTime>,
    /// Comes with a batch from a client.
    pub filling: Option<Box<Filling>>,
    /// Released once the protocol has handled the event, which lets the sender go on.
    pub _budget: Option<OwnedSemaphorePermit>,
}

impl Input {
    pub fn caused_by(cause: PathTime, event: Event) -> Self {
        Self {
            cause: Some(cause),
            ..event.into()
        }
    }
}

impl From<Event> for Input {
    fn from(event: Event) -> Self {
        Self {
            event,
            cause: None,
            filling: None,
            _budget: None,
        }
    }
}

pub(crate) struct Driver {
    pub protocol: Box<dyn Protocol>,
    pub clock: StageClock<Handle>,
    pub me: usize,
    pub validators: usize,
    pub code: ErasureCode,
    pub transport: Arc<dyn Transport>,
    pub store: Store,
    pub pool: ComputePool,
    pub admission: Arc<Admission>,
    pub execution: Option<Arc<Execution>>,
    pub notices: Arc<Notices>,
    pub counters: Arc<Counters>,
    pub inputs: Inputs,
}

impl Driver {
    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Input>) {
        const MAX_INPUTS_AT_ONCE: usize = 64;
        let epoch = Instant::now();
        let counters = self.counters.clone();
        let mut effects = Effects::default();
        let mut timer = pin!(sleep_until(epoch));
        let mut timer_is_set = false;
        let mut inputs = vec![Input::from(Event::Start)];
        // Peers' messages wait here while the executor is far behind, and keep their links' budget.
        let mut messages = VecDeque::new();
        let execution = self.execution.clone();
        loop {
            counters.charge("protocol", || {
                let mut handle = |input| {
                    effects.now = epoch.elapsed();
                    self.handle(input, &mut effects, |time| {
                        timer.as_mut().reset(epoch + time);
                        timer_is_set = true;
                    });
                };
                for input in inputs.drain(..) {
                    if execution.is_some() && matches!(input.event, Event::Message { .. }) {
                        messages.push_back(input);
                    } else {
                        handle(input);
                    }
                }
                while execution.as_ref().is_some_and(|it| !it.holds_messages())
                    && let Some(input) = messages.pop_front()
                {
                    handle(input);
                }
            });
            let backlog_fell = async {
                match &execution {
                    Some(execution) if !messages.is_empty() => execution.progressed().await,
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = &mut timer, if timer_is_set => {
                    timer_is_set = false;
                    inputs.push(Event::Timer.into());
                }
                _ = inbox.recv_many(&mut inputs, MAX_INPUTS_AT_ONCE) => {}
                () = backlog_fell => {}
            }
        }
    }

    fn handle(&mut self, input: Input, effects: &mut Effects, mut set_timer: impl FnMut(Time)) {
        self.clock.on_event(input.cause);
        if let (Event::Payload(payload), Some(filling)) = (&input.event, input.filling) {
            self.clock
                .on_admitted(machine_clock(), payload.handle, *filling);
        }
        self.protocol.handle(input.event, effects);
        for action in effects.actions.drain(..) {
            let path = self.clock.path();
            match action {
                Action::Send(recipient, message) => self.send(recipient, &message),
                Action::SetTimer(time) => set_timer(time),
                Action::Store(record) => {
                    let inputs = self.inputs.clone();
                    self.store.put(record, move |key| {
                        _ = inputs.send(Input::caused_by(path, Event::Stored(key)))
                    });
                }
                Action::Load(key) => {
                    let inputs = self.inputs.clone();
                    self.store.get(key, move |record| {
                        _ = inputs.send(Input::caused_by(path, Event::Loaded(key, record)))
                    });
                }
                Action::Compute(id, task) => self.pool.submit(id, task, path),
                Action::Commit(commit) => self.commit(&commit),
                Action::Observe(observation) => self.observe(observation),
            }
        }
        // Before the input's budget is released, so that the next batch waits for the answer.
        self.admission.set_room(self.protocol.has_room());
    }

    fn commit(&mut self, commit: &Commit) {
        self.counters.committed(self.me, commit);
        self.clock.on_commit();
        let now = machine_clock();
        let batches = commit.batches.iter().zip(0..).map(|(batch, place)| {
            let is_announced = batch.author == self.me && batch.handle.count > 0;
            let announcement = is_announced.then(|| Announcement {
                number: Announcement::number(commit.height, place),
                batch: *batch,
                committed: self.clock.on_committed(now, &batch.handle),
            });
            (batch.handle.count, announcement)
        });
        match &self.execution {
            Some(execution) => execution.on_commit(batches),
            None => self
                .notices
                .announce(batches.filter_map(|(_, own)| own).collect()),
        }
    }

    fn send(&self, recipient: Recipient, message: &Message) {
        // An answer to a fetch is dropped on a link that is behind, where it would only cause more
        // fetches.
        if let Recipient::One(to) = recipient
            && matches!(message, Message::Batch(_))
            && self.transport.link(to).overdue
        {
            return;
        }
        let body = message.payload().map(payload::to_body);
        let frame = Frame {
            channel: Channel::Protocol,
            trace: self.clock.path().to_bytes(),
            head: message.head().into(),
            body,
        };
        let recipients = match recipient {
            Recipient::One(to) => to..to + 1,
            Recipient::Others => 0..self.validators,
        };
        let mut copies = 0;
        for to in recipients.filter(|to| *to != self.me) {
            self.transport.send(to, message.priority(), frame.clone());
            copies += 1;
        }
        let bytes = frame.wire_size() as u64;
        let mut counts = self.counters.counts.lock();
        counts.sent(message, bytes, copies, self.code);
        if copies > 0 {
            counts.resources.sent(recipient, bytes);
        }
    }

    fn observe(&mut self, observation: Observation) {
        self.counters.counts.lock().observed(observation);
        match observation {
            Observation::EnteredRound {
                round,
                after_timeout: true,
            } => tracing::warn!("round {} timed out", round - 1),
            Observation::Included(batch) => self.clock.on_included(machine_clock(), batch),
            Observation::WaitedForClients => self.clock.on_waited_for_clients(),
            Observation::Blocklisted(signer) => tracing::warn!("blocklisted validator {signer}"),
            Observation::Rejoined { height } => {
                tracing::info!("rejoined from the checkpoint at height {height}");
                self.notices.forget_ids();
            }
            _ => {}
        }
    }
}
