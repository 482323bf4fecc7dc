//! Dumbo-NG, JUMBO, FIN and FIN-NG. Each orders the lanes by one agreement after another, on a
//! vector that says how far every lane has got.
//!
//! | protocol | a slot is settled by | agreement |
//! |---|---|---|
//! | Dumbo-NG (Gao, Lu, Lu, Tang, Xu and Zhang, 2022) | a certificate | sMVBA |
//! | JUMBO (Cheng, Lu, Lu, Tang, Zhang and Zhang) | a certificate | Dumbo-MVBA |
//! | FIN (Duan, Wang and Zhang, 2023) | erasure-coded broadcast | FIN-MVBA-Q |
//! | FIN-NG (the JUMBO paper) | weak broadcast | FIN-MVBA-Q |
//!
//! # Rules
//!
//! The numbers are this module's own. The JUMBO paper describes FIN-NG in section IV-A, and JUMBO,
//! which keeps Dumbo-NG's two processes, in section VI-A. A lane counts with its author's stake.
//!
//! 1. **Broadcast.** Each validator fills its own lane, slot after slot, without waiting for the
//!    order. An epoch of FIN takes at most one slot from a lane.
//! 2. **Propose.** Once a quorum of lanes has moved beyond the last decision, a validator gives its
//!    vector to the epoch's agreement.
//! 3. **Validate.** A vector must advance a quorum of lanes. Dumbo-NG and JUMBO prove each advance
//!    with a certificate. In FIN and FIN-NG, a validator waits until it has settled those slots
//!    itself.
//! 4. **Order.** The decided vector orders every slot between the last decision and its own.
//!    Whoever lacks one fetches it.
//! 5. **Fairness** (JUMBO's "speed limit"). No lane may advance more than 1/β times as far as a
//!    quorum of lanes does. Validators sign no slot beyond that, and refuse a vector that goes
//!    beyond it.
//!
//! # Deviations from the papers
//!
//! - A vector has certificates only for the lanes that advance, and no lane advances further than
//!   its window.
//! - FIN keeps a batch that an epoch passed over, and does not broadcast it again.
//! - FIN agrees by the JUMBO paper's FIN-MVBA-Q, in place of its own MVBA.

mod epoch;
mod minimal_inputs;

use epoch::{Epoch, MessageFilter};
use quorumbench_crypto::Certificate;
use quorumbench_spec::FaultKind;

