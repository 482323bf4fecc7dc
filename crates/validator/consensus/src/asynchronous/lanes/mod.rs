//! Every validator's multi-shot broadcast: a lane of numbered slots, each with one batch. A validator endorses
//! one batch for a slot, and only after the slot before is settled. A settled slot has the same batch
//! everywhere, and f + 1 correct validators can supply it.

mod certified;
mod coded;
mod own;
mod reliable;
mod repair;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

pub(crate) use certified::statement;
use own::Own;
use quorumbench_crypto::{Certificate, Digest};
use quorumbench_spec::limits::{LENGTH_PREFIX_BYTES, MAX_TRANSACTION_BYTES};
use serde::{Deserialize, Serialize};

use super::{
    Message, bracha::Bracha, core::Core, counting::Voters, journal::Entry, ledger::Decision,
    messages::Audience, tusk::Vertex,
};
use crate::{Batch, BatchRef, Effects, Handle, MIN_RECORD_WEIGHT, Setup, TaskId, Time};

/// How a slot gets settled.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// By a certificate of signatures.
    Certified,
    /// The same, with a vertex beside each batch.
    Dag,
    /// By weak reliable broadcast.
    Weak,
    /// By erasure-coded reliable broadcast, one slot for each decision.
    Coded,
}

impl Mode {
    /// How far beyond its last ordered slot a lane may go. Tusk needs many rounds when its coin is unlucky.
    pub fn window(self) -> u64 {
        match self {
            Self::Certified | Self::Weak => 64,
            Self::Dag => 256,
            Self::Coded => 3,
        }
    }

    fn has_certificates(self) -> bool {
        matches!(self, Self::Certified | Self::Dag)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    pub handle: Handle,
    pub vertex: Option<Arc<Vertex>>,
}

/// The part of a slot that is in the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    /// With the digest of the content, or the root of the shards.
    endorsed: Option<(Handle, Digest)>,
    ready: Option<Handle>,
    pub settled: Option<Content>,
    pub certificate: Option<Certificate>,
}

#[derive(Default)]
struct Slot {
    kept: Kept,
    /// The first that its author sent.
    offer: Option<Handle>,
    vertex: Option<Arc<Vertex>>,
    is_answered: bool,
    bracha: Bracha<Handle>,
    shards: coded::Shards,
    asked: Vec<Audience>,
}

#[derive(Default)]
pub(crate) struct Lane {
    /// Slots up to here are forgotten. It trails by a decision, since peers may still be at that one.
    floor: u64,
    pub ordered: u64,
    /// Every slot up to here is settled.
    pub settled: u64,
    /// The last settled slot, which may follow a gap.
    pub highest: u64,
    slots: BTreeMap<u64, Slot>,
    /// When its author was last helped.
    helped: Option<Time>,
}

impl Lane {
    pub fn kept(&self, slot: u64) -> Option<&Kept> {
        self.slots.get(&slot).map(|slot| &slot.kept)
    }

    pub fn content(&self, slot: u64) -> Option<&Content> {
        self.kept(slot)?.settled.as_ref()
    }

    /// The last slot up to `limit` with a certificate.
    pub fn certified_up_to(&self, limit: u64) -> Option<u64> {
        self.slots
            .range(..=limit)
            .rev()
            .find(|(_, slot)| slot.kept.certificate.is_some())
            .map(|(number, _)| *number)
    }

    fn unordered(&self) -> impl Iterator<Item = (&u64, &Slot)> {
        self.slots.range(self.ordered + 1..)
    }

    fn unordered_bytes(&self) -> u64 {
        let handles = self
            .unordered()
            .filter_map(|(_, slot)| slot.offer.or(Some(slot.kept.settled.as_ref()?.handle)));
        handles
            .filter(|handle| handle.length > 0)
            .map(|handle| MIN_RECORD_WEIGHT.max(handle.length.into()))
            .sum()
    }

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
    pub of: Vec<Lane>,
    own: Option<Own>,
    /// The peers that were sent the open slot again since the last complaint.
    invited: Voters,
    /// Slots that may have become ready to endorse, and those that the ordering put off.
    candidates: BTreeSet<(usize, u64)>,
    deferred: BTreeSet<(usize, u64)>,
    /// The lanes with newly settled slots.
    pub news: Vec<usize>,
    /// Whether any transactions wait for a decision.
    pub has_work: bool,
    decoding: BTreeMap<TaskId, BatchRef>,
}

