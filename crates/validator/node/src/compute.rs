//! Threads that sign, verify and code, so that the protocol's thread never does.

use std::{collections::VecDeque, io, sync::Arc};

use parking_lot::{Condvar, Mutex};
use quorumbench_consensus::{Event, Keyring, Task, TaskId};
use quorumbench_crypto::{Digest, Scheme};

use crate::{counters::Counters, driver::Inputs};

type Tasks = VecDeque<(TaskId, Task)>;

pub(crate) struct Pool {
    queue: Arc<(Mutex<Tasks>, Condvar)>,
}

impl Pool {
    pub fn start(
        threads: usize,
        [scheme, coin]: [Arc<dyn Scheme>; 2],
        instance: Digest,
        inputs: &Inputs,
        counters: &Arc<Counters>,
    ) -> io::Result<Self> {
        let pool = Self {
            queue: Arc::default(),
        };
        for _ in 0..threads {
            let worker = Self {
                queue: pool.queue.clone(),
            };
            let scheme = scheme.clone();
            let coin = coin.clone();
            let inputs = inputs.clone();
            let counters = counters.clone();
            std::thread::Builder::new()
                .name("compute".into())
                .spawn(move || {
                    loop {
                        let (id, task) = worker.next();
                        let outcome = counters.charge(task.operation(), || {
                            task.run(&Keyring {
                                scheme: &*scheme,
                                coin: &*coin,
                                instance,
                            })
                        });
                        if inputs.send(Event::Computed(id, outcome).into()).is_err() {
                            return;
                        }
                    }
                })?;
        }
        Ok(pool)
    }

    pub fn submit(&self, id: TaskId, task: Task) {
        let (tasks, filled) = &*self.queue;
        tasks.lock().push_back((id, task));
        filled.notify_one();
    }

    fn next(&self) -> (TaskId, Task) {
        let (tasks, filled) = &*self.queue;
        let mut tasks = tasks.lock();
        loop {
            match tasks.pop_front() {
                Some(task) => return task,
                None => filled.wait(&mut tasks),
            }
        }
    }
}
