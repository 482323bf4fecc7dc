//! What leader-based protocols share: the mempool, the block tree, fetching and in-order commits.
//! None of it uses signatures. The protocol says which blocks are certified, proposed and decided.

mod block;
mod delivery;
mod messages;
mod server;
mod tree;

use std::{collections::BTreeSet, sync::Arc};

pub use block::{Block, Checkpoint, CommitProof, Contents, Qc, VoteKind};
use delivery::Delivery;
pub use messages::{Blocks, Fetch, Pruned};
use quorumbench_crypto::Committee;
use server::Server;
use tree::{Link, Tree};

use crate::{
    core::{Ack, Batch, BatchRun, BlockRef, Effects, Item, Payload, Record, Round, Setup, Time},
    parts::{
        fetcher::{Fetcher, OneAtATime, Policy},
        leaders::Leaders,
        mempool::{BatchList, Ledger, Mempool},
        reputation::Reputation,
    },
};

/// A validator that lacks more blocks in a row than this has fallen behind. Fewer may only have
/// been overtaken by later messages.
const BLOCKS_THAT_MAY_RACE: usize = 2;
/// The most that a validator may have requested without an answer.
const FETCH_WINDOW_BYTES: u64 = 16 << 20;

/// Call [`Chain::poll`] after any change.
pub(crate) struct Chain {
    committee: Committee,
    leaders: Leaders,
    reputation: Option<Reputation>,
    tree: Tree,
    mempool: Mempool,
    fetcher: Fetcher<OneAtATime>,
    server: Server,
    delivery: Delivery,
    /// The tips whose ancestry and batches are wanted.
    certified: BlockRef,
    proposed: Option<BlockRef>,
    /// A decision that waits for its block to be linked to the root.
    decision: Option<(BlockRef, CommitProof)>,
    /// What the tips need. It is dropped when they move, unlike what decided blocks need.
    awaited: BTreeSet<Item>,
    unstored_blocks: usize,
    /// Whether the tree or a tip changed since `awaited` was worked out.
    is_stale: bool,
    /// Whether this validator is behind. It then fetches without waiting, and takes no new batch.
    is_catching_up: bool,
    /// The peers that no longer keep something that this validator needs.
    pruned_by: BTreeSet<usize>,
    /// The round of the certificate that last decided a block with batches.
    last_useful_decision: Round,
}

impl Chain {
    pub fn new(setup: &Setup, leaders: Leaders, registers: &[Record]) -> Self {
        let checkpoint = registers
            .iter()
            .rev()
            .find_map(Record::shared::<Checkpoint>);
        let mut reserved = 0;
        for record in registers {
            if let Record::Lane(sequence) = record {
                reserved = *sequence;
            }
        }
        let (root, ledger) = match &checkpoint {
            Some(checkpoint) => (checkpoint.block.reference(), checkpoint.ledger.clone()),
            None => (BlockRef::default(), Ledger::genesis(setup.committee.size())),
        };
        let restarted = !registers.is_empty();
        let policy = Policy {
            retry: setup.spec.protocol.timeout.0 / 4,
            window_bytes: FETCH_WINDOW_BYTES,
            tries_store: restarted,
        };
        let reputation = setup.spec.protocol.has_reputation().then(|| {
            let mut reputation = Reputation::new(&setup.committee);
            reputation.on_committed(&ledger.reports);
            reputation
        });
        Self {
            committee: setup.committee.clone(),
            leaders,
            reputation,
            mempool: Mempool::new(setup, &ledger, reserved),
            tree: Tree::new(root, ledger),
            fetcher: Fetcher::new(policy, OneAtATime::new(setup.me, setup.committee.size())),
            server: Server::new(setup.committee.size()),
            delivery: Delivery::new(checkpoint),
            certified: root,
            proposed: None,
            decision: None,
            awaited: BTreeSet::new(),
            unstored_blocks: 0,
            is_stale: false,
            is_catching_up: restarted,
            pruned_by: BTreeSet::new(),
            last_useful_decision: 0,
        }
    }

    pub fn has_room(&self) -> bool {
        !self.is_catching_up && self.mempool.has_room()
    }

    pub fn lacks_anything(&self) -> bool {
        !self.fetcher.is_idle()
    }

    pub fn deadline(&self) -> Option<Time> {
        self.fetcher.deadline()
    }

    pub fn block(&self, block: BlockRef) -> Option<&Block> {
        self.tree.get(block)
    }

