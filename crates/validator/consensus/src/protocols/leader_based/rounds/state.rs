//! What a leader-based protocol's rules read and act on.

use std::time::Duration;

use quorumbench_crypto::Committee;

use super::{VotingState, messages::Message, voter::Voter};
use crate::{
    core::{Effects, Record, Round, Setup, Time},
    parts::{collector::Collector, leaders::Leaders},
    protocols::leader_based::chain::{Block, Chain},
};

pub(crate) struct State {
    pub me: usize,
    pub committee: Committee,
    pub leaders: Leaders,
    pub chain: Chain,
    pub collector: Collector,
    pub voter: Voter,
    /// This round's proposal, whose certificates were checked on its way in.
    pub proposal: Option<Proposal>,
    pub leads_this_round: bool,
    pub leads_next_round: bool,
    timeout: Duration,
    /// When an idle leader proposes anyway.
    heartbeat_at: Time,
    timeout_at: Time,
}

pub(crate) struct Proposal {
    pub block: Block,
    pub after_timeout: bool,
}

impl State {
    pub fn new(setup: &Setup, term: Round, registers: &[Record]) -> Self {
        let stored = registers.iter().find_map(Record::get::<VotingState>);
        let leaders = Leaders::new(setup, term);
        Self {
            me: setup.me,
            committee: setup.committee.clone(),
            chain: Chain::new(setup, leaders.clone(), registers),
            leaders,
            collector: Collector::new(setup),
            voter: Voter::new(stored.cloned().unwrap_or_default()),
            proposal: None,
            leads_this_round: false,
            leads_next_round: false,
            timeout: setup.spec.protocol.timeout.0,
            heartbeat_at: Time::ZERO,
            timeout_at: Time::ZERO,
        }
    }

    pub fn round(&self) -> Round {
        self.voter.round()
    }

    pub fn start_round(&mut self, fx: &mut Effects) {
        self.timeout_at = fx.now + self.timeout;
        self.heartbeat_at = fx.now + self.timeout / 4;
        self.leads_this_round = self.leaders.of(self.round()) == self.me;
        self.leads_next_round = self.leaders.of(self.round().saturating_add(1)) == self.me;
        self.proposal = None;
        self.chain.set_proposed(None, fx);
        self.collector.enter(self.round(), fx);
    }

    /// Tells others what brought this validator into its round.
    pub fn advance_message(&self) -> Message {
        Message::Advance {
            round: self.round(),
            entry: self.voter.entry().clone(),
        }
    }

    /// Rule 4 (time out). The timer starts again, so that the timeout is repeated.
    pub fn time_out(&mut self, fx: &mut Effects) {
        self.timeout_at = fx.now + self.timeout;
        self.voter.time_out(fx);
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        now >= self.timeout_at
    }

    /// When the next timer event is needed.
    pub fn deadline(&self, now: Time) -> Time {
        let heartbeat = Some(self.heartbeat_at).filter(|at| *at > now && self.should_propose());
        let deadlines = [
            heartbeat,
            self.collector.deadline(now),
            self.chain.deadline(),
        ];
        deadlines
            .into_iter()
            .flatten()
            .fold(self.timeout_at, Time::min)
    }

    pub fn should_propose(&self) -> bool {
        self.leads_this_round && self.voter.may_propose_in(self.round())
    }

    /// Rule 2 (propose): the leader extends its high QC. `prepared` is the block to use, if it has
    /// built one already.
    pub fn try_propose(&mut self, prepared: Option<Block>, fx: &mut Effects) {
        if !self.should_propose() {
            return;
        }
        let after_timeout = self.voter.entry().tc.is_some();
        let may_wait = fx.now < self.heartbeat_at && !after_timeout;
        if let Some(block) = prepared.or_else(|| {
            self.chain
                .build(self.round(), self.voter.high_qc().block, may_wait, fx.now)
        }) {
            self.voter.propose(block.clone(), fx);
            self.set_proposal(
                Proposal {
                    block,
                    after_timeout,
                },
                fx,
            );
        }
    }

    pub fn set_proposal(&mut self, proposal: Proposal, fx: &mut Effects) {
        self.await_availability(&proposal.block, fx);
        self.proposal = Some(proposal);
    }

    /// Whether `block` may be voted for. If it lacks anything, that is fetched.
    pub fn await_availability(&mut self, block: &Block, fx: &mut Effects) -> bool {
        if self.chain.proposed() != Some(block.reference()) {
            self.chain.set_proposed(Some(block), fx);
            self.chain.poll(fx);
        }
        self.chain.is_available(block.reference())
    }
}
