//! Every validator's multi-shot broadcast: a lane of numbered slots, each with one batch or one
//! vertex. A validator endorses one content for a slot, and only after the slot before is settled.
//! A settled slot has the same content everywhere, and correct validators with over f of the stake
//! can supply its batches.

mod certified;
mod coded;
mod content;
mod own;
mod reliable;
mod repair;
#[cfg(test)]
mod tests;
mod worker;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(crate) use certified::statement;
pub use content::Content;
use own::OpenSlot;
use quorumbench_crypto::{Certificate, Digest};
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES};
use serde::{Deserialize, Serialize};
pub(crate) use worker::{Worker, max_batch_age};

use super::{
    Message, committer::Decision, dag::Vertex, journal::Entry, messages::Audience,
    services::Services,
};
use crate::{
    core::{Batch, BatchRef, Effects, Handle, MIN_RECORD_WEIGHT, Setup, TaskId, Time},
    parts::{
        bracha::Bracha,
        counting::{Quorums, Voters},
    },
};

/// How a slot gets settled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// By a certificate of signatures.
    Certified,
    /// The same, with a vertex in each slot.
    Dag,
    /// Not at all. The lanes only spread batches, and the ordering keeps the blocks that name them.
    Uncertified,
    /// By weak reliable broadcast.
    Weak,
    /// By erasure-coded reliable broadcast, one slot for each decision.
    Coded,
}

impl Mode {
    /// How far beyond its last ordered slot a lane may go. Tusk needs many rounds when its coin is
    /// unlucky.
    pub fn window(self) -> u64 {
        match self {
            Self::Certified | Self::Weak => 64,
            Self::Dag | Self::Uncertified => 256,
            Self::Coded => 3,
        }
    }

    pub fn is_dag(self) -> bool {
        matches!(self, Self::Dag | Self::Uncertified)
    }

    fn has_echoes(self) -> bool {
        matches!(self, Self::Weak | Self::Coded)
    }

    fn has_certificates(self) -> bool {
        matches!(self, Self::Certified | Self::Dag)
    }
}

/// What an author asks this validator to endorse.
pub(crate) struct Offer {
    pub author: usize,
    pub slot: u64,
    pub content: Content,
}

/// The part of a slot that is in the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlotRecord {
    /// What this validator signed or echoed: the batch unless it was a vertex, and the digest of
    /// the content or the root of the shards.
    endorsed: Option<(Option<Handle>, Digest)>,
    /// The batch for which this validator sent Bracha's ready.
    ready: Option<Handle>,
    pub settled: Option<Content>,
    pub certificate: Option<Certificate>,
}

#[derive(Default)]
struct Slot {
    record: SlotRecord,
    /// The first content that the author sent for this slot.
    offer: Option<Content>,
    is_answered: bool,
    bracha: Bracha<Handle>,
    shards: coded::Shards,
    /// Whom this validator has asked what settled the slot.
    asked: Vec<Audience>,
}

#[derive(Default)]
pub(crate) struct Lane {
    /// Slots up to here are forgotten. It trails by a decision, since peers may still be at that
    /// one.
    floor: u64,
    pub ordered: u64,
    /// Every slot up to here is settled.
    pub settled: u64,
    /// The last settled slot, which may follow a gap.
    pub highest: u64,
    slots: BTreeMap<u64, Slot>,
    /// When its author was last answered for being stuck.
    answered_at: Option<Time>,
}

impl Lane {
    pub fn record(&self, slot: u64) -> Option<&SlotRecord> {
        self.slots.get(&slot).map(|slot| &slot.record)
    }

    pub fn content(&self, slot: u64) -> Option<&Content> {
        self.record(slot)?.settled.as_ref()
    }

    /// The last slot up to `limit` with a certificate.
    pub fn certified_up_to(&self, limit: u64) -> Option<u64> {
        self.slots
            .range(..=limit)
            .rev()
            .find(|(_, slot)| slot.record.certificate.is_some())
            .map(|(number, _)| *number)
    }

    fn unordered(&self) -> impl Iterator<Item = (&u64, &Slot)> {
        self.slots.range(self.ordered + 1..)
    }

