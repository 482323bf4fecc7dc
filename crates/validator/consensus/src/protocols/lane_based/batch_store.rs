//! Knows which unordered batches are in the store, pulls missing ones from peers, and answers
//! their pulls.

use std::{collections::BTreeMap, time::Duration};

use super::Message;
use crate::{
    core::{Batch, BatchRef, Effects, Item, Key, Record, Time},
    parts::{
        counting::{Quorums, Voters},
        fetcher::{Doubling, Fetcher, Policy},
        requests::Requests,
    },
};

/// The most pulls of one peer that may wait for the store.
const MAX_OPEN_REQUESTS: usize = 256;

pub(crate) struct BatchStore {
    quorums: Quorums,
    /// How long a batch that may be on its way gets to arrive before it is pulled.
    grace: Duration,
    /// How many slots after its own a batch may still be ordered.
    max_age: u64,
    held: BTreeMap<BatchRef, Storage>,
    fetcher: Fetcher<Doubling>,
    /// No pull is due before this. A batch that arrives does not move it.
    deadline: Option<Time>,
    /// For each missing batch, the peers that have ordered it and no longer keep it.
    pruned_by: BTreeMap<BatchRef, Voters>,
    requests: Requests<BatchRef>,
}

#[derive(PartialEq)]
enum Storage {
    Pending,
    Done,
}

