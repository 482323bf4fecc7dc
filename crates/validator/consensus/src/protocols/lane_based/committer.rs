//! Commits decisions once their batches are stored. A validator that fell behind accepts a decision
//! that peers with over f of the stake send it, which needs no signature. It skips to a recent
//! decision when they no longer have the next.

use std::{collections::BTreeMap, sync::Arc};

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::{Message, batch_store::BatchStore, lanes::Mode};
use crate::{
    core::{Action, BatchRef, Commit, Effects, FamilyRecord, Key, Observation, Record, encode},
    parts::{
        counting::{Quorums, Voters, Votes},
        requests::Requests,
    },
};

/// How a validator that is behind gains on its peers.
#[derive(Clone, Copy)]
struct Pace {
    /// How many decisions it gets at once.
    offered: u64,
    /// For how many of those after the next it pulls the batches meanwhile.
    prefetched: u64,
}

impl Pace {
    fn of(mode: Mode) -> Self {
        match mode {
            // A decision comes with every message delay, and not once in several round trips.
            Mode::Uncertified => Self {
                offered: 32,
                prefetched: 16,
            },
            _ => Self {
                offered: 8,
                prefetched: 1,
            },
        }
    }
}

/// One step of the order, with all that the next one builds on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub height: u64,
    pub hash: Digest,
    pub batches: Vec<BatchRef>,
    /// The last ordered slot of each lane, before this decision and after it. Slots count from 1.
    pub before: Vec<u64>,
    pub ordered: Vec<u64>,
    /// On a DAG, the round of each lane's last ordered vertex. The leader's is the highest.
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
            before: vec![0; validators],
            ordered: vec![0; validators],
            marks: Vec::new(),
        }
    }

    pub(crate) fn followed_by(
        &self,
        batches: Vec<BatchRef>,
        ordered: Vec<u64>,
        marks: Vec<u64>,
    ) -> Self {
        Self {
            height: self.height + 1,
            hash: Digest::of(&encode(&(self.hash, &batches))),
            batches,
            before: self.ordered.clone(),
            ordered,
            marks,
        }
    }
}

pub(crate) struct Committer {
    quorums: Quorums,
    pace: Pace,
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
    pub fn new(quorums: Quorums, mode: Mode, last: Arc<Decision>) -> Self {
        let pace = Pace::of(mode);
        Self {
            pace,
            last,
            next: None,
            heights: vec![0; quorums.size],
            ahead: 0,
            offers: BTreeMap::new(),
            vouched: BTreeMap::new(),
            pruned: Voters::default(),
            must_skip: false,
            skip_target: None,
            requests: Requests::new(quorums.size, 4 * pace.offered as usize),
            quorums,
        }
    }

    /// Whether no decision is waiting to be committed.
    pub fn is_open(&self) -> bool {
        self.next.is_none()
    }

    /// Whether `batch` is in a decision that waits to be committed.
    pub fn awaits(&self, batch: &BatchRef) -> bool {
        let next = self.next.iter().map(|next| &next.decision);
        let mut known = next.chain(self.vouched.values());
        known.any(|decision| decision.batches.contains(batch))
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
        let following = decision.height + 1..=decision.height + self.pace.prefetched;
        for (_, after) in self.vouched.range(following) {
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
        let is_near =
            (self.last.height + 1..=self.last.height + self.pace.offered).contains(&height);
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
        for step in 1..=self.pace.offered {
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
