//! Backpressure: while the gate is shut no batch passes, so clients' sockets fill.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use quorumbench_crypto::Committee;
use quorumbench_transport::Transport;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::Store;

const MAX_UNSTORED_BYTES: usize = 32 << 20;
const RECHECK: Duration = Duration::from_millis(2);

pub(crate) struct Gate {
    committee: Committee,
    transport: Arc<dyn Transport>,
    store: Store,
    has_room: AtomicBool,
    turn: Arc<Semaphore>,
}

impl Gate {
    pub fn new(committee: Committee, transport: Arc<dyn Transport>, store: Store) -> Self {
        Self { committee, transport, store, has_room: AtomicBool::new(false), turn: Arc::new(Semaphore::new(1)) }
    }

    pub fn set_room(&self, has_room: bool) {
        self.has_room.store(has_room, Ordering::Relaxed);
    }

    /// Waits until a batch may go to the protocol. No other passes until the result is dropped.
    pub async fn pass(&self) -> Option<OwnedSemaphorePermit> {
        let turn = self.turn.clone().acquire_owned().await.ok();
        if !self.is_open() {
            // Often the links' tasks have only to run.
            tokio::task::yield_now().await;
        }
        while !self.is_open() {
            tokio::time::sleep(RECHECK).await;
        }
        turn
    }

    fn is_open(&self) -> bool {
        // Up to f slow peers must not hold a validator back.
        let congested = (0..self.committee.size()).filter(|peer| self.transport.link(*peer).congested);
        self.has_room.load(Ordering::Relaxed)
            && self.store.queued_bytes() < MAX_UNSTORED_BYTES
            && self.committee.stake_of(congested) <= self.committee.tolerated()
    }
}
