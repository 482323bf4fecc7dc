//! What a protocol asks of its driver.

use quorumbench_contract::{CommitTime, Hex, OrderCheckpoint};
use quorumbench_crypto::Digest;

use super::{BatchRef, Handle, Key, Message, Record, Round, Task, TaskId, Time};

/// Something that a protocol asks its driver to do.
#[derive(Clone, Debug)]
pub enum Action {
    /// Sends the message at its own [`Message::priority`].
    Send(Recipient, Message),
    /// Replaces the earlier timer.
    SetTimer(Time),
    Store(Record),
    Load(Key),
    Compute(TaskId, Task),
    Commit(Commit),
    Observe(Observation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    One(usize),
    Others,
}

impl Recipient {
    /// Whether `peer`, which must not be the sender, gets the message.
    pub fn includes(self, peer: usize) -> bool {
        self == Self::Others || self == Self::One(peer)
    }
}

/// The next step of the commit order. Its batches are in the store.
///
/// Heights rise by one, except after [`Observation::Rejoined`]. A restart may repeat the last few.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub height: u64,
    /// The running hash of the order so far.
    pub hash: Digest,
    pub batches: Vec<BatchRef>,
}

impl Commit {
    /// What validator `me`, which committed this `now`, tells the harness of it.
    pub fn checkpoint(&self, me: usize, now: Time) -> OrderCheckpoint {
        let own = self.batches.iter().filter(|batch| batch.author == me);
        OrderCheckpoint {
            height: self.height,
            hash: Hex(self.hash.0.into()),
            time: Some(CommitTime {
                micros: now.as_micros() as u64,
                own_transactions: own.map(|batch| u64::from(batch.handle.count)).sum(),
            }),
        }
    }
}

/// For metrics and logs only.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Observation {
    EnteredRound {
        round: Round,
        after_timeout: bool,
    },
    /// This validator formed a certificate for a block.
    Certified {
        bytes: usize,
    },
    /// An asynchronous protocol decided `slots` slots, of which `correct` came from correct
    /// validators.
    Ordered {
        slots: usize,
        correct: usize,
    },
    /// One of this validator's own batches is in a proposal that may order it, which ends the
    /// batch's stage `inclusion`. A later proposal takes the place of an earlier one.
    Included(Handle),
    /// The order could have gone on earlier, had there been a batch. What follows therefore did not
    /// wait for the signatures before it.
    WaitedForClients,
    Blocklisted(usize),
    /// Peers no longer keep the commits up to `height`, so this validator skipped them.
    Rejoined {
        height: u64,
    },
}

/// The time of the event being handled, and the actions that follow from it. A driver keeps one
/// for as long as it keeps the protocol.
#[derive(Debug, Default)]
pub struct Effects {
    pub now: Time,
    pub actions: Vec<Action>,
    /// How many tasks there have been, which numbers the next.
    tasks: u64,
    timer: Option<Time>,
}

impl Effects {
    pub(crate) fn send(&mut self, to: usize, message: impl Into<Message>) {
        self.actions
            .push(Action::Send(Recipient::One(to), message.into()));
    }

    pub(crate) fn broadcast(&mut self, message: impl Into<Message>) {
        self.actions
            .push(Action::Send(Recipient::Others, message.into()));
    }

    pub(crate) fn store(&mut self, record: impl Into<Record>) {
        self.actions.push(Action::Store(record.into()));
    }

    pub(crate) fn load(&mut self, key: Key) {
        self.actions.push(Action::Load(key));
    }

    pub(crate) fn compute(&mut self, task: Task) -> TaskId {
        self.tasks += 1;
        self.actions.push(Action::Compute(TaskId(self.tasks), task));
        TaskId(self.tasks)
    }

    pub(crate) fn observe(&mut self, observation: Observation) {
        self.actions.push(Action::Observe(observation));
    }

    /// Makes sure of a timer event by `deadline`. An earlier timer is left to fire for nothing,
    /// which is cheaper than moving it in every round.
    pub(crate) fn wake_by(&mut self, deadline: Time) {
        if self
            .timer
            .is_none_or(|timer| timer <= self.now || deadline < timer)
        {
            self.timer = Some(deadline);
            self.actions.push(Action::SetTimer(deadline));
        }
    }
}
