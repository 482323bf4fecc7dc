//! Holds decided blocks until their batches are here, and commits them in order.

use std::{collections::VecDeque, sync::Arc};

use quorumbench_crypto::Digest;

use super::{Block, Checkpoint};
use crate::{
    core::{Action, Commit, Effects, Observation, Record, Round},
    parts::mempool::{Ledger, Mempool},
};

pub(super) struct Delivery {
    queue: VecDeque<Decided>,
    /// The round of the last committed block.
    pub round: Round,
    /// The last committed block that came with its proof.
    pub checkpoint: Option<Arc<Checkpoint>>,
}

struct Decided {
    block: Block,
    /// How many of its first batches are known to be stored.
    confirmed: usize,
    height: u64,
    hash: Digest,
    checkpoint: Option<Arc<Checkpoint>>,
}

impl Delivery {
    pub fn new(checkpoint: Option<Arc<Checkpoint>>) -> Self {
        Self {
            queue: VecDeque::new(),
            round: checkpoint
                .as_ref()
                .map_or(0, |checkpoint| checkpoint.block.round),
            checkpoint,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    pub fn push(
        &mut self,
        block: Block,
        confirmed: usize,
        ledger: &Ledger,
        checkpoint: Option<Arc<Checkpoint>>,
    ) {
        self.queue.push_back(Decided {
            block,
            confirmed,
            height: ledger.height,
            hash: ledger.hash,
            checkpoint,
        });
    }

    pub fn poll(&mut self, mempool: &mut Mempool, fx: &mut Effects) {
        while let Some(first) = self.queue.front_mut() {
            first.confirmed += mempool.count_stored(&first.block.batches[first.confirmed..]);
            if first.confirmed < first.block.batches.len() {
                return;
            }
            let Some(Decided {
                block,
                height,
                hash,
                checkpoint,
                ..
            }) = self.queue.pop_front()
            else {
                return;
            };
            self.round = block.round;
            fx.actions.push(Action::Commit(Commit {
                height,
                hash,
                batches: block.batches.to_vec(),
            }));
            mempool.commit(&block.batches, fx);
            if let Some(checkpoint) = checkpoint {
                self.save(checkpoint, fx);
            }
        }
    }

    /// Drops every block up to the checkpoint's without committing it.
    pub fn skip_to(&mut self, checkpoint: Arc<Checkpoint>, fx: &mut Effects) {
        self.round = checkpoint.block.round;
        self.queue
            .retain(|decided| decided.block.round > checkpoint.block.round);
        fx.observe(Observation::Rejoined {
            height: checkpoint.ledger.height,
        });
        self.save(checkpoint, fx);
    }

    fn save(&mut self, checkpoint: Arc<Checkpoint>, fx: &mut Effects) {
        fx.store(Record::Family(checkpoint.clone()));
        self.checkpoint = Some(checkpoint);
    }
}
