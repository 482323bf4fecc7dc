//! Jolteon (Gelashvili, Kokoris-Kogias, Sonnino, Spiegelman and Xiang, 2021): two-chain HotStuff
//! with a quadratic view change.
//!
//! Deviations from the paper:
//! - A block names batches, and a vote waits until they are in the store.
//! - A leader with nothing to commit holds its proposal back for a quarter of the timeout.
//! - A timeout carries the TC of the round before, so that any message brings a validator up to date.

mod admission;
pub(crate) mod messages;
mod voter;

use std::time::Duration;

pub use messages::Message;
use messages::{Entry, Tc};
use voter::Voter;
pub use voter::VotingState;

use crate::{
    Effects, Event, Key, Kind, Observation, Outcome, Protocol, Record, Register, Round, Setup, TaskId, Time,
    chain::{Block, BlockRef, Chain, CommitProof, Qc},
    collector::{Collector, Formed},
    inbox::Inbox,
    leaders::Leaders,
};

pub(crate) struct Jolteon {
    me: usize,
    validators: usize,
    timeout: Duration,
    leaders: Leaders,
    chain: Chain,
    collector: Collector,
    inbox: Inbox,
    voter: Voter,
    /// When an idle leader proposes anyway.
    heartbeat_at: Time,
    timeout_at: Time,
    /// The current round's block, until this validator has voted.
    candidate: Option<BlockRef>,
    /// Only a leader's first proposal counts.
    last_proposal_round: Round,
}

impl Protocol for Jolteon {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        match event {
            // Nearly all events are batches that no block waits for.
            Event::Message { from, message: crate::Message::Batch(batch) } => {
                if !self.chain.on_batch(from, batch, fx) {
                    return;
                }
            }
            Event::Stored(Key::Log(item)) => {
                if !self.chain.on_stored(item, fx.now) && !self.is_to_propose() {
                    return;
                }
            }
            Event::Start => {
                self.chain.set_certified(self.voter.high_qc().block);
                self.start_round(fx);
            }
            Event::Payload(payload) => self.chain.submit(payload, fx),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer | Event::Misbehave(_) => {}
            Event::Stored(Key::Register(Register::Voting)) => self.voter.on_stored(),
            Event::Loaded(Key::Log(item), record) => self.chain.on_loaded(item, record, fx),
            Event::Stored(Key::Register(_)) | Event::Loaded(Key::Register(_), _) => {}
            Event::Computed(task, outcome) => self.on_computed(task, outcome, fx),
        }
        self.advance(fx);
    }

    fn has_room(&self) -> bool {
        self.chain.has_room()
    }
}

impl Jolteon {
    pub fn new(setup: Setup, registers: &[Record]) -> Self {
        let state = registers.iter().find_map(|record| match record {
            Record::Jolteon(state) => Some(state.clone()),
            _ => None,
        });
        let leaders = Leaders::new(&setup.committee);
        Self {
            me: setup.me,
            validators: setup.committee.size(),
            timeout: setup.spec.protocol.timeout.0,
            chain: Chain::new(&setup, leaders.clone(), registers),
            leaders,
            collector: Collector::new(&setup),
            inbox: Inbox::new(setup.committee.size()),
            voter: Voter::new(state.unwrap_or_default()),
            heartbeat_at: Time::ZERO,
            timeout_at: Time::ZERO,
            candidate: None,
            last_proposal_round: 0,
        }
    }

    fn on_message(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match message {
            crate::Message::Batch(_) | crate::Message::Aside(_) => {}
            crate::Message::Fetch { item, have } => self.chain.on_fetch(from, item, have, fx),
            crate::Message::Blocks(blocks) => self.chain.on_blocks(from, &blocks, fx),
            crate::Message::Jolteon(vote) if matches!(*vote, Message::Vote { .. }) => self.accept(from, &vote, fx),
            crate::Message::Jolteon(_) | crate::Message::Pruned { .. } => self.inbox.push(from, message),
        }
    }

    fn on_computed(&mut self, task: TaskId, outcome: Outcome, fx: &mut Effects) {
        if let Some(formed) = self.collector.on_computed(task, &outcome, fx) {
            self.on_formed(formed, fx);
        }
        match outcome {
            Outcome::Signed(signature) => self.voter.on_signed(task, signature),
            Outcome::Verified(valid) => {
                if let Some((from, message)) = self.inbox.on_verified(task, valid) {
                    self.on_admitted(from, message, fx);
                }
            }
            Outcome::Assembled(_) => {}
        }
    }

    fn on_admitted(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match message {
            crate::Message::Jolteon(message) => self.accept(from, &message, fx),
            crate::Message::Pruned { item, checkpoint } => {
                self.on_certificates(&checkpoint.proof.qc, None, fx);
                self.chain.on_pruned(from, item, checkpoint, fx);
            }
            _ => {}
        }
    }

