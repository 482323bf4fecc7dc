//! Work that occupies one of a validator's threads, and takes effect when it is done.

use std::{ops::Range, rc::Rc, time::Duration};

use quorumbench_consensus::{Event, Key, Record, TaskId, TaskResult};
use quorumbench_contract::SignatureWork;
use quorumbench_intake::{PathTime, Share};

use crate::{
    Nanos, Simulation, clients::ClosedBatch, cores::Pool, events::SimEvent, links::SentMessage,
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
    /// Waits for the disk to sync, and then becomes `Store`.
    Sync(Box<Record>),
    Store(Record),
    Load(Key, Option<Box<Record>>),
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
        self.events.push(time, SimEvent::Waited(Box::new(job)));
    }

    pub(crate) fn submit_job(&mut self, me: usize, pool: Pool, mut cost: Nanos, work: Work) {
        let validator = &mut self.validators[me];
        let ends_in_protocol_step = !matches!(work, Work::Nothing | Work::Send(..));
        if ends_in_protocol_step {
            validator.usage.protocol += self.costs.event();
            cost += self.costs.event();
        }
        validator.usage.cpu += cost;
        let job = self.job(me, work);
        self.machines
            .submit(self.now, pool, cost.max(MIN_JOB_COST), job);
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
            Work::Sync(record) => {
                let done = self.sync(me, record.key());
                let job = Job {
                    cause,
                    ..self.job(me, Work::Store(*record))
                };
                self.complete_at(done, job);
            }
            Work::Store(record) => self.on_stored(me, record, cause),
            Work::Load(key, record) => {
                let record = record.map(|record| *record);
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
