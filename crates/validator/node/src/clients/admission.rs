//! Holds each closed batch until the [`Gate`] admits it, given the real links, disk and executor.

use std::{sync::Arc, time::Instant};

use quorumbench_crypto::Committee;
use quorumbench_intake::{Backlog, Gate, RECHECK_PERIOD};
use quorumbench_transport::Transport;
use tokio::sync::{Mutex, OwnedSemaphorePermit, Semaphore, watch};

use crate::{counters::Counters, execution::Execution, store::Store};

pub(crate) struct Admission {
    gate: Mutex<Gate>,
    committee: Committee,
    transport: Arc<dyn Transport>,
    store: Store,
    execution: Option<Arc<Execution>>,
    counters: Arc<Counters>,
    /// Whether the protocol would take a batch, as of its last event.
    has_room: watch::Sender<bool>,
    /// Its one permit is held from a batch's admission until the protocol has handled it, so that
    /// `has_room` always reflects the batch before.
    in_flight: Arc<Semaphore>,
}

impl Admission {
    pub fn new(
        gate: Gate,
        committee: Committee,
        transport: Arc<dyn Transport>,
        store: Store,
        execution: Option<Arc<Execution>>,
        counters: Arc<Counters>,
    ) -> Self {
        Self {
            gate: Mutex::new(gate),
            committee,
            transport,
            store,
            execution,
            counters,
            has_room: watch::Sender::new(false),
            in_flight: Arc::new(Semaphore::new(1)),
        }
    }

    pub fn has_room(&self) -> bool {
        *self.has_room.borrow()
    }

    pub fn set_room(&self, has_room: bool) {
        if self.has_room() != has_room {
            self.has_room.send_replace(has_room);
        }
    }

    pub async fn wait_for_room(&self) {
        let mut room = self.has_room.subscribe();
        _ = room.wait_for(|has_room| *has_room).await;
    }

    /// Waits until a batch may go to the protocol. No other is admitted until the result is dropped.
    pub async fn admit(&self, transactions: u32) -> Option<OwnedSemaphorePermit> {
        let permit = self.in_flight.clone().acquire_owned().await.ok();
        let mut gate = self.gate.lock().await;
        let mut backlog = self.backlog();
        if !backlog.has_room || backlog.congested_stake > 0 {
            // A backlog often clears once the other tasks have run, which is quicker than a sleep.
            tokio::task::yield_now().await;
            backlog = self.backlog();
        }
        while !gate.admits(backlog) {
            let refused = Instant::now();
            tokio::time::sleep(RECHECK_PERIOD).await;
            let held = refused.elapsed();
            let counts = &self.counters.counts;
            counts.lock().resources.held(backlog.cause(), held);
            backlog = self.backlog();
        }
        if let Some(execution) = &self.execution {
            execution.admitted(transactions);
        }
        permit
    }

    fn backlog(&self) -> Backlog {
        let congested =
            (0..self.committee.size()).filter(|peer| self.transport.link(*peer).congested);
        Backlog {
            has_room: self.has_room(),
            is_executor_behind: self.execution.as_ref().is_some_and(|it| it.holds_clients()),
            unstored_bytes: self.store.queued_bytes(),
            congested_stake: self.committee.stake_of(congested),
        }
    }
}
