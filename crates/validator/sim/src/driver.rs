//! Gives protocols their events, and turns their actions into jobs that take time.

use std::time::Duration;

use quorumbench_consensus::{Action, Commit, Event, Item, Key, Keyring, Observation, Task, TaskId};
use quorumbench_intake::PathTime;

use crate::{Nanos, Simulation, events::SimEvent, jobs::Work, symbolic::SymbolicScheme};

impl Simulation {
    /// For an event that no other one caused, such as a timer.
    pub(crate) fn handle(&mut self, me: usize, event: Event) {
        self.handle_caused(me, event, None);
    }

    /// A validator that is down ignores the event.
    pub(crate) fn handle_caused(&mut self, me: usize, event: Event, cause: Option<PathTime>) {
        let is_about_a_batch = matches!(
            event,
            Event::Payload(_) | Event::Stored(Key::Log(Item::Batch(_))) | Event::StoredBatches(_)
        );
        if !is_about_a_batch && !self.validators[me].untold.is_empty() {
            self.tell_of_batches(me);
        }
        let validator = &mut self.validators[me];
        let Some(protocol) = &mut validator.protocol else {
            return;
        };
        let passed = match &mut validator.execution {
            Some(execution) => execution.pass(event, cause),
            None => Some(event),
        };
        let Some(event) = passed else {
            return;
        };
        validator.clock.on_event(cause);
        validator.effects.now = Duration::from_nanos(self.now);
        let had_room = protocol.has_room();
        protocol.handle(event, &mut validator.effects);
        if !had_room && protocol.has_room() && self.now > self.load_start {
            validator.next_client_poll = self.now;
            self.agenda.push(self.now, me, SimEvent::PollClients);
        }
        if !validator.effects.actions.is_empty() {
            let mut actions = std::mem::take(&mut validator.effects.actions);
            for action in actions.drain(..) {
                self.execute(me, action);
            }
            // Keeps the allocation for the next event.
            self.validators[me].effects.actions = actions;
        }
    }

    fn execute(&mut self, me: usize, action: Action) {
        match action {
            Action::Send(recipient, message) => self.send(me, recipient, message),
            Action::SetTimer(time) => {
                let due = self.now.max(time.as_nanos() as Nanos);
                self.validators[me].timer = due;
                self.agenda.push(due, me, SimEvent::Timer);
            }
            Action::Store(record) => self.store(me, record),
            Action::Load(key) => self.load(me, key),
            Action::Compute(id, task) => self.compute(me, id, &task),
            Action::Commit(commit) => self.commit(me, &commit),
            Action::Observe(observation) => self.observe(me, observation),
        }
    }

    fn observe(&mut self, me: usize, observation: Observation) {
        let now = self.load_time();
        let validator = &mut self.validators[me];
        validator.usage.counts.observed(observation);
        match observation {
            Observation::Included(batch) => validator.clock.on_included(now, batch),
            Observation::WaitedForClients => validator.clock.on_waited_for_clients(),
            _ => {}
        }
    }

    fn commit(&mut self, me: usize, commit: &Commit) {
        let validator = &mut self.validators[me];
        validator.usage.counts.committed(commit);
        let now = Duration::from_nanos(self.now);
        validator.order.push(commit.checkpoint(me, now));
        self.execute_commit(me, commit);
    }

    /// Runs the task at once to learn its cost. The protocol gets the result when that time has passed.
    fn compute(&mut self, me: usize, id: TaskId, task: &Task) {
        let [scheme, mut coin] =
            self.costs
                .schemes
                .each_ref()
                .map(|(sizes, costs)| SymbolicScheme {
                    me,
                    committee: &self.committee,
                    sizes: *sizes,
                    costs,
                    shares: None,
                    spent: 0.into(),
                });
        coin.shares = self.costs.coin_shares.as_ref();
        let result = task.run(&Keyring {
            scheme: &scheme,
            coin: &coin,
            instance: self.instance,
        });
        let cost = scheme.spent.into_inner() + coin.spent.into_inner() + self.costs.coding(task);
        let validator = &mut self.validators[me];
        validator
            .usage
            .counts
            .worked(task.operation(), Duration::from_nanos(cost));
        let pool = validator.threads.crypto;
        let work = Work::Compute {
            id,
            result,
            signature_work: task.signature_work(),
            asked_at: self.now,
        };
        self.submit_job(me, pool, cost, work);
    }
}
