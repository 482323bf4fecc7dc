//! Gets missing blocks and batches, oldest first, from the store or from peers. A family chooses
//! the [`Policy`], the [`PeerSelection`] and the message that carries a request.

mod peers;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use peers::Search;
pub(crate) use peers::{Doubling, OneAtATime, PeerSelection};

use crate::core::{Effects, Item, Key, Message, Round, Time};

/// What an item counts for in [`Policy::window_bytes`]. The minimum bounds the number of requests.
pub(crate) fn weight(item: &Item) -> u64 {
    match item {
        Item::Block(_) => 1 << 20,
        Item::Batch(batch) => u64::from(batch.handle.length).max(4 << 10),
    }
}

pub(crate) struct Policy {
    /// How long an attempt waits for an answer.
    pub retry: Duration,
    /// The most weight that may be requested and unanswered.
    pub window_bytes: u64,
    /// Whether [`Fetcher::need`] tries the store before it asks peers. After a restart, the store
    /// may hold what memory has forgotten.
    pub tries_store: bool,
}

/// Call [`Fetcher::poll`] after any change, and at its [`Fetcher::deadline`].
pub(crate) struct Fetcher<P> {
    policy: Policy,
    peers: P,
    needs: BTreeMap<Item, Need>,
    /// The needs that are waiting or requested, by when that ends.
    deadlines: BTreeSet<(Time, Item)>,
    /// The needs that are queued, oldest first.
    queue: BTreeSet<(Round, Item)>,
    /// The weight of the needs that are loading or requested.
    in_flight: u64,
}

struct Need {
    /// The round of the block that is needed, or that holds the batch.
    round: Round,
    search: Search,
    should_try_store: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The item may still arrive without a request.
    Waiting {
        until: Time,
    },
    /// The request is due, and goes out when the window has room.
    Queued,
    /// If the store lacks the item, it waits for `grace` before peers are asked.
    Loading {
        grace: Duration,
    },
    Requested {
        until: Time,
    },
    /// The item has arrived, and its owner is storing it.
    Storing,
}

