//! Commits decisions once their batches are stored. A validator that fell behind takes a decision on the word
//! of f + 1 peers, which needs no signature, and jumps to a recent one when they no longer have the next.

use std::{collections::BTreeMap, sync::Arc};

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::{
    Message,
    counting::{Quorums, Voters, Votes},
    requests::Requests,
    shelf::Shelf,
};
use crate::{Action, BatchRef, Commit, Effects, Key, Observation, Record, message::encode};

/// How many decisions a peer that is behind gets at once.
const OFFERED: u64 = 8;

/// One step of the order, with all that the next one builds on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub height: u64,
    pub hash: Digest,
    pub batches: Vec<BatchRef>,
    /// The last ordered slot of each lane. Slots count from 1.
    pub ordered: Vec<u64>,
    /// The ordering's own.
    pub marks: Vec<u64>,
}

impl Decision {
    pub(crate) fn genesis(validators: usize) -> Self {
        Self {
            height: 0,
            hash: Digest::default(),
            batches: Vec::new(),
            ordered: vec![0; validators],
            marks: Vec::new(),
        }
    }

    pub(crate) fn followed_by(&self, batches: Vec<BatchRef>, marks: Vec<u64>) -> Self {
        let mut ordered = self.ordered.clone();
        batches.iter().for_each(|batch| ordered[batch.author] += 1);
        Self {
            height: self.height + 1,
            hash: Digest::of(&encode(&(self.hash, &batches))),
            batches,
            ordered,
            marks,
        }
    }

    /// What was ordered before it.
    pub(crate) fn before(&self) -> Vec<u64> {
        let mut ordered = self.ordered.clone();
        self.batches
            .iter()
            .for_each(|batch| ordered[batch.author] -= 1);
        ordered
    }
}

pub(crate) struct Ledger {
    quorums: Quorums,
    pub last: Arc<Decision>,
    next: Option<Next>,
    /// What each peer says that it has reached, and the height that a correct one has.
    heights: Vec<u64>,
    pub ahead: u64,
    offers: BTreeMap<u64, Votes<Digest>>,
    vouched: BTreeMap<u64, Arc<Decision>>,
    /// The peers that no longer have the next decision.
    pruned: Voters,
    is_lost: bool,
    jump: Option<u64>,
    requests: Requests<u64>,
}

struct Next {
    decision: Arc<Decision>,
    is_stored: bool,
    /// How many of its first batches are known to be stored.
    confirmed: usize,
    is_hearsay: bool,
}

impl Ledger {
    pub fn new(quorums: Quorums, last: Arc<Decision>) -> Self {
        let (next, offers, vouched, pruned, jump) = Default::default();
        let heights = vec![0; quorums.size];
        Self {
            quorums,
            last,
            next,
            heights,
            ahead: 0,
            offers,
            vouched,
            pruned,
            is_lost: false,
            jump,
            requests: Requests::new(quorums.size, 4 * OFFERED as usize),
        }
    }

    pub fn is_open(&self) -> bool {
        self.next.is_none()
    }

    pub fn decide(
        &mut self,
        decision: Arc<Decision>,
        is_hearsay: bool,
        shelf: &mut Shelf,
        fx: &mut Effects,
    ) {
        let is_jump = self.jump == Some(decision.height) && is_hearsay;
        let confirmed = if is_jump { decision.batches.len() } else { 0 };
        decision.batches[confirmed..]
            .iter()
            .for_each(|batch| shelf.want(*batch, !is_hearsay, fx));
        // One more is pulled meanwhile, or a validator that is behind would gain too little on its peers.
        let after = self.vouched.get(&(decision.height + 1));
        after
            .iter()
            .flat_map(|after| &after.batches)
            .for_each(|batch| shelf.want(*batch, false, fx));
        fx.store(Record::Decision(decision.clone()));
        self.next = Some(Next {
            decision,
            is_stored: false,
            confirmed,
            is_hearsay,
        });
    }

