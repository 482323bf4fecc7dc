//! Backpressure: while the gate is shut no batch passes, so clients' sockets fill.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use quorumbench_crypto::Committee;
use quorumbench_transport::Transport;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::store::Store;

const MAX_UNSTORED_BYTES: usize = 32 << 20;
const RECHECK: Duration = Duration::from_millis(2);
const CREDIT_FACTOR: u32 = 16;
const MAX_CREDIT: u32 = 1_000;

pub(crate) struct Gate {
    committee: Committee,
    transport: Arc<dyn Transport>,
    store: Store,
    has_room: watch::Sender<bool>,
    /// Rechecks left for up to f slow peers. Only waiting for more than f earns them:
    /// TCP shares a full upload unevenly, but one slow peer must not set the pace.
    credit: AtomicU32,
    turn: Arc<Semaphore>,
}

impl Gate {
    pub fn new(committee: Committee, transport: Arc<dyn Transport>, store: Store) -> Self {
        Self {
            committee,
            transport,
            store,
            has_room: watch::Sender::new(false),
            credit: AtomicU32::new(0),
            turn: Arc::new(Semaphore::new(1)),
        }
    }

    pub fn set_room(&self, has_room: bool) {
        if *self.has_room.borrow() != has_room {
            self.has_room.send_replace(has_room);
        }
    }

    pub async fn room(&self) {
        _ = self
            .has_room
            .subscribe()
            .wait_for(|has_room| *has_room)
            .await;
    }

    /// Waits until a batch may go to the protocol. No other passes until the result is dropped.
    pub async fn pass(&self) -> Option<OwnedSemaphorePermit> {
        let turn = self.turn.clone().acquire_owned().await.ok();
        if self.obstacle().is_some() {
            // Often the links' tasks have only to run.
            tokio::task::yield_now().await;
        }
        while let Some(obstacle) = self.obstacle() {
            let credit = self.credit.load(Ordering::Relaxed);
            match obstacle {
                Obstacle::Local => {}
                Obstacle::ManyPeers => self
                    .credit
                    .store((credit + CREDIT_FACTOR).min(MAX_CREDIT), Ordering::Relaxed),
                Obstacle::FewPeers if credit == 0 => break,
                Obstacle::FewPeers => self.credit.store(credit - 1, Ordering::Relaxed),
            }
            tokio::time::sleep(RECHECK).await;
        }
        turn
    }

    fn obstacle(&self) -> Option<Obstacle> {
        if !*self.has_room.borrow() || self.store.queued_bytes() >= MAX_UNSTORED_BYTES {
            return Some(Obstacle::Local);
        }
        let congested =
            (0..self.committee.size()).filter(|peer| self.transport.link(*peer).congested);
        match self.committee.stake_of(congested) {
            0 => None,
            stake if stake <= self.committee.tolerated() => Some(Obstacle::FewPeers),
            _ => Some(Obstacle::ManyPeers),
        }
    }
}

enum Obstacle {
    Local,
    /// More than f are behind, so the upload is full.
    ManyPeers,
    FewPeers,
}
