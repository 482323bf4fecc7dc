//! The asynchronous protocols. In each, every validator fills a lane of batches, and an [`Ordering`] decides
//! how far each lane goes into the next commit.
//!
//! No timer decides anything. One makes validators repeat themselves, since links and restarts lose messages,
//! and another gives clients `batchDelay` before a slot that the order needs goes out empty.

mod agreement;
mod bracha;
mod coin;
mod core;
mod counting;
mod epochs;
mod journal;
mod lanes;
mod ledger;
mod messages;
mod ordering;
mod recovery;
mod requests;
mod shelf;
mod tusk;
mod verifier;

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

pub(crate) use epochs::{Epochs, Variant};
use journal::Entry;
pub use journal::Page;
use lanes::Lanes;
pub use ledger::Decision;
use ledger::Ledger;
pub use messages::Message;

#[cfg(test)]
pub(crate) use messages::Place;
use ordering::{Opening, Ordering, Parts};
pub(crate) use tusk::Tusk;
use verifier::Letter;

use self::{core::Core, messages::Audience};
use crate::{
    Effects, Event, Item, Key, Kind, Observation, Outcome, Payload, Protocol, Record, Setup,
    TaskId, Time, collector::Formed,
};

/// The journal starts over at every so many decisions.
const DECISIONS_PER_JOURNAL: u64 = 4;
/// A driver needs a moment to notice that there is room for a batch.
const LEAST_BATCH_DELAY: Duration = Duration::from_millis(5);

pub(crate) struct Engine<O> {
    ordering: O,
    lanes: Lanes,
    ledger: Ledger,
    core: Core,
    /// What was stored before a restart, until the start.
    restored: Vec<Entry>,
    payloads: VecDeque<Payload>,
    batch_delay: Duration,
    batch_bytes: u64,
    /// When this validator's last slot opened, and what share of a full batch it had.
    last_slot: (Time, f64),
    has_room: bool,
    /// Since when this validator could have opened a slot.
    idle_since: Option<Time>,
    /// When to speak up if no decision, or none with a slot of this validator's, has come.
    stall_at: Time,
    stuck_at: Option<Time>,
    had_work: bool,
    has_stalled: bool,
    /// The height at which it last asked its peers for help, and each peer's when it was last answered.
    asked_at: Option<u64>,
    answered: Vec<Option<(u64, Time)>>,
    /// The last epoch for which each peer was too early to be heard.
    missed: Vec<u64>,
    /// For the results only.
    byzantine: BTreeSet<usize>,
}

impl<O: Ordering> Protocol for Engine<O> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        let Self {
            lanes,
            ledger,
            core,
            ordering,
            ..
        } = self;
        match event {
            Event::Start => {
                ordering.follow(
                    &ledger.last,
                    &std::mem::take(&mut self.restored),
                    &mut Parts { lanes, core, fx },
                );
                self.stuck_at = lanes.is_waiting().then_some(fx.now);
                self.ask_for_help(fx);
            }
            Event::Payload(payload) => self.payloads.push_back(payload),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer => {}
            Event::Stored(Key::Log(Item::Batch(batch))) => {
                core.shelf.on_stored(batch);
                lanes.on_stored(batch, core, fx);
            }
            Event::Stored(Key::Decision(height)) => ledger.on_stored(height),
            Event::Stored(_) => core.journal.on_stored(),
            Event::Loaded(key, record) => self.on_loaded(key, record, fx),
            Event::Computed(task, outcome) => self.on_computed(task, outcome, fx),
            Event::Misbehave(kinds) => ordering.misbehave(&kinds),
        }
        self.keep_time(fx);
        let mut wake_at = self.advance(fx);
        while let Some(message) = self.core.loopback.pop_front() {
            self.on_message(self.core.me, message, fx);
            wake_at = self.advance(fx);
        }
        fx.wake_by(
            [wake_at, self.stuck_at, self.core.shelf.deadline]
                .into_iter()
                .flatten()
                .fold(self.stall_at, Time::min),
        );
    }

    fn has_room(&self) -> bool {
        self.has_room
    }
}

impl<O: Ordering> Engine<O> {
    pub fn new(ordering: O, setup: &Setup, registers: &[Record]) -> Self {
        let pages = registers.iter().filter_map(|record| {
            if let Record::Journal(page) = record {
                Some(page)
            } else {
                None
            }
        });
        let restored: Vec<_> = pages
            .flat_map(|page| page.entries.iter().cloned())
            .collect();
        let last = restored.iter().rev().find_map(|entry| {
            if let Entry::Committed(last) = entry {
                Some(last.clone())
            } else {
                None
            }
        });
        let core = Core::new(setup);
        let size = setup.committee.size();
        let last = last.unwrap_or_else(|| Arc::new(Decision::genesis(size)));
        Self {
            lanes: Lanes::new(setup, ordering.mode(), &last, &restored),
            ledger: Ledger::new(core.quorums, last),
            ordering,
            core,
            restored,
            payloads: VecDeque::new(),
            batch_delay: setup.spec.protocol.batch_delay.0.max(LEAST_BATCH_DELAY),
            batch_bytes: setup.spec.batch_bytes(),
            last_slot: (Time::ZERO, 0.0),
            has_room: false,
            idle_since: None,
            stall_at: Time::ZERO,
            stuck_at: None,
            had_work: false,
            has_stalled: false,
            asked_at: None,
            missed: vec![0; size],
            answered: vec![None; size],
            byzantine: setup.spec.byzantine(),
        }
    }

