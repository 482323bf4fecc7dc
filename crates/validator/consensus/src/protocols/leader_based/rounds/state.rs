//! What a protocol's [`super::Rules`] read and act on.

use quorumbench_crypto::Committee;

use super::{VotingState, messages::Message, voter::Voter};
use crate::{
    core::{Effects, Record, Round, Setup},
    parts::{collector::Collector, leaders::Leaders, round_timer::RoundTimer},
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
    pub timer: RoundTimer,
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
            timer: RoundTimer::new(setup),
        }
    }

    pub fn round(&self) -> Round {
        self.voter.round()
    }

    pub fn start_round(&mut self, fx: &mut Effects) {
        self.timer.on_decided(self.chain.decided());
        self.timer.on_timed_out(self.voter.timed_out());
        self.timer.start(fx.now);
        self.find_own_turns();
        self.proposal = None;
        self.chain.set_proposed(None, fx);
        self.collector.enter(self.round(), fx);
    }

    pub fn find_own_turns(&mut self) {
        self.leads_this_round = self.chain.leader(self.round()) == self.me;
        self.leads_next_round = self.chain.leader(self.round().saturating_add(1)) == self.me;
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
        self.timer.repeat(fx.now);
        self.voter.time_out(fx);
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
        let may_wait = self.timer.may_idle(fx.now) && !after_timeout;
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
        self.chain.await_availability(&proposal.block, fx);
        self.proposal = Some(proposal);
    }
}