impl Lanes {
    pub fn new(setup: &Setup, mode: Mode, last: &Decision, journal: &[Entry]) -> Self {
        let (own, invited, candidates, deferred, news, has_work, decoding) = Default::default();
        // The transaction that fills a batch may run over its size.
        let max_batch_bytes =
            setup.spec.protocol.batch_size.0 + (LENGTH_PREFIX_BYTES + MAX_TRANSACTION_BYTES) as u64;
        let of = last.ordered.iter().map(|_| Lane::default()).collect();
        let window_bytes = setup.spec.mempool_window();
        let mut lanes = Self {
            mode,
            me: setup.me,
            window_bytes,
            max_batch_bytes,
            of,
            own,
            invited,
            candidates,
            deferred,
            news,
            has_work,
            decoding,
        };
        for entry in journal {
            match entry {
                Entry::Slot { author, slot, kept } => {
                    let lane = &mut lanes.of[*author];
                    lane.highest = lane
                        .highest
                        .max(if kept.settled.is_some() { *slot } else { 0 });
                    lane.slots.insert(
                        *slot,
                        Slot {
                            kept: (**kept).clone(),
                            ..Slot::default()
                        },
                    );
                }
                Entry::Own(slot, content) => {
                    lanes.own = Some(Own::restored(*slot, (**content).clone()))
                }
                Entry::Committed(_) | Entry::Epoch(..) => {}
            }
        }
        lanes.follow(last);
        lanes
    }

    pub fn snapshot(&self) -> impl Iterator<Item = Entry> {
        let slots = self.of.iter().enumerate().flat_map(|(author, lane)| {
            lane.slots.iter().map(move |(slot, state)| Entry::Slot {
                author,
                slot: *slot,
                kept: state.kept.clone().into(),
            })
        });
        slots.chain(self.own.as_ref().and_then(Own::entry))
    }

    pub fn follow(&mut self, last: &Decision) {
        for BatchRef {
            author,
            sequence,
            handle,
        } in &last.batches
        {
            let slot = self.of[*author].slots.entry(*sequence).or_default();
            slot.kept.settled.get_or_insert(Content {
                handle: *handle,
                vertex: None,
            });
            slot.shards = coded::Shards::default();
        }
        for (author, (lane, floor)) in self.of.iter_mut().zip(last.before()).enumerate() {
            (lane.floor, lane.ordered, lane.slots) = (
                floor,
                last.ordered[author],
                lane.slots.split_off(&(floor + 1)),
            );
            lane.recount();
            self.candidates.insert((author, lane.ordered + 1));
        }
        let mut unordered = self
            .of
            .iter()
            .flat_map(Lane::unordered)
            .filter_map(|(_, slot)| slot.kept.settled.as_ref());
        self.has_work = unordered.any(|content| content.handle.count > 0);
        self.candidates.append(&mut self.deferred);
        self.own.take_if(|own| own.slot <= self.of[self.me].highest);
    }

    /// Nothing outside the window, which bounds what a peer can make this validator hold.
    fn slot(&mut self, author: usize, slot: u64) -> Option<&mut Slot> {
        let lane = self
            .of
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
        // Twice the author's own limit, since it may learn of a decision before this validator does.
        let fits = handle.length == 0 || self.of[author].unordered_bytes() < 2 * self.window_bytes;
        let is_open = fits
            && sequence > self.of[author].ordered
            && u64::from(handle.length) <= self.max_batch_bytes;
        let slot = self
            .slot(author, sequence)
            .filter(|slot| is_open && slot.offer.is_none());
        let is_taken = slot.map(|slot| slot.offer = Some(handle)).is_some();
        self.candidates
            .extend(is_taken.then_some((author, sequence)));
        is_taken
    }

    pub fn on_batch(&mut self, from: usize, batch: Batch, core: &mut Core, fx: &mut Effects) {
        self.recover_own(&batch);
        let is_offer =
            from == batch.author && self.mode != Mode::Coded && self.take_offer(batch.reference());
        if is_offer || core.shelf.wants(&batch.reference()) {
            core.shelf.keep(batch, fx);
        }
    }

