//! Protocols in which every validator fills a lane of batches, and an [`Ordering`] decides how far
//! each lane goes into the next commit. [`dag`] and [`epochs`] have the rules.
//!
//! No timer here decides anything. One makes validators repeat their messages, since links and
//! restarts lose some. Another gives clients time before a slot that the order needs goes out.

mod agreement;
mod batch_store;
mod committer;
mod dag;
mod epochs;
mod filling;
mod journal;
mod lanes;
mod messages;
mod ordering;
mod recovery;
mod services;
mod verifier;

use std::{collections::BTreeSet, sync::Arc};

use committer::Committer;
pub use committer::Decision;
pub(crate) use dag::{Bullshark, Mysticeti, Narwhal, RoundRobin, Tusk};
pub(crate) use epochs::{Epochs, Variant};
use filling::Filling;
use journal::Entry;
pub use journal::JournalPage;
use lanes::Lanes;
pub use messages::Message;
use ordering::Context;
pub(crate) use ordering::Ordering;
use verifier::Received;

use self::{messages::Audience, services::Services};
use crate::{
    core::{
        Ack, Effects, Event, Item, Key, Kind, Observation, Protocol, Record, Setup, TaskId,
        TaskResult, Time,
    },
    parts::collector::Formed,
};

/// After this many decisions, a snapshot replaces the journal.
const DECISIONS_PER_JOURNAL: u64 = 4;

/// One validator of a protocol on lanes.
pub(crate) struct Engine<O> {
    ordering: O,
    lanes: Lanes,
    committer: Committer,
    services: Services,
    /// The journal from before a restart. The start event consumes it.
    restored: Vec<Entry>,
    filling: Filling,
    /// The last of this validator's slots that it has reported as included.
    included: u64,
    /// When to ask peers for help, unless a decision comes first.
    stall_at: Time,
    /// When to announce that this validator's lane is stuck, unless one of its slots is ordered
    /// first.
    stuck_at: Option<Time>,
    had_work: bool,
    has_stalled: bool,
    /// The height at which this validator last asked its peers for help.
    asked_at: Option<u64>,
    /// For each peer, its height and the time when its request for help was last answered.
    answered: Vec<Option<(u64, Time)>>,
    /// For each peer, the last epoch whose messages came too early to be held.
    missed: Vec<u64>,
    /// The validators that the spec makes faulty. Only the results use this.
    byzantine: BTreeSet<usize>,
}

impl<O: Ordering> Protocol for Engine<O> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        let Self {
            lanes,
            committer,
            services,
            ordering,
            ..
        } = self;
        match event {
            Event::Start => {
                ordering.advance_to(
                    &committer.last,
                    &std::mem::take(&mut self.restored),
                    &mut Context {
                        lanes,
                        services,
                        fx,
                    },
                );
                self.stuck_at = lanes.is_waiting().then_some(fx.now);
                self.request_sync(fx);
            }
            Event::Payload(payload) => self.filling.push(payload),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer => {}
            Event::Stored(Key::Log(Item::Batch(batch))) => {
                services.batch_store.on_stored(batch);
                lanes.on_stored(batch, services, fx);
            }
            Event::Stored(Key::Decision(height)) => committer.on_stored(height),
            Event::Stored(_) => services.journal.on_stored(),
            Event::StoredBatches(_) => unreachable!("only a chain takes batches unasked"),
            Event::Loaded(key, record) => self.on_loaded(key, record, fx),
            Event::Computed(task, result) => self.on_computed(task, result, fx),
            Event::Misbehave(kinds) => ordering.misbehave(&kinds),
        }
        self.check_timers(fx);
        let mut wake_at = self.advance(fx);
        while let Some(message) = self.services.loopback.pop_front() {
            self.on_message(self.services.me, message, fx);
            wake_at = self.advance(fx);
        }
        let deadlines = [
            wake_at,
            self.stuck_at,
            self.ordering.deadline(fx.now),
            self.services.batch_store.deadline(),
            self.lanes.worker.deadline(),
        ];
        fx.wake_by(
            deadlines
                .into_iter()
                .flatten()
                .fold(self.stall_at, Time::min),
        );
    }

    fn has_room(&self) -> bool {
        self.filling.has_room
    }
}

