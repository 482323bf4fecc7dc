//! Runs one agreement: drops repeats, holds what is early, has certificates verified and formed, and writes down what
//! gets through. It remembers what the agreement said, for peers that missed it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use quorumbench_crypto::Certificate;

use crate::{
    Outcome, Statement, Task, TaskId, Wire,
    asynchronous::{
        Message,
        agreement::{Admission, Agreement, Input, Output, Predicate, Purpose, Vector},
        core::Core,
        counting::Voters,
        journal::Entry,
        messages::{Audience, Place, Word},
        ordering::Parts,
        verifier::Letter,
    },
};

/// Takes a validator's first message for each place, within a budget. What it refuses is repeated later.
pub(super) struct Door {
    seen: BTreeMap<Place, Voters>,
    spent: Vec<usize>,
    /// How many stages the agreement has been through.
    stages: usize,
}

impl Door {
    const LEAST_BYTES: usize = 4 << 10;

    pub fn new(validators: usize) -> Self {
        Self {
            seen: BTreeMap::new(),
            spent: vec![0; validators],
            stages: 0,
        }
    }

    pub fn lets_in(&mut self, (from, message): &Letter) -> bool {
        // A few of the largest messages, and a few small ones about each validator.
        let budget = (self.stages + 1) * ((32 << 20) + 8 * self.spent.len() * Self::LEAST_BYTES);
        let is_new = self.spent[*from] < budget
            && message
                .place()
                .is_some_and(|(_, place)| self.seen.entry(place).or_default().insert(*from));
        if is_new {
            self.spent[*from] += crate::Message::Asynchronous(message.clone())
                .wire_size()
                .max(Self::LEAST_BYTES);
        }
        is_new
    }
}

pub(super) struct Epoch {
    pub number: u64,
    pub predicate: Predicate,
    machine: Box<dyn Agreement>,
    pub door: Door,
    pub inputs: Vec<Input>,
    said: Vec<(Audience, Word)>,
    later: Vec<Letter>,
    /// By a lane that has yet to get that far.
    unsettled: BTreeMap<usize, Vec<Letter>>,
    formed: BTreeSet<Statement>,
    tasks: BTreeMap<TaskId, Purpose>,
    pub has_proposed: bool,
    pub decision: Option<Arc<Vector>>,
}

impl Epoch {
    /// Replays the inputs that `journal` has for it, and says again what followed from them.
    pub fn new(
        number: u64,
        predicate: Predicate,
        machine: Box<dyn Agreement>,
        journal: &[Entry],
        parts: &mut Parts,
    ) -> Self {
        let (inputs, said, later, unsettled, formed, tasks, has_proposed, decision) =
            Default::default();
        let door = Door::new(predicate.quorums.size);
        let mut epoch = Self {
            number,
            predicate,
            machine,
            door,
            inputs,
            said,
            later,
            unsettled,
            formed,
            tasks,
            has_proposed,
            decision,
        };
        let mut unfinished = BTreeMap::new();
        for entry in journal {
            let Entry::Epoch(of, input) = entry else {
                continue;
            };
            if *of == number {
                match input {
                    Input::Message(from, message) => {
                        _ = epoch.door.lets_in(&(*from, message.clone()))
                    }
                    Input::Computed(purpose, _) => _ = unfinished.remove(purpose),
                    Input::Propose(_) | Input::Formed(_) => {}
                }
                unfinished.extend(epoch.run(input.clone(), parts.core));
            }
        }
        epoch.tasks.extend(
            unfinished
                .into_iter()
                .map(|(purpose, task)| (parts.fx.compute(task), purpose)),
        );
        epoch
    }

    fn run(&mut self, input: Input, core: &mut Core) -> Vec<(Purpose, Task)> {
        let mut out = Output {
            epoch: self.number,
            ..Output::default()
        };
        let stage = self.machine.stage();
        self.machine.apply(&input, &mut out);
        self.door.stages += usize::from(self.machine.stage() != stage);
        self.has_proposed |= matches!(input, Input::Propose(_));
        self.formed.extend(if let Input::Formed(claim) = &input {
            Some(claim.0)
        } else {
            None
        });
        self.inputs.push(input);
        self.decision = self.decision.take().or(out.decision);
        out.said
            .iter()
            .for_each(|(audience, word)| core.journal.say(*audience, word.clone()));
        self.said.append(&mut out.said);
        out.tasks
    }

    pub fn give(&mut self, input: Input, parts: &mut Parts) {
        let stages = self.door.stages;
        let vouched_for = input.vouches_for();
        parts
            .core
            .journal
            .write(Entry::Epoch(self.number, input.clone()));
        for (purpose, task) in self.run(input, parts.core) {
            self.tasks.insert(parts.fx.compute(task), purpose);
        }
        if self.door.stages > stages {
            std::mem::take(&mut self.later)
                .into_iter()
                .for_each(|letter| self.consider(letter, parts));
        } else if let Some(sender) = vouched_for {
            let waiting: Vec<_> = self
                .later
                .extract_if(.., |(from, _)| *from == sender)
                .collect();
            waiting
                .into_iter()
                .for_each(|letter| self.consider(letter, parts));
        }
    }

    /// For a letter that the door has let in.
    pub fn consider(&mut self, letter: Letter, parts: &mut Parts) {
        let admission = match &*letter.1 {
            Message::Share { statement, .. } if !self.formed.contains(statement) => {
                self.machine.admit_share(letter.0, statement.into())
            }
            Message::Step { step, .. } => self.machine.admit(letter.0, step),
            _ => Admission::Never,
        };
        match admission {
            Admission::Never => return,
            Admission::Later => return self.later.push(letter),
            Admission::Given(claims) => {
                if !parts.core.verifier.check(claims, &letter, parts.fx) {
                    return;
                }
            }
            Admission::Settled(value) => {
                let tips = value
                    .vector()
                    .into_iter()
                    .flat_map(|it| &it.advances)
                    .zip(&self.predicate.ordered);
                if let Some(lane) = tips
                    .zip(&parts.lanes.of)
                    .position(|((advance, ordered), lane)| lane.settled < ordered + advance)
                {
                    return self.unsettled.entry(lane).or_default().push(letter);
                }
            }
        }
        match &*letter.1 {
            Message::Share {
                statement,
                signature,
            } => parts
                .core
                .collector
                .count(letter.0, *statement, signature.clone(), parts.fx),
            _ => self.give(Input::Message(letter.0, letter.1), parts),
        }
    }

    pub fn on_settled(&mut self, author: usize, parts: &mut Parts) {
        self.unsettled
            .remove(&author)
            .into_iter()
            .flatten()
            .for_each(|letter| self.consider(letter, parts));
    }

    pub fn on_formed(&mut self, statement: Statement, certificate: Certificate, parts: &mut Parts) {
        if !self.formed.contains(&statement) {
            self.give(Input::Formed((statement, certificate).into()), parts);
        }
    }

    pub fn on_computed(&mut self, task: TaskId, outcome: &Outcome, parts: &mut Parts) {
        if let Some(purpose) = self.tasks.remove(&task) {
            self.give(Input::Computed(purpose, outcome.clone().into()), parts);
        }
    }

    pub fn repeat(&self, peer: usize, core: &mut Core) {
        let missed = self
            .said
            .iter()
            .filter(|(audience, _)| [Audience::All, Audience::One(peer)].contains(audience));
        missed.for_each(|(_, word)| core.journal.say(Audience::One(peer), word.clone()));
    }
}
