//! Threads that spend the time that committed transactions take, before their notices leave.

use std::{
    io,
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quorumbench_intake::{Executor, Share};
use quorumbench_spec::{ExecutionMode, Spec};
use tokio::sync::Notify;

use crate::{
    clients::{Announcement, Notices},
    counters::Counters,
    usage,
};

pub(crate) struct Execution {
    /// The executor's times count from here.
    epoch: Instant,
    progress: Arc<Progress>,
    /// Each share goes to its thread with the time of its commit.
    threads: Vec<mpsc::Sender<(Share, Instant)>>,
}

struct Progress {
    executor: Mutex<Executor<Announcement>>,
    share_finished: Notify,
    notices: Arc<Notices>,
}

impl Execution {
    /// `None` if execution takes no time.
    pub fn start(
        spec: &Spec,
        me: usize,
        notices: &Arc<Notices>,
        counters: &Arc<Counters>,
    ) -> io::Result<Option<Arc<Self>>> {
        let Some(executor) = Executor::new(spec, me) else {
            return Ok(None);
        };
        let progress = Arc::new(Progress {
            executor: Mutex::new(executor),
            share_finished: Notify::new(),
            notices: notices.clone(),
        });
        let mut threads = Vec::new();
        for _ in 0..spec.execution.threads {
            let (sender, shares) = mpsc::channel();
            let worker = Worker {
                shares,
                progress: progress.clone(),
                counters: counters.clone(),
            };
            let work = match spec.execution.mode {
                ExecutionMode::Auto | ExecutionMode::Spin => Worker::spin,
                ExecutionMode::Wait => Worker::wait,
            };
            std::thread::Builder::new()
                .name("execute".into())
                .spawn(move || work(worker))?;
            threads.push(sender);
        }
        Ok(Some(Arc::new(Self {
            epoch: Instant::now(),
            progress,
            threads,
        })))
    }

    /// Takes the number of transactions in each of a commit's batches, and its notice if it has one.
    pub fn on_commit(&self, batches: impl Iterator<Item = (u32, Option<Announcement>)>) {
        let now = Instant::now();
        let shares = self.progress.executor.lock().push(batches);
        for share in shares {
            _ = self.threads[share.thread].send((share, now));
        }
    }

    pub fn holds_clients(&self) -> bool {
        self.progress
            .executor
            .lock()
            .holds_clients(self.epoch.elapsed())
    }

    pub fn admitted(&self, transactions: u32) {
        self.progress
            .executor
            .lock()
            .admitted(self.epoch.elapsed(), transactions);
    }

    pub fn holds_messages(&self) -> bool {
        self.progress.executor.lock().holds_messages()
    }

    /// Returns once the backlog has fallen, though perhaps not by enough.
    pub async fn progressed(&self) {
        self.progress.share_finished.notified().await;
    }
}

struct Worker {
    shares: mpsc::Receiver<(Share, Instant)>,
    progress: Arc<Progress>,
    counters: Arc<Counters>,
}

/// Both ways of working keep a running deadline, so that neither the bookkeeping nor a late wake-up
/// adds to the time that the manifest asks for.
impl Worker {
    fn spin(self) {
        let mut done_at = Duration::ZERO;
        for (share, _) in &self.shares {
            done_at += share.cpu;
            self.counters.charge("execution", || {
                while usage::thread_cpu() < done_at {
                    std::hint::spin_loop();
                }
            });
            self.finish(share);
        }
    }

    fn wait(self) {
        let mut done_at = Instant::now();
        for (share, committed) in &self.shares {
            done_at = done_at.max(committed) + share.elapsed;
            std::thread::sleep(done_at.saturating_duration_since(Instant::now()));
            self.finish(share);
        }
    }

    fn finish(&self, share: Share) {
        self.counters.counts.lock().resources.executed(share.cpu);
        // The lock keeps the notices of different threads in order.
        let mut executor = self.progress.executor.lock();
        self.progress
            .notices
            .announce(executor.finish(share.thread));
        self.progress.share_finished.notify_one();
    }
}
