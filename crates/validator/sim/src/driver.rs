//! Gives protocols their events, and turns their actions into jobs that take time.

use std::{ops::Range, rc::Rc, time::Duration};

use quorumbench_consensus::{
    Action, Event, Key, Keyring, Payload, Record, Register, Task, TaskId, TaskResult, Wire,
};
use quorumbench_contract::{Hex, OrderCheckpoint};
use quorumbench_spec::Durability;

use crate::{Nanos, Simulation, cores::Pool, symbolic::Symbolic, validator::Letter};

/// What takes time but no core. The number is a validator.
pub(crate) enum Happening {
    Arrival(usize, Rc<Letter>),
    Timer(usize),
    Clients(usize),
    Synced(Box<Job>),
}

pub(crate) struct Job {
    me: usize,
    life: u32,
    work: Work,
}

/// What a job brings about when it is done.
pub(crate) enum Work {
    Nothing,
    Receive(Rc<Letter>),
    Send(Rc<Letter>, Range<usize>),
    Submit(Payload),
    /// Writes a record that then waits for the disk.
    Write(Box<Record>),
    Store(Record),
    Load(Key, Option<Box<Record>>),
    Compute(TaskId, TaskResult),
}

impl Simulation {
    pub(crate) fn employ(&mut self, me: usize, pool: Pool, mut cost: Nanos, work: Work) {
        let validator = &mut self.validators[me];
        if !matches!(work, Work::Nothing | Work::Send(..)) {
            validator.usage.protocol += self.prices.event();
            cost += self.prices.event();
        }
        validator.usage.cpu += cost;
        // Time has to pass even where everything is free, or a committee could spin in one instant.
        self.machines.submit(
            self.now,
            pool,
            cost.max(100),
            Job {
                me,
                life: validator.life,
                work,
            },
        );
    }

    pub(crate) fn undergo(&mut self, happening: Happening) {
        match happening {
            Happening::Arrival(me, letter) => self.receive(me, letter),
            Happening::Timer(me) if self.validators[me].timer == self.now => {
                self.handle(me, Event::Timer)
            }
            Happening::Clients(me) if self.validators[me].clients_due == self.now => {
                self.look_at_clients(me)
            }
            Happening::Timer(_) | Happening::Clients(_) => {}
            Happening::Synced(job) => self.complete(*job),
        }
    }

    pub(crate) fn complete(&mut self, Job { me, life, work }: Job) {
        if self.validators[me].life != life {
            return;
        }
        match work {
            Work::Nothing => {}
            Work::Receive(letter) => self.handle(
                me,
                Event::Message {
                    from: letter.from,
                    message: letter.message.clone(),
                },
            ),
            Work::Send(letter, peers) => self.on_written(&letter, peers),
            Work::Submit(payload) => self.submit(me, payload),
            Work::Write(record) => {
                let job = Job {
                    me,
                    life,
                    work: Work::Store(*record),
                };
                self.agenda.push(
                    self.now + self.prices.sync(),
                    Happening::Synced(Box::new(job)),
                );
            }
            Work::Store(record) => {
                let key = record.key();
                self.disks.put(me, key, record);
                self.handle(me, Event::Stored(key));
            }
            Work::Load(key, record) => {
                self.handle(me, Event::Loaded(key, record.map(|record| *record)))
            }
            Work::Compute(id, outcome) => self.handle(me, Event::Computed(id, outcome)),
        }
    }

    pub(crate) fn handle(&mut self, me: usize, event: Event) {
        let validator = &mut self.validators[me];
        let Some(protocol) = &mut validator.protocol else {
            return;
        };
        validator.effects.now = Duration::from_nanos(self.now);
        let had_room = protocol.has_room();
        protocol.handle(event, &mut validator.effects);
        if !had_room && protocol.has_room() && self.now > self.load_start {
            validator.clients_due = self.now;
            self.agenda.push(self.now, Happening::Clients(me));
        }
        if !validator.effects.actions.is_empty() {
            let mut actions = std::mem::take(&mut validator.effects.actions);
            actions
                .drain(..)
                .for_each(|action| self.carry_out(me, action));
            self.validators[me].effects.actions = actions;
        }
    }

    fn carry_out(&mut self, me: usize, action: Action) {
        match action {
            Action::Send(recipient, message) => self.send(me, recipient, message),
            Action::SetTimer(time) => {
                self.validators[me].timer = self.now.max(time.as_nanos() as Nanos);
                self.agenda
                    .push(self.validators[me].timer, Happening::Timer(me));
            }
            Action::Store(record) => self.store(me, record),
            Action::Load(key) => {
                let record = self.disks.get(me, key);
                let bytes = record
                    .as_ref()
                    .map_or(0, |record| record.wire_size() as u64);
                self.use_store(
                    me,
                    key,
                    self.prices.store(bytes) + self.prices.hash(bytes),
                    Work::Load(key, record.map(Box::new)),
                );
            }
            Action::Compute(id, task) => self.compute(me, id, &task),
            Action::Commit(commit) => {
                let now = self.load_time();
                let validator = &mut self.validators[me];
                validator.usage.counts.committed(&commit);
                validator.order.push(OrderCheckpoint {
                    height: commit.height,
                    hash: Hex(commit.hash.0.into()),
                });
                validator.clients.announce(now, &commit);
                if self.spec.load.outstanding.is_some() && self.now >= self.load_start {
                    self.look_at_clients(me);
                }
            }
            Action::Observe(observation) => self.validators[me].usage.counts.observed(observation),
        }
    }

    fn store(&mut self, me: usize, record: Record) {
        let key = record.key();
        let is_synced = match self.spec.storage.sync {
            Durability::None => false,
            Durability::Votes => key == Key::Register(Register::Voting),
            Durability::All => true,
        };
        let bytes = record.payload().map_or_else(
            || record.wire_size() as u64,
            |payload| payload.handle.length.into(),
        );
        let work = if is_synced {
            Work::Write(Box::new(record))
        } else {
            Work::Store(record)
        };
        self.use_store(me, key, self.prices.store(bytes), work);
    }

    fn use_store(&mut self, me: usize, key: Key, cost: Nanos, work: Work) {
        let validator = &mut self.validators[me];
        validator.usage.store += cost;
        let threads = &validator.threads;
        let pool = if key == Key::Register(Register::Voting) {
            threads.voting_store
        } else {
            threads.store
        };
        self.employ(me, pool, cost, work);
    }

    fn compute(&mut self, me: usize, id: TaskId, task: &Task) {
        let [scheme, coin] = self
            .prices
            .schemes
            .each_ref()
            .map(|(sizes, prices)| Symbolic {
                me,
                committee: &self.committee,
                sizes: *sizes,
                prices,
                bill: 0.into(),
            });
        let outcome = task.run(&Keyring {
            scheme: &scheme,
            coin: &coin,
            instance: self.instance,
        });
        let cost = scheme.bill.into_inner() + coin.bill.into_inner() + self.prices.coding(task);
        let validator = &mut self.validators[me];
        validator
            .usage
            .counts
            .worked(task.operation(), Duration::from_nanos(cost));
        let pool = validator.threads.crypto;
        self.employ(me, pool, cost, Work::Compute(id, outcome));
    }
}