    /// Acts on a message whose certificates are valid.
    fn accept(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal { block, entry, .. } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx);
                if block.round == self.voter.round() {
                    self.consider(block, fx);
                } else {
                    self.chain.on_blocks(from, std::slice::from_ref(block), fx);
                }
            }
            Message::Vote { block, signature } => {
                if self.leaders.of(block.round.saturating_add(1)) == self.me {
                    self.collector.add(from, messages::vote(*block), signature.clone(), fx);
                }
            }
            Message::Timeout { round, entry, signature } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx);
                self.collector.add(from, messages::timeout(*round, entry.qc.block.round), signature.clone(), fx);
            }
            Message::Advance { entry, .. } => self.on_certificates(&entry.qc, entry.tc.as_ref(), fx),
        }
    }

    fn on_formed(&mut self, Formed { statements, certificate }: Formed, fx: &mut Effects) {
        let Some(first) = statements.first() else {
            return;
        };
        if first.kind == Kind::Vote {
            fx.observe(Observation::Certified { bytes: certificate.0.len() });
            let qc = Qc { block: BlockRef { round: first.round, id: first.value }, certificate };
            self.on_certificates(&qc, None, fx);
        } else if first.round >= self.voter.round() {
            let reported = statements.iter().map(|statement| statement.detail).collect();
            let Entry { qc, .. } = self.voter.entry().clone();
            self.on_certificates(&qc, Some(&Tc { round: first.round, reported, certificate }), fx);
            fx.broadcast(Message::Advance { round: self.voter.round(), entry: self.voter.entry().clone() });
        }
    }

    fn on_certificates(&mut self, qc: &Qc, tc: Option<&Tc>, fx: &mut Effects) {
        let (round, certified) = (self.voter.round(), self.voter.high_qc().block);
        self.voter.on_qc(qc);
        if let Some(tc) = tc {
            self.voter.on_tc(tc);
        }
        if self.voter.high_qc().block != certified {
            self.chain.set_certified(qc.block);
            self.try_commit();
        }
        if self.voter.round() > round {
            let after_timeout = self.voter.entry().tc.is_some();
            fx.observe(Observation::EnteredRound { round: self.voter.round(), after_timeout });
            self.start_round(fx);
        }
    }

    fn start_round(&mut self, fx: &mut Effects) {
        self.timeout_at = fx.now + self.timeout;
        self.heartbeat_at = fx.now + self.timeout / 4;
        self.candidate = None;
        self.chain.set_proposed(None, fx);
        self.collector.enter(self.voter.round(), fx);
    }

    fn consider(&mut self, block: &Block, fx: &mut Effects) {
        self.last_proposal_round = block.round;
        self.candidate = Some(block.reference());
        self.chain.set_proposed(Some(block), fx);
    }

    /// Takes every step that the last event, or the time, has made possible.
    fn advance(&mut self, fx: &mut Effects) {
        while let Some(message) = self.voter.release() {
            self.send(message, fx);
        }
        while let Some((from, message)) = self.inbox.pop() {
            self.screen(from, message, fx);
        }
        if fx.now >= self.timeout_at {
            self.timeout_at = fx.now + self.timeout;
            self.voter.time_out(fx);
        }
        self.collector.tick(fx);
        self.try_commit();
        self.chain.poll(fx);
        self.try_propose(fx);
        self.try_vote(fx);
        let heartbeat = Some(self.heartbeat_at).filter(|at| *at > fx.now && self.is_to_propose());
        let deadlines = [heartbeat, self.collector.deadline(fx.now), self.chain.deadline()];
        fx.wake_by(deadlines.into_iter().flatten().fold(self.timeout_at, Time::min));
    }

    fn screen(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match (self.checks(from, &message), &message) {
            (Some(checks), _) if checks.is_empty() => self.on_admitted(from, message, fx),
            (Some(checks), _) => self.inbox.verify(from, message, checks, fx),
            // A late proposal's block needs no signature if a certified block names it.
            (None, crate::Message::Jolteon(late)) => {
                if let Message::Proposal { block, .. } = &**late {
                    self.chain.poll(fx);
                    self.chain.on_blocks(from, std::slice::from_ref(block), fx);
                }
            }
            (None, _) => {}
        }
    }

    fn send(&mut self, message: Message, fx: &mut Effects) {
        match &message {
            Message::Vote { block, .. } => match self.leaders.of(block.round + 1) {
                next if next == self.me => self.accept(self.me, &message, fx),
                next => fx.send(next, message),
            },
            Message::Timeout { .. } => {
                self.accept(self.me, &message, fx);
                fx.broadcast(message);
            }
            Message::Proposal { .. } | Message::Advance { .. } => fx.broadcast(message),
        }
    }

    /// The commit rule: a certified block commits its parent if their rounds are consecutive.
    fn try_commit(&mut self) {
        let qc = self.voter.high_qc();
        if let Some(child) = self.chain.block(qc.block)
            && child.round == child.parent.round + 1
            && !self.chain.is_decided(child.parent)
        {
            let (block, proof) = (child.parent, CommitProof { descendants: vec![child.clone()], qc: qc.clone() });
            self.chain.decide(block, proof);
        }
    }

    fn is_to_propose(&self) -> bool {
        self.voter.may_propose() && self.leaders.of(self.voter.round()) == self.me
    }

    /// The leader extends its high QC.
    fn try_propose(&mut self, fx: &mut Effects) {
        if !self.is_to_propose() {
            return;
        }
        let may_wait = fx.now < self.heartbeat_at && self.voter.entry().tc.is_none();
        if let Some(block) = self.chain.build(self.voter.round(), self.voter.high_qc().block, may_wait, fx.now) {
            self.voter.propose(block.clone(), fx);
            self.consider(&block, fx);
            self.chain.poll(fx);
        }
    }

    /// The candidate passed [`Entry::justifies`] on its way in.
    fn try_vote(&mut self, fx: &mut Effects) {
        if let Some(block) = self.candidate.take_if(|block| self.voter.may_vote() && self.chain.is_available(*block)) {
            self.voter.vote(block, fx);
        }
    }
}
