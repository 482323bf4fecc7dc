//! Runs the real validator's executor on simulated threads.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
};

use quorumbench_consensus::{Commit, Event};
use quorumbench_intake::{Committed, Executor, PathTime, Share};

use crate::{Nanos, Simulation, cores::Pool, jobs::Work};

pub(crate) struct Execution {
    pub executor: Executor<Announcement>,
    threads: Vec<Thread>,
    /// What the protocol gets once the backlog has fallen.
    held_messages: VecDeque<(Event, Option<PathTime>)>,
}

/// One of a validator's own committed batches.
pub(crate) struct Announcement {
    pub ids: Vec<Range<u64>>,
    pub committed: Option<Committed>,
}

enum Thread {
    /// It takes its turn on the validator's cores.
    Spinning(Pool),
    /// It needs no core, and is busy until this time.
    Waiting(Nanos),
}

impl Execution {
    /// Gives the event back, unless the protocol must wait for it.
    pub fn pass(&mut self, event: Event, cause: Option<PathTime>) -> Option<Event> {
        let is_from_peers = matches!(event, Event::Message { .. } | Event::StoredBatches(_));
        if is_from_peers && self.executor.holds_messages() {
            self.held_messages.push_back((event, cause));
            return None;
        }
        Some(event)
    }
}

impl Simulation {
    /// Gives a starting validator an idle executor, if execution takes time.
    pub(crate) fn start_execution(&mut self, me: usize) {
        let Some(executor) = Executor::new(&self.spec, me) else {
            return;
        };
        let waits = self.spec.waits_out_simulated_execution();
        let beside = self.validators[me].threads.store;
        let thread = |_| {
            if waits {
                Thread::Waiting(0)
            } else {
                Thread::Spinning(self.machines.add_thread_beside(beside))
            }
        };
        self.validators[me].execution = Some(Execution {
            executor,
            threads: (0..self.spec.execution.threads).map(thread).collect(),
            held_messages: VecDeque::new(),
        });
    }

    /// What a crashed validator had not executed is never announced.
    pub(crate) fn stop_execution(&mut self, me: usize) {
        let execution = self.validators[me].execution.take();
        for thread in execution.into_iter().flat_map(|it| it.threads) {
            if let Thread::Spinning(pool) = thread {
                self.machines.clear(pool);
            }
        }
    }

    /// Announces the validator's own batches in `commit`, once they are executed.
    pub(crate) fn execute_commit(&mut self, me: usize, commit: &Commit) {
        let now = self.load_time();
        let validator = &mut self.validators[me];
        validator.clock.on_commit();
        let own_ids = validator.clients.on_commit(commit);
        let announcement = |(place, ids): (usize, _)| {
            let handle = &commit.batches[place].handle;
            let committed = validator.clock.on_committed(now, handle);
            (place, Announcement { ids, committed })
        };
        let mut notices = BTreeMap::from_iter(own_ids.into_iter().map(announcement));
        let Some(execution) = &mut validator.execution else {
            return self.announce(me, notices.into_values());
        };
        let batches = commit.batches.iter().enumerate();
        let batches = batches.map(|(place, batch)| (batch.handle.count, notices.remove(&place)));
        for share in execution.executor.push(batches) {
            self.start_share(me, share);
        }
    }

    fn start_share(&mut self, me: usize, share: Share) {
        let job = self.job(me, Work::Execute(share));
        let Some(execution) = &mut self.validators[me].execution else {
            return;
        };
        match &mut execution.threads[share.thread] {
            Thread::Spinning(pool) => {
                let pool = *pool;
                self.start_job(pool, share.cpu.as_nanos() as Nanos, job);
            }
            Thread::Waiting(until) => {
                *until = self.now.max(*until) + share.elapsed.as_nanos() as Nanos;
                let done_at = *until;
                self.complete_at(done_at, job);
            }
        }
    }

    pub(crate) fn finish_share(&mut self, me: usize, share: Share) {
        let validator = &mut self.validators[me];
        let Some(execution) = &mut validator.execution else {
            return;
        };
        // Charged only now, since a backlog may outlast the window.
        validator.usage.counts.resources.executed(share.cpu);
        if let Thread::Spinning(_) = execution.threads[share.thread] {
            validator.usage.cpu += share.cpu.as_nanos() as Nanos;
            validator.usage.counts.worked("execution", share.cpu);
        }
        let notices = execution.executor.finish(share.thread);
        self.announce(me, notices);
        while let Some(execution) = &mut self.validators[me].execution
            && !execution.executor.holds_messages()
            && let Some((event, cause)) = execution.held_messages.pop_front()
        {
            self.handle_caused(me, event, cause);
        }
    }
}