impl<P: PeerSelection> Fetcher<P> {
    pub fn new(policy: Policy, peers: P) -> Self {
        Self {
            policy,
            peers,
            needs: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            queue: BTreeSet::new(),
            in_flight: 0,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.needs.is_empty()
    }

    pub fn needs(&self, item: &Item) -> bool {
        self.needs.contains_key(item)
    }

    pub fn round_of(&self, item: &Item) -> Option<Round> {
        self.needs.get(item).map(|need| need.round)
    }

    pub fn deadline(&self) -> Option<Time> {
        self.deadlines.first().map(|(time, _)| *time)
    }

    /// Fetches `item` from the time `due` on, starting with `first_peer`. A `due` of `None` means
    /// that the item has arrived and is being stored.
    pub fn need(&mut self, item: Item, round: Round, first_peer: usize, due: Option<Time>) {
        let mut need = self.take(&item).unwrap_or(Need {
            round,
            search: Search::starting_at(first_peer),
            should_try_store: self.policy.tries_store,
            stage: due.map_or(Stage::Storing, |until| Stage::Waiting { until }),
        });
        if let (Stage::Waiting { until }, Some(due)) = (&mut need.stage, due) {
            *until = due.min(*until);
        }
        need.round = round;
        self.put(item, need);
    }

    /// Looks for `item` in the store at once, and asks peers if it is still missing `grace` after
    /// the store's answer. It goes ahead of the items that have a round.
    pub fn load_or_fetch(
        &mut self,
        item: Item,
        first_peer: usize,
        grace: Duration,
        fx: &mut Effects,
    ) {
        if self.needs(&item) {
            return;
        }
        let need = Need {
            round: 0,
            search: Search::starting_at(first_peer),
            should_try_store: false,
            stage: Stage::Loading { grace },
        };
        self.put(item, need);
        fx.load(Key::Log(item));
    }

    /// Returns whether `item` was needed.
    pub fn forget(&mut self, item: &Item) -> bool {
        self.take(item).is_some()
    }

    pub fn forget_where(&mut self, is_obsolete: impl Fn(&Item, Round) -> bool) {
        let obsolete: Vec<Item> = self
            .needs
            .iter()
            .filter(|(item, need)| is_obsolete(item, need.round))
            .map(|(item, _)| *item)
            .collect();
        for item in &obsolete {
            self.forget(item);
        }
    }

    /// Shows that `peer` is up.
    pub fn on_heard(&mut self, peer: usize) {
        self.peers.on_heard(peer);
    }

    /// Returns whether `item` was needed. It stays needed until the caller forgets it.
    pub fn on_arrival(&mut self, from: usize, item: Item) -> bool {
        self.on_heard(from);
        self.set_stage(item, Stage::Storing)
    }

    pub fn on_not_in_store(&mut self, item: Item, now: Time) {
        if let Some(Stage::Loading { grace }) = self.needs.get(&item).map(|need| need.stage) {
            self.set_stage(item, Stage::Waiting { until: now + grace });
        }
    }

    /// Sends the requests that are due. `request` makes the message that asks for an item.
    pub fn poll(&mut self, request: impl Fn(Item) -> Message, fx: &mut Effects) {
        while let Some(&(deadline, item)) = self.deadlines.first()
            && deadline <= fx.now
        {
            if let Some(peer) = self.awaited_peer(&item) {
                self.peers.on_timeout(peer);
            }
            self.set_stage(item, Stage::Queued);
        }
        while self.in_flight < self.policy.window_bytes
            && let Some(&(_, item)) = self.queue.first()
            && let Some(mut need) = self.take(&item)
        {
            if need.should_try_store {
                need.should_try_store = false;
                need.stage = Stage::Loading {
                    grace: Duration::ZERO,
                };
                fx.load(Key::Log(item));
            } else {
                need.stage = Stage::Requested {
                    until: fx.now + self.policy.retry,
                };
                for peer in self.peers.select(&mut need.search, fx.now) {
                    fx.send(peer, request(item));
                }
            }
            self.put(item, need);
        }
    }

    fn awaited_peer(&self, item: &Item) -> Option<usize> {
        let need = self.needs.get(item)?;
        match need.stage {
            Stage::Requested { .. } => need.search.last_asked,
            _ => None,
        }
    }

    /// Returns whether `item` is needed.
    fn set_stage(&mut self, item: Item, stage: Stage) -> bool {
        let Some(need) = self.take(&item) else {
            return false;
        };
        self.put(item, Need { stage, ..need });
        true
    }

    /// This and [`Self::take`] keep the indexes in step with `needs`.
    fn put(&mut self, item: Item, need: Need) {
        if let Stage::Waiting { until } | Stage::Requested { until } = need.stage {
            self.deadlines.insert((until, item));
        }
        if let Stage::Loading { .. } | Stage::Requested { .. } = need.stage {
            self.in_flight += weight(&item);
        }
        if need.stage == Stage::Queued {
            self.queue.insert((need.round, item));
        }
        self.needs.insert(item, need);
    }

    fn take(&mut self, item: &Item) -> Option<Need> {
        let need = self.needs.remove(item)?;
        if let Stage::Waiting { until } | Stage::Requested { until } = need.stage {
            self.deadlines.remove(&(until, *item));
        }
        if let Stage::Loading { .. } | Stage::Requested { .. } = need.stage {
            self.in_flight -= weight(item);
        }
        if need.stage == Stage::Queued {
            self.queue.remove(&(need.round, *item));
        }
        Some(need)
    }
}

impl Fetcher<OneAtATime> {
    /// Ends the attempt early if `peer`, which lacks `item`, is the one that was asked.
    pub fn on_not_found(&mut self, peer: usize, item: Item) {
        if self.awaited_peer(&item) == Some(peer) {
            self.set_stage(item, Stage::Queued);
        }
    }
}

impl Fetcher<Doubling> {
    /// A peer lacks `item`, and the attempt goes on. Returns whom to ask in that peer's place.
    pub fn on_not_found(&mut self, item: Item, now: Time) -> Option<usize> {
        let need = self.needs.get_mut(&item)?;
        self.peers.replacement(&mut need.search, now)
    }
}