    fn on_message(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        let Self {
            lanes,
            ledger,
            core,
            ordering,
            ..
        } = self;
        core.shelf.on_heard(from);
        let letter: Letter = match message {
            crate::Message::Batch(batch) => return lanes.on_batch(from, batch, core, fx),
            crate::Message::Asynchronous(message) => (from, message),
            _ => return,
        };
        match &*letter.1 {
            Message::Share {
                statement,
                signature,
            } if statement.kind == Kind::Slot => {
                lanes.on_vote(from, *statement, signature.clone(), core, fx);
            }
            Message::Share { .. } | Message::AskCoins(_) => {
                ordering.on_message(letter, &mut Parts { lanes, core, fx })
            }
            Message::Step { epoch, .. } => {
                if *epoch > ledger.last.height + 2 {
                    self.missed[from] = *epoch;
                }
                ledger.on_reached(from, epoch.saturating_sub(1), fx);
                ordering.on_message(letter, &mut Parts { lanes, core, fx });
            }
            Message::Header { slot, vertex } => lanes.on_header(from, *slot, vertex),
            Message::Certified { .. } => lanes.on_certified(&letter, core, fx),
            Message::Echo(batch) => lanes.on_echo(from, batch, core, fx),
            Message::Ready(batch) => lanes.on_ready(from, batch, core, fx),
            Message::Shard { .. } => lanes.on_shard(from, &letter.1, core, fx),
            Message::Stuck(open) => lanes.on_stuck(from, *open, core, fx),
            Message::Unheard => lanes.on_unheard(from),
            Message::Ask { author, slot } if lanes.is_forgotten(*author, *slot) => {
                core.tell(
                    Audience::One(from),
                    Message::Reached(ledger.last.height),
                    fx,
                );
            }
            Message::Ask { author, slot } => {
                lanes.repeat(*author, *slot, Audience::One(from), core)
            }
            Message::Pull(batch) => core.shelf.on_pull(from, *batch, fx),
            Message::Lacks { batch, is_ordered } => {
                if core.shelf.on_lacks(from, *batch, *is_ordered, fx) {
                    ledger.give_up(fx);
                }
            }
            Message::Stalled { height, settled } => self.help(from, *height, settled, fx),
            Message::Reached(height) => ledger.on_reached(from, *height, fx),
            Message::AskDecision(height) => ledger.offer(from, *height, fx),
            Message::Decision(decision) => ledger.on_decision(from, decision),
            Message::Pruned(height) => ledger.on_pruned(from, *height, fx),
        }
    }

    fn on_loaded(&mut self, key: Key, record: Option<Record>, fx: &mut Effects) {
        let Self {
            lanes,
            ledger,
            core,
            ..
        } = self;
        match (key, &record) {
            (Key::Decision(height), Some(Record::Decision(found))) => {
                ledger.on_loaded(height, Some(found), fx)
            }
            (Key::Decision(height), _) => ledger.on_loaded(height, None, fx),
            (Key::Log(Item::Batch(batch)), Some(Record::Batch(found))) => {
                lanes.recover_own(found);
                core.shelf.on_loaded(batch, Some(found), false, fx);
                lanes.on_stored(batch, core, fx);
            }
            (Key::Log(Item::Batch(batch)), _) => {
                let is_ordered = ledger
                    .last
                    .ordered
                    .get(batch.author)
                    .is_some_and(|last| batch.sequence <= *last);
                core.shelf.on_loaded(batch, None, is_ordered, fx);
            }
            _ => {}
        }
    }

    fn on_computed(&mut self, task: TaskId, outcome: Outcome, fx: &mut Effects) {
        let Self {
            lanes,
            core,
            ordering,
            ..
        } = self;
        if let Some(Formed {
            statements,
            certificate,
        }) = core.collector.on_computed(task, &outcome, fx)
        {
            let Some(&statement) = statements.first() else {
                return;
            };
            core.collector.retain(|other| *other != statement);
            core.verifier.trust((statement, certificate.clone()));
            if statement.kind != Kind::Coin {
                fx.observe(Observation::Certified {
                    bytes: certificate.0.len(),
                });
            }
            return match statement.kind {
                Kind::Slot => lanes.on_formed(statement, certificate, core, fx),
                _ => ordering.on_formed(statement, certificate, &mut Parts { lanes, core, fx }),
            };
        }
        match &outcome {
            Outcome::Signed(signature) => return core.on_signed(task, signature.clone(), fx),
            Outcome::Encoded(coded) => lanes.on_encoded(task, coded),
            Outcome::Decoded(payload) => lanes.on_decoded(task, payload, core, fx),
            Outcome::Verified(is_valid) => {
                for letter in core.verifier.on_verified(task, *is_valid) {
                    match &*letter.1 {
                        Message::Certified { .. } => lanes.on_certified(&letter, core, fx),
                        _ => ordering.on_verified(letter, &mut Parts { lanes, core, fx }),
                    }
                }
            }
            Outcome::Assembled(_) => {}
        }
        ordering.on_computed(task, outcome, &mut Parts { lanes, core, fx });
    }