impl<O: Ordering> Engine<O> {
    pub fn new(ordering: O, setup: &Setup, registers: &[Record]) -> Self {
        let pages = registers.iter().filter_map(Record::get::<JournalPage>);
        let restored: Vec<_> = pages
            .flat_map(|page| page.entries.iter().cloned())
            .collect();
        let last = restored.iter().rev().find_map(|entry| match entry {
            Entry::Committed(last) => Some(last.clone()),
            _ => None,
        });
        let services = Services::new(setup);
        let size = setup.committee.size();
        let last = last.unwrap_or_else(|| Arc::new(Decision::genesis(size)));
        Self {
            lanes: Lanes::new(setup, ordering.mode(), &last, &restored),
            committer: Committer::new(services.quorums.clone(), ordering.mode(), last),
            ordering,
            services,
            restored,
            filling: Filling::new(setup),
            included: 0,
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

    fn on_message(&mut self, from: usize, message: crate::core::Message, fx: &mut Effects) {
        let Self {
            lanes,
            committer,
            services,
            ordering,
            ..
        } = self;
        services.batch_store.on_heard(from);
        if let crate::core::Message::Batch(batch) = message {
            return lanes.on_batch(from, batch, services, fx);
        }
        if let crate::core::Message::Ack(Ack::Received(batch)) = message {
            return lanes.worker.on_ack(from, &batch);
        }
        let Some(message) = message.into_shared::<Message>() else {
            return;
        };
        let received = Received { from, message };
        match &*received.message {
            Message::Share {
                statement,
                signature,
            } if statement.kind == Kind::Slot => {
                lanes.on_vote(from, *statement, signature.clone(), services, fx);
            }
            Message::Share { .. }
            | Message::AskCoins(_)
            | Message::Block(_)
            | Message::AskBlock(_)
            | Message::RelayedBlock(_) => ordering.on_message(
                received,
                &mut Context {
                    lanes,
                    services,
                    fx,
                },
            ),
            Message::Step { epoch, .. } => {
                if *epoch > committer.last.height + 2 {
                    self.missed[from] = *epoch;
                }
                committer.on_reached(from, epoch.saturating_sub(1), fx);
                ordering.on_message(
                    received,
                    &mut Context {
                        lanes,
                        services,
                        fx,
                    },
                );
            }
            Message::Header { slot, vertex } => lanes.on_header(from, *slot, vertex),
            Message::Certified { .. } => lanes.on_certified(&received, services, fx),
            Message::Echo(batch) => lanes.on_echo(from, batch, services, fx),
            Message::Ready(batch) => lanes.on_ready(from, batch, services, fx),
            Message::Shard { .. } => lanes.on_shard(from, &received.message, services, fx),
            Message::Stuck(open) => lanes.on_stuck(from, *open, services, fx),
            Message::MissingSlot => lanes.on_missing_slot(from),
            Message::Ask { author, slot } if lanes.is_forgotten(*author, *slot) => {
                services.send_now(
                    Audience::One(from),
                    Message::Reached(committer.last.height),
                    fx,
                );
            }
            Message::Ask { author, slot } => {
                lanes.repeat(*author, *slot, Audience::One(from), services)
            }
            Message::Pull(batch) => services.batch_store.on_pull(from, *batch, fx),
            Message::NotFound { batch, is_ordered } => {
                // A faulty author's block may name a batch that no decision will ever hold.
                let is_pruned = *is_ordered && committer.awaits(batch);
                if services
                    .batch_store
                    .on_not_found(from, *batch, is_pruned, fx)
                {
                    committer.skip_ahead(fx);
                }
            }
            Message::Stalled { height, settled } => self.on_stalled(from, *height, settled, fx),
            Message::Reached(height) => committer.on_reached(from, *height, fx),
            Message::AskDecision(height) => committer.offer(from, *height, fx),
            Message::Decision(decision) => committer.on_decision(from, decision),
            Message::Pruned(height) => committer.on_pruned(from, *height, fx),
        }
    }

    fn on_loaded(&mut self, key: Key, record: Option<Record>, fx: &mut Effects) {
        let Self {
            lanes,
            committer,
            services,
            ..
        } = self;
        match (key, &record) {
            (Key::Decision(height), _) => {
                let found = record.as_ref().and_then(Record::shared::<Decision>);
                committer.on_loaded(height, found.as_ref(), fx);
            }
            (Key::Log(Item::Batch(batch)), Some(Record::Batch(found))) => {
                lanes.recover_own(found);
                services
                    .batch_store
                    .on_loaded(batch, Some(found), false, fx);
                lanes.on_stored(batch, services, fx);
            }
            (Key::Log(Item::Batch(batch)), _) => {
                let ordered = &committer.last.ordered;
                let is_ordered = services.batch_store.was_ordered(&batch, ordered);
                services.batch_store.on_loaded(batch, None, is_ordered, fx);
            }
            _ => {}
        }
    }

    fn on_computed(&mut self, task: TaskId, result: TaskResult, fx: &mut Effects) {
        let Self {
            lanes,
            services,
            ordering,
            ..
        } = self;
        if let Some(Formed {
            statements,
            certificate,
        }) = services.collector.on_computed(task, &result, fx)
        {
            let Some(&statement) = statements.first() else {
                return;
            };
            services.collector.retain(|other| *other != statement);
            services.verifier.trust((statement, certificate.clone()));
            if statement.kind != Kind::Coin {
                fx.observe(Observation::Certified {
                    bytes: certificate.0.len(),
                });
            }
            return match statement.kind {
                Kind::Slot => lanes.on_formed(statement, certificate, services, fx),
                _ => ordering.on_formed(
                    statement,
                    certificate,
                    &mut Context {
                        lanes,
                        services,
                        fx,
                    },
                ),
            };
        }
        match &result {
            TaskResult::Signed(signature) => services.on_signed(task, signature.clone(), fx),
            TaskResult::Encoded(coded) => lanes.on_encoded(task, coded),
            TaskResult::Decoded(payload) => lanes.on_decoded(task, payload, services, fx),
            TaskResult::Verified(is_valid) => {
                for received in services.verifier.on_verified(task, *is_valid) {
                    match &*received.message {
                        Message::Certified { .. } => lanes.on_certified(&received, services, fx),
                        _ => ordering.on_verified(
                            received,
                            &mut Context {
                                lanes,
                                services,
                                fx,
                            },
                        ),
                    }
                }
            }
            TaskResult::Assembled(_) => {}
        }
        ordering.on_computed(
            task,
            result,
            &mut Context {
                lanes,
                services,
                fx,
            },
        );
    }

    /// Takes every step that has become possible, and says when the next slot is due.
    fn advance(&mut self, fx: &mut Effects) -> Option<Time> {
        loop {
            let Self {
                lanes,
                committer,
                services,
                ordering,
                ..
            } = self;
            let newly_settled = std::mem::take(&mut lanes.newly_settled);
            if newly_settled.contains(&services.me) {
                let own = &lanes.by_author[services.me];
                lanes.observe_included(self.included.max(own.ordered) + 1..=own.highest, fx);
                self.included = own.highest;
            }
            let mut context = Context {
                lanes,
                services,
                fx,
            };
            ordering.poll(&mut context);
            if !newly_settled.is_empty() {
                ordering.on_settled(&newly_settled, &mut context);
            }
            while let Some(offer) = context.lanes.next_offer(context.services) {
                let vertex = offer.content.vertex();
                let is_allowed =
                    ordering.may_endorse(offer.author, offer.slot, vertex, &mut context);
                context.lanes.answer(offer, is_allowed, context.services);
            }
            if committer.is_open()
                && let Some(decision) = ordering.decide(&committer.last, &mut context)
            {
                committer.decide(Arc::new(decision), false, &mut services.batch_store, fx);
            }
            match committer.commit(&mut services.batch_store, fx) {
                Some(has_caught_up) => self.on_committed(has_caught_up, fx),
                None if lanes.newly_settled.is_empty() => break,
                None => {}
            }
        }
        let mut context = Context {
            lanes: &mut self.lanes,
            services: &mut self.services,
            fx,
        };
        let slot_due = self.filling.fill(&mut self.ordering, &mut context);
        if self.lanes.open_slot().is_some() {
            self.stuck_at.get_or_insert(fx.now + self.services.timeout);
        }
        self.lanes.send_open_slot(&mut self.services, fx);
        self.services.batch_store.tick(fx);
        self.services.flush(fx);
        slot_due
    }

    fn on_committed(&mut self, has_caught_up: bool, fx: &mut Effects) {
        let Self {
            lanes,
            services,
            ordering,
            ..
        } = self;
        let last = self.committer.last.clone();
        let own_before = lanes.by_author[services.me].ordered;
        lanes.advance_to(&last);
        services.journal.write(Entry::Committed(last.clone()));
        let open = lanes.open_slot();
        services
            .collector
            .retain(|it| it.kind != Kind::Slot || Some(it.round) == open);
        services.verifier.retain(|it| {
            it.kind != Kind::Slot
                || last
                    .ordered
                    .get(it.detail as usize)
                    .is_some_and(|slot| it.round > *slot)
        });
        ordering.advance_to(
            &last,
            &[],
            &mut Context {
                lanes,
                services,
                fx,
            },
        );
        if last.height.is_multiple_of(DECISIONS_PER_JOURNAL) {
            let first = std::iter::once(Entry::Committed(last.clone()));
            services.journal.start_over(
                first
                    .chain(lanes.snapshot())
                    .chain(ordering.snapshot())
                    .collect(),
            );
        }
        if last.ordered[services.me] > own_before {
            self.stuck_at = lanes.is_waiting().then_some(fx.now + services.timeout);
        }
        self.stall_at = fx.now + services.timeout;
        let slots_of = |author: usize| (last.ordered[author] - last.before[author]) as usize;
        let slots = (0..last.ordered.len()).map(slots_of).sum();
        let faulty: usize = self.byzantine.iter().copied().map(slots_of).sum();
        fx.observe(Observation::Ordered {
            slots,
            correct: slots - faulty,
        });
        fx.observe(Observation::EnteredRound {
            round: last.height + 1,
            after_timeout: std::mem::take(&mut self.has_stalled),
        });
        if has_caught_up {
            self.request_sync(fx)
        } else {
            self.request_missed_epochs(fx)
        }
    }
}
