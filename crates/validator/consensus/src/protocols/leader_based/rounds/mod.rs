//! What leader-based protocols share above the chain: rounds that end with a certificate of votes
//! (QC) or of timeouts (TC), the checks on messages, and the stored voting state. A protocol adds
//! its [`Rules`]. The rule numbers here are those of [`super::jolteon`], unless they name another
//! protocol.
//!
//! # Deviations from the papers
//!
//! - A block names batches by digest, and a vote waits until they are in the store.
//! - A leader with nothing to commit holds its proposal back for a quarter of the timeout.
//! - A timeout is repeated at every expiry, and carries the TC of the round before, so that any
//!   message brings a validator up to date.

mod admission;
pub(crate) mod messages;
mod rules;
mod state;
mod voter;

pub use messages::Message;
use messages::Tc;
pub(crate) use rules::{Rules, is_two_chain, two_chain};
pub use voter::VotingState;

pub(crate) use self::state::{Proposal, State};
use crate::{
    core::{
        BlockRef, Effects, Event, Key, Observation, Protocol, Record, Register, Round, Setup,
        TaskId, TaskResult,
    },
    parts::{collector::Formed, inbox::Inbox},
    protocols::leader_based::chain::{Blocks, Fetch, Pruned, Qc},
};

/// One validator of a leader-based protocol.
pub(crate) struct Replica<R> {
    rules: R,
    state: State,
    inbox: Inbox,
    /// How many rounds this validator has entered since it started.
    entered: Round,
}

impl<R: Rules> Protocol for Replica<R> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        let State {
            chain,
            voter,
            leads_this_round,
            leads_next_round,
            ..
        } = &mut self.state;
        match event {
            // Nearly all events are batches that no block waits for.
            Event::Message {
                from,
                message: crate::core::Message::Batch(batch),
            } => {
                if !chain.on_batch(from, batch, fx) {
                    return;
                }
            }
            Event::Stored(Key::Log(item)) => {
                let was_awaited = chain.on_stored(item, fx.now);
                // A leader may want to propose any batch.
                if !was_awaited && !*leads_this_round && !*leads_next_round {
                    return;
                }
            }
            Event::Start => {
                chain.set_certified(voter.high_qc().block);
                self.state.start_round(fx);
            }
            Event::Payload(payload) => chain.submit(payload, fx),
            Event::Message { from, message } => self.on_message(from, message, fx),
            Event::Timer | Event::Misbehave(_) => {}
            Event::Stored(Key::Register(Register::Voting)) => voter.on_stored(),
            Event::Loaded(Key::Log(item), record) => chain.on_loaded(item, record, fx),
            Event::Stored(_) | Event::Loaded(..) => {}
            Event::Computed(task, result) => self.on_computed(task, result, fx),
        }
        self.advance(fx);
    }

    fn has_room(&self) -> bool {
        self.state.chain.has_room()
    }
}

impl<R: Rules> Replica<R> {
    pub fn new(rules: R, setup: &Setup, registers: &[Record]) -> Self {
        Self {
            state: State::new(setup, rules.term(), registers),
            rules,
            inbox: Inbox::new(setup.committee.size()),
            entered: 0,
        }
    }

    fn on_message(&mut self, from: usize, message: crate::core::Message, fx: &mut Effects) {
        match message.get::<Message>() {
            // The collector verifies votes, so they need not wait in the inbox.
            Some(vote @ Message::Vote { .. }) => self.accept(from, vote, fx),
            Some(_) => self.inbox.push(from, message),
            None => self.on_chain_message(from, message, fx),
        }
    }

    fn on_chain_message(&mut self, from: usize, message: crate::core::Message, fx: &mut Effects) {
        if let Some(&Fetch { item, have }) = message.get::<Fetch>() {
            self.state.chain.on_fetch(from, item, have, fx);
        } else if let Some(Blocks(blocks)) = message.get::<Blocks>() {
            self.state.chain.on_blocks(from, blocks, fx);
        } else if message.get::<Pruned>().is_some() {
            self.inbox.push(from, message);
        }
    }

    fn on_computed(&mut self, task: TaskId, result: TaskResult, fx: &mut Effects) {
        if let Some(formed) = self.state.collector.on_computed(task, &result, fx) {
            self.on_formed(formed, fx);
        }
        match result {
            TaskResult::Signed(signature) => self.state.voter.on_signed(task, signature),
            TaskResult::Verified(valid) => {
                if let Some((from, message)) = self.inbox.on_verified(task, valid) {
                    self.on_admitted(from, message, fx);
                }
            }
            _ => {}
        }
    }

    /// Acts on a message that has passed its checks.
    fn on_admitted(&mut self, from: usize, message: crate::core::Message, fx: &mut Effects) {
        if let Some(message) = message.get::<Message>() {
            self.accept(from, message, fx);
        } else if let Some(Pruned { item, checkpoint }) = message.get::<Pruned>() {
            self.on_certificates(&checkpoint.proof.qc, None, fx);
            self.state
                .chain
                .on_pruned(from, *item, checkpoint.clone(), fx);
        }
    }

