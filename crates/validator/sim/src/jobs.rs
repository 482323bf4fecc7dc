//! Work that occupies one of a validator's threads, and takes effect when it is done.

use std::{ops::Range, rc::Rc, time::Duration};

use quorumbench_consensus::{Event, Key, Record, TaskId, TaskResult};
use quorumbench_contract::SignatureWork;
use quorumbench_intake::{PathTime, Share};

use crate::{
    Nanos, Simulation,
    bursts::Burst,
    clients::ClosedBatch,
    cores::{Forecast, Pool},
    cost_model::Wake,
    events::SimEvent,
    links::SentMessage,
    store::is_vote,
};

/// Time has to pass even where everything is free, or a committee could spin in one instant.
const MIN_JOB_COST: Nanos = 100;

pub(crate) struct Job {
    me: usize,
    incarnation: u32,
    /// That of the event which asked for the job.
    cause: PathTime,
    work: Work,
}

/// What a job does when it finishes.
pub(crate) enum Work {
    /// The job only takes time.
    Nothing,
    Receive(Rc<SentMessage>),
    /// Hands the upload a copy for each of these peers.
    Send(Rc<SentMessage>, Range<usize>),
    /// Gives the protocol a batch from the clients.
    Submit(Box<ClosedBatch>),
    /// Waits for the disk, and then becomes `Store`.
    Write {
        record: Record,
        bytes: u32,
        is_synced: bool,
    },
    Store(Record),
    /// `Receive` and `Store`, for all the batches of a burst.
    ReadBurst(Burst),
    StoreBurst(Burst),
    Load(Box<(Key, Option<Record>)>),
    Compute {
        id: TaskId,
        result: TaskResult,
        signature_work: Option<SignatureWork>,
        asked_at: Nanos,
    },
    Execute(Share),
}

impl Simulation {
    pub(crate) fn job(&self, me: usize, work: Work) -> Job {
        Job {
            me,
            incarnation: self.validators[me].incarnation,
            cause: self.validators[me].clock.path(),
            work,
        }
    }

    /// The job needs no core.
    pub(crate) fn complete_at(&mut self, time: Nanos, job: Job) {
        self.agenda
            .push(time, job.me, SimEvent::Waited(Box::new(job)));
    }

    /// What it adds to a job for `pool` now to wake its thread.
    pub(crate) fn waking(&self, pool: Pool, wake: Wake) -> Nanos {
        wake.cost(self.machines.has_idle_core(pool)) * Nanos::from(self.machines.is_asleep(pool))
    }

    pub(crate) fn start_job(&mut self, pool: Pool, cost: Nanos, job: Job) {
        let forecast = self.machines.submit(self.now, pool, cost, job);
        self.schedule_finish(forecast);
    }

    pub(crate) fn finish_job(&mut self, machine: usize) {
        if let Some(job) = self.machines.finish(self.now, machine) {
            self.complete(job);
            let forecast = self.machines.forecast(machine);
            self.schedule_finish(forecast);
        }
    }

    fn schedule_finish(&mut self, forecast: Option<Forecast>) {
        if let Some(Forecast { time, machine }) = forecast {
            self.agenda.push(time, machine, SimEvent::Finish);
        }
    }

    pub(crate) fn submit_job(&mut self, me: usize, pool: Pool, mut cost: Nanos, work: Work) {
        let validator = &mut self.validators[me];
        // A burst's cost has a step for each of its batches already.
        let is_burst = matches!(work, Work::ReadBurst(_) | Work::StoreBurst(_));
        let ends_in_protocol_step = !is_burst && !matches!(work, Work::Nothing | Work::Send(..));
        if ends_in_protocol_step {
            validator.usage.protocol += self.costs.event;
            cost += self.costs.event;
        }
        validator.usage.cpu += cost;
        let job = self.job(me, work);
        self.start_job(pool, cost.max(MIN_JOB_COST), job);
    }

    pub(crate) fn complete(&mut self, job: Job) {
        let Job {
            me,
            incarnation,
            cause,
            work,
        } = job;
        if self.validators[me].incarnation != incarnation {
            return;
        }
        match work {
            Work::Nothing => {}
            Work::Receive(sent) => {
                let event = Event::Message {
                    from: sent.from,
                    message: sent.message.clone(),
                };
                self.handle_caused(me, event, Some(sent.cause));
            }
            Work::Send(sent, peers) => self.on_written(&sent, peers),
            Work::Submit(batch) => self.submit_batch(me, *batch),
            Work::Write {
                record,
                bytes,
                is_synced,
            } => {
                let done = self.write(me, is_vote(&record.key()), bytes.into(), is_synced);
                if done <= self.now {
                    return self.on_stored(me, record, cause);
                }
                let job = Job {
                    cause,
                    ..self.job(me, Work::Store(record))
                };
                self.complete_at(done, job);
            }
            Work::Store(record) => self.on_stored(me, record, cause),
            Work::ReadBurst(burst) => self.store_burst(me, burst),
            Work::StoreBurst(burst) => self.on_burst_stored(me, burst),
            Work::Load(loaded) => {
                let (key, record) = *loaded;
                self.handle_caused(me, Event::Loaded(key, record), Some(cause));
            }
            Work::Compute {
                id,
                result,
                signature_work,
                asked_at,
            } => {
                let path = cause.after(signature_work, Duration::from_nanos(self.now - asked_at));
                self.handle_caused(me, Event::Computed(id, result), Some(path));
            }
            Work::Execute(share) => self.finish_share(me, share),
        }
    }
}
