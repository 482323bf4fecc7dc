//! Knows which unordered batches are in the store, pulls missing ones from peers, and serves theirs.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Message,
    counting::{Quorums, Voters},
    requests::Requests,
};
use crate::{Batch, BatchRef, Effects, Item, Key, Record, Time};

const MAX_OPEN_REQUESTS: usize = 256;

pub(crate) struct Shelf {
    me: usize,
    quorums: Quorums,
    patience: Duration,
    /// With whether the store has finished.
    kept: BTreeMap<BatchRef, bool>,
    wanted: BTreeMap<BatchRef, Wanted>,
    /// No wanted batch is due before this.
    pub deadline: Option<Time>,
    requests: Requests<BatchRef>,
    /// Until when each peer is taken to be down: for good before it is first heard, and for a while after it kept silent.
    shunned: Vec<Time>,
}

#[derive(Default)]
struct Wanted {
    /// How long it may still be on its way, once the store is known to lack it.
    grace: Duration,
    ask_at: Option<Time>,
    /// How many peers were asked, and how often that was in vain for a while.
    asked: usize,
    turns: u32,
    awaited: Option<usize>,
    pruned: Voters,
}

impl Shelf {
    pub fn new(me: usize, quorums: Quorums, patience: Duration) -> Self {
        let (kept, wanted, deadline) = Default::default();
        Self {
            me,
            quorums,
            patience,
            kept,
            wanted,
            deadline,
            requests: Requests::new(quorums.size, MAX_OPEN_REQUESTS),
            shunned: vec![Time::MAX; quorums.size],
        }
    }

    pub fn on_heard(&mut self, peer: usize) {
        if self.shunned[peer] == Time::MAX {
            self.shunned[peer] = Time::ZERO;
        }
    }

    pub fn has(&self, batch: &BatchRef) -> bool {
        self.kept.get(batch) == Some(&true)
    }

    pub fn wants(&self, batch: &BatchRef) -> bool {
        self.wanted.contains_key(batch)
    }

    pub fn keep(&mut self, batch: Batch, fx: &mut Effects) {
        let reference = batch.reference();
        if !self.kept.contains_key(&reference) {
            self.wanted.remove(&reference);
            self.kept.insert(reference, false);
            fx.store(Record::Batch(batch));
        }
    }

    pub fn on_stored(&mut self, batch: BatchRef) {
        self.kept
            .entry(batch)
            .and_modify(|is_stored| *is_stored = true);
    }

    /// Looks in the store, where it may be from before a restart, and then asks peers.
    pub fn want(&mut self, batch: BatchRef, may_be_on_its_way: bool, fx: &mut Effects) {
        if !self.kept.contains_key(&batch) && !self.wants(&batch) {
            let grace = if may_be_on_its_way {
                self.patience / 20
            } else {
                Duration::ZERO
            };
            self.wanted.insert(
                batch,
                Wanted {
                    grace,
                    ..Wanted::default()
                },
            );
            fx.load(Key::Log(Item::Batch(batch)));
        }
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
            fx.send(
                peer,
                found.map_or(Message::Lacks { batch, is_ordered }.into(), |it| {
                    crate::Message::Batch(it.clone())
                }),
            );
        }
        if found.is_some() && self.wanted.remove(&batch).is_some() {
            self.kept.insert(batch, true);
        } else if let Some(wanted) = self.wanted.get_mut(&batch) {
            let due = *wanted.ask_at.get_or_insert(fx.now + wanted.grace);
            self.deadline = Some(self.deadline.map_or(due, |other| other.min(due)));
        }
    }

    /// Asks the next peer. Returns whether so many have ordered and dropped the batch that it may be gone.
    pub fn on_lacks(
        &mut self,
        peer: usize,
        batch: BatchRef,
        is_ordered: bool,
        fx: &mut Effects,
    ) -> bool {
        let Some(wanted) = self.wanted.get_mut(&batch) else {
            return false;
        };
        if wanted.asked < self.quorums.size - 1 {
            wanted.ask(batch, self.me, &self.shunned, fx);
        }
        is_ordered && wanted.pruned.insert(peer) && wanted.pruned.count() > self.quorums.tolerated
    }

    /// Each turn asks twice as many peers, up to all, so no answer is counted on to come in time.
    pub fn tick(&mut self, fx: &mut Effects) {
        if self.deadline.is_none_or(|deadline| deadline > fx.now) {
            return;
        }
        for (batch, wanted) in &mut self.wanted {
            if wanted.ask_at.is_some_and(|due| due <= fx.now) {
                let peers = (1 << wanted.turns.min(10)).min(self.quorums.size - 1);
                wanted
                    .awaited
                    .filter(|_| wanted.turns == 1)
                    .inspect(|peer| self.shunned[*peer] = fx.now + 4 * self.patience);
                wanted.ask_at = Some(fx.now + self.patience / 4);
                wanted.turns += 1;
                (0..peers).for_each(|_| wanted.ask(*batch, self.me, &self.shunned, fx));
            }
        }
        self.deadline = self
            .wanted
            .values()
            .filter_map(|wanted| wanted.ask_at)
            .min();
    }

    pub fn forget_up_to(&mut self, ordered: &[u64]) {
        let is_open = |batch: &BatchRef| batch.sequence > ordered[batch.author];
        self.kept.retain(|batch, _| is_open(batch));
        self.wanted.retain(|batch, _| is_open(batch));
    }
}

impl Wanted {
    /// Batches start with different peers, which spreads the work. The first turn passes over those that are `shunned`.
    fn ask(&mut self, batch: BatchRef, me: usize, shunned: &[Time], fx: &mut Effects) {
        let size = shunned.len();
        let peer_at = |turn: usize| {
            (me + 1 + (batch.author + batch.sequence as usize % size + turn) % (size - 1)) % size
        };
        let is_fit = |turn: &usize| self.turns > 1 || shunned[peer_at(*turn)] <= fx.now;
        self.asked = (self.asked..self.asked + size)
            .find(is_fit)
            .unwrap_or(self.asked)
            + 1;
        fx.send(
            *self.awaited.insert(peer_at(self.asked - 1)),
            Message::Pull(batch),
        );
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::{Action, Recipient};

    #[test]
    fn a_pull_tries_the_store_then_ever_more_peers_and_gives_up_only_on_a_correct_one_s_word() {
        let mut shelf = Shelf::new(
            2,
            Quorums {
                size: 7,
                tolerated: 2,
                quorum: 5,
            },
            Duration::from_secs(4),
        );
        let batch = Batch {
            author: 0,
            sequence: 1,
            payload: Default::default(),
        };
        let fx = &mut Effects::default();
        let reference = batch.reference();
        shelf.on_heard(5);
        shelf.want(reference, true, fx);
        shelf.on_loaded(reference, None, false, fx);
        let asked = [199, 200, 1_200, 2_200, 3_200].map(|millis| {
            fx.now = Duration::from_millis(millis);
            shelf.tick(fx);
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
            answers.map(|(peer, is_ordered)| shelf.on_lacks(peer, reference, is_ordered, fx)),
            [false, false, false, false, true]
        );
        shelf.keep(batch, fx);
        assert!(!shelf.has(&reference) && !shelf.wants(&reference));
        shelf.on_stored(reference);
        assert!(shelf.has(&reference));
    }
}
