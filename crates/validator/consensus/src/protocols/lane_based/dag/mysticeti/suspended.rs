//! Holds blocks until their signatures are checked and their history and batches are here, and
//! fetches what they lack.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{block::SignedBlock, uncertified::Dag};
use crate::{
    core::{BlockRef, Effects, Item, Setup, TaskId, Time},
    parts::fetcher::{Fetcher, OneAtATime, Policy},
    protocols::lane_based::{Message, ordering::Context},
};

/// How many blocks from one peer may wait for their checks, and for what they lack.
const MAX_UNCHECKED: usize = 1_024;
const MAX_WAITING: usize = 1_024;
/// How many blocks of one author and round are taken although no block links to them.
const MAX_UNASKED_RIVALS: usize = 2;
/// A block weighs 1 MiB with the fetcher, so this many requests may be open.
const FETCH_WINDOW_BYTES: u64 = 1_024 << 20;

pub(super) struct Suspended {
    /// How long a missing block gets to arrive by itself. Fetching is on the critical path, so that
    /// is short.
    grace: Duration,
    unchecked: BTreeMap<TaskId, (usize, SignedBlock)>,
    unchecked_from: Vec<usize>,
    waiting: BTreeMap<BlockRef, Waiting>,
    waiting_from: Vec<BTreeSet<BlockRef>>,
    fetcher: Fetcher<OneAtATime>,
}

struct Waiting {
    /// The peer that sent it, which has its history unless it is faulty.
    from: usize,
    signed: SignedBlock,
    /// How many of its first links are known to be covered.
    confirmed: usize,
    /// The links that are being fetched for it, each after its author.
    requested: Vec<(usize, BlockRef)>,
    wants_batches: bool,
}

impl Waiting {
    /// Rule 1 (build): whether the block may join the DAG.
    fn is_ready(&mut self, dag: &Dag, context: &mut Context) -> bool {
        let block = &self.signed.block;
        let is_covered =
            |author: &usize| block.links[*author].is_none_or(|link| dag.covers(*author, link));
        self.confirmed += (self.confirmed..block.links.len())
            .take_while(is_covered)
            .count();
        // The batches of a slot that is used up will never be committed.
        let needs_batches = block.slot > context.lanes.by_author[block.author].ordered;
        let store = &mut context.services.batch_store;
        if needs_batches && !std::mem::replace(&mut self.wants_batches, true) {
            for batch in block.references() {
                store.want_by(batch, context.lanes.worker.pull_time(batch, context.fx.now));
            }
        }
        self.confirmed == block.links.len()
            && (!needs_batches || block.references().all(|batch| store.has(&batch)))
    }
}

impl Suspended {
    pub fn new(setup: &Setup) -> Self {
        let size = setup.committee.size();
        let timeout = setup.spec.protocol.timeout.0;
        let policy = Policy {
            retry: timeout / 4,
            window_bytes: FETCH_WINDOW_BYTES,
            tries_store: false,
        };
        Self {
            grace: timeout / 100,
            unchecked: BTreeMap::new(),
            unchecked_from: vec![0; size],
            waiting: BTreeMap::new(),
            waiting_from: vec![BTreeSet::new(); size],
            fetcher: Fetcher::new(policy, OneAtATime::new(setup.me, size)),
        }
    }

    pub fn deadline(&self) -> Option<Time> {
        self.fetcher.deadline()
    }

    pub fn is_fetching(&self, block: BlockRef) -> bool {
        self.fetcher.needs(&Item::Block(block))
    }

    fn is_new(&self, signed: &SignedBlock, dag: &Dag) -> bool {
        let block = &signed.block;
        let rivals = dag.by(block.author, block.round).count();
        !dag.covers(block.author, block.reference())
            && !self.waiting.contains_key(&block.reference())
            && (rivals < MAX_UNASKED_RIVALS || self.is_fetching(block.reference()))
    }

    /// Starts the check of a well-formed block's signature.
    pub fn check(&mut self, from: usize, signed: &SignedBlock, dag: &Dag, fx: &mut Effects) {
        self.fetcher.on_heard(from);
        if self.unchecked_from[from] < MAX_UNCHECKED && self.is_new(signed, dag) {
            self.unchecked_from[from] += 1;
            self.unchecked
                .insert(fx.compute(signed.check()), (from, signed.clone()));
        }
    }

