//! The trait that every protocol implements, and the events that a driver gives it.

use quorumbench_crypto::Committee;
use quorumbench_spec::{FaultKind, Spec, rotation::Rotation};

use super::{BatchRun, Effects, Key, Message, Payload, Record, TaskId, TaskResult};

/// One validator's part in a consensus protocol.
///
/// The driver must:
/// - give [`Event::Start`] first;
/// - answer every `Store`, `Load` and `Compute` action with exactly one event, in any order, except
///   that stores to one key take effect and are answered in the order asked;
/// - vouch for the sender of each message, which may otherwise be lost, late, repeated or
///   malicious;
/// - give [`Event::Payload`] only while [`Protocol::has_room`].
pub trait Protocol: Send {
    fn handle(&mut self, event: Event, effects: &mut Effects);

    /// Whether the protocol can take another payload now.
    fn has_room(&self) -> bool;

    /// If not, peers' batches make no difference until an event that is not about a batch.
    fn awaits_batches(&self) -> bool {
        true
    }
}

#[derive(Clone, Debug)]
pub enum Event {
    Start,
    /// Transactions from this validator's clients.
    Payload(Payload),
    Message {
        from: usize,
        message: Message,
    },
    /// The time of the last `SetTimer` has come.
    Timer,
    Stored(Key),
    /// Batches that came from their authors, and that the driver has stored unasked. It saves the
    /// simulator two events for each. Only a correct validator of a chain without `batchAcks` takes it.
    StoredBatches(Vec<BatchRun>),
    Loaded(Key, Option<Record>),
    Computed(TaskId, TaskResult),
    /// From now on, exactly these of the validator's planned Byzantine behaviours are active.
    Misbehave(Vec<FaultKind>),
}

/// Who a validator is, and in which run.
#[derive(Clone, Debug)]
pub struct Setup {
    pub me: usize,
    pub committee: Committee,
    pub spec: Spec,
    pub rotation: Rotation,
}

impl Setup {
    /// A setup whose leaders take turns in the order of the committee.
    pub fn new(me: usize, spec: &Spec) -> Self {
        let stakes = spec.topology().stakes();
        Self {
            me,
            committee: Committee::new(&stakes),
            spec: spec.clone(),
            rotation: Rotation::listed(&stakes),
        }
    }
}
