//! The state that Tendermint's safety rests on (lines 1 to 9). Nothing signed leaves before it is
//! stored.

use quorumbench_crypto::Signature;
use serde::{Deserialize, Serialize};

use super::{
    messages::{Ballot, Certified, Evidence, Message, NIL, Step},
    view::View,
};
use crate::{
    core::{BlockRef, Effects, FamilyRecord, Key, Record, Register},
    parts::{flaw::Flaw, outbox::Outbox},
    protocols::leader_based::chain::Block,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VotingState {
    view: View,
    /// What this validator has done in `view`, which gives the paper's `step`.
    has_proposed: bool,
    prevote: Option<BlockRef>,
    precommit: Option<BlockRef>,
    /// Its last precommit for a block at this height: `lockedValue` and `lockedRound`.
    locked: Option<Ballot>,
    evidence: Evidence,
}

impl FamilyRecord for VotingState {
    const TAG: u32 = 8;

    fn key(&self) -> Key {
        Key::Register(Register::Voting)
    }
}

impl VotingState {
    /// Line 53: a new height starts without a lock or a valid value.
    fn after(commit: Option<Certified>) -> Self {
        let evidence = Evidence {
            commit,
            polka: None,
        };
        Self {
            view: View::after(evidence.decided()),
            has_proposed: false,
            prevote: None,
            precommit: None,
            locked: None,
            evidence,
        }
    }
}

pub(super) struct Voter {
    state: VotingState,
    pub outbox: Outbox<Message>,
}

impl Voter {
    pub fn new(registers: &[Record]) -> Self {
        let stored = registers.iter().find_map(Record::get::<VotingState>);
        Self {
            state: stored.cloned().unwrap_or(VotingState::after(None)),
            outbox: Outbox::new(),
        }
    }

    pub fn view(&self) -> View {
        self.state.view
    }

    pub fn evidence(&self) -> &Evidence {
        &self.state.evidence
    }

    /// What the highest polka at this height is for: `validValue` and `validRound`.
    pub fn valid(&self) -> Option<Ballot> {
        Some(self.state.evidence.polka.as_ref()?.ballot)
    }

    pub fn has_proposed(&self) -> bool {
        self.state.has_proposed
    }

    /// The vote that this validator casts next in this round.
    pub fn next_step(&self) -> Option<Step> {
        match (self.state.prevote, self.state.precommit) {
            (None, _) => Some(Step::Prevote),
            (_, None) => Some(Step::Precommit),
            _ => None,
        }
    }

    /// Lines 23 and 29. `polka` is the view of the polka that came with the proposal.
    pub fn lock_allows(&self, block: BlockRef, polka: Option<View>) -> bool {
        let allows = |locked: Ballot| locked.block == block || polka >= Some(locked.view);
        self.state.locked.is_none_or(allows) || Flaw::NoLock.is_planted()
    }

    /// Whether a commit would be news. Once it is not, it never is again.
    pub fn lacks_commit(&self, ballot: Ballot) -> bool {
        ballot.view >= self.view().first()
    }

    /// The same for a polka.
    pub fn lacks_polka(&self, ballot: Ballot) -> bool {
        self.lacks_commit(ballot) && self.valid().is_none_or(|valid| ballot.view > valid.view)
    }

    /// Lines 51 to 53.
    pub fn decide(&mut self, commit: Certified) {
        self.state = VotingState::after(Some(commit));
    }

    /// Lines 42 and 43.
    pub fn set_valid(&mut self, polka: Certified) {
        self.state.evidence.polka = Some(polka);
    }

    /// Lines 12 and 13. `view` is a later round of this height.
    pub fn skip_to(&mut self, view: View) {
        self.state.view = view;
        self.state.has_proposed = false;
        self.state.prevote = None;
        self.state.precommit = None;
    }

    /// Line 19.
    pub fn propose(&mut self, block: Block, fx: &mut Effects) {
        self.state.has_proposed = true;
        self.outbox.store(self.state.clone(), fx);
        let proposal = Message::Proposal {
            view: self.view(),
            block,
            evidence: self.evidence().clone(),
            signature: Signature::default(),
        };
        self.outbox.draft(proposal, fx);
    }

    pub fn prevote(&mut self, block: BlockRef, fx: &mut Effects) {
        self.state.prevote = Some(block);
        self.outbox.store(self.state.clone(), fx);
        self.draft(Step::Prevote, block, fx);
    }

    /// Lines 38 to 41: a precommit for a block locks it. One for nil leaves the lock as it is.
    pub fn precommit(&mut self, block: BlockRef, fx: &mut Effects) {
        self.state.precommit = Some(block);
        if block != NIL {
            self.state.locked = Some(self.ballot(Step::Precommit, block));
        }
        self.outbox.store(self.state.clone(), fx);
        self.draft(Step::Precommit, block, fx);
    }

    /// Sends this round's votes again.
    pub fn repeat_votes(&mut self, fx: &mut Effects) {
        // A stuck disk must not pile up copies.
        if self.outbox.waiting().next().is_some() {
            return;
        }
        if let Some(block) = self.state.prevote {
            self.draft(Step::Prevote, block, fx);
        }
        if let Some(block) = self.state.precommit {
            self.draft(Step::Precommit, block, fx);
        }
    }

    fn ballot(&self, step: Step, block: BlockRef) -> Ballot {
        let view = self.view();
        Ballot { view, step, block }
    }

    fn draft(&mut self, step: Step, block: BlockRef, fx: &mut Effects) {
        let ballot = self.ballot(step, block);
        let signature = Signature::default();
        self.outbox.draft(Message::Vote { ballot, signature }, fx);
    }
}
