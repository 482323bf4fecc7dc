//! Tendermint (Buchman, Kwon and Milosevic, "The latest gossip on BFT consensus", 2018). Every vote
//! goes to all, and one height is decided before the next begins. A height takes three message
//! delays.
//!
//! ```text
//! propose ─▶ prevote ─▶ polka ─▶ lock, precommit ─▶ quorum: commit, next height
//! timer ───▶ prevote nil ──────▶ precommit nil ───▶ next round
//! ```
//!
//! # Rules
//!
//! The lines are those of the paper's Algorithm 1. A polka is a quorum of prevotes for one block in
//! one round.
//!
//! 1. **Propose** (lines 11 to 21). The proposer sends the block of the highest polka that it knows
//!    at this height, or else a new one. The others start a timer.
//! 2. **Prevote** (22 to 33, 57 to 60). A validator prevotes the block, unless it has locked another
//!    in a later round than the proposal's polka. Then, or when the timer expires, it prevotes nil.
//! 3. **Await a polka** (34 and 35). Any quorum of prevotes starts a second timer.
//! 4. **Lock** (36 to 43). On this round's polka, it locks the block and precommits it.
//! 5. **Precommit nil** (44 to 46, 61 to 64). It does so on a quorum of nil prevotes, or when the
//!    second timer expires. The lock stays.
//! 6. **Next round** (47 and 48, 65 to 67). Any quorum of precommits starts a third timer, whose
//!    expiry starts the next round.
//! 7. **Commit** (49 to 54). A quorum of precommits for a block, from any round, commits it.
//! 8. **Skip** (55 and 56). Votes of over f of the stake in later rounds start such a round.
//!
//! # Deviations from the paper
//!
//! Besides those that the family's module lists:
//!
//! - The paper assumes gossip, by which all get what one correct validator got. Here certificates
//!   do that. A proposal carries the last commit, as in CometBFT, and its block's polka. Polkas are
//!   passed on once a round has failed, and a validator that is stuck repeats its votes.
//! - A polka or a commit counts without its proposal, since correct validators hold the block.
//! - A quorum of nil precommits starts the next round at once.
//! - The first timer is `timeout`, and the others half of that. They grow by `timeoutBackoff` with
//!   each round, and not by a fixed step.
//! - The paper leaves the order of proposers open. Here a failed round uses up its proposer's turn.

mod admission;
pub(crate) mod messages;
mod progress;
pub(crate) mod view;
mod voter;

use std::collections::BTreeMap;

pub use messages::Message;
use messages::{Ballot, Certified, Evidence, NIL, Step};
use progress::Progress;
use view::View;
use voter::Voter;
pub use voter::VotingState;

use crate::{
    core::{Effects, Observation, Record, Round, Setup, Task, Time},
    parts::{
        collector::{Collector, Formed},
        counting::Quorums,
        leaders::Leaders,
        round_timer::RoundTimer,
    },
    protocols::leader_based::{
        chain::{Block, Chain, Checkpoint, CommitProof},
        replica::{Parts, Voting},
    },
};

pub(crate) struct Tendermint {
    me: usize,
    chain: Chain,
    collector: Collector,
    voter: Voter,
    progress: Progress,
    /// The proposers' first proposals, for this round and later ones of this height.
    proposals: BTreeMap<View, Proposal>,
    /// Rule 1's timer. Once this validator has prevoted, it paces the repeats of its votes.
    timer: RoundTimer,
    /// When the timers of rules 3 and 6 expire, if they have started in this round.
    prevotes_end: Option<Time>,
    precommits_end: Option<Time>,
    /// The last view with a quorum of nil prevotes.
    nil_polka: Option<View>,
    /// The highest turn so far, which results count as the round.
    highest_turn: Round,
}

#[derive(Clone)]
struct Proposal {
    block: Block,
    /// The paper's `vr`.
    polka: Option<View>,
}

impl Tendermint {
    pub fn new(setup: &Setup, registers: &[Record]) -> Self {
        Self {
            me: setup.me,
            chain: Chain::new(setup, Leaders::new(setup, 1), registers),
            collector: Collector::new(setup),
            voter: Voter::new(registers),
            progress: Progress::new(Quorums::of(&setup.committee)),
            proposals: BTreeMap::new(),
            timer: RoundTimer::new(setup),
            prevotes_end: None,
            precommits_end: None,
            nil_polka: None,
            highest_turn: 0,
        }
    }