    pub fn on_header(&mut self, author: usize, slot: u64, vertex: &Arc<Vertex>) {
        let is_plausible = self.mode == Mode::Dag && vertex.clock.len() == self.of.len();
        if let Some(state) = self.slot(author, slot).filter(|_| is_plausible) {
            state.vertex.get_or_insert_with(|| vertex.clone());
            self.candidates.insert((author, slot));
        }
    }

    pub fn on_stored(&mut self, batch: BatchRef, core: &mut Core, fx: &mut Effects) {
        self.candidates.insert((batch.author, batch.sequence));
        if self.mode == Mode::Coded {
            self.react(batch.author, batch.sequence, core, fx);
        }
    }

    /// The next slot that only the ordering could still object to. It must be given to [`Self::answer`].
    pub fn next_offer(&mut self, core: &Core) -> Option<(usize, u64, Content)> {
        std::iter::from_fn(|| self.candidates.pop_first()).find_map(|(author, sequence)| {
            let lane = self.of.get(author)?;
            let slot = lane
                .slots
                .get(&sequence)
                .filter(|slot| !slot.is_answered && slot.kept.settled.is_none())?;
            let handle = slot.offer?;
            let vertex = slot.vertex.clone();
            let follows_on = sequence - 1 == lane.ordered || lane.content(sequence - 1).is_some();
            let is_whole = self.mode == Mode::Coded
                || core.shelf.has(&BatchRef {
                    author,
                    sequence,
                    handle,
                });
            (follows_on && is_whole && vertex.is_some() == (self.mode == Mode::Dag)).then_some((
                author,
                sequence,
                Content { handle, vertex },
            ))
        })
    }

    pub fn answer(
        &mut self,
        (author, number, content): (usize, u64, Content),
        is_allowed: bool,
        core: &mut Core,
    ) {
        if !is_allowed {
            self.has_work |= content.handle.count > 0;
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
        if *slot.kept.endorsed.get_or_insert((content.handle, digest)) == (content.handle, digest) {
            self.record(author, number, core);
            self.say_endorsement(author, number, Audience::All, core);
        }
    }

    fn record(&self, author: usize, slot: u64, core: &mut Core) {
        self.of[author].kept(slot).inspect(|kept| {
            core.journal.write(Entry::Slot {
                author,
                slot,
                kept: (*kept).clone().into(),
            })
        });
    }

    pub fn settle(
        &mut self,
        author: usize,
        number: u64,
        content: Content,
        certificate: Option<Certificate>,
        core: &mut Core,
    ) {
        let has_transactions = content.handle.count > 0;
        let Some(Slot { kept, .. }) = self
            .slot(author, number)
            .filter(|slot| slot.kept.certificate.is_none())
        else {
            return;
        };
        if kept.settled.replace(content).is_some() && certificate.is_none() {
            return;
        }
        kept.certificate = certificate;
        self.record(author, number, core);
        let lane = &mut self.of[author];
        lane.highest = lane.highest.max(number);
        lane.recount();
        self.has_work |= has_transactions && number > lane.ordered;
        self.own
            .take_if(|own| author == self.me && own.slot <= number);
        self.candidates.insert((author, number + 1));
        self.candidates.append(&mut self.deferred);
        self.news.push(author);
    }

    /// A signature goes to the author alone, whatever the audience.
    fn say_endorsement(&self, author: usize, sequence: u64, audience: Audience, core: &mut Core) {
        let Some(slot) = self.of[author].slots.get(&sequence) else {
            return;
        };
        let Some((handle, digest)) = slot.kept.endorsed else {
            return;
        };
        match self.mode {
            Mode::Certified | Mode::Dag => core.journal.say(
                Audience::One(author),
                certified::vote(author, sequence, digest),
            ),
            Mode::Weak => core.journal.say(
                audience,
                Message::Echo(BatchRef {
                    author,
                    sequence,
                    handle,
                }),
            ),
            Mode::Coded => slot
                .shards
                .echo(handle, digest)
                .into_iter()
                .for_each(|echo| core.journal.say(audience, echo)),
        }
    }
}
