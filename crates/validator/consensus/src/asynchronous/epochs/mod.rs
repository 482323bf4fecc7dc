//! Orders lanes by one agreement after another, each on how far every lane has got.
//!
//! | protocol | lanes | agreement |
//! |---|---|---|
//! | Dumbo-NG (Gao, Lu, Lu, Tang, Xu and Zhang, 2022) | certified | sMVBA |
//! | JUMBO (Cheng, Lu, Lu, Tang, Zhang and Zhang) | certified, with the fairness limit | Dumbo-MVBA |
//! | FIN (Duan, Wang and Zhang, 2023) | erasure-coded, a slot for each epoch | FIN-MVBA-Q |
//! | FIN-NG (the JUMBO paper) | weak | FIN-MVBA-Q |
//!
//! Deviations from the papers:
//! - A vector has certificates only for the lanes that advance.
//! - FIN keeps a batch that an epoch passed over, and does not broadcast it again.

mod epoch;

use epoch::{Door, Epoch};
use quorumbench_crypto::Certificate;
use quorumbench_spec::FaultKind;

use super::{
    agreement::{Agreement, DirectMvba, DumboMvba, FinMvba, Input, Predicate, Vector},
    core::Core,
    counting::Quorums,
    journal::Entry,
    lanes::{Content, Lanes, Mode},
    ledger::Decision,
    messages::Audience,
    ordering::{Opening, Ordering, Parts},
    tusk::Vertex,
    verifier::Letter,
};
use crate::{BatchRef, Kind, Outcome, Setup, Statement, TaskId, byzantine::minimal_inputs};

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
    /// The epoch before, which slower peers may still need this validator for, and then the current one.
    live: Vec<Epoch>,
    /// What has come for the next.
    early: (Door, Vec<Letter>),
    /// How many slots beyond its last ordered one a lane gets endorsed.
    speed_limit: u64,
    /// Whether there is any point in looking for the decision's batches again.
    has_news: bool,
    is_minimal: bool,
}

impl Epochs {
    pub fn new(variant: Variant, setup: &Setup) -> Self {
        let quorums = Quorums::of(&setup.committee);
        let fairness = setup.spec.protocol.fairness.unwrap_or(0.0);
        let early = (Door::new(quorums.size), Vec::new());
        Self {
            variant,
            quorums,
            fairness,
            live: Vec::new(),
            early,
            speed_limit: 1,
            has_news: true,
            is_minimal: false,
        }
    }

    fn start(&self, number: u64, ordered: Vec<u64>, journal: &[Entry], parts: &mut Parts) -> Epoch {
        let max_advance = if self.variant == Variant::Fin {
            1
        } else {
            self.mode().window()
        };
        let predicate = Predicate {
            quorums: self.quorums,
            ordered,
            max_advance,
            fairness: self.fairness,
        };
        let me = parts.core.me;
        let machine: Box<dyn Agreement> = match self.variant {
            Variant::DumboNg => Box::new(DirectMvba::new(me, number, predicate.clone())),
            Variant::Jumbo => Box::new(DumboMvba::new(me, number, predicate.clone())),
            Variant::Fin | Variant::FinNg => Box::new(FinMvba::new(predicate.clone())),
        };
        Epoch::new(number, predicate, machine, journal, parts)
    }

    fn epoch(&mut self, number: u64) -> Option<&mut Epoch> {
        self.live.iter_mut().find(|epoch| epoch.number == number)
    }

    /// How far each lane can be shown to have got, up to `limit` slots.
    fn advances(&self, lanes: &Lanes, limit: u64) -> Vec<u64> {
        let reach = lanes.of.iter().map(|lane| match self.mode() {
            Mode::Certified => lane
                .certified_up_to(lane.ordered + limit)
                .unwrap_or(0)
                .saturating_sub(lane.ordered),
            _ => (lane.settled - lane.ordered).min(limit),
        });
        reach.collect()
    }

    /// This validator's input, with the fastest lanes trimmed until the predicate holds.
    fn input(&self, predicate: &Predicate, lanes: &Lanes) -> Option<Vector> {
        let mut advances = self.advances(
            lanes,
            if self.is_minimal {
                minimal_inputs::SLOTS
            } else {
                predicate.max_advance
            },
        );
        while !predicate.allows(&advances) {
            advances = self.advances(
                lanes,
                Some(predicate.limit(advances)).filter(|limit| *limit > 0)?,
            );
        }
        if self.is_minimal {
            minimal_inputs::shrink(&mut advances, self.quorums.quorum);
        }
        let tips = lanes
            .of
            .iter()
            .zip(&advances)
            .filter(|(_, advance)| **advance > 0)
            .filter_map(|(lane, advance)| {
                let kept = lane.kept(lane.ordered + advance)?;
                Some((kept.settled.as_ref()?.handle, kept.certificate.clone()?))
            });
        let (tips, certificates) = tips.unzip();
        Some(Vector {
            advances,
            tips,
            certificates,
        })
    }