    /// Acts on a message whose certificates are valid. Votes and timeouts go to the collector.
    fn accept(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal { block, entry, .. } => {
                self.on_certificates(&entry.qc, entry.tc.as_ref(), fx);
                if block.round == self.state.round() {
                    self.state.set_proposal(
                        Proposal {
                            block: block.clone(),
                            after_timeout: entry.tc.is_some(),
                        },
                        fx,
                    );
                } else {
                    self.state
                        .chain
                        .on_blocks(from, std::slice::from_ref(block), fx);
                }
            }
            Message::OptimisticProposal { block, .. } => {
                self.rules.on_optimistic(&mut self.state, block, fx)
            }
            Message::Vote {
                kind,
                block,
                signature,
            } => {
                if R::BROADCASTS_VOTES || self.collector_of(*block) == self.state.me {
                    self.state.collector.add(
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
                self.state.collector.add(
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

    /// Rule 3 (vote): the next leader collects the votes.
    fn collector_of(&self, block: BlockRef) -> usize {
        self.state.leaders.of(block.round.saturating_add(1))
    }

    /// The collector has formed a QC, or a TC by rule 5 (Moonshot's rule 9).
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
        } else if first.round >= self.state.round() {
            let reported = statements
                .iter()
                .map(|statement| statement.detail)
                .collect();
            let qc = self.state.voter.high_qc().clone();
            let leads_to = self.state.leaders.after_timeout(first.round);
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
            let leader = self.state.leaders.of(self.state.round());
            if !R::BROADCASTS_VOTES {
                fx.broadcast(self.state.advance_message());
            } else if leader != self.state.me {
                fx.send(leader, self.state.advance_message());
            }
        }
    }

    /// Rule 1 (advance). It ignores a certificate that would change nothing, because admission does
    /// not verify those.
    fn on_certificates(&mut self, qc: &Qc, tc: Option<&Tc>, fx: &mut Effects) {
        let round = self.state.round();
        if self.wants(qc) {
            if self.state.voter.on_qc(qc) {
                self.state.chain.set_certified(qc.block);
                self.try_commit(None);
            }
            self.rules.on_qc(&mut self.state, qc, round, fx);
        }
        if let Some(tc) = tc.filter(|tc| tc.leads_to > self.state.round()) {
            self.rules.on_tc(&mut self.state, tc, fx);
            self.state.voter.on_tc(tc);
        }
        if self.state.round() > round {
            let after_timeout = self.state.voter.entry().tc.is_some();
            self.entered += 1;
            // A timeout skips the rest of a term, and those rounds must not count.
            let round = if self.rules.term() == 1 {
                self.state.round()
            } else {
                self.entered
            };
            fx.observe(Observation::EnteredRound {
                round,
                after_timeout,
            });
            self.state.start_round(fx);
        }
    }

    fn wants(&self, qc: &Qc) -> bool {
        qc.block.round > self.state.voter.high_qc().block.round
            || self.rules.wants_old_qc(&self.state, qc)
    }

    /// Takes every step that the last event, or the time, has made possible.
    fn advance(&mut self, fx: &mut Effects) {
        while let Some(message) = self.state.voter.release() {
            self.send(message, fx);
        }
        while let Some((from, message)) = self.inbox.pop() {
            self.screen(from, message, fx);
        }
        if self.state.is_overdue(fx.now) {
            self.state.time_out(fx);
        }
        self.state.collector.tick(fx);
        self.try_commit(None);
        self.state.chain.poll(fx);
        self.rules.step(&mut self.state, fx);
        fx.wake_by(self.state.deadline(fx.now));
    }

    /// Starts the checks on a message from the inbox.
    fn screen(&mut self, from: usize, message: crate::core::Message, fx: &mut Effects) {
        match self.checks(from, &message) {
            Some(checks) if checks.is_empty() => self.on_admitted(from, message, fx),
            Some(checks) => self.inbox.verify(from, message, checks, fx),
            None => self.on_refused(from, &message, fx),
        }
    }

    /// Makes what use it safely can of a message that was not admitted, usually for being late.
    fn on_refused(&mut self, from: usize, message: &crate::core::Message, fx: &mut Effects) {
        match message.get::<Message>() {
            // A late proposal's block needs no signature if a certified block names it.
            Some(Message::Proposal { block, .. } | Message::OptimisticProposal { block, .. }) => {
                self.state.chain.poll(fx);
                self.state
                    .chain
                    .on_blocks(from, std::slice::from_ref(block), fx);
            }
            // A stable leader could otherwise leave one validator behind for good.
            Some(Message::Timeout { round, .. })
                if round.saturating_add(2) < self.state.round() =>
            {
                fx.send(from, self.state.advance_message());
            }
            _ => {}
        }
    }

    /// Sends a signed message whose voting state is stored, and counts this validator's own vote.
    fn send(&mut self, message: Message, fx: &mut Effects) {
        let me = self.state.me;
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

    /// Rule 6 (commit), or the protocol's own rule. It uses the high QC unless `qc` is given.
    fn try_commit(&mut self, qc: Option<&Qc>) {
        let State {
            chain,
            voter,
            collector,
            ..
        } = &mut self.state;
        let qc = qc.unwrap_or(voter.high_qc());
        if let Some((block, proof)) = R::commit_rule(chain, qc) {
            chain.decide(block, proof);
            collector.on_decided(block.round);
        }
    }
}
