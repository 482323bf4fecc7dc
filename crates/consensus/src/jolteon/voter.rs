//! The state that safety rests on. Nothing signed leaves before the state behind it is stored.

use quorumbench_crypto::Signature;
use serde::{Deserialize, Serialize};

use super::messages::{self, Entry, Message, Tc};
use crate::{
    Effects, Record, Round, Statement, Task, TaskId,
    chain::{Block, BlockRef, Qc},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VotingState {
    last_voted: Round,
    /// The highest QC, and the TC that led into the current round if one did.
    entry: Entry,
    /// This validator has proposed in no higher round. Each store moves it a round ahead, so that
    /// a proposal seldom needs a store of its own.
    may_have_proposed: Round,
}

pub(super) struct Voter {
    state: VotingState,
    last_proposed: Round,
    stores_asked: u64,
    stores_done: u64,
    drafts: Vec<Draft>,
}

/// A message that waits for its signature and for the first `stores` stores.
struct Draft {
    message: Message,
    signing: Option<TaskId>,
    stores: u64,
}

impl Voter {
    pub fn new(state: VotingState) -> Self {
        Self { last_proposed: state.may_have_proposed, state, stores_asked: 0, stores_done: 0, drafts: Vec::new() }
    }

    pub fn entry(&self) -> &Entry {
        &self.state.entry
    }

    pub fn round(&self) -> Round {
        self.state.entry.round()
    }

    pub fn high_qc(&self) -> &Qc {
        &self.state.entry.qc
    }

    pub fn may_vote(&self) -> bool {
        self.round() > self.state.last_voted
    }

    pub fn may_propose(&self) -> bool {
        self.round() > self.last_proposed
    }

    /// Any valid QC raises the high QC, and one for this round or a later one ends the round.
    pub fn on_qc(&mut self, qc: &Qc) {
        let entry = &mut self.state.entry;
        if qc.block.round > entry.qc.block.round {
            entry.qc = qc.clone();
            entry.tc.take_if(|tc| tc.round <= qc.block.round);
        }
    }

    /// The high QC must already be as high as any that `tc` reports.
    pub fn on_tc(&mut self, tc: &Tc) {
        if tc.round >= self.round() {
            self.state.entry.tc = Some(tc.clone());
        }
    }

    pub fn propose(&mut self, block: Block, fx: &mut Effects) {
        self.last_proposed = block.round;
        if block.round > self.state.may_have_proposed {
            self.store(fx);
        }
        let statement = messages::proposal(block.reference());
        let message = Message::Proposal { block, entry: self.entry().clone(), signature: Signature::default() };
        self.draft(message, statement, fx);
    }

    pub fn vote(&mut self, block: BlockRef, fx: &mut Effects) {
        self.state.last_voted = block.round;
        self.store(fx);
        self.draft(Message::Vote { block, signature: Signature::default() }, messages::vote(block), fx);
    }

    pub fn time_out(&mut self, fx: &mut Effects) {
        // A stuck disk must not pile up copies.
        if self
            .drafts
            .iter()
            .any(|draft| matches!(draft.message, Message::Timeout { round, .. } if round == self.round()))
        {
            return;
        }
        let round = self.round();
        self.state.last_voted = round;
        self.store(fx);
        let message = Message::Timeout { round, entry: self.entry().clone(), signature: Signature::default() };
        self.draft(message, messages::timeout(round, self.high_qc().block.round), fx);
    }

    pub fn on_stored(&mut self) {
        self.stores_done += 1;
    }

    pub fn on_signed(&mut self, task: TaskId, signed: Signature) {
        let Some(draft) = self.drafts.iter_mut().find(|draft| draft.signing == Some(task)) else {
            return;
        };
        if let Message::Proposal { signature, .. }
        | Message::Vote { signature, .. }
        | Message::Timeout { signature, .. } = &mut draft.message
        {
            (*signature, draft.signing) = (signed, None);
        }
    }

    /// A message that may now leave.
    pub fn release(&mut self) -> Option<Message> {
        let ready = self.drafts.iter().position(|draft| draft.signing.is_none() && draft.stores <= self.stores_done)?;
        Some(self.drafts.remove(ready).message)
    }

    fn store(&mut self, fx: &mut Effects) {
        self.state.may_have_proposed = self.round() + 1;
        self.stores_asked += 1;
        fx.store(Record::Jolteon(self.state.clone()));
    }

    fn draft(&mut self, message: Message, statement: Statement, fx: &mut Effects) {
        let signing = Some(fx.compute(Task::Sign(statement)));
        self.drafts.push(Draft { message, signing, stores: self.stores_asked });
    }
}
