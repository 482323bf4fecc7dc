//! Spreads this validator's batches, and tracks everyone's until they are committed.
//! It holds handles only: the bytes go straight to the store.

mod batch_list;
mod lane;
mod ledger;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

pub use batch_list::BatchList;
use lane::{Held, Lane};
use ledger::MAX_LANE_ADVANCE;
pub use ledger::{Ledger, MAX_BLOCK_BATCHES};
use quorumbench_spec::limits::MEMPOOL_BATCHES;

use crate::{
    core::{
        Ack, Batch, BatchRef, BatchRun, Effects, Item, Key, Message, Observation, Payload, Record,
        Setup, Time,
    },
    parts::acks::{self, Acks},
};

/// Sequence numbers are reserved in the store this far ahead, so a restart uses none again.
const RESERVATION: u64 = 512;

pub(crate) struct Mempool {
    me: usize,
    window_bytes: u64,
    timeout: Duration,
    lanes: Vec<Lane>,
    /// This validator's waiting batches. A payload keeps its bytes only until they are stored.
    own: BTreeMap<u64, Payload>,
    /// Own batches that lost their slot, and are being loaded to go out under a new one.
    displaced: BTreeSet<BatchRef>,
    own_bytes: u64,
    next_sequence: u64,
    reserved: u64,
    acks: Option<Acks>,
    ack_patience: Duration,
    /// As in asonnino/hotstuff: any batch that is held may be proposed, but an author holds its own
    /// only once a quorum has acknowledged it, or a leader has sent it back.
    is_optimistic: bool,
}

impl Mempool {
    pub fn new(setup: &Setup, ledger: &Ledger, reserved: u64) -> Self {
        Self {
            me: setup.me,
            window_bytes: setup.spec.mempool_window(),
            timeout: setup.spec.protocol.timeout.0,
            lanes: ledger
                .next
                .iter()
                .map(|floor| Lane::above(*floor))
                .collect(),
            own: BTreeMap::new(),
            displaced: BTreeSet::new(),
            own_bytes: 0,
            next_sequence: reserved,
            reserved,
            acks: Acks::new(setup),
            ack_patience: acks::patience(setup),
            is_optimistic: setup.spec.protocol.optimistic_batches,
        }
    }

    pub fn has_room(&self) -> bool {
        self.own_bytes < self.window_bytes
            && self.own.len() + self.displaced.len() < MEMPOOL_BATCHES
    }

    pub fn submit(&mut self, payload: Payload, fx: &mut Effects) {
        let sequence = self.next_sequence.max(self.lanes[self.me].floor);
        self.next_sequence = sequence + 1;
        if sequence + RESERVATION / 2 > self.reserved {
            self.reserved = sequence + RESERVATION;
            fx.store(Record::Lane(self.reserved));
        }
        self.own_bytes += u64::from(payload.handle.length);
        self.own.insert(sequence, payload.clone());
        let batch = Batch {
            author: self.me,
            sequence,
            payload,
        };
        fx.broadcast(Message::Batch(batch.clone()));
        if let Some(acks) = &mut self.acks {
            acks.on_sent(batch.reference(), fx.now);
        }
        if !self.is_optimistic {
            self.keep(batch, true, fx);
        }
        self.release_acknowledged(fx);
    }

    /// Returns whether more batches may now be proposed.
    pub fn on_ack(&mut self, from: usize, ack: Ack, fx: &mut Effects) -> bool {
        let Some(acks) = &mut self.acks else {
            return false;
        };
        match ack {
            Ack::Received(batch) => {
                acks.on_ack(from, &batch);
                self.release_acknowledged(fx)
            }
            Ack::Quorum(sequence) => {
                let lane = &mut self.lanes[from];
                lane.acknowledged = lane.acknowledged.max(sequence.saturating_add(1));
                true
            }
        }
    }

    /// Lets leaders propose those of this validator's batches that a quorum has received. Returns
    /// whether there were any.
    pub fn release_acknowledged(&mut self, fx: &mut Effects) -> bool {
        let now = fx.now;
        let released = Vec::from_iter(std::iter::from_fn(|| self.acks.as_mut()?.release(now)));
        let Some(last) = released.last() else {
            return false;
        };
        if self.is_optimistic {
            for batch in &released {
                self.keep_own(batch.sequence, fx);
            }
        } else {
            self.lanes[self.me].acknowledged = last.sequence + 1;
            fx.broadcast(Message::Ack(Ack::Quorum(last.sequence)));
        }
        true
    }