    /// Takes every step that has become possible, and says when an empty slot is due.
    fn advance(&mut self, fx: &mut Effects) -> Option<Time> {
        loop {
            let Self {
                lanes,
                ledger,
                core,
                ordering,
                ..
            } = self;
            let news = std::mem::take(&mut lanes.news);
            let mut parts = Parts { lanes, core, fx };
            if !news.is_empty() {
                ordering.on_settled(&news, &mut parts);
            }
            while let Some(offer) = parts.lanes.next_offer(parts.core) {
                let is_allowed =
                    ordering.may_endorse(offer.0, offer.1, offer.2.vertex.as_deref(), &mut parts);
                parts.lanes.answer(offer, is_allowed, parts.core);
            }
            if let Some(decision) = ledger
                .is_open()
                .then(|| ordering.decide(&ledger.last, &mut parts))
                .flatten()
            {
                ledger.decide(Arc::new(decision), false, &mut core.shelf, fx);
            }
            match ledger.commit(&mut core.shelf, fx) {
                Some(has_caught_up) => self.on_committed(has_caught_up, fx),
                None if lanes.news.is_empty() => break,
                None => {}
            }
        }
        let empty_at = self.fill_slot(fx);
        self.lanes.spread(&mut self.core, fx);
        self.core.shelf.tick(fx);
        self.core.flush(fx);
        empty_at
    }

    fn fill_slot(&mut self, fx: &mut Effects) -> Option<Time> {
        let (may_open, may_fill) = self.lanes.room();
        let opening = if may_open {
            self.ordering.opening(&self.lanes)
        } else {
            Opening::NotYet
        };
        let Opening::Now { is_needed } = opening else {
            self.has_room = false;
            self.idle_since = None;
            return None;
        };
        let idle_since = *self.idle_since.get_or_insert(fx.now);
        let empty_at = is_needed.then(|| idle_since + self.wait_for_a_batch(idle_since));
        let payload = may_fill.then(|| self.payloads.pop_front()).flatten();
        let Some(payload) = payload.or_else(|| {
            empty_at
                .filter(|time| *time <= fx.now)
                .map(|_| Payload::empty())
        }) else {
            self.has_room = may_fill;
            return empty_at;
        };
        self.last_slot = (
            fx.now,
            (f64::from(payload.handle.length) / self.batch_bytes as f64).min(1.0),
        );
        self.lanes
            .open(payload, self.ordering.vertex(), &mut self.core, fx);
        self.stuck_at.get_or_insert(fx.now + self.core.patience);
        self.has_room = false;
        self.idle_since = None;
        None
    }

    /// A slot settles with a quorum, while its batch is still on its way to the other peers, and the driver holds the
    /// next batch back until then. Going out empty meanwhile would leave a full upload idle for the next round.
    fn wait_for_a_batch(&self, idle_since: Time) -> Duration {
        let (opened, fullness) = self.last_slot;
        let still_sending = idle_since
            .saturating_sub(opened)
            .mul_f64(fullness)
            .min(self.core.patience / 2);
        self.batch_delay.max(still_sending)
    }

    fn on_committed(&mut self, has_caught_up: bool, fx: &mut Effects) {
        let Self {
            lanes,
            core,
            ordering,
            ..
        } = self;
        let last = self.ledger.last.clone();
        let own_before = lanes.of[core.me].ordered;
        lanes.follow(&last);
        core.journal.write(Entry::Committed(last.clone()));
        let open = lanes.open_slot();
        core.collector
            .retain(|it| it.kind != Kind::Slot || Some(it.round) == open);
        core.verifier.retain(|it| {
            it.kind != Kind::Slot
                || last
                    .ordered
                    .get(it.detail as usize)
                    .is_some_and(|slot| it.round > *slot)
        });
        ordering.follow(&last, &[], &mut Parts { lanes, core, fx });
        if last.height.is_multiple_of(DECISIONS_PER_JOURNAL) {
            let first = std::iter::once(Entry::Committed(last.clone()));
            core.journal.start_over(
                first
                    .chain(lanes.snapshot())
                    .chain(ordering.snapshot())
                    .collect(),
            );
        }
        if last.ordered[core.me] > own_before {
            self.stuck_at = lanes.is_waiting().then_some(fx.now + core.patience);
        }
        self.stall_at = fx.now + core.patience;
        let correct = last
            .batches
            .iter()
            .filter(|batch| !self.byzantine.contains(&batch.author))
            .count();
        fx.observe(Observation::Ordered {
            slots: last.batches.len(),
            correct,
        });
        fx.observe(Observation::EnteredRound {
            round: last.height + 1,
            after_timeout: std::mem::take(&mut self.has_stalled),
        });
        if has_caught_up {
            self.ask_for_help(fx)
        } else {
            self.ask_for_missed(fx)
        }
    }
}
