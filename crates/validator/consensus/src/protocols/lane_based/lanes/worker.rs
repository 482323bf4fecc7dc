//! On a DAG, a batch goes out as soon as it closes, as from one of Narwhal's workers. It bears the
//! slot of its author's next vertex, which then names it. So rounds do not limit how many batches
//! flow.

use std::{collections::BTreeSet, time::Duration};

use quorumbench_spec::limits::{FULL_VERTEX_BATCHES, MEMPOOL_BATCHES};

use crate::{
    core::{Batch, BatchRef, Effects, Handle, Message, Payload, Setup, Time},
    protocols::lane_based::services::Services,
};

pub(crate) struct Worker {
    me: usize,
    window_bytes: u64,
    max_batch_bytes: u64,
    timeout: Duration,
    /// This validator's batches that no vertex names yet.
    waiting: Vec<Batch>,
    by_author: Vec<Backlog>,
}

/// The batches that one author has sent for slots that are not ordered.
#[derive(Clone, Default)]
struct Backlog {
    ordered: u64,
    batches: BTreeSet<(u64, Handle)>,
    bytes: u64,
    /// When its last batch came, and for which slot.
    latest: Option<(Time, u64)>,
}

impl Backlog {
    /// Returns whether the batch is new.
    fn insert(&mut self, batch: BatchRef) -> bool {
        let is_new = self.batches.insert((batch.sequence, batch.handle));
        if is_new {
            self.bytes += u64::from(batch.handle.length);
        }
        is_new
    }

    fn is_below(&self, windows: usize, window_bytes: u64) -> bool {
        self.bytes < windows as u64 * window_bytes && self.batches.len() < windows * MEMPOOL_BATCHES
    }
}

impl Worker {
    pub fn new(setup: &Setup, max_batch_bytes: u64) -> Self {
        Self {
            me: setup.me,
            window_bytes: setup.spec.mempool_window(),
            max_batch_bytes,
            timeout: setup.spec.protocol.timeout.0,
            waiting: Vec::new(),
            by_author: vec![Backlog::default(); setup.committee.size()],
        }
    }

    pub fn has_room(&self) -> bool {
        self.by_author[self.me].is_below(1, self.window_bytes)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Whether the next vertex has no more batches to wait for.
    pub fn is_full(&self) -> bool {
        self.waiting.len() >= FULL_VERTEX_BATCHES || (!self.is_empty() && !self.has_room())
    }

    /// Sends and stores one of this validator's batches.
    pub fn spread(
        &mut self,
        slot: u64,
        payload: Payload,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        let batch = Batch {
            author: self.me,
            sequence: slot,
            payload,
        };
        if self.by_author[self.me].insert(batch.reference()) {
            fx.broadcast(Message::Batch(batch.clone()));
            services.batch_store.keep(batch.clone(), fx);
            self.waiting.push(batch);
        }
    }

    /// Takes the batches for the vertex in `slot`.
    pub fn take(&mut self, slot: u64, services: &mut Services, fx: &mut Effects) -> Vec<Payload> {
        // Another instance with this validator's keys may have used up the slot that they bear.
        let displaced: Vec<_> = self
            .waiting
            .extract_if(.., |it| it.sequence != slot)
            .collect();
        for batch in displaced {
            self.spread(slot, batch.payload, services, fx);
        }
        self.waiting.drain(..).map(|batch| batch.payload).collect()
    }

    /// Whether to keep a batch that its author has sent, before any vertex names it.
    pub fn admits(&mut self, batch: BatchRef, now: Time) -> bool {
        let backlog = &mut self.by_author[batch.author];
        backlog.latest = Some((now, batch.sequence));
        // Twice the author's own limit, since it may learn of a decision before this validator does.
        backlog.is_below(2, self.window_bytes)
            && batch.sequence > backlog.ordered
            && u64::from(batch.handle.length) <= self.max_batch_bytes
            && backlog.insert(batch)
    }

    /// Whether a correct author could have put these batches into one vertex.
    pub fn fit_a_vertex(&self, handles: &[Handle]) -> bool {
        let lengths = handles.iter().map(|handle| u64::from(handle.length));
        handles.len() <= MEMPOOL_BATCHES
            && BTreeSet::from_iter(handles).len() == handles.len()
            && lengths.clone().all(|length| length <= self.max_batch_bytes)
            && lengths.sum::<u64>() <= self.window_bytes + self.max_batch_bytes
    }

    /// When to pull a batch that a vertex has overtaken. Asking for one that is only queued on a
    /// slow link would add to the load that made it slow.
    pub fn pull_time(&self, batch: BatchRef, now: Time) -> Time {
        match self.by_author[batch.author].latest {
            Some((heard, slot)) if slot <= batch.sequence && now < heard + self.timeout => {
                now + self.timeout / 2
            }
            _ => now + self.timeout / 20,
        }
    }

    /// `ordered` has the last ordered slot of each lane.
    pub fn forget_up_to(&mut self, ordered: &[u64]) {
        for (backlog, ordered) in self.by_author.iter_mut().zip(ordered) {
            backlog.ordered = *ordered;
            while let Some(&(slot, handle)) = backlog.batches.first()
                && slot <= *ordered
            {
                backlog.batches.pop_first();
                backlog.bytes -= u64::from(handle.length);
            }
        }
    }
}
