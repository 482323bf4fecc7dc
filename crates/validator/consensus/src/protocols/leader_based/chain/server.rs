//! Answers peers' requests for blocks and batches from the store.

use std::{collections::BTreeMap, sync::Arc};

use super::{Block, Blocks, Checkpoint, FETCH_WINDOW_BYTES, Pruned};
use crate::{
    core::{Effects, Item, Key, Message, Record, Round},
    parts::{fetcher::weight, mempool::MAX_BLOCK_BATCHES},
};

const MAX_BLOCKS_PER_ANSWER: usize = 256;

pub(super) struct Server {
    /// By the item that is being loaded for them.
    requests: BTreeMap<Item, Vec<Request>>,
    /// The weight of each peer's open requests.
    open: Vec<u64>,
}

struct Request {
    peer: usize,
    item: Item,
    have: Round,
    blocks: Vec<Block>,
    /// How many batches `blocks` name.
    batches: usize,
}

impl Server {
    pub fn new(validators: usize) -> Self {
        Self {
            requests: BTreeMap::new(),
            open: vec![0; validators],
        }
    }

    pub fn on_request(&mut self, peer: usize, item: Item, have: Round, fx: &mut Effects) {
        if self.open[peer] < 2 * FETCH_WINDOW_BYTES {
            self.open[peer] += weight(&item);
            self.load(
                item,
                Request {
                    peer,
                    item,
                    have,
                    blocks: Vec::new(),
                    batches: 0,
                },
                fx,
            );
        }
    }

    fn load(&mut self, item: Item, request: Request, fx: &mut Effects) {
        let waiting = self.requests.entry(item).or_default();
        if waiting.is_empty() {
            fx.load(Key::Log(item));
        }
        waiting.push(request);
    }

    pub fn on_loaded(
        &mut self,
        item: Item,
        record: Option<&Record>,
        checkpoint: Option<&Arc<Checkpoint>>,
        fx: &mut Effects,
    ) {
        for mut request in self.requests.remove(&item).unwrap_or_default() {
            if let Some(block) = record.and_then(Record::get::<Block>) {
                request.blocks.push(block.clone());
                request.batches += block.batches.len();
                let has_space = request.blocks.len() < MAX_BLOCKS_PER_ANSWER
                    && request.batches < MAX_BLOCK_BATCHES;
                if has_space && block.parent.round > request.have {
                    self.load(Item::Block(block.parent), request, fx);
                    continue;
                }
            }
            self.open[request.peer] -= weight(&request.item);
            match (record, checkpoint) {
                (Some(Record::Batch(batch)), _) => {
                    fx.send(request.peer, Message::Batch(batch.clone()))
                }
                _ if !request.blocks.is_empty() => fx.send(request.peer, Blocks(request.blocks)),
                (_, Some(checkpoint)) if checkpoint.block.round > request.have => {
                    fx.send(
                        request.peer,
                        Pruned {
                            item,
                            checkpoint: checkpoint.clone(),
                        },
                    );
                }
                _ => {}
            }
        }
    }
}