    pub fn on_stored(&mut self, height: u64) {
        self.next
            .iter_mut()
            .for_each(|next| next.is_stored |= next.decision.height == height);
    }

    /// Commits the next decision if it can, and says whether that took the last of those that peers vouched for.
    pub fn commit(&mut self, shelf: &mut Shelf, fx: &mut Effects) -> Option<bool> {
        let wanted = [self.jump, self.is_open().then_some(self.last.height + 1)];
        if let Some(decision) = wanted
            .into_iter()
            .flatten()
            .find_map(|height| self.vouched.remove(&height))
        {
            self.decide(decision, true, shelf, fx);
        }
        let next = self.next.as_mut()?;
        next.confirmed += next.decision.batches[next.confirmed..]
            .iter()
            .take_while(|batch| shelf.has(batch))
            .count();
        let Next {
            decision,
            is_hearsay,
            ..
        } = self
            .next
            .take_if(|it| it.is_stored && it.confirmed == it.decision.batches.len())?;
        let Decision {
            height,
            hash,
            batches,
            ..
        } = &*decision;
        fx.actions.push(
            match *height == self.last.height + 1 && batches.iter().all(|batch| shelf.has(batch)) {
                true => Action::Commit(Commit {
                    height: *height,
                    hash: *hash,
                    batches: batches.clone(),
                }),
                false => Action::Observe(Observation::Rejoined { height: *height }),
            },
        );
        self.offers = self.offers.split_off(&(height + 1));
        self.vouched = self.vouched.split_off(&(height + 1));
        (self.pruned, self.is_lost, self.jump) = Default::default();
        shelf.forget_up_to(&decision.ordered);
        self.last = decision;
        Some(is_hearsay && !self.vouched.contains_key(&(self.last.height + 1)))
    }

    pub fn on_reached(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        if height > self.heights[peer] {
            self.heights[peer] = height;
            if height > self.ahead {
                self.ahead = *self
                    .heights
                    .clone()
                    .select_nth_unstable(self.quorums.size - 1 - self.quorums.tolerated)
                    .1;
            }
            if self.is_lost && self.jump.is_none() {
                self.give_up(fx);
            }
        }
    }

    pub fn on_decision(&mut self, peer: usize, decision: &Arc<Decision>) {
        let height = decision.height;
        if ((self.last.height + 1..=self.last.height + OFFERED).contains(&height)
            || self.jump == Some(height))
            && self
                .offers
                .entry(height)
                .or_default()
                .add(peer, Digest::of(&encode(decision)))
                > self.quorums.tolerated
        {
            self.vouched.insert(height, decision.clone());
        }
    }

    pub fn on_pruned(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        if height == self.last.height + 1
            && self.pruned.insert(peer)
            && self.pruned.count() == self.quorums.tolerated + 1
        {
            self.give_up(fx);
        }
    }

    /// Some correct peers may have the next decision and others not, with too few of either to be believed.
    pub fn on_stall(&mut self, fx: &mut Effects) {
        if self.is_lost || self.pruned.count() > 0 {
            self.give_up(fx);
        }
    }

    /// Aims for a recent decision in place of the next.
    pub fn give_up(&mut self, fx: &mut Effects) {
        self.is_lost = true;
        if self.ahead > self.last.height {
            self.jump = Some(self.ahead);
            self.offers.remove(&self.ahead);
            fx.broadcast(Message::AskDecision(self.ahead));
        }
    }

    pub fn offer_after(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        (1..=OFFERED).for_each(|step| self.offer(peer, height.saturating_add(step), fx));
    }

    pub fn offer(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        if height <= self.last.height && self.requests.admit(peer, height) {
            fx.load(Key::Decision(height));
        }
    }

    pub fn on_loaded(&mut self, height: u64, found: Option<&Arc<Decision>>, fx: &mut Effects) {
        let found = found.or((height == self.last.height).then_some(&self.last));
        for peer in self.requests.close(&height) {
            fx.send(
                peer,
                found.map_or(Message::Pruned(height), |decision| {
                    Message::Decision(decision.clone())
                }),
            );
        }
    }
}
