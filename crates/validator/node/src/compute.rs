//! Threads that sign, verify and code, so that the protocol's thread never does.

use std::{collections::VecDeque, io, sync::Arc, time::Instant};

use parking_lot::{Condvar, Mutex};
use quorumbench_consensus::{Event, Keyring, Task, TaskId};
use quorumbench_crypto::Digest;
use quorumbench_intake::PathTime;

use crate::{
    assignment::Schemes,
    counters::Counters,
    driver::{Input, Inputs},
};

pub(crate) struct ComputePool {
    queue: Arc<TaskQueue>,
}

#[derive(Default)]
struct TaskQueue {
    tasks: Mutex<VecDeque<Queued>>,
    has_task: Condvar,
}

struct Queued {
    id: TaskId,
    task: Task,
    cause: PathTime,
    since: Instant,
}

struct Worker {
    queue: Arc<TaskQueue>,
    schemes: Schemes,
    instance: Digest,
    inputs: Inputs,
    counters: Arc<Counters>,
}

impl ComputePool {
    pub fn start(
        threads: usize,
        schemes: &Schemes,
        instance: Digest,
        inputs: &Inputs,
        counters: &Arc<Counters>,
    ) -> io::Result<Self> {
        let queue = Arc::new(TaskQueue::default());
        for _ in 0..threads {
            let worker = Worker {
                queue: queue.clone(),
                schemes: schemes.clone(),
                instance,
                inputs: inputs.clone(),
                counters: counters.clone(),
            };
            std::thread::Builder::new()
                .name("compute".into())
                .spawn(move || worker.run())?;
        }
        Ok(Self { queue })
    }

    /// The result comes back to the driver as an input.
    pub fn submit(&self, id: TaskId, task: Task, cause: PathTime) {
        let queued = Queued {
            id,
            task,
            cause,
            since: Instant::now(),
        };
        self.queue.tasks.lock().push_back(queued);
        self.queue.has_task.notify_one();
    }
}

impl Worker {
    fn run(self) {
        let keyring = Keyring {
            scheme: &*self.schemes.certificates,
            coin: &*self.schemes.coin,
            instance: self.instance,
        };
        loop {
            let Queued {
                id,
                task,
                cause,
                since,
            } = self.wait_for_task();
            let result = self
                .counters
                .charge(task.operation(), || task.run(&keyring));
            let path = cause.after(task.signature_work(), since.elapsed());
            let input = Input::caused_by(path, Event::Computed(id, result));
            if self.inputs.send(input).is_err() {
                return;
            }
        }
    }

    fn wait_for_task(&self) -> Queued {
        let mut tasks = self.queue.tasks.lock();
        loop {
            match tasks.pop_front() {
                Some(task) => return task,
                None => self.queue.has_task.wait(&mut tasks),
            }
        }
    }
}