    /// Line 11, for the view that the voter is in.
    fn start_round(&mut self, fx: &mut Effects) {
        let view = self.voter.view();
        self.timer.set_expiries(view.round());
        self.timer.start(fx.now);
        self.prevotes_end = None;
        self.precommits_end = None;
        self.proposals = self.proposals.split_off(&view);
        self.progress.enter(view);
        self.chain.set_proposed(None, fx);
        self.collector.enter(view.0, fx);
        self.highest_turn = self.highest_turn.max(view.turn());
        fx.observe(Observation::EnteredRound {
            round: self.highest_turn,
            after_timeout: view.round() > 0,
        });
    }

    /// Rules 6 (next round) and 8 (skip). The next proposers must learn of any lock.
    fn skip_to(&mut self, view: View, fx: &mut Effects) {
        self.voter.skip_to(view);
        if self.voter.valid().is_some() {
            self.share_evidence(fx);
        }
        self.start_round(fx);
    }

    fn share_evidence(&self, fx: &mut Effects) {
        fx.broadcast(Message::Evidence(self.voter.evidence().clone()));
    }

    /// Rule 1 (propose).
    fn propose(&mut self, fx: &mut Effects) {
        let view = self.voter.view();
        let valid = self.voter.valid();
        let block = match valid {
            Some(polka) if polka.view == view => None,
            Some(polka) => self.chain.block(polka.block).cloned(),
            None => {
                let parent = self.voter.evidence().decided();
                let may_idle = view.round() == 0 && self.timer.may_idle(fx.now);
                self.chain.build(view.turn(), parent, may_idle, fx.now)
            }
        };
        if let Some(block) = block {
            self.voter.propose(block.clone(), fx);
            let polka = valid.map(|polka| polka.view);
            self.proposals.insert(view, Proposal { block, polka });
        }
    }

    /// Rule 2 (prevote). The chain finds out whether the block is the paper's `valid(v)`.
    fn prevote(&mut self, fx: &mut Effects) {
        let Some(Proposal { block, polka }) = self.proposals.get(&self.voter.view()).cloned()
        else {
            return;
        };
        let is_available = self.chain.await_availability(&block, fx);
        if self.voter.next_step() != Some(Step::Prevote) {
            return;
        }
        if !self.voter.lock_allows(block.reference(), polka) {
            self.voter.prevote(NIL, fx);
        } else if is_available {
            self.voter.prevote(block.reference(), fx);
        }
    }

    /// Rules 3 (await a polka), 4 (lock) and 5 (precommit nil).
    fn precommit(&mut self, fx: &mut Effects) {
        if self.voter.next_step() != Some(Step::Precommit) {
            return;
        }
        let view = self.voter.view();
        if self.prevotes_end.is_none() && self.progress.has_quorum(Step::Prevote) {
            self.prevotes_end = Some(fx.now + self.timer.length() / 2);
        }
        let is_over = self.prevotes_end.is_some_and(|end| end <= fx.now);
        match self.voter.valid() {
            Some(polka) if polka.view == view => self.voter.precommit(polka.block, fx),
            _ if is_over || self.nil_polka == Some(view) => self.voter.precommit(NIL, fx),
            _ => return,
        }
        self.prevotes_end = None;
    }

    /// Rules 6 (next round) and 8 (skip).
    fn leave_failed_round(&mut self, fx: &mut Effects) {
        if let Some(view) = self.progress.later_round() {
            self.skip_to(view, fx);
        } else if self.precommits_end.is_some_and(|end| end <= fx.now) {
            self.skip_to(self.voter.view().next(), fx);
        }
        if self.precommits_end.is_none() && self.progress.has_quorum(Step::Precommit) {
            self.precommits_end = Some(fx.now + self.timer.length() / 2);
        }
    }

    /// Lines 57 to 60. Later in a round no timer runs below a quorum, so lost votes are repeated.
    fn on_expiry(&mut self, fx: &mut Effects) {
        self.timer.repeat(fx.now);
        if self.voter.next_step() == Some(Step::Prevote) {
            self.voter.prevote(NIL, fx);
        } else {
            self.share_evidence(fx);
            self.voter.repeat_votes(fx);
        }
    }

    /// It ignores a certificate that is no news, because those are not verified.
    fn on_evidence(&mut self, evidence: &Evidence, fx: &mut Effects) {
        for certified in evidence.commit.iter().chain(&evidence.polka) {
            self.on_certificate(certified, fx);
        }
    }

    fn on_certificate(&mut self, certified: &Certified, fx: &mut Effects) {
        let ballot = certified.ballot;
        let view = self.voter.view();
        let is_at_this_height = ballot.view.height() == view.height();
        match (ballot.step, ballot.block) {
            (Step::Prevote, NIL) => self.nil_polka = self.nil_polka.max(Some(ballot.view)),
            (Step::Precommit, NIL) if is_at_this_height && ballot.view >= view => {
                self.skip_to(ballot.view.next(), fx);
            }
            (Step::Precommit, NIL) => {}
            (Step::Prevote, _) if is_at_this_height && self.voter.lacks_polka(ballot) => {
                self.on_polka(certified, fx);
            }
            (Step::Precommit, _) if self.voter.lacks_commit(ballot) => {
                self.voter.decide(certified.clone());
                self.commit();
                self.start_round(fx);
            }
            _ => {}
        }
    }

