//! What a chain of blocks has ordered from the mempool.

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::BatchList;
use crate::{core::encode, parts::reputation::Reports};

/// Keeps a proposal within the transport's frame limit.
pub const MAX_BLOCK_BATCHES: usize = 16_384;
/// How far one block may move a lane. Without a limit a leader could use up its numbers.
pub const MAX_LANE_ADVANCE: u64 = 1 << 24;

/// The state after some block. Each author's batches are ordered by rising sequence number, so one
/// number for each author is enough to commit no batch twice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub height: u64,
    /// The running hash of every block's batches.
    pub hash: Digest,
    /// For each author, the lowest sequence number that a later block may hold.
    pub next: Vec<u64>,
    /// Empty unless leaders are drawn by reputation.
    pub reports: Reports,
}

impl Ledger {
    pub fn genesis(validators: usize) -> Self {
        Self {
            height: 0,
            hash: Digest::default(),
            next: vec![0; validators],
            reports: Reports::default(),
        }
    }

    /// The ledger after a block with `batches`, unless they break the order of a lane.
    pub fn apply(&self, batches: &BatchList) -> Option<Self> {
        if batches.len() > MAX_BLOCK_BATCHES {
            return None;
        }
        let mut next = self.next.clone();
        for batch in batches.iter() {
            let lane = next.get_mut(batch.author)?;
            if batch.sequence < *lane
                || batch.sequence - self.next[batch.author] >= MAX_LANE_ADVANCE
            {
                return None;
            }
            *lane = batch.sequence + 1;
        }
        Some(Self {
            height: self.height + 1,
            hash: Digest::of(&encode(&(self.hash, batches.digest()))),
            next,
            reports: self.reports.clone(),
        })
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&encode(self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::BatchRef;

    fn batch(author: usize, sequence: u64) -> BatchRef {
        BatchRef {
            author,
            sequence,
            handle: Default::default(),
        }
    }

    #[test]
    fn a_slot_is_used_once() {
        let ledger = Ledger::genesis(4)
            .apply(&BatchList::new(vec![batch(0, 0), batch(1, 5)]))
            .unwrap();
        assert_eq!(ledger.next, [1, 6, 0, 0]);
        assert!(
            ledger
                .apply(&BatchList::new(vec![batch(0, 1), batch(1, 6)]))
                .is_some()
        );
        for bad in [
            vec![batch(0, 0)],
            vec![batch(1, 3)],
            vec![batch(2, 1), batch(2, 1)],
            vec![batch(4, 0)],
            vec![batch(3, u64::MAX)],
        ] {
            assert_eq!(ledger.apply(&BatchList::new(bad.clone())), None, "{bad:?}");
        }
    }
}