    fn unordered_bytes(&self) -> u64 {
        let handles = self.unordered().filter_map(|(_, slot)| {
            slot.offer
                .as_ref()
                .or(slot.record.settled.as_ref())?
                .batch()
        });
        handles
            .filter(|handle| handle.length > 0)
            .map(|handle| MIN_RECORD_WEIGHT.max(handle.length.into()))
            .sum()
    }

    /// Brings `settled` and `highest` up to date.
    fn recount(&mut self) {
        self.settled = self.settled.max(self.ordered);
        while self.content(self.settled + 1).is_some() {
            self.settled += 1;
        }
        self.highest = self.highest.max(self.settled);
    }
}

pub(crate) struct Lanes {
    pub mode: Mode,
    pub me: usize,
    window_bytes: u64,
    max_batch_bytes: u64,
    pub by_author: Vec<Lane>,
    pub worker: Worker,
    own: Option<OpenSlot>,
    /// The peers that were sent the open slot again since this validator last announced that it was
    /// stuck.
    resent_to: Voters,
    /// The slots that may have become ready to endorse, by author and number.
    candidates: BTreeSet<(usize, u64)>,
    /// The slots that the ordering did not yet allow to be endorsed.
    deferred: BTreeSet<(usize, u64)>,
    /// The lanes with newly settled slots.
    pub newly_settled: Vec<usize>,
    /// Whether any transactions wait for a decision.
    pub has_work: bool,
    decoding: BTreeMap<TaskId, BatchRef>,
}

impl Lanes {
    pub fn new(setup: &Setup, mode: Mode, last: &Decision, journal: &[Entry]) -> Self {
        // The transaction that fills a batch may run over its size.
        let max_batch_bytes =
            setup.spec.protocol.batch_size.0 + (LENGTH_PREFIX_BYTES + MAX_TRANSACTION_BYTES) as u64;
        let by_author = last.ordered.iter().map(|_| Lane::default()).collect();
        let window_bytes = setup.spec.mempool_window();
        let mut lanes = Self {
            mode,
            me: setup.me,
            window_bytes,
            max_batch_bytes,
            by_author,
            worker: Worker::new(setup, max_batch_bytes),
            own: None,
            resent_to: Voters::default(),
            candidates: BTreeSet::new(),
            deferred: BTreeSet::new(),
            newly_settled: Vec::new(),
            has_work: false,
            decoding: BTreeMap::new(),
        };
        let quorums = Quorums::of(&setup.committee);
        for entry in journal {
            match entry {
                Entry::Slot {
                    author,
                    slot,
                    record,
                } => {
                    let lane = &mut lanes.by_author[*author];
                    if record.settled.is_some() {
                        lane.highest = lane.highest.max(*slot);
                    }
                    let mut restored = Slot {
                        record: (**record).clone(),
                        ..Slot::default()
                    };
                    // Peers repeat their readies, and a quorum may need this validator's too.
                    if let Some(handle) = record.ready {
                        restored.bracha.on_ready(setup.me, handle, &quorums);
                    }
                    lane.slots.insert(*slot, restored);
                }
                Entry::Own(slot, content) => {
                    lanes.own = Some(OpenSlot::restored(*slot, (**content).clone()))
                }
                Entry::Committed(_) | Entry::Epoch(..) | Entry::Block(_) => {}
            }
        }
        lanes.advance_to(last);
        lanes
    }

    pub fn snapshot(&self) -> impl Iterator<Item = Entry> {
        let slots = self
            .by_author
            .iter()
            .enumerate()
            .flat_map(|(author, lane)| {
                lane.slots.iter().map(move |(slot, state)| Entry::Slot {
                    author,
                    slot: *slot,
                    record: state.record.clone().into(),
                })
            });
        slots.chain(self.own.as_ref().and_then(OpenSlot::entry))
    }

