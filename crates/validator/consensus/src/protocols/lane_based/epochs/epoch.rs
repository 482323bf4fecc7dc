//! Runs one agreement. It drops repeated messages, holds early ones, has certificates verified and
//! formed, and journals every input. It keeps what the agreement sent, for peers that missed it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use quorumbench_crypto::Certificate;

use crate::{
    core::{Statement, Task, TaskId, TaskResult, Wire},
    parts::counting::Voters,
    protocols::lane_based::{
        Message,
        agreement::{Admission, Agreement, Input, Output, Predicate, Purpose, Vector},
        journal::Entry,
        messages::{Audience, MessageId, Outgoing},
        ordering::Context,
        services::Services,
        verifier::Received,
    },
};

/// Admits each validator's first message with a given id, within a budget of bytes. Nothing is lost
/// for good, because peers repeat their messages to a validator that stalls.
pub(super) struct MessageFilter {
    seen: BTreeMap<MessageId, Voters>,
    /// The bytes admitted from each validator.
    spent: Vec<usize>,
    /// How many stages the agreement has been through.
    stages: usize,
}

impl MessageFilter {
    const LEAST_BYTES: usize = 4 << 10;

    pub fn new(validators: usize) -> Self {
        Self {
            seen: BTreeMap::new(),
            spent: vec![0; validators],
            stages: 0,
        }
    }

    pub fn admit(&mut self, Received { from, message }: &Received) -> bool {
        // A few of the largest messages, and a few small ones about each validator.
        let budget = (self.stages + 1) * ((32 << 20) + 8 * self.spent.len() * Self::LEAST_BYTES);
        let is_new = self.spent[*from] < budget
            && message
                .id()
                .is_some_and(|(_, place)| self.seen.entry(place).or_default().insert(*from));
        if is_new {
            self.spent[*from] += crate::core::Message::Family(message.clone())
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
    pub filter: MessageFilter,
    pub inputs: Vec<Input>,
    sent: Vec<(Audience, Outgoing)>,
    /// Messages that the agreement is not yet ready for.
    later: Vec<Received>,
    /// Proposals that wait for this validator to settle more slots, by the lane that is behind.
    unsettled: BTreeMap<usize, Vec<Received>>,
    formed: BTreeSet<Statement>,
    tasks: BTreeMap<TaskId, Purpose>,
    pub has_proposed: bool,
    pub decision: Option<Arc<Vector>>,
}

impl Epoch {
    /// Replays the epoch's inputs from `journal`, and sends again what followed from them.
    pub fn new(
        number: u64,
        predicate: Predicate,
        machine: Box<dyn Agreement>,
        journal: &[Entry],
        context: &mut Context,
    ) -> Self {
        let mut epoch = Self {
            number,
            filter: MessageFilter::new(predicate.quorums.size),
            predicate,
            machine,
            inputs: Vec::new(),
            sent: Vec::new(),
            later: Vec::new(),
            unsettled: BTreeMap::new(),
            formed: BTreeSet::new(),
            tasks: BTreeMap::new(),
            has_proposed: false,
            decision: None,
        };
        let mut unfinished = BTreeMap::new();
        for entry in journal {
            let Entry::Epoch(of, input) = entry else {
                continue;
            };
            if *of == number {
                match input {
                    Input::Message(from, message) => {
                        epoch.filter.admit(&Received {
                            from: *from,
                            message: message.clone(),
                        });
                    }
                    Input::Computed(purpose, _) => {
                        unfinished.remove(purpose);
                    }
                    Input::Propose(_) | Input::Formed(_) => {}
                }
                unfinished.extend(epoch.run(input.clone(), context.services));
            }
        }
        for (purpose, task) in unfinished {
            epoch.tasks.insert(context.fx.compute(task), purpose);
        }
        epoch
    }

    /// Applies an input to the agreement, and returns the tasks that it asks for.
    fn run(&mut self, input: Input, services: &mut Services) -> Vec<(Purpose, Task)> {
        let mut out = Output {
            epoch: self.number,
            ..Output::default()
        };
        let stage = self.machine.stage();
        self.machine.apply(&input, &mut out);
        self.filter.stages += usize::from(self.machine.stage() != stage);
        self.has_proposed |= matches!(input, Input::Propose(_));
        if let Input::Formed(claim) = &input {
            self.formed.insert(claim.0);
        }
        self.inputs.push(input);
        self.decision = self.decision.take().or(out.decision);
        for (audience, outgoing) in &out.sent {
            services.journal.send(*audience, outgoing.clone());
        }
        self.sent.append(&mut out.sent);
        out.tasks
    }

    /// Journals and applies an input, and then looks again at the messages that it may have
    /// unblocked.
    pub fn on_input(&mut self, input: Input, context: &mut Context) {
        let stages = self.filter.stages;
        let vouched_for = input.vouches_for();
        context
            .services
            .journal
            .write(Entry::Epoch(self.number, input.clone()));
        for (purpose, task) in self.run(input, context.services) {
            self.tasks.insert(context.fx.compute(task), purpose);
        }
        if self.filter.stages > stages {
            for received in std::mem::take(&mut self.later) {
                self.consider(received, context);
            }
        } else if let Some(sender) = vouched_for {
            let waiting: Vec<_> = self
                .later
                .extract_if(.., |received| received.from == sender)
                .collect();
            for received in waiting {
                self.consider(received, context);
            }
        }
    }

    /// Applies, holds or drops a message that the filter has admitted. For a proposal, this is rule
    /// 3 (validate).
    pub fn consider(&mut self, received: Received, context: &mut Context) {
        let admission = match &*received.message {
            Message::Share { statement, .. } if !self.formed.contains(statement) => {
                self.machine.admit_share(received.from, statement.into())
            }
            Message::Step { step, .. } => self.machine.admit(received.from, step),
            _ => Admission::Never,
        };
        match admission {
            Admission::Never => return,
            Admission::Later => return self.later.push(received),
            Admission::Given(claims) => {
                if !context
                    .services
                    .verifier
                    .check(claims, &received, context.fx)
                {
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
                    .zip(&context.lanes.by_author)
                    .position(|((advance, ordered), lane)| lane.settled < ordered + advance)
                {
                    return self.unsettled.entry(lane).or_default().push(received);
                }
            }
        }
        match &*received.message {
            Message::Share {
                statement,
                signature,
            } => context.services.collector.count(
                received.from,
                *statement,
                signature.clone(),
                context.fx,
            ),
            _ => self.on_input(Input::Message(received.from, received.message), context),
        }
    }

    pub fn on_settled(&mut self, author: usize, context: &mut Context) {
        for received in self.unsettled.remove(&author).into_iter().flatten() {
            self.consider(received, context);
        }
    }

    pub fn on_formed(
        &mut self,
        statement: Statement,
        certificate: Certificate,
        context: &mut Context,
    ) {
        if !self.formed.contains(&statement) {
            self.on_input(Input::Formed((statement, certificate).into()), context);
        }
    }

    pub fn on_computed(&mut self, task: TaskId, result: &TaskResult, context: &mut Context) {
        if let Some(purpose) = self.tasks.remove(&task) {
            self.on_input(Input::Computed(purpose, result.clone().into()), context);
        }
    }

    /// Sends `peer` again all that this epoch had for it.
    pub fn repeat(&self, peer: usize, services: &mut Services) {
        let missed = self
            .sent
            .iter()
            .filter(|(audience, _)| [Audience::All, Audience::One(peer)].contains(audience));
        for (_, outgoing) in missed {
            services.journal.send(Audience::One(peer), outgoing.clone());
        }
    }
}
