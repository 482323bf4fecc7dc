//! The rounds that Jolteon, Moonshot and HotStuff share. Each ends with a certificate of votes (QC)
//! or of timeouts (TC). A protocol adds its [`Rules`]. The rule numbers here are those of
//! [`super::jolteon`], unless they name another protocol.
//!
//! # Deviations from the papers
//!
//! Besides those that the family's module lists:
//!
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
    core::{BlockRef, Effects, Observation, Record, Round, Setup, Task, Time},
    parts::collector::Formed,
    protocols::leader_based::{
        chain::{Chain, Checkpoint, CommitProof, Qc},
        replica::{Parts, Voting},
    },
};

pub(crate) struct Rounds<R> {
    rules: R,
    state: State,
    /// How many rounds this validator has entered since it started.
    entered: Round,
}

impl<R: Rules> Voting for Rounds<R> {
    type Message = Message;

    fn chain(&self) -> &Chain {
        &self.state.chain
    }

    fn parts(&mut self) -> Parts<'_, Message> {
        Parts {
            chain: &mut self.state.chain,
            collector: &mut self.state.collector,
            outbox: &mut self.state.voter.outbox,
        }
    }

    fn start(&mut self, fx: &mut Effects) {
        let certified = self.state.voter.high_qc().block;
        self.state.chain.set_certified(certified);
        self.state.start_round(fx);
    }

    fn may_propose(&self) -> bool {
        self.state.leads_this_round || self.state.leads_next_round
    }

    fn is_vote(message: &Message) -> bool {
        matches!(message, Message::Vote { .. })
    }

    fn checks(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        self.round_checks(from, message)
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
                self.state.chain.on_vote(from, block.round);
                // With reputation, the voter may know of a commit that makes this validator the leader.
                if R::BROADCASTS_VOTES
                    || self.state.chain.has_reputation()
                    || self.collector_of(*block) == self.state.me
                {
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
                self.state.chain.on_vote(from, *round);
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

    fn on_refused(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal { block, .. } | Message::OptimisticProposal { block, .. } => {
                self.state.chain.on_late_proposal(from, block, fx);
            }
            // A stable leader could otherwise leave one validator behind for good.
            Message::Timeout { round, .. } if round.saturating_add(2) < self.state.round() => {
                fx.send(from, self.state.advance_message());
            }
            _ => {}
        }
    }

    fn proof_check(checkpoint: &Checkpoint) -> Option<Task> {
        R::proves_commit(checkpoint).then(|| messages::verify_qc(&checkpoint.proof.qc))
    }

    fn on_proof(&mut self, proof: &CommitProof, fx: &mut Effects) {
        self.on_certificates(&proof.qc, None, fx);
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
            let leader = self.state.chain.leader(self.state.round());
            if !R::BROADCASTS_VOTES {
                fx.broadcast(self.state.advance_message());
            } else if leader != self.state.me {
                fx.send(leader, self.state.advance_message());
            }
        }
    }

    fn send(&mut self, me: usize, message: Message, fx: &mut Effects) {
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

    fn step(&mut self, fx: &mut Effects) -> Time {
        if self.state.timer.is_overdue(fx.now) {
            self.state.time_out(fx);
        }
        self.try_commit(None);
        self.state.chain.poll(fx);
        if self.state.chain.has_reputation() {
            self.state.find_own_turns();
        }
        self.rules.step(&mut self.state, fx);
        self.state
            .timer
            .deadline(fx.now, self.state.should_propose())
    }
}

impl<R: Rules> Rounds<R> {
    pub fn new(rules: R, setup: &Setup, registers: &[Record]) -> Self {
        Self {
            state: State::new(setup, rules.term(), registers),
            rules,
            entered: 0,
        }
    }

    /// Rule 3 (vote): the next leader collects the votes.
    fn collector_of(&self, block: BlockRef) -> usize {
        self.state.chain.leader(block.round.saturating_add(1))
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