    fn keep_own(&mut self, sequence: u64, fx: &mut Effects) {
        if let Some(payload) = self.own.get(&sequence) {
            let batch = Batch {
                author: self.me,
                sequence,
                payload: payload.clone(),
            };
            self.keep(batch, true, fx);
        }
    }

    fn is_own(&self, batch: &BatchRef) -> bool {
        let is_same = |payload: &Payload| payload.handle == batch.handle;
        batch.author == self.me && self.own.get(&batch.sequence).is_some_and(is_same)
    }

    fn awaits_acks(&self, batch: &BatchRef, held: &Held, now: Time) -> bool {
        self.acks.is_some()
            && !self.is_optimistic
            && batch.sequence >= self.lanes[batch.author].acknowledged
            && now < held.since + self.ack_patience
    }

    /// Takes a batch that `from` sent. Unless a block has `needed` it, `from` must be its author,
    /// and it must fit the author's window.
    pub fn receive(&mut self, from: usize, batch: Batch, needed: bool, fx: &mut Effects) {
        let Some(lane) = self.lanes.get_mut(batch.author) else {
            return;
        };
        let from_author = from == batch.author;
        if from_author {
            lane.latest = Some((fx.now, batch.sequence));
        }
        if needed || (from_author && lane.has_room(self.window_bytes)) {
            if from_author && self.acks.is_some() {
                fx.send(from, Message::Ack(Ack::Received(batch.reference())));
            }
            let is_own = self.is_own(&batch.reference());
            self.keep(batch, from_author || is_own, fx);
        }
    }

    /// [`Self::receive`] and [`Self::on_stored`] in one, for consecutive batches from their author.
    pub fn receive_stored(&mut self, run: BatchRun, needed: bool, now: Time) {
        let lane = &mut self.lanes[run.author()];
        lane.latest = Some((now, run.last_sequence()));
        if needed || lane.has_room(self.window_bytes) {
            lane.hold_all(run, now);
        }
    }

    fn keep(&mut self, batch: Batch, from_author: bool, fx: &mut Effects) {
        let held = Held {
            since: fx.now,
            stored: false,
            from_author,
        };
        if self.lanes[batch.author].hold(batch.reference(), held) {
            fx.store(Record::Batch(batch));
        }
    }

    /// The batch is in the store: just written, or left from before a restart.
    pub fn on_stored(&mut self, batch: BatchRef, now: Time) {
        let lane = &mut self.lanes[batch.author];
        let BatchRef {
            sequence, handle, ..
        } = batch;
        match lane.get_mut(&batch) {
            Some(held) => held.stored = true,
            None => {
                let held = Held {
                    since: now,
                    stored: true,
                    from_author: false,
                };
                lane.hold(batch, held);
            }
        }
        if batch.author == self.me
            && let Some(payload) = self
                .own
                .get_mut(&sequence)
                .filter(|payload| payload.handle == handle)
        {
            payload.bytes = Default::default();
        }
    }

    pub fn on_loaded(&mut self, reference: BatchRef, batch: Option<&Batch>, fx: &mut Effects) {
        if self.displaced.remove(&reference) {
            self.own_bytes -= u64::from(reference.handle.length);
            if let Some(batch) = batch {
                self.submit(batch.payload.clone(), fx);
            }
        }
    }

    fn held(&self, batch: &BatchRef) -> Option<&Held> {
        self.lanes[batch.author].get(batch)
    }

    pub fn has_received(&self, batch: &BatchRef) -> bool {
        self.held(batch).is_some()
    }

    fn has_stored(&self, batch: &BatchRef) -> bool {
        self.held(batch).is_some_and(|held| held.stored)
    }

    /// How many of the first of these batches are stored.
    pub fn count_stored(&self, batches: &[BatchRef]) -> usize {
        let mut count = 0;
        for of_one_author in batches.chunk_by(|a, b| a.author == b.author) {
            let stored = self.lanes[of_one_author[0].author].count_stored(of_one_author);
            count += stored;
            if stored < of_one_author.len() {
                break;
            }
        }
        count
    }

