//! Whom a [`super::Fetcher`] asks for an item.

use std::time::Duration;

use crate::core::Time;

/// How far the search for one item has got.
pub(crate) struct Search {
    /// Where in the ring of peers it begins.
    start: usize,
    /// How many peers were asked or passed over.
    visited: usize,
    /// How often the fetcher has sent requests and waited for an answer.
    attempts: u32,
    pub(super) last_asked: Option<usize>,
}

impl Search {
    pub(super) fn starting_at(start: usize) -> Self {
        Self {
            start,
            visited: 0,
            attempts: 0,
            last_asked: None,
        }
    }
}

pub(crate) trait PeerSelection {
    /// The peers to ask in the next attempt.
    fn select(&mut self, search: &mut Search, now: Time) -> Vec<usize>;

    /// The last peer that was asked did not answer in time.
    fn on_timeout(&mut self, _peer: usize) {}

    fn on_heard(&mut self, peer: usize);
}

/// Asks one peer in each attempt, so that no item is sent twice. It suits a protocol that trusts
/// timeouts, and knows who should have an item.
pub(crate) struct OneAtATime {
    me: usize,
    /// Peers whose last request timed out. They are asked only when all have.
    is_silent: Vec<bool>,
}

impl OneAtATime {
    pub fn new(me: usize, validators: usize) -> Self {
        Self {
            me,
            is_silent: vec![false; validators],
        }
    }
}

impl PeerSelection for OneAtATime {
    fn select(&mut self, search: &mut Search, _: Time) -> Vec<usize> {
        let size = self.is_silent.len();
        let first = search.last_asked.map_or(search.start, |peer| peer + 1);
        let mut ring = (first..first + size)
            .map(|peer| peer % size)
            .filter(|peer| *peer != self.me);
        let peer = match ring.clone().find(|peer| !self.is_silent[*peer]) {
            Some(peer) => peer,
            None => {
                self.is_silent.fill(false);
                ring.next().unwrap_or(self.me)
            }
        };
        search.last_asked = Some(peer);
        vec![peer]
    }

    fn on_timeout(&mut self, peer: usize) {
        self.is_silent[peer] = true;
    }

    fn on_heard(&mut self, peer: usize) {
        self.is_silent[peer] = false;
    }
}

/// Asks twice as many peers in each attempt, up to all of them. It suits an asynchronous protocol,
/// which may not count on any answer coming in time.
pub(crate) struct Doubling {
    me: usize,
    /// How long a peer is suspected after it leaves a first attempt unanswered.
    suspicion: Duration,
    /// First attempts pass over a suspected peer. One that was never heard from is suspected too.
    suspected_until: Vec<Time>,
}

impl Doubling {
    pub fn new(me: usize, validators: usize, suspicion: Duration) -> Self {
        Self {
            me,
            suspicion,
            suspected_until: vec![Time::MAX; validators],
        }
    }

    /// A peer to ask in place of one that lacks the item, until all have been visited.
    pub fn replacement(&self, search: &mut Search, now: Time) -> Option<usize> {
        if search.visited >= self.others() {
            return None;
        }
        Some(self.next_peer(search, now))
    }

    fn others(&self) -> usize {
        self.suspected_until.len() - 1
    }

    fn next_peer(&self, search: &mut Search, now: Time) -> usize {
        let size = self.suspected_until.len();
        let start = search.start;
        let peer_at = |step: usize| (self.me + 1 + (start + step) % self.others()) % size;
        let step = (search.visited..search.visited + size)
            .find(|step| search.attempts > 1 || self.suspected_until[peer_at(*step)] <= now)
            .unwrap_or(search.visited);
        search.visited = step + 1;
        search.last_asked = Some(peer_at(step));
        peer_at(step)
    }
}

impl PeerSelection for Doubling {
    fn select(&mut self, search: &mut Search, now: Time) -> Vec<usize> {
        if search.attempts == 1
            && let Some(peer) = search.last_asked
        {
            self.suspected_until[peer] = now + self.suspicion;
        }
        let count = self.others().min(1 << search.attempts.min(10));
        search.attempts += 1;
        (0..count).map(|_| self.next_peer(search, now)).collect()
    }

    fn on_heard(&mut self, peer: usize) {
        if self.suspected_until[peer] == Time::MAX {
            self.suspected_until[peer] = Time::ZERO;
        }
    }
}