    /// Lines 42 and 43, even after a nil precommit. In a healthy round 0, all form the polka
    /// themselves.
    fn on_polka(&mut self, polka: &Certified, fx: &mut Effects) {
        self.voter.set_valid(polka.clone());
        self.chain.set_certified(polka.ballot.block);
        if polka.ballot.view > self.voter.view() {
            self.skip_to(polka.ballot.view, fx);
        } else if self.voter.view().round() > 0 {
            self.share_evidence(fx);
        }
    }

    /// Rule 7 (commit): hands the voter's last decision to the chain.
    fn commit(&mut self) {
        let evidence = self.voter.evidence();
        let block = evidence.decided();
        if let Some(commit) = &evidence.commit
            && block.round > self.chain.decided()
        {
            self.chain.decide(block, commit.to_proof());
        }
        let highest = self.voter.valid().map_or(block, |polka| polka.block);
        self.chain.set_certified(highest);
        self.collector.on_decided(self.voter.view().first().0 - 1);
    }
}

impl Voting for Tendermint {
    type Message = Message;

    fn chain(&self) -> &Chain {
        &self.chain
    }

    fn parts(&mut self) -> Parts<'_, Message> {
        Parts {
            chain: &mut self.chain,
            collector: &mut self.collector,
            outbox: &mut self.voter.outbox,
        }
    }

    /// The last commit and the voting state are stored apart, so either may be the newer.
    fn start(&mut self, fx: &mut Effects) {
        if let Some(commit) = self.chain.last_proof().and_then(Certified::from_proof)
            && self.voter.lacks_commit(commit.ballot)
        {
            self.voter.decide(commit);
        }
        self.commit();
        self.start_round(fx);
        self.voter.repeat_votes(fx);
    }

    fn may_propose(&self) -> bool {
        !self.voter.has_proposed() && self.chain.leader(self.voter.view().turn()) == self.me
    }

    fn is_vote(message: &Message) -> bool {
        matches!(message, Message::Vote { .. })
    }

    fn checks(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        self.checks_of(from, message)
    }

    fn accept(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal {
                view,
                block,
                evidence,
                ..
            } => {
                self.on_evidence(evidence, fx);
                // Its commit is verified only if it was news, so the parent is checked here.
                if self.awaits(*view) && block.parent == self.voter.evidence().decided() {
                    let block = block.clone();
                    let polka = evidence.polka.as_ref().map(|polka| polka.ballot.view);
                    self.proposals.insert(*view, Proposal { block, polka });
                } else {
                    self.chain.on_late_proposal(from, block, fx);
                }
            }
            Message::Vote { ballot, signature } => {
                self.chain.on_vote(from, ballot.view.turn());
                self.progress.on_vote(from, ballot.view, ballot.step);
                self.collector
                    .add(from, ballot.statement(), signature.clone(), fx);
            }
            Message::Evidence(evidence) => self.on_evidence(evidence, fx),
        }
    }

    fn on_refused(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        if let Message::Proposal { block, .. } = message {
            self.chain.on_late_proposal(from, block, fx);
        }
    }

    fn proof_check(checkpoint: &Checkpoint) -> Option<Task> {
        Some(Certified::from_proof(&checkpoint.proof)?.check())
    }

    fn on_proof(&mut self, proof: &CommitProof, fx: &mut Effects) {
        if let Some(commit) = Certified::from_proof(proof) {
            self.on_certificate(&commit, fx);
        }
    }

    fn on_formed(&mut self, formed: Formed, fx: &mut Effects) {
        let Some(ballot) = formed.statements.first().map(Ballot::of) else {
            return;
        };
        let certificate = formed.certificate;
        if ballot.block != NIL {
            let bytes = certificate.0.len();
            fx.observe(Observation::Certified { bytes });
        }
        self.on_certificate(
            &Certified {
                ballot,
                certificate,
            },
            fx,
        );
    }

    fn step(&mut self, fx: &mut Effects) -> Time {
        self.leave_failed_round(fx);
        if self.timer.is_overdue(fx.now) {
            self.on_expiry(fx);
        }
        self.chain.poll(fx);
        if self.may_propose() {
            self.propose(fx);
        }
        self.prevote(fx);
        self.precommit(fx);
        let first_timer = self.timer.deadline(fx.now, self.may_propose());
        let others = self.prevotes_end.into_iter().chain(self.precommits_end);
        others.fold(first_timer, Time::min)
    }
}
