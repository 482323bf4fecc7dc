//! Peers' requests that wait for the store, with a limit for each peer.

use std::collections::{BTreeMap, BTreeSet};

pub(crate) struct Requests<K> {
    askers: BTreeMap<K, BTreeSet<usize>>,
    open: Vec<usize>,
    limit: usize,
}

impl<K: Ord> Requests<K> {
    pub fn new(validators: usize, limit: usize) -> Self {
        Self {
            askers: BTreeMap::new(),
            open: vec![0; validators],
            limit,
        }
    }

    /// Whether the request is new and within the peer's limit.
    pub fn admit(&mut self, peer: usize, key: K) -> bool {
        let is_admitted =
            self.open[peer] < self.limit && self.askers.entry(key).or_default().insert(peer);
        self.open[peer] += usize::from(is_admitted);
        is_admitted
    }

    /// Closes the requests for `key`, and gives the peers to answer.
    pub fn close(&mut self, key: &K) -> BTreeSet<usize> {
        let peers = self.askers.remove(key).unwrap_or_default();
        for peer in &peers {
            self.open[*peer] -= 1;
        }
        peers
    }
}