    /// The proof of the last commit that came with one.
    pub fn last_proof(&self) -> Option<&CommitProof> {
        Some(&self.delivery.checkpoint.as_ref()?.proof)
    }

    pub fn has_reputation(&self) -> bool {
        self.reputation.is_some()
    }

    /// With reputation, a commit can change the answer.
    pub fn leader(&self, round: Round) -> usize {
        match &self.reputation {
            Some(reputation) => reputation.leader(round, &self.leaders),
            None => self.leaders.of(round),
        }
    }

    /// Call it for each vote and timeout, since they earn a validator its reputation.
    pub fn on_vote(&mut self, voter: usize, round: Round) {
        if let Some(reputation) = &mut self.reputation {
            reputation.on_vote(voter, round);
        }
    }

    /// Sets the highest block that is known to be certified.
    pub fn set_certified(&mut self, block: BlockRef) {
        self.certified = block;
        self.is_stale = true;
    }

    /// Sets the block that this validator would vote for.
    pub fn set_proposed(&mut self, block: Option<&Block>, fx: &mut Effects) {
        self.proposed = block.map(Block::reference);
        self.is_stale = true;
        if let Some(block) = block {
            self.insert(block, fx);
        }
    }

    /// Whether `block` may be voted for. If it lacks anything, that is fetched.
    pub fn await_availability(&mut self, block: &Block, fx: &mut Effects) -> bool {
        if self.proposed != Some(block.reference()) {
            self.set_proposed(Some(block), fx);
            self.poll(fx);
        }
        self.is_available(block.reference())
    }

    /// A late proposal's block needs no signature if a certified block names it.
    pub fn on_late_proposal(&mut self, from: usize, block: &Block, fx: &mut Effects) {
        self.poll(fx);
        self.on_blocks(from, std::slice::from_ref(block), fx);
    }

    /// Keeps a block that may yet be certified.
    pub fn keep(&mut self, block: &Block, fx: &mut Effects) {
        self.is_stale |= self.insert(block, fx);
    }

    pub fn descends(&self, tip: BlockRef, ancestor: BlockRef) -> bool {
        self.tree.path(tip).any(|block| block.parent == ancestor)
    }

    /// Whether `block` is valid, and it, its ancestors and all their batches are in the store.
    pub fn is_available(&self, block: BlockRef) -> bool {
        !self.is_stale
            && self.fetcher.is_idle()
            && self.unstored_blocks == 0
            && self.tree.ledger(block).is_some()
    }

    /// The round of the last decided block.
    pub fn decided(&self) -> Round {
        self.decision
            .as_ref()
            .map_or(self.tree.root.round, |(decided, _)| decided.round)
    }

    /// Commits `block` and its ancestors, oldest first, as soon as they are here.
    pub fn decide(&mut self, block: BlockRef, proof: CommitProof) {
        self.decision = Some((block, proof));
        self.is_stale = true;
    }

    /// A block on `parent` with every pending batch. With `skip_if_idle`, `None` when the block
    /// would bring no transaction closer to being committed everywhere.
    pub fn build(
        &self,
        round: Round,
        parent: BlockRef,
        skip_if_idle: bool,
        now: Time,
    ) -> Option<Block> {
        let ledger = self.tree.ledger(parent)?;
        let batches = self.mempool.proposable(ledger, now);
        // Others learn of a decision from the first block that extends its certificate.
        let unannounced = self
            .tree
            .get(parent)
            .is_some_and(|parent| parent.parent.round < self.last_useful_decision);
        let undecided = || {
            self.tree
                .path(parent)
                .any(|block| !block.batches.is_empty())
        };
        if skip_if_idle && batches.is_empty() && !unannounced && !undecided() {
            return None;
        }
        let reputation = self.reputation.as_ref();
        let mut contents = Contents {
            round,
            parent,
            batches: BatchList::new(batches),
            voters: reputation.map_or_else(Default::default, |it| it.report(parent.round)),
            ledger: Default::default(),
        };
        contents.ledger = contents.apply_to(ledger)?.digest();
        Some(Block::new(contents))
    }

    pub fn submit(&mut self, payload: Payload, fx: &mut Effects) {
        self.mempool.submit(payload, fx);
    }

    /// Returns whether a block was waiting for the batch.
    pub fn on_batch(&mut self, from: usize, batch: Batch, fx: &mut Effects) -> bool {
        let needed = self
            .fetcher
            .on_arrival(from, Item::Batch(batch.reference()));
        self.mempool.receive(from, batch, needed, fx);
        needed
    }

