//! Gives protocols their events, and turns their actions into jobs that take time.

use std::time::Duration;

use quorumbench_consensus::{
    Action, Commit, Event, Key, Keyring, Observation, Record, Register, Task, TaskId, Wire,
};
use quorumbench_intake::PathTime;
use quorumbench_spec::Durability;

use crate::{Nanos, Simulation, events::SimEvent, jobs::Work, symbolic::SymbolicScheme};

impl Simulation {
    /// For an event that no other one caused, such as a timer.
    pub(crate) fn handle(&mut self, me: usize, event: Event) {
        self.handle_caused(me, event, None);
    }

    /// A validator that is down ignores the event.
    pub(crate) fn handle_caused(&mut self, me: usize, event: Event, cause: Option<PathTime>) {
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
            self.events.push(self.now, SimEvent::PollClients(me));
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
                self.events.push(due, SimEvent::Timer(me));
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

    fn load(&mut self, me: usize, key: Key) {
        let record = self.disks.get(me, key);
        let bytes = record
            .as_ref()
            .map_or(0, |record| record.wire_size() as u64);
        let cost = self.disk_time(me, bytes) + self.costs.hash(bytes);
        self.submit_store_job(me, key, cost, Work::Load(key, record.map(Box::new)));
    }

    fn store(&mut self, me: usize, record: Record) {
        let key = record.key();
        let is_synced = match self.spec.storage.sync {
            Durability::None => false,
            Durability::Votes => is_vote(key),
            Durability::All => true,
        };
        let bytes = match record.payload() {
            Some(payload) => u64::from(payload.handle.length),
            None => record.wire_size() as u64,
        };
        let validator = &mut self.validators[me];
        validator.unstored_bytes += batch_bytes(&record);
        let resources = &mut validator.usage.counts.resources;
        resources.stored(is_vote(key), 1, bytes);
        let work = if is_synced {
            Work::Sync(Box::new(record))
        } else {
            Work::Store(record)
        };
        self.submit_store_job(me, key, self.disk_time(me, bytes), work);
    }

    fn disk_time(&self, me: usize, bytes: u64) -> Nanos {
        self.disks.slowdowns[me] * self.costs.store(bytes)
    }

    /// Starts a sync of the record with this key, and says when the disk has made it durable.
    pub(crate) fn sync(&mut self, me: usize, key: Key) -> Nanos {
        let done = self.now + self.disks.slowdowns[me] * self.costs.sync();
        let usage = &mut self.validators[me].usage;
        // Syncs that overlap keep the disk busy only once.
        let earlier_done = std::mem::replace(&mut usage.synced_at[usize::from(is_vote(key))], done);
        let added = Duration::from_nanos(done - earlier_done.max(self.now));
        usage.counts.resources.used_disk(is_vote(key), added);
        done
    }

    pub(crate) fn on_stored(&mut self, me: usize, record: Record, cause: PathTime) {
        let key = record.key();
        self.validators[me].unstored_bytes -= batch_bytes(&record);
        self.disks.put(me, key, record);
        self.handle_caused(me, Event::Stored(key), Some(cause));
    }

    fn submit_store_job(&mut self, me: usize, key: Key, cost: Nanos, work: Work) {
        let validator = &mut self.validators[me];
        validator.usage.store += cost;
        let resources = &mut validator.usage.counts.resources;
        resources.used_disk(is_vote(key), Duration::from_nanos(cost));
        let threads = &validator.threads;
        let pool = if is_vote(key) {
            threads.voting_store
        } else {
            threads.store
        };
        self.submit_job(me, pool, cost, work);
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

fn is_vote(key: Key) -> bool {
    key == Key::Register(Register::Voting)
}

fn batch_bytes(record: &Record) -> usize {
    record
        .payload()
        .map_or(0, |payload| payload.handle.length as usize)
}