    /// Takes in a committed decision, and forgets the slots of the one before it.
    pub fn advance_to(&mut self, last: &Decision) {
        // A decision names no vertices, and only their certificates are of use to peers.
        for batch in last.batches.iter().filter(|_| !self.mode.is_dag()) {
            let slots = &mut self.by_author[batch.author].slots;
            let slot = slots.entry(batch.sequence).or_default();
            slot.record
                .settled
                .get_or_insert(Content::Batch(batch.handle));
            slot.shards = coded::Shards::default();
        }
        self.worker.forget_up_to(&last.ordered);
        for (author, (lane, &floor)) in self.by_author.iter_mut().zip(&last.before).enumerate() {
            lane.floor = floor;
            lane.ordered = last.ordered[author];
            lane.slots = lane.slots.split_off(&(floor + 1));
            lane.recount();
            self.candidates.insert((author, lane.ordered + 1));
        }
        let mut unordered = self
            .by_author
            .iter()
            .flat_map(Lane::unordered)
            .filter_map(|(_, slot)| slot.record.settled.as_ref());
        self.has_work = unordered.any(Content::has_transactions);
        self.candidates.append(&mut self.deferred);
        self.own
            .take_if(|own| own.slot <= self.by_author[self.me].highest);
    }

    /// `None` outside the lane's window, which bounds what a peer can make this validator hold.
    fn slot(&mut self, author: usize, slot: u64) -> Option<&mut Slot> {
        let lane = self
            .by_author
            .get_mut(author)
            .filter(|lane| lane.floor < slot && slot <= lane.ordered + self.mode.window())?;
        Some(lane.slots.entry(slot).or_default())
    }

    /// Notes the author's first offer for a slot, and says whether this is it.
    fn take_offer(
        &mut self,
        BatchRef {
            author,
            sequence,
            handle,
        }: BatchRef,
    ) -> bool {
        // Twice the author's own limit, since it may learn of a decision before this validator
        // does.
        let fits =
            handle.length == 0 || self.by_author[author].unordered_bytes() < 2 * self.window_bytes;
        let is_open = fits
            && sequence > self.by_author[author].ordered
            && u64::from(handle.length) <= self.max_batch_bytes;
        let Some(slot) = self.slot(author, sequence) else {
            return false;
        };
        if !is_open || slot.offer.is_some() {
            return false;
        }
        slot.offer = Some(Content::Batch(handle));
        self.candidates.insert((author, sequence));
        true
    }

    pub fn on_batch(
        &mut self,
        from: usize,
        batch: Batch,
        services: &mut Services,
        fx: &mut Effects,
    ) {
        self.recover_own(&batch);
        let reference = batch.reference();
        let is_offer = from == batch.author
            && match self.mode {
                Mode::Certified | Mode::Weak => self.take_offer(reference),
                Mode::Dag | Mode::Uncertified => {
                    self.worker.admits(reference, fx.now) || self.is_in_next_vertex(reference)
                }
                Mode::Coded => false,
            };
        if is_offer {
            self.worker.acknowledge(reference, fx);
        }
        if is_offer || services.batch_store.wants(&reference) {
            services.batch_store.keep(batch, fx);
        }
    }

    /// Batches from before a restart may fill the author's window. Its lane must still go on.
    fn is_in_next_vertex(&self, batch: BatchRef) -> bool {
        let lane = &self.by_author[batch.author];
        let next = lane.settled + 1;
        let offer = lane.slots.get(&next).and_then(|it| it.offer.as_ref());
        offer.is_some_and(|offer| offer.references(batch.author, next).any(|it| it == batch))
    }

    pub fn on_header(&mut self, author: usize, slot: u64, vertex: &Arc<Vertex>) {
        let is_plausible = self.mode == Mode::Dag
            && slot > self.by_author[author].ordered
            && vertex.edges.len() == self.by_author.len()
            && self.worker.fit_a_vertex(&vertex.batches)
            && self.worker.may_bear_earlier_slots(vertex, slot);
        if let Some(state) = self.slot(author, slot).filter(|_| is_plausible) {
            state
                .offer
                .get_or_insert_with(|| Content::Vertex(vertex.clone()));
            self.candidates.insert((author, slot));
        }
    }

    pub fn on_stored(&mut self, batch: BatchRef, services: &mut Services, fx: &mut Effects) {
        for slot in batch.sequence..=batch.sequence.saturating_add(self.worker.max_age) {
            self.candidates.insert((batch.author, slot));
        }
        if self.mode == Mode::Coded {
            self.advance_broadcast(batch.author, batch.sequence, services, fx);
        }
    }