impl BatchStore {
    pub fn new(me: usize, quorums: Quorums, timeout: Duration, max_age: u64) -> Self {
        // The lanes' windows already bound how much can be missing.
        let policy = Policy {
            retry: timeout / 4,
            window_bytes: u64::MAX,
            tries_store: true,
        };
        Self {
            grace: timeout / 20,
            max_age,
            held: BTreeMap::new(),
            fetcher: Fetcher::new(policy, Doubling::new(me, quorums.size, 4 * timeout)),
            deadline: None,
            pruned_by: BTreeMap::new(),
            requests: Requests::new(quorums.size, MAX_OPEN_REQUESTS),
            quorums,
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    pub fn on_heard(&mut self, peer: usize) {
        self.fetcher.on_heard(peer);
    }

    pub fn has(&self, batch: &BatchRef) -> bool {
        self.held.get(batch) == Some(&Storage::Done)
    }

    /// Whether the batch is stored, or on its way to the store.
    pub fn has_received(&self, batch: &BatchRef) -> bool {
        self.held.contains_key(batch)
    }

    pub fn wants(&self, batch: &BatchRef) -> bool {
        self.fetcher.needs(&Item::Batch(*batch))
    }

    pub fn keep(&mut self, batch: Batch, fx: &mut Effects) {
        let reference = batch.reference();
        if !self.held.contains_key(&reference) {
            self.fetcher.forget(&Item::Batch(reference));
            self.held.insert(reference, Storage::Pending);
            fx.store(Record::Batch(batch));
        }
    }

    pub fn on_stored(&mut self, batch: BatchRef) {
        if let Some(storage) = self.held.get_mut(&batch) {
            *storage = Storage::Done;
        }
    }

    /// Looks in the store, where the batch may be from before a restart, and then asks peers.
    pub fn want(&mut self, batch: BatchRef, may_be_on_its_way: bool, fx: &mut Effects) {
        if self.held.contains_key(&batch) {
            return;
        }
        let grace = if may_be_on_its_way {
            self.grace
        } else {
            Duration::ZERO
        };
        self.fetcher
            .load_or_fetch(Item::Batch(batch), self.first_peer(batch), grace, fx);
        // It may have been wanted only for later.
        self.want_by(batch, fx.now + grace);
    }

    /// Like [`Self::want`], but it does nothing before `due`.
    pub fn want_by(&mut self, batch: BatchRef, due: Time) {
        if !self.has_received(&batch) {
            self.fetcher
                .need(Item::Batch(batch), 0, self.first_peer(batch), Some(due));
            self.deadline = self
                .deadline
                .into_iter()
                .chain(self.fetcher.deadline())
                .min();
        }
    }

    /// Batches start with different peers, which spreads the work.
    fn first_peer(&self, batch: BatchRef) -> usize {
        batch.author + batch.sequence as usize % self.quorums.size
    }

    pub fn on_pull(&mut self, peer: usize, batch: BatchRef, fx: &mut Effects) {
        if self.requests.admit(peer, batch) {
            fx.load(Key::Log(Item::Batch(batch)));
        }
    }

    pub fn on_loaded(
        &mut self,
        batch: BatchRef,
        found: Option<&Batch>,
        is_ordered: bool,
        fx: &mut Effects,
    ) {
        for peer in self.requests.close(&batch) {
            match found {
                Some(found) => fx.send(peer, crate::core::Message::Batch(found.clone())),
                None => fx.send(peer, Message::NotFound { batch, is_ordered }),
            }
        }
        let item = Item::Batch(batch);
        if found.is_none() {
            self.fetcher.on_not_in_store(item, fx.now);
            self.deadline = self
                .deadline
                .into_iter()
                .chain(self.fetcher.deadline())
                .min();
        } else if self.fetcher.forget(&item) {
            self.held.insert(batch, Storage::Done);
        }
    }

    /// Asks another peer. Returns whether peers with over f of the stake have ordered the batch and
    /// dropped it, in which case it may be gone for good.
    pub fn on_not_found(
        &mut self,
        peer: usize,
        batch: BatchRef,
        is_ordered: bool,
        fx: &mut Effects,
    ) -> bool {
        if let Some(other) = self.fetcher.on_not_found(Item::Batch(batch), fx.now) {
            fx.send(other, Message::Pull(batch));
        }
        if !is_ordered || !self.wants(&batch) {
            return false;
        }
        let pruned_by = self.pruned_by.entry(batch).or_default();
        pruned_by.insert(peer) && self.quorums.has_a_correct_one(pruned_by)
    }

    /// Sends the pulls that are due.
    pub fn tick(&mut self, fx: &mut Effects) {
        if self.deadline.is_some_and(|deadline| deadline <= fx.now) {
            self.fetcher
                .poll(|item| Message::Pull(batch_of(item)).into(), fx);
            self.deadline = self.fetcher.deadline();
        }
    }

    /// Whether a batch that the store lacks was ordered and dropped. One whose slot is ordered may
    /// yet come in a later vertex, so it counts only if it was here.
    pub fn was_ordered(&self, batch: &BatchRef, ordered: &[u64]) -> bool {
        let age = if self.has(batch) { 0 } else { self.max_age };
        let last = ordered.get(batch.author);
        last.is_some_and(|last| batch.sequence.saturating_add(age) <= *last)
    }

    /// `ordered` has the last ordered slot of each lane.
    pub fn forget_up_to(&mut self, ordered: &[u64]) {
        let is_ordered = |batch: &BatchRef| batch.sequence <= ordered[batch.author];
        self.held
            .retain(|batch, _| batch.sequence.saturating_add(self.max_age) > ordered[batch.author]);
        self.pruned_by.retain(|batch, _| !is_ordered(batch));
        self.fetcher
            .forget_where(|item, _| is_ordered(&batch_of(*item)));
    }
}

fn batch_of(item: Item) -> BatchRef {
    match item {
        Item::Batch(batch) => batch,
        Item::Block(_) => unreachable!("this fetcher is asked only for batches"),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::core::{Action, Recipient};

    #[test]
    fn a_pull_tries_the_store_then_ever_more_peers_and_gives_up_only_on_a_correct_one_s_word() {
        let mut batch_store =
            BatchStore::new(2, Quorums::with_stakes(&[1; 7]), Duration::from_secs(4), 0);
        let batch = Batch {
            author: 0,
            sequence: 1,
            payload: Default::default(),
        };
        let fx = &mut Effects::default();
        let reference = batch.reference();
        batch_store.on_heard(5);
        batch_store.want(reference, true, fx);
        batch_store.on_loaded(reference, None, false, fx);
        let asked = [199, 200, 1_200, 2_200, 3_200].map(|millis| {
            fx.now = Duration::from_millis(millis);
            batch_store.tick(fx);
            let peer = |action| {
                if let Action::Send(Recipient::One(to), _) = action {
                    Some(to)
                } else {
                    None
                }
            };
            BTreeSet::from_iter(fx.actions.drain(..).filter_map(peer))
        });
        assert_eq!(asked.each_ref().map(BTreeSet::len), [0, 1, 2, 4, 6]);
        assert!(asked[1].contains(&5) && !asked[4].contains(&2));
        let answers = [(0, true), (0, true), (1, true), (3, false), (4, true)];
        assert_eq!(
            answers.map(|(peer, is_ordered)| batch_store.on_not_found(peer, reference, is_ordered, fx)),
            [false, false, false, false, true]
        );
        batch_store.keep(batch, fx);
        assert!(!batch_store.has(&reference) && !batch_store.wants(&reference));
        batch_store.on_stored(reference);
        assert!(batch_store.has(&reference));
    }
}
