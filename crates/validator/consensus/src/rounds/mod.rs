//! What leader-based protocols share above the chain: rounds that end with a certificate of votes or of
//! timeouts, the checks on messages, and the stored voting state. A protocol adds its [`Rules`].
//!
//! In all of them:
//! - A block names batches, and a vote waits until they are in the store.
//! - A leader with nothing to commit holds its proposal back for a quarter of the timeout.
//! - A timeout is repeated at every expiry, and carries the TC of the round before, so that any message
//!   brings a validator up to date.

mod admission;
mod core;
pub(crate) mod messages;
mod rules;
mod voter;

pub use messages::Message;
use messages::Tc;
pub(crate) use rules::{Rules, is_two_chain, two_chain};
pub use voter::VotingState;

pub(crate) use self::core::{Core, Proposal};
use crate::{
    Effects, Event, Key, Observation, Outcome, Protocol, Record, Register, Round, Setup, TaskId,
    chain::{BlockRef, Qc},
    collector::Formed,
    inbox::Inbox,
};

pub(crate) struct Replica<R> {
    rules: R,
    core: Core,
    inbox: Inbox,
    /// How many rounds it has entered since it started.
    entered: Round,
}

impl<R: Rules> Protocol for Replica<R> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        let Core {
            chain,
            voter,
            leads,
            ..
        } = &mut self.core;
        match event {
            // Nearly all events are batches that no block waits for.
            Event::Message {
                from,
                message: crate::Message::Batch(batch),
            } => {
                if !chain.on_batch(from, batch, fx) {
                    return;
                }
            }
            Event::Stored(Key::Log(item)) => {
                if !chain.on_stored(item, fx.now) && *leads == [false; 2] {
                    return;
                }
            }
            Event::Start => {
                chain.set_certified(voter.high_qc().block);
                self.core.start_round(fx);
            }
            Event::Payload(payload) => chain.submit(payload, fx),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer | Event::Misbehave(_) => {}
            Event::Stored(Key::Register(Register::Voting)) => voter.on_stored(),
            Event::Loaded(Key::Log(item), record) => chain.on_loaded(item, record, fx),
            Event::Stored(_) | Event::Loaded(..) => {}
            Event::Computed(task, outcome) => self.on_computed(task, outcome, fx),
        }
        self.advance(fx);
    }

    fn has_room(&self) -> bool {
        self.core.chain.has_room()
    }
}

impl<R: Rules> Replica<R> {
    pub fn new(rules: R, setup: &Setup, registers: &[Record]) -> Self {
        Self {
            core: Core::new(setup, rules.term(), registers),
            rules,
            inbox: Inbox::new(setup.committee.size()),
            entered: 0,
        }
    }

    fn on_message(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match message {
            crate::Message::Batch(_)
            | crate::Message::Aside(_)
            | crate::Message::Asynchronous(_) => {}
            crate::Message::Fetch { item, have } => self.core.chain.on_fetch(from, item, have, fx),
            crate::Message::Blocks(blocks) => self.core.chain.on_blocks(from, &blocks, fx),
            crate::Message::Rounds(vote) if matches!(*vote, Message::Vote { .. }) => {
                self.accept(from, &vote, fx)
            }
            crate::Message::Rounds(_) | crate::Message::Pruned { .. } => {
                self.inbox.push(from, message)
            }
        }
    }

    fn on_computed(&mut self, task: TaskId, outcome: Outcome, fx: &mut Effects) {
        if let Some(formed) = self.core.collector.on_computed(task, &outcome, fx) {
            self.on_formed(formed, fx);
        }
        match outcome {
            Outcome::Signed(signature) => self.core.voter.on_signed(task, signature),
            Outcome::Verified(valid) => {
                if let Some((from, message)) = self.inbox.on_verified(task, valid) {
                    self.on_admitted(from, message, fx);
                }
            }
            _ => {}
        }
    }

    fn on_admitted(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match message {
            crate::Message::Rounds(message) => self.accept(from, &message, fx),
            crate::Message::Pruned { item, checkpoint } => {
                self.on_certificates(&checkpoint.proof.qc, None, fx);
                self.core.chain.on_pruned(from, item, checkpoint, fx);
            }
            _ => {}
        }
    }

