//! Gets missing blocks and batches, oldest first, from the store or from one peer after another.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::Item;
use crate::{Effects, Key, Message, Round, Setup, Time};

/// The most that may be asked for and unanswered.
pub(super) const WINDOW_BYTES: u64 = 16 << 20;

/// What an item counts for in [`WINDOW_BYTES`]. The floor bounds the number of requests too.
pub(super) fn weight(item: &Item) -> u64 {
    match item {
        Item::Block(_) => 1 << 20,
        Item::Batch(batch) => u64::from(batch.handle.length).max(4 << 10),
    }
}

pub(super) struct Fetcher {
    me: usize,
    retry: Duration,
    /// After a restart the store may hold what memory has forgotten.
    try_store_first: bool,
    needs: BTreeMap<Item, Need>,
    deadlines: BTreeSet<(Time, Item)>,
    queue: BTreeSet<(Round, Item)>,
    in_flight: u64,
    /// Peers whose last request ran out. They are asked last.
    silent: Vec<bool>,
}

struct Need {
    /// The round of the block that is needed, or that holds the batch.
    round: Round,
    next_peer: usize,
    tried_store: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// It may yet come unasked.
    Waiting(Time),
    Queued,
    Loading,
    Asked {
        peer: usize,
        until: Time,
    },
    Storing,
}

impl Fetcher {
    pub fn new(setup: &Setup, restarted: bool) -> Self {
        Self {
            me: setup.me,
            retry: setup.spec.protocol.timeout.0 / 4,
            try_store_first: restarted,
            needs: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            queue: BTreeSet::new(),
            in_flight: 0,
            silent: vec![false; setup.committee.size()],
        }
    }

    pub fn is_idle(&self) -> bool {
        self.needs.is_empty()
    }

    pub fn round_of(&self, item: &Item) -> Option<Round> {
        self.needs.get(item).map(|need| need.round)
    }

    pub fn deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(time, _)| *time)
    }

    /// Asks for `item` from time `from` on, `holder` first. With no time it is here and being stored.
    pub fn need(&mut self, item: Item, round: Round, holder: usize, from: Option<Time>) {
        let (mut need, stage) = match self.take(&item) {
            Some(need) => {
                let stage = match (need.stage, from) {
                    (Stage::Waiting(old), Some(new)) => Stage::Waiting(old.min(new)),
                    (stage, _) => stage,
                };
                (need, stage)
            }
            None => {
                let need = Need {
                    round,
                    next_peer: holder,
                    tried_store: !self.try_store_first,
                    stage: Stage::Storing,
                };
                (need, from.map_or(Stage::Storing, Stage::Waiting))
            }
        };
        need.round = round;
        self.put(item, need, stage);
    }

    /// Returns whether `item` was needed.
    pub fn forget(&mut self, item: &Item) -> bool {
        self.take(item).is_some()
    }

    pub fn forget_up_to(&mut self, round: Round) {
        let old: Vec<_> = self
            .needs
            .iter()
            .filter(|(_, need)| need.round <= round)
            .map(|(item, _)| *item)
            .collect();
        old.iter().for_each(|item| _ = self.forget(item));
    }

    /// Returns whether `item` was needed. The need lasts until it is forgotten.
    pub fn on_arrival(&mut self, from: usize, item: Item) -> bool {
        self.silent[from] = false;
        self.restage(item, |_| Some(Stage::Storing))
    }

    /// The store, or the peer that was asked, does not have `item`.
    pub fn on_refusal(&mut self, from: usize, item: Item) {
        let me = self.me;
        self.restage(item, |stage| match stage {
            Stage::Loading if from == me => Some(Stage::Queued),
            Stage::Asked { peer, .. } if from == peer => Some(Stage::Queued),
            _ => None,
        });
    }

    /// Sends the requests that are due. This validator has committed up to round `have`.
    pub fn poll(&mut self, have: Round, fx: &mut Effects) {
        while let Some(&(_, item)) = self.deadlines.first().filter(|(time, _)| *time <= fx.now) {
            if let Some(Stage::Asked { peer, .. }) = self.needs.get(&item).map(|need| need.stage) {
                self.silent[peer] = true;
            }
            self.restage(item, |_| Some(Stage::Queued));
        }
        while let Some(&(_, item)) = self.queue.first().filter(|_| self.in_flight < WINDOW_BYTES) {
            let Some(mut need) = self.take(&item) else {
                return;
            };
            let stage = if std::mem::replace(&mut need.tried_store, true) {
                let peer = self.pick_peer(need.next_peer);
                need.next_peer = peer + 1;
                fx.send(peer, Message::Fetch { item, have });
                Stage::Asked {
                    peer,
                    until: fx.now + self.retry,
                }
            } else {
                fx.load(Key::Log(item));
                Stage::Loading
            };
            self.put(item, need, stage);
        }
    }

    fn pick_peer(&mut self, first: usize) -> usize {
        let size = self.silent.len();
        let mut peers = (first..first + size)
            .map(|peer| peer % size)
            .filter(|peer| *peer != self.me);
        let fallback = peers.clone().next().unwrap_or(self.me);
        peers.find(|peer| !self.silent[*peer]).unwrap_or_else(|| {
            self.silent.fill(false);
            fallback
        })
    }

    fn restage(&mut self, item: Item, next: impl FnOnce(Stage) -> Option<Stage>) -> bool {
        let Some(need) = self.take(&item) else {
            return false;
        };
        let stage = next(need.stage).unwrap_or(need.stage);
        self.put(item, need, stage);
        true
    }

    fn put(&mut self, item: Item, need: Need, stage: Stage) {
        match stage {
            Stage::Waiting(time) | Stage::Asked { until: time, .. } => {
                _ = self.deadlines.insert((time, item))
            }
            Stage::Queued => _ = self.queue.insert((need.round, item)),
            Stage::Loading | Stage::Storing => {}
        }
        if matches!(stage, Stage::Loading | Stage::Asked { .. }) {
            self.in_flight += weight(&item);
        }
        self.needs.insert(item, Need { stage, ..need });
    }

    fn take(&mut self, item: &Item) -> Option<Need> {
        let need = self.needs.remove(item)?;
        match need.stage {
            Stage::Waiting(time) | Stage::Asked { until: time, .. } => {
                _ = self.deadlines.remove(&(time, *item))
            }
            Stage::Queued => _ = self.queue.remove(&(need.round, *item)),
            Stage::Loading | Stage::Storing => {}
        }
        if matches!(need.stage, Stage::Loading | Stage::Asked { .. }) {
            self.in_flight -= weight(item);
        }
        Some(need)
    }
}