use super::{
    agreement::{Agreement, DirectMvba, DumboMvba, FinMvba, Input, Predicate, Vector},
    committer::Decision,
    dag::Vertex,
    journal::Entry,
    lanes::{Content, Lanes, Mode},
    messages::Audience,
    ordering::{Context, Opening, Ordering},
    services::Services,
    verifier::Received,
};
use crate::{
    core::{BatchRef, Kind, Setup, Statement, TaskId, TaskResult, Time},
    parts::counting::Quorums,
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Variant {
    DumboNg,
    Jumbo,
    Fin,
    FinNg,
}

pub(crate) struct Epochs {
    variant: Variant,
    quorums: Quorums,
    fairness: f64,
    /// The epoch before, which slower peers may still need this validator for, and then the current
    /// one.
    live: Vec<Epoch>,
    /// Messages for the next epoch.
    early: Vec<Received>,
    early_filter: MessageFilter,
    /// How many slots beyond its last ordered one a lane gets endorsed.
    speed_limit: u64,
    /// Whether a slot may have been settled since `decide` last found one missing.
    has_changed: bool,
    /// Whether the fault `minimal-inputs` is active.
    is_minimal: bool,
}

impl Epochs {
    pub fn new(variant: Variant, setup: &Setup) -> Self {
        let quorums = Quorums::of(&setup.committee);
        let fairness = setup.spec.protocol.fairness.unwrap_or(0.0);

        Self {
            variant,
            fairness,
            live: Vec::new(),
            early: Vec::new(),
            early_filter: MessageFilter::new(quorums.size),
            speed_limit: 1,
            has_changed: true,
            is_minimal: false,
            quorums,
        }
    }

    fn start(
        &self,
        number: u64,
        ordered: Vec<u64>,
        journal: &[Entry],
        context: &mut Context,
    ) -> Epoch {
        let max_advance = if self.variant == Variant::Fin {
            1
        } else {
            self.mode().window()
        };
        let predicate = Predicate {
            quorums: self.quorums.clone(),
            ordered,
            max_advance,
            fairness: self.fairness,
        };
        let me = context.services.me;
        let machine: Box<dyn Agreement> = match self.variant {
            Variant::DumboNg => Box::new(DirectMvba::new(me, number, predicate.clone())),
            Variant::Jumbo => Box::new(DumboMvba::new(me, number, predicate.clone())),
            Variant::Fin | Variant::FinNg => Box::new(FinMvba::new(predicate.clone())),
        };
        Epoch::new(number, predicate, machine, journal, context)
    }

    fn epoch(&mut self, number: u64) -> Option<&mut Epoch> {
        self.live.iter_mut().find(|epoch| epoch.number == number)
    }

    /// How far each lane can be shown to have got, up to `limit` slots.
    fn advances(&self, lanes: &Lanes, limit: u64) -> Vec<u64> {
        let reach = lanes.by_author.iter().map(|lane| match self.mode() {
            Mode::Certified => lane
                .certified_up_to(lane.ordered + limit)
                .unwrap_or(0)
                .saturating_sub(lane.ordered),
            _ => (lane.settled - lane.ordered).min(limit),
        });
        reach.collect()
    }

    /// Rule 2 (propose): this validator's vector, with the fastest lanes trimmed until it is valid.
    /// `None` until a quorum of lanes has advanced.
    fn input(&self, predicate: &Predicate, lanes: &Lanes) -> Option<Vector> {
        let limit = if self.is_minimal {
            minimal_inputs::SLOTS
        } else {
            predicate.max_advance
        };
        let mut advances = self.advances(lanes, limit);
        while !predicate.allows(&advances) {
            let limit = predicate.limit(&advances);
            if limit == 0 {
                return None;
            }
            advances = self.advances(lanes, limit);
        }
        if self.is_minimal {
            minimal_inputs::shrink(&mut advances, &self.quorums);
        }
        let tips = lanes
            .by_author
            .iter()
            .zip(&advances)
            .filter(|(_, advance)| **advance > 0)
            .filter_map(|(lane, advance)| {
                let record = lane.record(lane.ordered + advance)?;
                Some((
                    record.settled.as_ref()?.batch()?,
                    record.certificate.clone()?,
                ))
            });
        let (tips, certificates) = tips.unzip();
        Some(Vector {
            advances,
            tips,
            certificates,
        })
    }

    /// Updates the limit of rule 5 (fairness), and carries out rule 2 (propose) when it can.
    fn on_progress(&mut self, context: &mut Context) {
        let Some(current) = self.live.last() else {
            return;
        };
        if self.fairness > 0.0 {
            let ahead = context
                .lanes
                .by_author
                .iter()
                .map(|lane| lane.highest - lane.ordered);
            self.speed_limit = current.predicate.limit(&Vec::from_iter(ahead)).max(1);
        }
        let is_due = !current.has_proposed && current.decision.is_none();
        if is_due
            && let Some(input) = self.input(&current.predicate, context.lanes)
            && let Some(current) = self.live.last_mut()
        {
            let me = context.services.me;
            let ordered = current.predicate.ordered[me];
            let proposed = ordered + 1..=ordered + input.advances[me];
            context.lanes.observe_included(proposed, context.fx);
            current.on_input(Input::Propose(input.into()), context);
        }
        self.has_changed = true;
    }
}

impl Ordering for Epochs {
    /// Rule 1 (broadcast): how each protocol settles a slot.
    fn mode(&self) -> Mode {
        match self.variant {
            Variant::DumboNg | Variant::Jumbo => Mode::Certified,
            Variant::Fin => Mode::Coded,
            Variant::FinNg => Mode::Weak,
        }
    }

    /// Starts the next epoch, and drops the one before `last`.
    fn advance_to(&mut self, last: &Decision, journal: &[Entry], context: &mut Context) {
        let is_needed =
            |statement: &Statement| statement.kind == Kind::Slot || statement.round >= last.height;
        context.services.collector.retain(is_needed);
        context.services.verifier.retain(is_needed);
        self.live.retain(|epoch| epoch.number == last.height);
        if self.live.is_empty() && last.height > 0 {
            self.live
                .push(self.start(last.height, last.before.clone(), journal, context));
        }
        self.live
            .push(self.start(last.height + 1, last.ordered.clone(), journal, context));
        let early = std::mem::take(&mut self.early);
        self.early_filter = MessageFilter::new(self.quorums.size);
        self.on_settled(&Vec::from_iter(0..self.quorums.size), context);
        for received in early {
            self.on_message(received, context);
        }
    }

    /// Rule 4 (order). `None` until every slot of the decided vector is settled here.
    fn decide(&mut self, last: &Decision, context: &mut Context) -> Option<Decision> {
        let current = self.live.last()?;
        let vector = current.decision.as_ref().filter(|_| self.has_changed)?;
        self.has_changed = false;
        for BatchRef {
            author,
            sequence,
            handle,
        } in current.predicate.tips(vector)
        {
            context.lanes.settle(
                author,
                sequence,
                Content::Batch(handle),
                None,
                context.services,
            );
        }
        let mut batches = Vec::new();
        for (author, (advance, ordered)) in vector.advances.iter().zip(&last.ordered).enumerate() {
            for sequence in ordered + 1..=ordered + advance {
                context.lanes.ask(
                    author,
                    sequence,
                    Audience::All,
                    context.services,
                    context.fx,
                );
                let content = context.lanes.by_author[author].content(sequence);
                batches.push(content.and_then(Content::batch).map(|handle| BatchRef {
                    author,
                    sequence,
                    handle,
                }));
            }
        }
        let batches = batches.into_iter().collect::<Option<_>>()?;
        let ordered =
            std::iter::zip(&last.ordered, &vector.advances).map(|(slot, advance)| slot + advance);
        Some(last.followed_by(batches, ordered.collect(), Vec::new()))
    }

    fn on_message(&mut self, received: Received, context: &mut Context) {
        let Some((number, _)) = received.message.id() else {
            return;
        };
        if let Some(epoch) = self.epoch(number) {
            if epoch.filter.admit(&received) {
                epoch.consider(received, context);
            }
        } else if self
            .live
            .last()
            .is_some_and(|current| number == current.number + 1)
            && self.early_filter.admit(&received)
        {
            self.early.push(received);
        }
    }

    fn on_verified(&mut self, received: Received, context: &mut Context) {
        if let Some(epoch) = received
            .message
            .id()
            .and_then(|(number, _)| self.epoch(number))
        {
            epoch.consider(received, context);
        }
    }

    fn on_formed(&mut self, statement: Statement, certificate: Certificate, context: &mut Context) {
        if let Some(epoch) = self.epoch(statement.round) {
            epoch.on_formed(statement, certificate, context);
        }
    }

    fn on_computed(&mut self, task: TaskId, result: TaskResult, context: &mut Context) {
        for epoch in &mut self.live {
            epoch.on_computed(task, &result, context);
        }
    }

    fn on_settled(&mut self, authors: &[usize], context: &mut Context) {
        self.on_progress(context);
        for epoch in &mut self.live {
            for author in authors {
                epoch.on_settled(*author, context);
            }
        }
    }

    fn on_stall(&mut self, _: &mut Context) {
        self.has_changed = true;
    }

    /// Rule 5 (fairness).
    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        _: Option<&Vertex>,
        context: &mut Context,
    ) -> bool {
        self.fairness == 0.0 || slot <= context.lanes.by_author[author].ordered + self.speed_limit
    }

    /// Rule 1 (broadcast). An empty slot is needed only to make up the quorum of rule 2.
    fn opening(&mut self, lanes: &Lanes, _: Time) -> Opening {
        Opening::Now {
            is_needed: lanes.has_work && !lanes.is_waiting(),
        }
    }

    fn repeat(&self, peer: usize, height: u64, services: &mut Services) {
        for epoch in self.live.iter().filter(|epoch| epoch.number >= height) {
            epoch.repeat(peer, services);
        }
    }

    fn snapshot(&self) -> Vec<Entry> {
        self.live
            .iter()
            .flat_map(|epoch| {
                epoch
                    .inputs
                    .iter()
                    .map(|input| Entry::Epoch(epoch.number, input.clone()))
            })
            .collect()
    }

    fn misbehave(&mut self, kinds: &[FaultKind]) {
        self.is_minimal = kinds.contains(&FaultKind::MinimalInputs);
    }
}