    /// Those of these batches that are not stored.
    pub fn lacking<'a>(&self, mut batches: &'a [BatchRef]) -> Vec<&'a BatchRef> {
        let mut lacking = Vec::new();
        while let Some((first, rest)) = batches[self.count_stored(batches)..].split_first() {
            lacking.push(first);
            batches = rest;
        }
        lacking
    }

    /// How long to wait for a batch before asking for it. Asking for one that is only queued on a
    /// slow link would add to the load that made it slow.
    pub fn fetch_delay(&self, batch: &BatchRef, now: Time) -> Duration {
        let on_its_way = |(heard, sequence): (Time, u64)| {
            sequence < batch.sequence && now < heard + self.timeout
        };
        match self.lanes[batch.author].latest {
            _ if self.is_own(batch) => Duration::ZERO,
            Some(latest) if on_its_way(latest) => self.timeout / 2,
            _ => self.timeout / 20,
        }
    }

    /// Every stored batch that a block after `ledger` may hold.
    pub fn proposable(&self, ledger: &Ledger, now: Time) -> Vec<BatchRef> {
        let mut batches = Vec::new();
        for (author, (lane, &first)) in self.lanes.iter().zip(&ledger.next).enumerate() {
            let limit = batches.len() + MAX_BLOCK_BATCHES / self.lanes.len();
            let mut next = first;
            let candidates = lane
                .starting_at(first)
                .take_while(|(batch, _)| batch.sequence - first < MAX_LANE_ADVANCE);
            for (batch, held) in candidates.filter(|(_, held)| held.from_author) {
                let sequence = batch.sequence;
                // Passing over a gap makes the author send those batches again, so other leaders,
                // who may have them, get the first chance.
                let early =
                    sequence > next && author != self.me && now < held.since + self.timeout / 10;
                let is_ready = held.stored && !self.awaits_acks(batch, held, now);
                if !is_ready || early || batches.len() == limit {
                    break;
                }
                if sequence >= next {
                    batches.push(*batch);
                    next = sequence + 1;
                }
            }
        }
        batches
    }

    /// Call it with the batches of each new proposal, to tell the driver of this validator's own.
    pub fn on_proposed(&self, batches: &[BatchRef], fx: &mut Effects) {
        for own in batches.iter().filter(|batch| batch.author == self.me) {
            fx.observe(Observation::Included(own.handle));
        }
    }

    /// Drops what a committed block holds or passed over, and sends own batches of the latter kind
    /// again.
    pub fn commit(&mut self, batches: &[BatchRef], fx: &mut Effects) {
        let mut passed_over = Vec::new();
        let me = self.me;
        for batch in batches.iter().filter(|batch| batch.author == me) {
            while let Some(entry) = self.own.first_entry()
                && *entry.key() <= batch.sequence
            {
                let (sequence, payload) = entry.remove_entry();
                let own = BatchRef {
                    author: self.me,
                    sequence,
                    handle: payload.handle,
                };
                if own != *batch && self.has_stored(&own) {
                    self.displaced.insert(own);
                    fx.load(Key::Log(Item::Batch(own)));
                    continue;
                }
                self.own_bytes -= u64::from(own.handle.length);
                if own != *batch {
                    passed_over.push(payload);
                }
            }
        }
        for of_one_author in batches.chunk_by(|a, b| a.author == b.author) {
            let last = &of_one_author[of_one_author.len() - 1];
            self.lanes[last.author].raise_floor(last.sequence + 1);
        }
        for payload in passed_over {
            self.submit(payload, fx);
        }
    }

    /// Skips commits that this validator never saw. Its own batches among them may be committed, so
    /// none is sent again.
    pub fn skip_to(&mut self, ledger: &Ledger) {
        for (lane, floor) in self.lanes.iter_mut().zip(&ledger.next) {
            lane.raise_floor(*floor);
        }
        let waiting = self.own.split_off(&ledger.next[self.me]);
        for payload in std::mem::replace(&mut self.own, waiting).values() {
            self.own_bytes -= u64::from(payload.handle.length);
        }
    }
}
