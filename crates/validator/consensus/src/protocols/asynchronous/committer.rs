//! Commits decisions once their batches are stored. A validator that fell behind accepts a decision
//! that peers with over f of the stake send it, which needs no signature. It skips to a recent
//! decision when they no longer have the next.

use std::{collections::BTreeMap, sync::Arc};

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::{Message, batch_store::BatchStore};
use crate::{
    core::{Action, BatchRef, Commit, Effects, FamilyRecord, Key, Observation, Record, encode},
    parts::{
        counting::{Quorums, Voters, Votes},
        requests::Requests,
    },
};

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
    /// State that the ordering needs to carry on from here. Only Tusk has any.
    pub marks: Vec<u64>,
}

impl FamilyRecord for Decision {
    const TAG: u32 = 6;

    fn key(&self) -> Key {
        Key::Decision(self.height)
    }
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
        for batch in &batches {
            ordered[batch.author] += 1;
        }
        Self {
            height: self.height + 1,
            hash: Digest::of(&encode(&(self.hash, &batches))),
            batches,
            ordered,
            marks,
        }
    }

    /// The last ordered slot of each lane before this decision.
    pub(crate) fn before(&self) -> Vec<u64> {
        let mut ordered = self.ordered.clone();
        for batch in &self.batches {
            ordered[batch.author] -= 1;
        }
        ordered
    }
}

pub(crate) struct Committer {
    quorums: Quorums,
    pub last: Arc<Decision>,
    next: Option<Next>,
    /// The height that each peer claims to have reached.
    heights: Vec<u64>,
    /// A height that some correct peer has reached.
    pub ahead: u64,
    /// By height, the digests of the decisions that peers have sent.
    offers: BTreeMap<u64, Votes<Digest>>,
    /// By height, the decisions that peers with over f of the stake have sent.
    vouched: BTreeMap<u64, Arc<Decision>>,
    /// The peers that no longer have the next decision.
    pruned: Voters,
    /// Whether the next decision, or one of its batches, can no longer be had from peers.
    must_skip: bool,
    /// The height of the decision that this validator has asked for instead.
    skip_target: Option<u64>,
    requests: Requests<u64>,
}

/// The decision that waits to be committed.
struct Next {
    decision: Arc<Decision>,
    is_stored: bool,
    /// How many of its first batches are known to be stored.
    confirmed: usize,
    is_from_peers: bool,
}

impl Committer {
    pub fn new(quorums: Quorums, last: Arc<Decision>) -> Self {
        Self {
            last,
            next: None,
            heights: vec![0; quorums.size],
            ahead: 0,
            offers: BTreeMap::new(),
            vouched: BTreeMap::new(),
            pruned: Voters::default(),
            must_skip: false,
            skip_target: None,
            requests: Requests::new(quorums.size, 4 * OFFERED as usize),
            quorums,
        }
    }

    /// Whether no decision is waiting to be committed.
    pub fn is_open(&self) -> bool {
        self.next.is_none()
    }

    pub fn decide(
        &mut self,
        decision: Arc<Decision>,
        is_from_peers: bool,
        batch_store: &mut BatchStore,
        fx: &mut Effects,
    ) {
        let is_skip = self.skip_target == Some(decision.height) && is_from_peers;
        let confirmed = if is_skip { decision.batches.len() } else { 0 };
        for batch in &decision.batches[confirmed..] {
            batch_store.want(*batch, !is_from_peers, fx);
        }
        // The batches of the decision after it are pulled meanwhile, or a validator that is behind
        // would gain too little on its peers.
        if let Some(after) = self.vouched.get(&(decision.height + 1)) {
            for batch in &after.batches {
                batch_store.want(*batch, false, fx);
            }
        }
        fx.store(Record::Family(decision.clone()));
        self.next = Some(Next {
            decision,
            is_stored: false,
            confirmed,
            is_from_peers,
        });
    }

    pub fn on_stored(&mut self, height: u64) {
        if let Some(next) = &mut self.next
            && next.decision.height == height
        {
            next.is_stored = true;
        }
    }

    /// Commits the next decision, or returns `None` if it cannot yet. `Some(true)` means that this
    /// used up the decisions from peers, so it is time to ask for more.
    pub fn commit(&mut self, batch_store: &mut BatchStore, fx: &mut Effects) -> Option<bool> {
        let wanted = [
            self.skip_target,
            self.is_open().then_some(self.last.height + 1),
        ];
        if let Some(decision) = wanted
            .into_iter()
            .flatten()
            .find_map(|height| self.vouched.remove(&height))
        {
            self.decide(decision, true, batch_store, fx);
        }
        let next = self.next.as_mut()?;
        next.confirmed += next.decision.batches[next.confirmed..]
            .iter()
            .take_while(|batch| batch_store.has(batch))
            .count();
        let Next {
            decision,
            is_from_peers,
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
        if *height == self.last.height + 1 && batches.iter().all(|batch| batch_store.has(batch)) {
            fx.actions.push(Action::Commit(Commit {
                height: *height,
                hash: *hash,
                batches: batches.clone(),
            }));
        } else {
            fx.observe(Observation::Rejoined { height: *height });
        }
        self.offers = self.offers.split_off(&(height + 1));
        self.vouched = self.vouched.split_off(&(height + 1));
        self.pruned = Voters::default();
        self.must_skip = false;
        self.skip_target = None;
        batch_store.forget_up_to(&decision.ordered);
        self.last = decision;
        Some(is_from_peers && !self.vouched.contains_key(&(self.last.height + 1)))
    }

    pub fn on_reached(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        if height > self.heights[peer] {
            self.heights[peer] = height;
            if height > self.ahead {
                // Of the peers with over f of the stake that claim this height, one is correct.
                let stake = self.quorums.tolerated + 1;
                self.ahead = self.quorums.level_reached_by(stake, &self.heights);
            }
            if self.must_skip && self.skip_target.is_none() {
                self.skip_ahead(fx);
            }
        }
    }

    pub fn on_decision(&mut self, peer: usize, decision: &Arc<Decision>) {
        let height = decision.height;
        let is_near = (self.last.height + 1..=self.last.height + OFFERED).contains(&height);
        if !is_near && self.skip_target != Some(height) {
            return;
        }
        let offers = self.offers.entry(height).or_default();
        if offers.add(peer, Digest::of(&encode(decision)), &self.quorums) > self.quorums.tolerated {
            self.vouched.insert(height, decision.clone());
        }
    }

    pub fn on_pruned(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        if height == self.last.height + 1
            && !self.quorums.has_a_correct_one(&self.pruned)
            && self.pruned.insert(peer)
            && self.quorums.has_a_correct_one(&self.pruned)
        {
            self.skip_ahead(fx);
        }
    }

    /// Some correct peers may have the next decision and others not, with too few of either to be
    /// believed.
    pub fn on_stall(&mut self, fx: &mut Effects) {
        if self.must_skip || !self.pruned.is_empty() {
            self.skip_ahead(fx);
        }
    }

    /// Asks for a recent decision in place of the next.
    pub fn skip_ahead(&mut self, fx: &mut Effects) {
        self.must_skip = true;
        if self.ahead > self.last.height {
            self.skip_target = Some(self.ahead);
            self.offers.remove(&self.ahead);
            fx.broadcast(Message::AskDecision(self.ahead));
        }
    }

    pub fn offer_after(&mut self, peer: usize, height: u64, fx: &mut Effects) {
        for step in 1..=OFFERED {
            self.offer(peer, height.saturating_add(step), fx);
        }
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
