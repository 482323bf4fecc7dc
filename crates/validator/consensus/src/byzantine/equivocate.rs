//! Runs a second self under the same keys, as in Twins (Bano et al., 2021). Each self talks to one half
//! of the correct validators, and to its own side of every other equivocator. The second sends empty
//! batches in place of the first's, so the two propose and vote for different things.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::{
    Action, Effects, Event, Key, Message, Payload, Protocol, Recipient, Record, Setup, TaskId,
    Wire, protocol::create_correct,
};

#[derive(Clone, Copy, PartialEq)]
enum Side {
    First,
    Second,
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
    /// The correct validators that hear the second self.
    deceived: BTreeSet<usize>,
    /// The first self's, from which the second starts.
    registers: Vec<Record>,
    second: Option<Box<dyn Protocol>>,
    /// How many second selves there have been. Answers for an earlier one are dropped.
    generation: u32,
    asked: BTreeMap<Request, VecDeque<(Side, u32)>>,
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
            deceived: correct[correct.len() / 2..].iter().copied().collect(),
            registers: registers.into(),
            second: None,
            generation: 0,
            asked: BTreeMap::new(),
        }
    }

    /// What each self gets to see of `event`.
    fn split(&mut self, event: Event) -> [Option<Event>; 2] {
        let request = match &event {
            Event::Stored(key) => Request::Store(*key),
            Event::Loaded(key, _) => Request::Load(*key),
            Event::Computed(task, _) => Request::Compute(*task),
            Event::Payload(_) => {
                let has_room = self.second.as_ref().is_some_and(|second| second.has_room());
                return [
                    Some(event),
                    has_room.then(|| Event::Payload(Payload::empty())),
                ];
            }
            Event::Message {
                from,
                message: Message::Aside(head),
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
            Some((Side::Second, generation)) => {
                [None, (generation == self.generation).then_some(event)]
            }
            _ => [Some(event), None],
        }
    }

    fn carry_out(&mut self, side: Side, actions: Vec<Action>, fx: &mut Effects) {
        for action in actions {
            let request = match &action {
                Action::Send(recipient, message) if self.second.is_some() => {
                    self.send(side, *recipient, message, fx);
                    continue;
                }
                Action::Commit(_) | Action::Observe(_) if side == Side::Second => continue,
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
            fx.actions.push(match action {
                // The second self gets its answer, but the disk keeps the first's state.
                Action::Store(Record::Journal(_)) if side == Side::Second => {
                    Action::Store(Record::Journal(Default::default()))
                }
                Action::Store(record) if matches!(record.key(), Key::Register(_)) => {
                    let kept = self
                        .registers
                        .iter()
                        .find(|kept| side == Side::Second && kept.key() == record.key());
                    let kept = kept.cloned().unwrap_or(record);
                    kept.clone().file_into(&mut self.registers);
                    Action::Store(kept)
                }
                other => other,
            });
        }
    }

    fn send(&self, side: Side, recipient: Recipient, message: &Message, fx: &mut Effects) {
        for to in (0..self.setup.committee.size())
            .filter(|to| *to != self.setup.me && recipient.includes(*to))
        {
            let is_accomplice = self.accomplices.contains(&to);
            if is_accomplice && side == Side::Second && message.payload().is_none() {
                fx.send(to, Message::Aside(message.head()));
            } else if is_accomplice || self.deceived.contains(&to) == (side == Side::Second) {
                fx.send(to, message.clone());
            }
        }
    }

    fn tell_second(&mut self, event: Option<Event>, fx: &mut Effects) {
        if let Some((second, event)) = self.second.as_mut().zip(event) {
            let actions = intercept(&mut **second, event, fx);
            self.carry_out(Side::Second, actions, fx);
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
        if is_active != self.second.is_some() {
            self.second = is_active.then(|| create_correct(self.setup.clone(), &self.registers));
            self.generation += 1;
            self.tell_second(Some(Event::Start), fx);
        }
        let [first, second] = self.split(event);
        if let Some(event) = first {
            let actions = intercept(inner, event, fx);
            self.carry_out(Side::First, actions, fx);
        }
        self.tell_second(second, fx);
    }
}
