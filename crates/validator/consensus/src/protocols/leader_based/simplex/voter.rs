//! The state that Simplex's safety rests on. No vote leaves before it is stored.

use quorumbench_crypto::Signature;
use serde::{Deserialize, Serialize};

use super::{
    certificates::Certificates,
    messages::{Ballot, Certified, Message},
};
use crate::{
    core::{BlockRef, Effects, FamilyRecord, Key, Record, Register, Round},
    parts::{flaw::Flaw, outbox::Outbox},
    protocols::leader_based::chain::Block,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VotingState {
    /// The last views in which this validator voted to notarize, and to nullify.
    notarized: Round,
    nullified: Round,
    /// It has proposed in no later view. Each store moves this a view ahead, so that a proposal
    /// seldom needs a store of its own.
    may_have_proposed: Round,
    /// They restore its view, so it never goes back to nullify one that it voted to finalize.
    certificates: Vec<Certified>,
}

impl FamilyRecord for VotingState {
    const TAG: u32 = 7;

    fn key(&self) -> Key {
        Key::Register(Register::Voting)
    }
}

pub(super) struct Voter {
    state: VotingState,
    last_proposed: Round,
    pub certificates: Certificates,
    pub outbox: Outbox<Message>,
}

impl Voter {
    pub fn new(registers: &[Record]) -> Self {
        let stored = registers.iter().find_map(Record::get::<VotingState>);
        let state = stored.cloned().unwrap_or_default();
        let mut certificates = Certificates::default();
        for certified in &state.certificates {
            certificates.insert(certified.clone());
        }
        Self {
            last_proposed: state.may_have_proposed,
            state,
            certificates,
            outbox: Outbox::new(),
        }
    }

    pub fn view(&self) -> Round {
        self.certificates.view()
    }

    /// The last view that this validator voted to nullify.
    pub fn nullified(&self) -> Round {
        self.state.nullified
    }

    pub fn may_propose(&self) -> bool {
        self.view() > self.last_proposed
    }

    pub fn may_notarize(&self) -> bool {
        self.view() > self.state.notarized.max(self.state.nullified)
    }

    /// Rule 2 (propose).
    pub fn propose(&mut self, block: Block, fx: &mut Effects) {
        self.last_proposed = block.round;
        if block.round > self.state.may_have_proposed {
            self.store(fx);
        }
        let signature = Signature::default();
        self.outbox
            .draft(Message::Proposal { block, signature }, fx);
    }

    /// Rule 3 (notarize).
    pub fn notarize(&mut self, block: BlockRef, fx: &mut Effects) {
        self.state.notarized = block.round;
        self.vote(Ballot::Notarize(block), fx);
    }

    /// Rule 4 (nullify).
    pub fn nullify(&mut self, fx: &mut Effects) {
        let view = self.view();
        // A stuck disk must not pile up copies.
        let is_copy = |message: &Message| matches!(message, Message::Vote { ballot, .. } if *ballot == Ballot::Nullify(view));
        if !self.outbox.waiting().any(is_copy) {
            self.state.nullified = view;
            self.vote(Ballot::Nullify(view), fx);
        }
    }

    /// Rule 5 (finalize). The notarization of `block` must be among the certificates.
    pub fn finalize_unless_nullified(&mut self, block: BlockRef, fx: &mut Effects) {
        if block.round > self.state.nullified || Flaw::FinalizesAfterNullify.is_planted() {
            self.vote(Ballot::Finalize(block), fx);
        }
    }

    fn vote(&mut self, ballot: Ballot, fx: &mut Effects) {
        self.store(fx);
        let signature = Signature::default();
        self.outbox.draft(Message::Vote { ballot, signature }, fx);
    }

    fn store(&mut self, fx: &mut Effects) {
        self.state.may_have_proposed = self.view() + 1;
        self.state.certificates = self.certificates.to_store();
        self.outbox.store(self.state.clone(), fx);
    }
}
