//! On a DAG, a batch goes out as soon as it closes, as from one of Narwhal's workers. It bears the
//! slot of its author's next vertex, which then names it. So rounds do not limit how many batches
//! flow.
//!
//! With `batchAcks`, a vertex names only the batches that a quorum has received. The others keep
//! the slot that they bear, and a later vertex names them.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use quorumbench_spec::limits::MEMPOOL_BATCHES;

use crate::{
    core::{Ack, Batch, BatchRef, Effects, Handle, Message, Payload, Setup, Time},
    parts::acks::Acks,
    protocols::lane_based::{dag::Vertex, services::Services},
};

/// How many vertices a batch may miss while it waits for acknowledgements. The next one names it
/// regardless, so that peers need to remember it only for so long.
pub(crate) fn max_batch_age(setup: &Setup) -> u64 {
    if setup.spec.protocol.batch_acks { 8 } else { 0 }
}

pub(crate) struct Worker {
    me: usize,
    window_bytes: u64,
    max_batch_bytes: u64,
    timeout: Duration,
    full_vertex: usize,
    pub max_age: u64,
    /// This validator's batches that the next vertex will name.
    waiting: Vec<Batch>,
    /// Its later ones, which wait for `acks`.
    unacknowledged: VecDeque<Batch>,
    acks: Option<Acks>,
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
            full_vertex: setup.spec.protocol.full_vertex(),
            max_age: max_batch_age(setup),
            waiting: Vec::new(),
            unacknowledged: VecDeque::new(),
            acks: Acks::new(setup),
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
        self.waiting.len() >= self.full_vertex || (!self.is_empty() && !self.has_room())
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
        // A vertex names each payload once, whatever slots its copies bear.
        let is_copy = |other: &Batch| other.payload.handle == batch.payload.handle;
        let is_copy = self.acks.is_some() && self.unnamed().any(is_copy);
        if is_copy || !self.by_author[self.me].insert(batch.reference()) {
            return;
        }
        fx.broadcast(Message::Batch(batch.clone()));
        services.batch_store.keep(batch.clone(), fx);
        match &mut self.acks {
            Some(acks) => {
                acks.on_sent(batch.reference(), fx.now);
                self.unacknowledged.push_back(batch);
            }
            None => self.waiting.push(batch),
        }
    }

    /// This validator's batches that no vertex names yet, oldest first.
    fn unnamed(&self) -> impl Iterator<Item = &Batch> {
        self.waiting.iter().chain(&self.unacknowledged)
    }

    /// Tells a peer that its batch has arrived, if authors wait for that.
    pub fn acknowledge(&self, batch: BatchRef, fx: &mut Effects) {
        if self.acks.is_some() && batch.author != self.me {
            fx.send(batch.author, Message::Ack(Ack::Received(batch)));
        }
    }

    pub fn on_ack(&mut self, from: usize, batch: &BatchRef) {
        if let Some(acks) = &mut self.acks {
            acks.on_ack(from, batch);
        }
    }

    /// Lets the next vertex name the batches that a quorum has received.
    pub fn release_acknowledged(&mut self, now: Time) {
        while let Some(released) = self.acks.as_mut().and_then(|acks| acks.release(now)) {
            // A vertex may have taken it already, for its age.
            if self.unacknowledged.front().map(Batch::reference) == Some(released) {
                self.waiting.extend(self.unacknowledged.pop_front());
            }
        }
    }

    /// When [`Self::release_acknowledged`] is due without a further acknowledgement.
    pub fn deadline(&self) -> Option<Time> {
        self.acks.as_ref()?.deadline()
    }

    /// Takes the batches for the vertex in `slot`.
    pub fn take(&mut self, slot: u64, services: &mut Services, fx: &mut Effects) -> Vec<Batch> {
        let oldest = slot.saturating_sub(self.max_age);
        while (self.unacknowledged.front()).is_some_and(|batch| batch.sequence <= oldest) {
            self.waiting.extend(self.unacknowledged.pop_front());
        }
        // Another instance with this validator's keys may have used up the slot that they bear.
        let displaced: Vec<_> = self
            .waiting
            .extract_if(.., |it| !(oldest..=slot).contains(&it.sequence))
            .collect();
        for batch in displaced {
            self.spread(slot, batch.payload, services, fx);
        }
        self.waiting.sort_by_key(|batch| batch.sequence);
        std::mem::take(&mut self.waiting)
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

    /// Whether a correct author's batches could have waited so long for the vertex in `slot`.
    pub fn may_bear_earlier_slots(&self, vertex: &Vertex, slot: u64) -> bool {
        let recent = slot.saturating_sub(self.max_age)..slot;
        vertex.earlier_slots.len() <= vertex.batches.len()
            && vertex.earlier_slots.iter().all(|it| recent.contains(it))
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
        // Batches that outlive their slot must go on filling the window, or a vertex could overflow.
        let oldest_unnamed = self.unnamed().next().filter(|_| self.acks.is_some());
        let own_kept_from = oldest_unnamed.map_or(u64::MAX, |batch| batch.sequence);
        for (author, (backlog, ordered)) in self.by_author.iter_mut().zip(ordered).enumerate() {
            backlog.ordered = *ordered;
            while let Some(&(slot, handle)) = backlog.batches.first()
                && slot <= *ordered
                && (author != self.me || slot < own_kept_from)
            {
                backlog.batches.pop_first();
                backlog.bytes -= u64::from(handle.length);
            }
        }
    }
}
