//! Runs a twin of the validator under the same keys, as in Twins (Bano et al., 2021). The original
//! and the twin each talk to half of the correct stake, and to their own side of every other
//! equivocator. The twin sends empty batches in place of the original's, so the two propose and
//! vote for different things.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use quorumbench_crypto::Committee;
use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::{
    core::{
        Action, Effects, Event, Key, Message, Payload, Protocol, Recipient, Record, Setup, TaskId,
        Wire,
    },
    protocols::create_correct,
};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Original,
    Twin,
}

/// What a driver answers with an event.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Request {
    Store(Key),
    Load(Key),
    Compute(TaskId),
}

pub(super) struct Equivocate {
    setup: Setup,
    accomplices: BTreeSet<usize>,
    /// The correct validators that hear the twin.
    deceived: BTreeSet<usize>,
    /// The original's registers, from which a twin starts.
    registers: Vec<Record>,
    twin: Option<Box<dyn Protocol>>,
    /// How many twins there have been. Answers for an earlier one are dropped.
    generation: u32,
    /// Which side, and which generation, waits for each answer of the driver.
    asked: BTreeMap<Request, VecDeque<(Side, u32)>>,
}

/// Those whose stake lies mostly in the second half, when all of it is laid end to end.
fn second_half(validators: &[usize], committee: &Committee) -> BTreeSet<usize> {
    let total = committee.stake_of(validators.iter().copied());
    let mut before = 0;
    let mut half = BTreeSet::new();
    for validator in validators {
        let stake = committee.stake(*validator);
        if 2 * before + stake >= total {
            half.insert(*validator);
        }
        before += stake;
    }
    half
}

impl Equivocate {
    pub fn new(setup: &Setup, registers: &[Record]) -> Self {
        let accomplices = setup.spec.victims_of(|fault| fault.kind == Self::KIND);
        let correct: Vec<_> = (0..setup.committee.size())
            .filter(|it| !accomplices.contains(it))
            .collect();
        Self {
            setup: setup.clone(),
            accomplices,
            deceived: second_half(&correct, &setup.committee),
            registers: registers.into(),
            twin: None,
            generation: 0,
            asked: BTreeMap::new(),
        }
    }

    /// What the original and the twin each get to see of `event`.
    fn split(&mut self, event: Event) -> [Option<Event>; 2] {
        let request = match &event {
            Event::Stored(key) => Request::Store(*key),
            Event::Loaded(key, _) => Request::Load(*key),
            Event::Computed(task, _) => Request::Compute(*task),
            Event::Payload(_) => {
                let has_room = self.twin.as_ref().is_some_and(|twin| twin.has_room());
                return [
                    Some(event),
                    has_room.then(|| Event::Payload(Payload::empty())),
                ];
            }
            Event::Message {
                from,
                message: Message::BetweenTwins(head),
            } => {
                return [
                    None,
                    Message::decode(head, None).map(|message| Event::Message {
                        from: *from,
                        message,
                    }),
                ];
            }
            Event::Message { from, message }
                if self.accomplices.contains(from) && message.payload().is_none() =>
            {
                return [Some(event), None];
            }
            _ => return [Some(event.clone()), Some(event)],
        };
        let asker = self.asked.get_mut(&request).and_then(VecDeque::pop_front);
        if self.asked.get(&request).is_some_and(VecDeque::is_empty) {
            self.asked.remove(&request);
        }
        match asker {
            Some((Side::Twin, generation)) => {
                [None, (generation == self.generation).then_some(event)]
            }
            _ => [Some(event), None],
        }
    }

    fn carry_out(&mut self, side: Side, actions: Vec<Action>, fx: &mut Effects) {
        for action in actions {
            let request = match &action {
                Action::Send(recipient, message) if self.twin.is_some() => {
                    self.send(side, *recipient, message, fx);
                    continue;
                }
                Action::Commit(_) | Action::Observe(_) if side == Side::Twin => continue,
                Action::Store(record) => Some(Request::Store(record.key())),
                Action::Load(key) => Some(Request::Load(*key)),
                Action::Compute(task, _) => Some(Request::Compute(*task)),
                _ => None,
            };
            if let Some(request) = request {
                self.asked
                    .entry(request)
                    .or_default()
                    .push_back((side, self.generation));
            }
            match action {
                Action::Store(record) => fx.store(self.record_for_disk(side, record)),
                other => fx.actions.push(other),
            }
        }
    }

    /// The twin's stores must be answered, but the registers keep the original's state.
    fn record_for_disk(&mut self, side: Side, mut record: Record) -> Record {
        if side == Side::Twin {
            if let Some(no_op) = record.no_op() {
                return no_op;
            }
            if let Some(stored) = self.registers.iter().find(|it| it.key() == record.key()) {
                record = stored.clone();
            }
        }
        if let Key::Register(_) = record.key() {
            record.clone().file_into(&mut self.registers);
        }
        record
    }

    fn send(&self, side: Side, recipient: Recipient, message: &Message, fx: &mut Effects) {
        for to in (0..self.setup.committee.size())
            .filter(|to| *to != self.setup.me && recipient.includes(*to))
        {
            let is_accomplice = self.accomplices.contains(&to);
            if is_accomplice && side == Side::Twin && message.payload().is_none() {
                fx.send(to, Message::BetweenTwins(message.head()));
            } else if is_accomplice || self.deceived.contains(&to) == (side == Side::Twin) {
                fx.send(to, message.clone());
            }
        }
    }

    fn run_twin(&mut self, event: Option<Event>, fx: &mut Effects) {
        if let Some((twin, event)) = self.twin.as_mut().zip(event) {
            let actions = intercept(&mut **twin, event, fx);
            self.carry_out(Side::Twin, actions, fx);
        }
    }
}

impl Behaviour for Equivocate {
    const KIND: FaultKind = FaultKind::Equivocate;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        if is_active != self.twin.is_some() {
            self.twin = is_active.then(|| create_correct(&self.setup, &self.registers));
            self.generation += 1;
            self.run_twin(Some(Event::Start), fx);
        }
        let [original, twin] = self.split(event);
        if let Some(event) = original {
            let actions = intercept(inner, event, fx);
            self.carry_out(Side::Original, actions, fx);
        }
        self.run_twin(twin, fx);
    }
}