    /// The next slot that only the ordering could still object to. It must be given to
    /// [`Self::answer`].
    pub fn next_offer(&mut self, services: &Services) -> Option<Offer> {
        std::iter::from_fn(|| self.candidates.pop_first()).find_map(|(author, sequence)| {
            let lane = self.by_author.get(author)?;
            let slot = lane
                .slots
                .get(&sequence)
                .filter(|slot| !slot.is_answered && slot.record.settled.is_none())?;
            let content = slot.offer.as_ref()?;
            let follows_on = sequence - 1 == lane.ordered || lane.content(sequence - 1).is_some();
            let is_whole = self.mode == Mode::Coded
                || content
                    .references(author, sequence)
                    .all(|batch| services.batch_store.has(&batch));
            (follows_on && is_whole).then(|| Offer {
                author,
                slot: sequence,
                content: content.clone(),
            })
        })
    }

    /// Endorses the offer, unless the ordering puts it off or another batch was endorsed before a
    /// restart.
    pub fn answer(&mut self, offer: Offer, is_allowed: bool, services: &mut Services) {
        let Offer {
            author,
            slot: number,
            content,
        } = offer;
        if !is_allowed {
            self.has_work |= content.has_transactions();
            self.deferred.insert((author, number));
            return;
        }
        let has_certificates = self.mode.has_certificates();
        let Some(slot) = self.slot(author, number) else {
            return;
        };
        let digest = if has_certificates {
            statement(author, number, &content).value
        } else {
            slot.shards.root()
        };
        slot.is_answered = true;
        let endorsement = (content.batch(), digest);
        if *slot.record.endorsed.get_or_insert(endorsement) == endorsement {
            self.write_record(author, number, services);
            self.send_endorsement(author, number, Audience::All, services);
        }
    }

    fn write_record(&self, author: usize, slot: u64, services: &mut Services) {
        if let Some(record) = self.by_author[author].record(slot) {
            let record = Box::new(record.clone());
            services.journal.write(Entry::Slot {
                author,
                slot,
                record,
            });
        }
    }

    /// Notes the content that a slot has everywhere.
    pub fn settle(
        &mut self,
        author: usize,
        number: u64,
        content: Content,
        certificate: Option<Certificate>,
        services: &mut Services,
    ) {
        let has_transactions = content.has_transactions();
        let Some(Slot { record, .. }) = self
            .slot(author, number)
            .filter(|slot| slot.record.certificate.is_none())
        else {
            return;
        };
        if record.settled.replace(content).is_some() && certificate.is_none() {
            return;
        }
        record.certificate = certificate;
        self.write_record(author, number, services);
        let lane = &mut self.by_author[author];
        lane.highest = lane.highest.max(number);
        lane.recount();
        self.has_work |= has_transactions && number > lane.ordered;
        self.own
            .take_if(|own| author == self.me && own.slot <= number);
        self.candidates.insert((author, number + 1));
        self.candidates.append(&mut self.deferred);
        self.newly_settled.push(author);
    }

    /// Sends this validator's signature or echo for a slot. A signature goes to the author alone,
    /// whatever the audience.
    fn send_endorsement(
        &self,
        author: usize,
        sequence: u64,
        audience: Audience,
        services: &mut Services,
    ) {
        let Some(slot) = self.by_author[author].slots.get(&sequence) else {
            return;
        };
        let Some((handle, digest)) = slot.record.endorsed else {
            return;
        };
        match (self.mode, handle) {
            (Mode::Certified | Mode::Dag, _) => services.journal.send(
                Audience::One(author),
                certified::vote(author, sequence, digest),
            ),
            (Mode::Weak, Some(handle)) => services.journal.send(
                audience,
                Message::Echo(BatchRef {
                    author,
                    sequence,
                    handle,
                }),
            ),
            (Mode::Coded, Some(handle)) => {
                if let Some(echo) = slot.shards.echo(handle, digest) {
                    services.journal.send(audience, echo);
                }
            }
            _ => {}
        }
    }
}