    /// Acts on a message whose certificates are valid.
    fn accept(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal { block, entry, .. } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx);
                if block.round == self.core.round() {
                    self.core.consider(
                        Proposal {
                            block: block.clone(),
                            after_timeout: entry.tc.is_some(),
                        },
                        fx,
                    );
                } else {
                    self.core
                        .chain
                        .on_blocks(from, std::slice::from_ref(block), fx);
                }
            }
            Message::OptimisticProposal { block, .. } => {
                self.rules.on_optimistic(&mut self.core, block, fx)
            }
            Message::Vote {
                kind,
                block,
                signature,
            } => {
                if R::BROADCASTS_VOTES || self.collector_of(*block) == self.core.me {
                    self.core.collector.add(
                        from,
                        messages::vote(*kind, *block),
                        signature.clone(),
                        fx,
                    );
                }
            }
            Message::Timeout {
                round,
                entry,
                signature,
            } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx);
                self.core.collector.add(
                    from,
                    messages::timeout(*round, entry.qc.block.round),
                    signature.clone(),
                    fx,
                );
            }
            Message::Advance { entry, .. } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx)
            }
        }
    }

    fn collector_of(&self, block: BlockRef) -> usize {
        self.core.leaders.of(block.round.saturating_add(1))
    }

    fn on_formed(
        &mut self,
        Formed {
            statements,
            certificate,
        }: Formed,
        fx: &mut Effects,
    ) {
        let Some(first) = statements.first() else {
            return;
        };
        if let Some(kind) = messages::vote_kind(first) {
            fx.observe(Observation::Certified {
                bytes: certificate.0.len(),
            });
            let qc = Qc {
                kind,
                block: BlockRef {
                    round: first.round,
                    id: first.value,
                },
                certificate,
            };
            self.on_certificates(&qc, None, fx);
            self.try_commit(Some(&qc));
        } else if first.round >= self.core.round() {
            let reported = statements
                .iter()
                .map(|statement| statement.detail)
                .collect();
            let qc = self.core.voter.high_qc().clone();
            let leads_to = self.core.leaders.after_timeout(first.round);
            self.on_certificates(
                &qc,
                Some(&Tc {
                    round: first.round,
                    leads_to,
                    reported,
                    certificate,
                }),
                fx,
            );
            match self.core.leaders.of(self.core.round()) {
                _ if !R::BROADCASTS_VOTES => fx.broadcast(self.core.advance_message()),
                leader if leader != self.core.me => fx.send(leader, self.core.advance_message()),
                _ => {}
            }
        }
    }

    /// A certificate that would have changed nothing when it was screened was not verified.
    fn on_certificates(&mut self, qc: &Qc, tc: Option<&Tc>, fx: &mut Effects) {
        let round = self.core.round();
        if self.wants(qc) {
            if self.core.voter.on_qc(qc) {
                self.core.chain.set_certified(qc.block);
                self.try_commit(None);
            }
            self.rules.on_qc(&mut self.core, qc, round, fx);
        }
        if let Some(tc) = tc.filter(|tc| tc.leads_to > self.core.round()) {
            self.rules.on_tc(&mut self.core, tc, fx);
            self.core.voter.on_tc(tc);
        }
        if self.core.round() > round {
            let after_timeout = self.core.voter.entry().tc.is_some();
            self.entered += 1;
            // A timeout skips the rest of a term, and those rounds must not count.
            let round = if self.rules.term() == 1 {
                self.core.round()
            } else {
                self.entered
            };
            fx.observe(Observation::EnteredRound {
                round,
                after_timeout,
            });
            self.core.start_round(fx);
        }
    }

    fn wants(&self, qc: &Qc) -> bool {
        qc.block.round > self.core.voter.high_qc().block.round
            || self.rules.wants_old_qc(&self.core, qc)
    }

    /// Takes every step that the last event, or the time, has made possible.
    fn advance(&mut self, fx: &mut Effects) {
        while let Some(message) = self.core.voter.release() {
            self.send(message, fx);
        }
        while let Some((from, message)) = self.inbox.pop() {
            self.screen(from, message, fx);
        }
        if self.core.is_overdue(fx.now) {
            self.core.time_out(fx);
        }
        self.core.collector.tick(fx);
        self.try_commit(None);
        self.core.chain.poll(fx);
        self.rules.step(&mut self.core, fx);
        fx.wake_by(self.core.deadline(fx.now));
    }

    fn screen(&mut self, from: usize, message: crate::Message, fx: &mut Effects) {
        match (self.checks(from, &message), &message) {
            (Some(checks), _) if checks.is_empty() => self.on_admitted(from, message, fx),
            (Some(checks), _) => self.inbox.verify(from, message, checks, fx),
            // A late proposal's block needs no signature if a certified block names it.
            (None, crate::Message::Rounds(late)) => {
                match &**late {
                    Message::Proposal { block, .. } | Message::OptimisticProposal { block, .. } => {
                        self.core.chain.poll(fx);
                        self.core
                            .chain
                            .on_blocks(from, std::slice::from_ref(block), fx);
                    }
                    // A leader that stays could otherwise leave one validator behind for good.
                    Message::Timeout { round, .. }
                        if round.saturating_add(2) < self.core.round() =>
                    {
                        fx.send(from, self.core.advance_message());
                    }
                    _ => {}
                }
            }
            (None, _) => {}
        }
    }

    fn send(&mut self, message: Message, fx: &mut Effects) {
        let me = self.core.me;
        match &message {
            Message::Vote { block, .. } if !R::BROADCASTS_VOTES => {
                match self.collector_of(*block) {
                    next if next == me => self.accept(me, &message, fx),
                    next => fx.send(next, message),
                }
            }
            Message::Vote { .. } | Message::Timeout { .. } => {
                self.accept(me, &message, fx);
                fx.broadcast(message);
            }
            _ => fx.broadcast(message),
        }
    }

    /// With the high QC, unless another is given.
    fn try_commit(&mut self, qc: Option<&Qc>) {
        let Core {
            chain,
            voter,
            collector,
            ..
        } = &mut self.core;
        let qc = qc.unwrap_or(voter.high_qc());
        if let Some((block, proof)) = R::commit_rule(chain, qc) {
            chain.decide(block, proof);
            collector.on_decided(block.round);
        }
    }
}