    /// Returns whether a block was waiting for any of them.
    pub fn on_stored_batches(&mut self, runs: Vec<BatchRun>, now: Time) -> bool {
        let mut was_awaited = false;
        for run in runs {
            self.fetcher.on_heard(run.author());
            let mut needed = false;
            if !self.fetcher.is_idle() {
                for batch in run.iter() {
                    needed |= self.fetcher.forget(&Item::Batch(*batch));
                }
            }
            self.mempool.receive_stored(run, needed, now);
            was_awaited |= needed;
        }
        was_awaited
    }

    /// Returns whether more batches may now be proposed.
    pub fn on_ack(&mut self, from: usize, ack: Ack, fx: &mut Effects) -> bool {
        self.mempool.on_ack(from, ack, fx)
    }

    pub fn on_fetch(&mut self, from: usize, item: Item, have: Round, fx: &mut Effects) {
        self.server.on_request(from, item, have, fx);
    }

    /// Takes blocks, newest first, as far as hashes tie them to a block that is needed.
    pub fn on_blocks(&mut self, from: usize, blocks: &[Block], fx: &mut Effects) {
        let Some(mut expected) = blocks.first().map(Block::reference) else {
            return;
        };
        if !self.fetcher.on_arrival(from, Item::Block(expected)) {
            return;
        }
        self.fetcher.forget(&Item::Block(expected));
        self.is_stale = true;
        for (count, block) in blocks.iter().enumerate() {
            if block.reference() != expected || !self.insert(block, fx) {
                return;
            }
            expected = block.parent;
            self.is_catching_up |= count >= BLOCKS_THAT_MAY_RACE;
        }
    }

    /// Whether `checkpoint` is beyond something that this validator is still fetching.
    pub fn could_skip(&self, item: &Item, checkpoint: &Checkpoint) -> bool {
        self.fetcher
            .round_of(item)
            .is_some_and(|round| round <= checkpoint.block.round)
    }

    /// Takes a checkpoint whose proof was verified. Skipping loses commits that clients wait for,
    /// so it happens only once a correct validator must be among those who say it has to.
    pub fn on_pruned(
        &mut self,
        from: usize,
        item: Item,
        checkpoint: Arc<Checkpoint>,
        fx: &mut Effects,
    ) {
        self.poll(fx);
        if !self.could_skip(&item, &checkpoint) {
            return;
        }
        if self.pruned_by.insert(from) {
            self.fetcher.on_not_found(from, item);
        }
        if self.committee.stake_of(self.pruned_by.iter().copied()) <= self.committee.tolerated() {
            return;
        }
        let block = checkpoint.block.reference();
        if block.round > self.tree.root.round {
            self.reroot(block, checkpoint.ledger.clone());
        }
        self.decision
            .take_if(|(decided, _)| decided.round <= block.round);
        self.fetcher.forget_where(|_, round| round <= block.round);
        self.mempool.skip_to(&checkpoint.ledger);
        self.delivery.skip_to(checkpoint, fx);
        self.pruned_by.clear();
        self.is_stale = true;
    }

    /// Returns whether anything was waiting for the item.
    pub fn on_stored(&mut self, item: Item, now: Time) -> bool {
        match item {
            Item::Block(_) => {
                self.unstored_blocks -= 1;
                true
            }
            Item::Batch(batch) => {
                self.mempool.on_stored(batch, now);
                self.fetcher.forget(&item)
            }
        }
    }

    pub fn on_loaded(&mut self, item: Item, record: Option<Record>, fx: &mut Effects) {
        self.server
            .on_loaded(item, record.as_ref(), self.delivery.checkpoint.as_ref(), fx);
        let is_needed = self.fetcher.needs(&item);
        let block = record.as_ref().and_then(Record::get::<Block>);
        match (item, &record, block) {
            (Item::Batch(reference), Some(Record::Batch(batch)), _) => {
                self.mempool.on_loaded(reference, Some(batch), fx);
                if is_needed {
                    self.on_stored(item, fx.now);
                }
            }
            (Item::Batch(reference), ..) => {
                self.mempool.on_loaded(reference, None, fx);
                self.fetcher.on_not_in_store(item, fx.now);
            }
            (Item::Block(_), _, Some(block)) if is_needed => {
                self.tree.insert(block);
                self.fetcher.forget(&item);
                self.is_stale = true;
            }
            (Item::Block(_), ..) => self.fetcher.on_not_in_store(item, fx.now),
        }
    }

