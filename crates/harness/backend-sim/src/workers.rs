//! Simulates runs side by side, each on a thread of its own, and fewer of them once memory is short.
//! Nothing foretells what a run needs: that goes from megabytes to over ten gigabytes.

use std::{
    collections::{BTreeMap, VecDeque},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, bail};
use quorumbench_machine::costs::Costs;
use quorumbench_spec::{CostSource, plan::PlannedRun};
use tokio::sync::mpsc;

use crate::{
    Abandoned,
    run::{Update, simulate},
};

/// What has happened to a run.
pub enum News {
    Update(Update),
    /// It gave way for want of memory, and will start again from its beginning.
    Postponed,
}

/// What a run's thread sends.
enum Report {
    Update(Update),
    /// The thread has freed the run's memory.
    Ended(std::thread::Result<Result<(), Abandoned>>),
}

struct Running {
    index: usize,
    planned: PlannedRun,
    must_give_way: Arc<AtomicBool>,
}

pub struct Workers {
    /// Each run with the number that its news carry.
    waiting: VecDeque<(usize, PlannedRun)>,
    /// The oldest comes first.
    running: Vec<Running>,
    jobs: usize,
    costs: Arc<BTreeMap<String, Costs>>,
    sender: mpsc::UnboundedSender<(usize, Report)>,
    inbox: mpsc::UnboundedReceiver<(usize, Report)>,
}

impl Workers {
    pub fn new(
        runs: Vec<(usize, PlannedRun)>,
        costs: BTreeMap<String, Costs>,
        jobs: usize,
    ) -> Self {
        let (sender, inbox) = mpsc::unbounded_channel();
        Self {
            waiting: runs.into(),
            running: Vec::new(),
            jobs,
            costs: costs.into(),
            sender,
            inbox,
        }
    }

    /// The most runs that go on at once.
    pub fn jobs(&self) -> usize {
        self.jobs
    }

    /// The next news with its run's number, or `None` once every run has concluded.
    pub async fn next(&mut self) -> anyhow::Result<Option<(usize, News)>> {
        loop {
            while self.running.len() < self.jobs
                && let Some((index, planned)) = self.waiting.pop_front()
            {
                self.start(index, planned)?;
            }
            if self.running.is_empty() {
                return Ok(None);
            }
            let (index, report) = self.inbox.recv().await.context("no thread is left")?;
            let ending = match report {
                Report::Update(update) => return Ok(Some((index, News::Update(update)))),
                Report::Ended(Ok(ending)) => ending,
                Report::Ended(Err(_)) => bail!("a simulation broke off"),
            };
            let ended = self.running.extract_if(.., |it| it.index == index).next();
            if let (Some(Running { planned, .. }), Err(Abandoned)) = (ended, ending) {
                self.waiting.push_front((index, planned));
                return Ok(Some((index, News::Postponed)));
            }
        }
    }

    /// Postpones the younger half of the runs, which have the least work to lose. It does nothing
    /// while others are still giving way, since their memory may be enough.
    pub fn free_memory(&mut self) {
        if self.running.len() > self.jobs || self.running.len() < 2 {
            return;
        }
        self.jobs = self.running.len() / 2;
        for run in &self.running[self.jobs..] {
            run.must_give_way.store(true, Ordering::Relaxed);
        }
    }

    fn start(&mut self, index: usize, planned: PlannedRun) -> std::io::Result<()> {
        let must_give_way = Arc::new(AtomicBool::new(false));
        self.running.push(Running {
            index,
            planned: planned.clone(),
            must_give_way: must_give_way.clone(),
        });
        let costs = self.costs.clone();
        let sender = self.sender.clone();
        // After a signal, nobody listens.
        let send = move |report| _ = sender.send((index, report));
        let work = move || {
            let costs = &costs[CostSource::name_in(&planned.parameters)];
            let ending = catch_unwind(AssertUnwindSafe(|| {
                simulate(&planned, costs, &must_give_way, |update| {
                    send(Report::Update(update));
                })
            }));
            send(Report::Ended(ending));
        };
        // The thread is not joined: after a signal it ends with the process.
        std::thread::Builder::new()
            .name("simulation".into())
            .spawn(work)?;
        Ok(())
    }
}