    pub fn on_checked(&mut self, task: TaskId, is_valid: bool, dag: &Dag, now: Time) {
        let Some((from, signed)) = self.unchecked.remove(&task) else {
            return;
        };
        self.unchecked_from[from] -= 1;
        if is_valid && self.is_new(&signed, dag) {
            self.hold(from, signed, dag, now);
        }
    }

    /// Takes a block whose signature is good.
    pub fn hold(&mut self, from: usize, signed: SignedBlock, dag: &Dag, now: Time) {
        let reference = signed.block.reference();
        self.fetcher.forget(&Item::Block(reference));
        let waiting = Waiting {
            from,
            signed,
            confirmed: 0,
            requested: Vec::new(),
            wants_batches: false,
        };
        self.waiting.insert(reference, waiting);
        self.waiting_from[from].insert(reference);
        self.request_links(reference, dag, now + self.grace);
        // The highest is furthest from joining the DAG.
        if self.waiting_from[from].len() > MAX_WAITING
            && let Some(&highest) = self.waiting_from[from].last()
        {
            self.take(highest);
        }
    }

    fn request_links(&mut self, block: BlockRef, dag: &Dag, due: Time) {
        let Some(waiting) = self.waiting.get(&block) else {
            return;
        };
        let is_missing = |(author, link): &(usize, BlockRef)| {
            !dag.covers(*author, *link) && !self.waiting.contains_key(link)
        };
        let missing: Vec<_> = waiting
            .signed
            .block
            .all_links()
            .filter(is_missing)
            .collect();
        for (_, link) in &missing {
            self.fetcher
                .need(Item::Block(*link), link.round, waiting.from, Some(due));
        }
        if let Some(waiting) = self.waiting.get_mut(&block) {
            waiting.requested = missing;
        }
    }

    fn take(&mut self, block: BlockRef) -> Option<SignedBlock> {
        let waiting = self.waiting.remove(&block)?;
        self.waiting_from[waiting.from].remove(&block);
        Some(waiting.signed)
    }

    /// Takes the blocks that may join the DAG now. Once they have, others may.
    pub fn release(&mut self, dag: &Dag, context: &mut Context) -> Vec<SignedBlock> {
        let highest = dag.highest_round() + 1;
        let candidates = self
            .waiting
            .iter_mut()
            .take_while(|(block, _)| block.round <= highest);
        let ready: Vec<_> = candidates
            .filter_map(|(block, waiting)| waiting.is_ready(dag, context).then_some(*block))
            .collect();
        ready
            .into_iter()
            .filter_map(|block| self.take(block))
            .collect()
    }

    /// Sends the requests that are due.
    pub fn fetch(&mut self, fx: &mut Effects) {
        let request = |item| match item {
            Item::Block(block) => Message::AskBlock(block).into(),
            Item::Batch(batch) => Message::Pull(batch).into(),
        };
        self.fetcher.poll(request, fx);
    }

    /// Drops the blocks and the requests that a commit has made obsolete.
    pub fn on_committed(&mut self, dag: &Dag) {
        let old = self
            .waiting
            .iter()
            .take_while(|(block, _)| block.round <= dag.committed);
        let obsolete: Vec<_> = old
            .filter(|(block, waiting)| dag.covers(waiting.signed.block.author, **block))
            .map(|(block, _)| *block)
            .collect();
        for block in obsolete {
            self.take(block);
        }
        if self.fetcher.is_idle() {
            return;
        }
        let requested = self.waiting.values().flat_map(|waiting| &waiting.requested);
        let needed: BTreeSet<_> = requested
            .filter(|(author, link)| !dag.covers(*author, *link))
            .map(|(_, link)| Item::Block(*link))
            .collect();
        self.fetcher.forget_where(|item, _| !needed.contains(item));
    }

    /// A block that another was waiting for may have been dropped for lack of room.
    pub fn on_stall(&mut self, dag: &Dag, now: Time) {
        for block in Vec::from_iter(self.waiting.keys().copied()) {
            self.request_links(block, dag, now);
        }
    }
}
