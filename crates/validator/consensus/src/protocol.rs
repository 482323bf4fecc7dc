use quorumbench_crypto::Committee;
use quorumbench_spec::{FaultKind, ProtocolName, Spec};

use crate::{
    Effects, Key, Message, Outcome, Payload, Record, TaskId,
    asynchronous::{Engine, Epochs, Tusk, Variant},
    byzantine,
    hotstuff::HotStuff,
    jolteon::Jolteon,
    moonshot::Moonshot,
    rounds::Replica,
};

/// One validator's part in a consensus protocol.
///
/// The driver must:
/// - give [`Event::Start`] first;
/// - answer every `Store`, `Load` and `Compute` action with exactly one event, in any order, except
///   that stores to one key take effect and are answered in the order asked;
/// - vouch for the sender of each message, which may otherwise be lost, late, repeated or malicious;
/// - give [`Event::Payload`] only while [`Protocol::has_room`].
pub trait Protocol: Send {
    fn handle(&mut self, event: Event, effects: &mut Effects);

    fn has_room(&self) -> bool;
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
    Loaded(Key, Option<Record>),
    Computed(TaskId, Outcome),
    /// From now on, with exactly these of the behaviours that the spec plans for this validator.
    Misbehave(Vec<FaultKind>),
}

/// Who a validator is, and in which run.
#[derive(Clone, Debug)]
pub struct Setup {
    pub me: usize,
    pub committee: Committee,
    pub spec: Spec,
    /// The validator at each place of the leaders' rotation.
    pub leader_order: Vec<usize>,
}

impl Setup {
    /// With the leaders in the order of the committee.
    pub fn new(me: usize, spec: &Spec) -> Self {
        let leader_order = (0..spec.validators).collect();
        Self {
            me,
            committee: Committee::new(&spec.topology().stakes()),
            spec: spec.clone(),
            leader_order,
        }
    }
}

/// `registers` has what each [`crate::Register`] holds, oldest first, and is empty on a first start.
pub fn create(setup: Setup, registers: &[Record]) -> Box<dyn Protocol> {
    byzantine::wrap(create_correct(setup.clone(), registers), &setup, registers)
}

/// The one place that maps a protocol's name to its code.
pub(crate) fn create_correct(setup: Setup, registers: &[Record]) -> Box<dyn Protocol> {
    let in_epochs =
        |variant| Box::new(Engine::new(Epochs::new(variant, &setup), &setup, registers));
    match setup.spec.protocol.name {
        ProtocolName::Jolteon => Box::new(Replica::new(Jolteon, &setup, registers)),
        ProtocolName::Hotstuff => Box::new(Replica::new(HotStuff::new(&setup), &setup, registers)),
        ProtocolName::Moonshot => Box::new(Replica::new(Moonshot::new(&setup), &setup, registers)),
        ProtocolName::Tusk => Box::new(Engine::new(Tusk::new(&setup), &setup, registers)),
        ProtocolName::DumboNg => in_epochs(Variant::DumboNg),
        ProtocolName::Jumbo => in_epochs(Variant::Jumbo),
        ProtocolName::Fin => in_epochs(Variant::Fin),
        ProtocolName::FinNg => in_epochs(Variant::FinNg),
    }
}