    fn on_progress(&mut self, parts: &mut Parts) {
        let Some(current) = self.live.last() else {
            return;
        };
        if self.fairness > 0.0 {
            let ahead = parts
                .lanes
                .of
                .iter()
                .map(|lane| lane.highest - lane.ordered);
            self.speed_limit = current.predicate.limit(ahead.collect()).max(1);
        }
        let is_due = !current.has_proposed && current.decision.is_none();
        if let Some((input, current)) = is_due
            .then(|| self.input(&current.predicate, parts.lanes))
            .flatten()
            .zip(self.live.last_mut())
        {
            current.give(Input::Propose(input.into()), parts);
        }
        self.has_news = true;
    }
}

impl Ordering for Epochs {
    fn mode(&self) -> Mode {
        match self.variant {
            Variant::DumboNg | Variant::Jumbo => Mode::Certified,
            Variant::Fin => Mode::Coded,
            Variant::FinNg => Mode::Weak,
        }
    }

    fn follow(&mut self, last: &Decision, journal: &[Entry], parts: &mut Parts) {
        let is_needed =
            |statement: &Statement| statement.kind == Kind::Slot || statement.round >= last.height;
        parts.core.collector.retain(is_needed);
        parts.core.verifier.retain(is_needed);
        self.live.retain(|epoch| epoch.number == last.height);
        if self.live.is_empty() && last.height > 0 {
            self.live
                .push(self.start(last.height, last.before(), journal, parts));
        }
        self.live
            .push(self.start(last.height + 1, last.ordered.clone(), journal, parts));
        let (_, early) =
            std::mem::replace(&mut self.early, (Door::new(self.quorums.size), Vec::new()));
        self.on_settled(&Vec::from_iter(0..self.quorums.size), parts);
        early
            .into_iter()
            .for_each(|letter| self.on_message(letter, parts));
    }

    fn decide(&mut self, last: &Decision, parts: &mut Parts) -> Option<Decision> {
        let current = self.live.last()?;
        let vector = current.decision.as_ref().filter(|_| self.has_news)?;
        self.has_news = false;
        for BatchRef {
            author,
            sequence,
            handle,
        } in current.predicate.tips(vector)
        {
            parts.lanes.settle(
                author,
                sequence,
                Content {
                    handle,
                    vertex: None,
                },
                None,
                parts.core,
            );
        }
        let mut batches = Vec::new();
        for (author, (advance, ordered)) in vector.advances.iter().zip(&last.ordered).enumerate() {
            for sequence in ordered + 1..=ordered + advance {
                parts
                    .lanes
                    .ask(author, sequence, Audience::All, parts.core, parts.fx);
                batches.push(parts.lanes.of[author].content(sequence).map(|it| BatchRef {
                    author,
                    sequence,
                    handle: it.handle,
                }));
            }
        }
        Some(last.followed_by(batches.into_iter().collect::<Option<_>>()?, Vec::new()))
    }

    fn on_message(&mut self, letter: Letter, parts: &mut Parts) {
        let Some((number, _)) = letter.1.place() else {
            return;
        };
        if let Some(epoch) = self.epoch(number) {
            epoch
                .door
                .lets_in(&letter)
                .then(|| epoch.consider(letter, parts));
        } else if self
            .live
            .last()
            .is_some_and(|current| number == current.number + 1)
            && self.early.0.lets_in(&letter)
        {
            self.early.1.push(letter);
        }
    }

    fn on_verified(&mut self, letter: Letter, parts: &mut Parts) {
        if let Some(epoch) = letter.1.place().and_then(|(number, _)| self.epoch(number)) {
            epoch.consider(letter, parts);
        }
    }

    fn on_formed(&mut self, statement: Statement, certificate: Certificate, parts: &mut Parts) {
        if let Some(epoch) = self.epoch(statement.round) {
            epoch.on_formed(statement, certificate, parts);
        }
    }

    fn on_computed(&mut self, task: TaskId, outcome: Outcome, parts: &mut Parts) {
        self.live
            .iter_mut()
            .for_each(|epoch| epoch.on_computed(task, &outcome, parts));
    }

    fn on_settled(&mut self, authors: &[usize], parts: &mut Parts) {
        self.on_progress(parts);
        for epoch in &mut self.live {
            authors
                .iter()
                .for_each(|author| epoch.on_settled(*author, parts));
        }
    }

    fn on_stall(&mut self, _: &mut Parts) {
        self.has_news = true;
    }

    fn may_endorse(&self, author: usize, slot: u64, _: Option<&Vertex>, parts: &mut Parts) -> bool {
        self.fairness == 0.0 || slot <= parts.lanes.of[author].ordered + self.speed_limit
    }

    fn opening(&self, lanes: &Lanes) -> Opening {
        Opening::Now {
            is_needed: lanes.has_work && !lanes.is_waiting(),
        }
    }

    fn repeat(&self, peer: usize, height: u64, core: &mut Core) {
        self.live
            .iter()
            .filter(|epoch| epoch.number >= height)
            .for_each(|epoch| epoch.repeat(peer, core));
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
