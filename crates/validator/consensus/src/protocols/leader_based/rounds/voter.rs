//! The state that safety rests on. Nothing signed leaves before the state behind it is stored.

use quorumbench_crypto::Signature;
use serde::{Deserialize, Serialize};

use super::messages::{Entry, Message, Tc};
use crate::{
    core::{BlockRef, Effects, FamilyRecord, Key, Register, Round},
    parts::outbox::Outbox,
    protocols::leader_based::chain::{Block, Qc, VoteKind},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VotingState {
    /// The last round with a normal or a fallback vote.
    last_voted: Round,
    /// The block of Moonshot's last optimistic vote.
    last_optimistic: BlockRef,
    /// The highest round in which this validator has timed out.
    timed_out: Round,
    /// HotStuff's lock.
    locked: BlockRef,
    /// The highest QC, and the TC that led into the current round if one did.
    entry: Entry,
    /// This validator has proposed in no higher round. Each store moves it a round ahead, so that
    /// a proposal seldom needs a store of its own.
    may_have_proposed: Round,
}

impl FamilyRecord for VotingState {
    const TAG: u32 = 4;

    fn key(&self) -> Key {
        Key::Register(Register::Voting)
    }
}

pub(crate) struct Voter {
    state: VotingState,
    last_proposed: Round,
    pub outbox: Outbox<Message>,
}

impl Voter {
    pub fn new(state: VotingState) -> Self {
        Self {
            last_proposed: state.may_have_proposed,
            state,
            outbox: Outbox::new(),
        }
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

    /// The highest round in which this validator has timed out.
    pub fn timed_out(&self) -> Round {
        self.state.timed_out
    }

    /// The block of this round's optimistic vote.
    pub fn optimistic_vote(&self) -> Option<BlockRef> {
        Some(self.state.last_optimistic).filter(|block| block.round == self.round())
    }

    pub fn locked(&self) -> BlockRef {
        self.state.locked
    }

    /// Raises the lock. The vote that follows stores it.
    pub fn lock(&mut self, block: BlockRef) {
        self.state.locked = self.state.locked.max(block);
    }

    /// Rule 3 (vote): once in a round, and not after a timeout.
    pub fn may_vote(&self) -> bool {
        self.round() > self.state.last_voted.max(self.state.timed_out)
    }

    pub fn may_propose_in(&self, round: Round) -> bool {
        round > self.last_proposed
    }

    /// Rule 1 (advance). Any valid QC raises the high QC, and one for this round or a later one
    /// ends the round. Returns whether it did the first.
    pub fn on_qc(&mut self, qc: &Qc) -> bool {
        let entry = &mut self.state.entry;
        let is_higher = qc.block.round > entry.qc.block.round;
        if is_higher {
            entry.qc = qc.clone();
            entry
                .tc
                .take_if(|tc| tc.leads_to <= qc.block.round.saturating_add(1));
        }
        is_higher
    }

    /// Rule 1 (advance). `tc` leads beyond this round. The high QC must already be as high as any
    /// that it reports.
    pub fn on_tc(&mut self, tc: &Tc) {
        self.state.timed_out = tc.round.max(self.timed_out());
        self.state.entry.tc = Some(tc.clone());
    }

    pub fn propose(&mut self, block: Block, fx: &mut Effects) {
        self.last_proposed = block.round;
        if block.round > self.state.may_have_proposed {
            self.store(fx);
        }
        self.outbox.draft(
            Message::Proposal {
                block,
                entry: self.state.entry.clone(),
                signature: Signature::default(),
            },
            fx,
        );
    }

    /// Moonshot's rule 4. The proposal is for the next round, and the store of the vote before it
    /// already covers it.
    pub fn propose_optimistically(&mut self, block: Block, fx: &mut Effects) {
        self.outbox.draft(
            Message::OptimisticProposal {
                block,
                signature: Signature::default(),
            },
            fx,
        );
    }

    pub fn vote(&mut self, kind: VoteKind, block: BlockRef, fx: &mut Effects) {
        match kind {
            VoteKind::Normal | VoteKind::Fallback => self.state.last_voted = block.round,
            VoteKind::Optimistic => self.state.last_optimistic = block,
            // A commit vote changes no field. It waits for the store all the same, because every
            // later timeout must report a QC as high as the present one.
            VoteKind::Commit => {}
        }
        self.store(fx);
        self.outbox.draft(
            Message::Vote {
                kind,
                block,
                signature: Signature::default(),
            },
            fx,
        );
    }

    /// Rule 4 (time out).
    pub fn time_out(&mut self, fx: &mut Effects) {
        let round = self.round();
        // A stuck disk must not pile up copies.
        let is_copy = |message: &Message| matches!(message, Message::Timeout { round: its, .. } if *its == round);
        if self.outbox.waiting().any(is_copy) {
            return;
        }
        self.state.timed_out = round;
        self.store(fx);
        self.outbox.draft(
            Message::Timeout {
                round,
                entry: self.state.entry.clone(),
                signature: Signature::default(),
            },
            fx,
        );
    }

    fn store(&mut self, fx: &mut Effects) {
        self.state.may_have_proposed = self.round() + 1;
        self.outbox.store(self.state.clone(), fx);
    }
}
