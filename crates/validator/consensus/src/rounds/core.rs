//! What a leader-based protocol's rules read and act on.

use std::time::Duration;

use quorumbench_crypto::Committee;

use super::{messages::Message, voter::Voter};
use crate::{
    Effects, Record, Round, Setup, Time,
    chain::{Block, Chain},
    collector::Collector,
    leaders::Leaders,
};

pub(crate) struct Core {
    pub me: usize,
    pub committee: Committee,
    pub leaders: Leaders,
    pub chain: Chain,
    pub collector: Collector,
    pub voter: Voter,
    /// This round's proposal, whose certificates were checked on its way in.
    pub proposal: Option<Proposal>,
    /// Whether this validator leads this round, and the next.
    pub leads: [bool; 2],
    timeout: Duration,
    /// When an idle leader proposes anyway.
    heartbeat_at: Time,
    timeout_at: Time,
}

pub(crate) struct Proposal {
    pub block: Block,
    pub after_timeout: bool,
}

impl Core {
    pub fn new(setup: &Setup, term: Round, registers: &[Record]) -> Self {
        let state = registers.iter().find_map(|record| match record {
            Record::Voting(state) => Some(*state.clone()),
            _ => None,
        });
        let leaders = Leaders::new(setup, term);
        Self {
            me: setup.me,
            committee: setup.committee.clone(),
            chain: Chain::new(setup, leaders.clone(), registers),
            leaders,
            collector: Collector::new(setup),
            voter: Voter::new(state.unwrap_or_default()),
            proposal: None,
            leads: [false; 2],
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
        self.leads =
            [0, 1].map(|ahead| self.leaders.of(self.round().saturating_add(ahead)) == self.me);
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

    pub fn time_out(&mut self, fx: &mut Effects) {
        self.timeout_at = fx.now + self.timeout;
        self.voter.time_out(fx);
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        now >= self.timeout_at
    }

    pub fn deadline(&self, now: Time) -> Time {
        let heartbeat = Some(self.heartbeat_at).filter(|at| *at > now && self.is_to_propose());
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

    pub fn is_to_propose(&self) -> bool {
        self.leads[0] && self.voter.may_propose_in(self.round())
    }

    /// The leader extends its high QC, with `made` if it has that block already.
    pub fn try_propose(&mut self, made: Option<Block>, fx: &mut Effects) {
        if !self.is_to_propose() {
            return;
        }
        let after_timeout = self.voter.entry().tc.is_some();
        let may_wait = fx.now < self.heartbeat_at && !after_timeout;
        if let Some(block) = made.or_else(|| {
            self.chain
                .build(self.round(), self.voter.high_qc().block, may_wait, fx.now)
        }) {
            self.voter.propose(block.clone(), fx);
            self.consider(
                Proposal {
                    block,
                    after_timeout,
                },
                fx,
            );
        }
    }

    pub fn consider(&mut self, proposal: Proposal, fx: &mut Effects) {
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