    /// Does whatever the changes so far, and the time, allow.
    pub fn poll(&mut self, fx: &mut Effects) {
        // For batches whose acknowledgements are lost.
        self.mempool.release_acknowledged(fx);
        if self.is_stale {
            self.is_stale = false;
            let before = std::mem::take(&mut self.awaited);
            let decided_batches = self.apply_decision(fx.now);
            for tip in [Some(self.certified), self.proposed].into_iter().flatten() {
                self.await_ancestry(tip, fx.now);
            }
            self.awaited.retain(|item| !decided_batches.contains(item));
            for item in before
                .difference(&self.awaited)
                .filter(|item| !decided_batches.contains(item))
            {
                self.fetcher.forget(item);
            }
        }
        self.delivery.poll(&mut self.mempool, fx);
        let have = self.delivery.round;
        self.fetcher.poll(|item| Fetch { item, have }.into(), fx);
        if self.delivery.is_empty()
            && self
                .proposed
                .is_some_and(|block| self.tree.ledger(block).is_some())
        {
            self.is_catching_up = false;
            self.pruned_by.clear();
        }
    }

    fn reroot(&mut self, block: BlockRef, ledger: Ledger) {
        if let Some(reputation) = &mut self.reputation {
            reputation.on_committed(&ledger.reports);
        }
        self.tree.reroot(block, ledger);
    }

    fn insert(&mut self, block: &Block, fx: &mut Effects) -> bool {
        let new = self.tree.insert(block);
        if new {
            self.unstored_blocks += 1;
            fx.store(block.clone());
            self.mempool.on_proposed(&block.batches, fx);
        }
        new
    }

    /// Moves newly decided blocks to delivery, and returns the batches that they lack.
    fn apply_decision(&mut self, now: Time) -> BTreeSet<Item> {
        let mut decided_batches = BTreeSet::new();
        let linked = |(block, _): &mut (BlockRef, CommitProof)| {
            matches!(self.tree.link(*block), Link::Valid)
        };
        let Some((tip, proof)) = self.decision.take_if(linked) else {
            return decided_batches;
        };
        let path: Vec<Block> = self.tree.path(tip).cloned().collect();
        for block in path.into_iter().rev() {
            decided_batches.extend(self.need_batches(&block, now));
            if !block.batches.is_empty() {
                self.last_useful_decision = proof.qc.block.round;
            }
            let Some(ledger) = self.tree.ledger(block.reference()).cloned() else {
                break;
            };
            let confirmed = self.tree.confirm(&block, &self.mempool);
            if block.reference() != tip {
                self.delivery.push(block, confirmed, &ledger, None);
                continue;
            }
            let checkpoint = Checkpoint {
                block: block.clone(),
                ledger: ledger.clone(),
                proof: proof.clone(),
            };
            self.delivery
                .push(block, confirmed, &ledger, Some(Arc::new(checkpoint)));
            self.reroot(tip, ledger);
        }
        decided_batches
    }

    /// Fetches what is missing between the root and `tip`: the blocks first, and then their
    /// batches.
    fn await_ancestry(&mut self, tip: BlockRef, now: Time) {
        match self.tree.link(tip) {
            Link::Missing(block) => {
                let item = Item::Block(block);
                let author = self.leader(block.round);
                self.fetcher.need(item, block.round, author, Some(now));
                self.awaited.insert(item);
            }
            Link::Valid => {
                for block in self.tree.path(tip).cloned().collect::<Vec<_>>() {
                    let lacking = self.need_batches(&block, now);
                    self.awaited.extend(lacking);
                }
            }
            Link::Invalid => {}
        }
    }

    /// Fetches the batches of `block` that are not stored, and returns them.
    fn need_batches(&mut self, block: &Block, now: Time) -> Vec<Item> {
        let confirmed = self.tree.confirm(block, &self.mempool);
        let lacking = self.mempool.lacking(&block.batches[confirmed..]);
        for batch in &lacking {
            // Old batches come from their authors, which spreads the load; a new one's author has
            // just failed to deliver it.
            let (holder, due) = if self.is_catching_up {
                (batch.author, now)
            } else {
                (
                    self.leader(block.round),
                    now + self.mempool.fetch_delay(batch, now),
                )
            };
            let due = if self.mempool.has_received(batch) {
                None
            } else {
                Some(due)
            };
            self.fetcher
                .need(Item::Batch(**batch), block.round, holder, due);
        }
        lacking
            .into_iter()
            .map(|batch| Item::Batch(*batch))
            .collect()
    }
}
