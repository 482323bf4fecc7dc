//! Simplex (Chan and Pass, 2023), in the form that commonware's `simplex` gives it. Every vote goes
//! to all, and there is no lock. A view takes two message delays, and a block commits after three.
//!
//! ```text
//! propose ─▶ notarize ─▶ notarization ─▶ finalize ─▶ finalization: commit
//!                             └─▶ next view
//! timer ───▶ nullify ──▶ nullification ─▶ next view
//! ```
//!
//! # Rules
//!
//! The numbers are this module's own. The paper's iteration is a view here, and its vote for the
//! dummy block is a vote to nullify. A quorum of equal votes makes a certificate.
//!
//! 1. **Enter.** A view starts with a timer.
//! 2. **Propose.** The leader extends a notarized block, with every view in between nullified.
//! 3. **Notarize.** A validator votes once in a view, for the leader's first such proposal. If it
//!    lacks a certificate to tell, it asks the leader.
//! 4. **Nullify.** When the timer expires, it votes to nullify the view, even if it has voted to
//!    notarize.
//! 5. **Finalize.** A notarization opens the next view. The validator votes to finalize its block,
//!    unless it has voted to nullify that view.
//! 6. **Advance.** A nullification or a finalization opens the next view too. A certificate that
//!    opens a view or commits a block is passed on to all.
//! 7. **Commit.** A finalization, from any view, commits its block and all before it.
//!
//! No view is both finalized and nullified, since no correct validator votes for both. So every
//! later block extends a finalized one.
//!
//! # Deviations from the paper
//!
//! Besides those that the family's module lists:
//!
//! - As in commonware, certificates are fetched where they are missing, and a proposal carries
//!   none. A vote to nullify is repeated at every expiry, with the certificate that opened the view.
//! - A validator does not notarize in a view that it has voted to nullify.
//! - Unlike in commonware, a proposal is not also its leader's vote, there is no second, shorter
//!   timer for it, and an inactive leader is passed over only with `leaderOrder: reputation`.

mod certificates;
pub(crate) mod messages;
mod voter;

use std::collections::BTreeMap;

use certificates::MAX_IN_A_MESSAGE;
pub use messages::Message;
use messages::{Ballot, Certified};
use quorumbench_crypto::Signed;
use voter::Voter;
pub use voter::VotingState;

use crate::{
    core::{BlockRef, Effects, FamilyMessage, Observation, Record, Round, Setup, Task, Time},
    parts::{
        collector::{Collector, Formed},
        leaders::Leaders,
        round_timer::RoundTimer,
    },
    protocols::leader_based::{
        chain::{Block, Chain, Checkpoint, CommitProof},
        replica::{Parts, Voting},
    },
};

/// A proposal may overtake the certificate that opens its view, so those of a few views are held.
const VIEWS_HELD: Round = 4;

pub(crate) struct Simplex {
    me: usize,
    chain: Chain,
    collector: Collector,
    voter: Voter,
    timer: RoundTimer,
    /// The leaders' first proposals, for this view and later ones.
    proposals: BTreeMap<Round, Block>,
    /// The view whose certificate this validator last asked for, during the present one.
    asked_for: Option<Round>,
}

impl Simplex {
    pub fn new(setup: &Setup, registers: &[Record]) -> Self {
        Self {
            me: setup.me,
            chain: Chain::new(setup, Leaders::new(setup, 1), registers),
            collector: Collector::new(setup),
            voter: Voter::new(registers),
            timer: RoundTimer::new(setup),
            proposals: BTreeMap::new(),
            asked_for: None,
        }
    }

    /// Rule 1 (enter).
    fn enter_view(&mut self, fx: &mut Effects) {
        let view = self.voter.view();
        self.timer.on_timed_out(self.voter.nullified());
        self.timer.start(fx.now);
        self.proposals = self.proposals.split_off(&view);
        self.asked_for = None;
        self.chain.set_proposed(None, fx);
        self.collector.enter(view, fx);
    }

    /// Rule 2 (propose).
    fn propose(&mut self, fx: &mut Effects) {
        let view = self.voter.view();
        let parent = self.voter.certificates.highest_block();
        if let Some(ask) = self.request_for(parent) {
            fx.broadcast(ask);
        }
        let may_idle = self.timer.may_idle(fx.now) && parent.round + 1 == view;
        if self.may_extend(parent)
            && let Some(block) = self.chain.build(view, parent, may_idle, fx.now)
        {
            self.voter.propose(block.clone(), fx);
            self.proposals.insert(view, block);
        }
    }

    /// Rule 3 (notarize).
    fn notarize(&mut self, fx: &mut Effects) {
        let view = self.voter.view();
        let Some(block) = self.proposals.get(&view).cloned() else {
            return;
        };
        let leader = self.chain.leader(view);
        if let Some(ask) = self.request_for(block.parent).filter(|_| leader != self.me) {
            fx.send(leader, ask);
        }
        if self.may_extend(block.parent)
            && self.chain.await_availability(&block, fx)
            && self.voter.may_notarize()
        {
            self.voter.notarize(block.reference(), fx);
        }
    }

    fn may_extend(&self, parent: BlockRef) -> bool {
        let certificates = &self.voter.certificates;
        certificates
            .missing_for(parent, self.voter.view())
            .is_none()
    }

    /// A request for the certificates that a block on `parent` lacks, unless it was made already.
    fn request_for(&mut self, parent: BlockRef) -> Option<Message> {
        let certificates = &self.voter.certificates;
        let highest = certificates.missing_for(parent, self.voter.view())?;
        let above = parent
            .round
            .saturating_sub(1)
            .max(certificates.finalized().round);
        let is_new = self.asked_for.replace(highest) != Some(highest);
        (is_new && highest > above).then_some(Message::Ask { above, highest })
    }

    /// Rule 4 (nullify). If the view has not ended by the next expiry, messages were lost.
    fn on_expiry(&mut self, fx: &mut Effects) {
        if self.voter.nullified() == self.voter.view()
            && let Some(entry) = self.voter.certificates.entry()
        {
            fx.broadcast(Message::Certificates(vec![entry.clone()]));
        }
        self.voter.nullify(fx);
        self.timer.repeat(fx.now);
    }

    /// Rules 5 to 7. It ignores a certificate that is no news, because those are not verified.
    fn on_certificate(&mut self, certified: &Certified, fx: &mut Effects) {
        let ballot = certified.ballot;
        if !self.voter.certificates.lacks(ballot) {
            return;
        }
        let opens_a_view = ballot.view() >= self.voter.view();
        self.voter.certificates.insert(certified.clone());
        self.chain
            .set_certified(self.voter.certificates.highest_block());
        if opens_a_view || matches!(ballot, Ballot::Finalize(_)) {
            fx.broadcast(Message::Certificates(vec![certified.clone()]));
        }
        match ballot {
            Ballot::Notarize(block) => self.voter.finalize_unless_nullified(block, fx),
            Ballot::Nullify(view) => self.timer.on_timed_out(view),
            Ballot::Finalize(_) => self.commit(certified),
        }
        if opens_a_view {
            fx.observe(Observation::EnteredRound {
                round: self.voter.view(),
                after_timeout: ballot.block().is_none() || self.voter.nullified() == ballot.view(),
            });
            self.enter_view(fx);
        }
    }

    /// Rule 7 (commit). Any other certificate than a finalization does nothing.
    fn commit(&mut self, certified: &Certified) {
        let Ballot::Finalize(block) = certified.ballot else {
            return;
        };
        if block.round > self.chain.decided() {
            let proof = CommitProof::by_commit_votes(block, certified.certificate.clone());
            self.chain.decide(block, proof);
        }
        self.collector.on_decided(block.round);
        self.timer.on_decided(block.round);
    }

    fn awaits(&self, block: &Block) -> bool {
        let view = self.voter.view();
        (view..=view + VIEWS_HELD).contains(&block.round)
            && block.parent.round < block.round
            && !self.proposals.contains_key(&block.round)
    }
}

impl Voting for Simplex {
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
        for certified in self.voter.certificates.to_store() {
            self.commit(&certified);
        }
        if let Some(proof) = self.chain.last_proof().cloned() {
            self.on_proof(&proof, fx);
        }
        self.chain
            .set_certified(self.voter.certificates.highest_block());
        self.enter_view(fx);
    }

    fn may_propose(&self) -> bool {
        self.voter.may_propose() && self.chain.leader(self.voter.view()) == self.me
    }

    fn is_vote(message: &Message) -> bool {
        matches!(message, Message::Vote { .. })
    }

    fn checks(&self, from: usize, message: &Message) -> Option<Vec<Task>> {
        match message {
            Message::Proposal { block, signature } => {
                let signed = Signed {
                    signer: from,
                    signature: signature.clone(),
                };
                let check = Task::Verify(message.statement()?, signed);
                (self.awaits(block) && from == self.chain.leader(block.round)).then(|| vec![check])
            }
            Message::Certificates(all) if all.len() <= MAX_IN_A_MESSAGE => {
                let certificates = &self.voter.certificates;
                let news = all.iter().filter(|it| certificates.lacks(it.ballot));
                Some(news.map(Certified::check).collect())
            }
            Message::Ask { .. } => Some(Vec::new()),
            Message::Certificates(_) | Message::Vote { .. } => None,
        }
    }

    fn accept(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        match message {
            Message::Proposal { block, .. } => {
                self.chain.keep(block, fx);
                if self.awaits(block) {
                    self.proposals.insert(block.round, block.clone());
                }
            }
            Message::Vote { ballot, signature } => {
                self.chain.on_vote(from, ballot.view());
                self.collector
                    .add(from, ballot.statement(), signature.clone(), fx);
            }
            Message::Certificates(all) => {
                for certified in all {
                    self.on_certificate(certified, fx);
                }
            }
            Message::Ask { above, highest } => {
                let answer = self.voter.certificates.answer(*above, *highest);
                if !answer.is_empty() {
                    fx.send(from, Message::Certificates(answer));
                }
            }
        }
    }

    fn on_refused(&mut self, from: usize, message: &Message, fx: &mut Effects) {
        if let Message::Proposal { block, .. } = message {
            self.chain.on_late_proposal(from, block, fx);
        }
    }

    fn proof_check(checkpoint: &Checkpoint) -> Option<Task> {
        let proof = &checkpoint.proof;
        proof
            .is_by_commit_votes()
            .then(|| Certified::finalization(proof).check())
    }

    fn on_proof(&mut self, proof: &CommitProof, fx: &mut Effects) {
        self.on_certificate(&Certified::finalization(proof), fx);
    }

    fn on_formed(&mut self, formed: Formed, fx: &mut Effects) {
        let Some(ballot) = formed.statements.first().map(Ballot::of) else {
            return;
        };
        let certificate = formed.certificate;
        if ballot.block().is_some() {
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
        if self.timer.is_overdue(fx.now) {
            self.on_expiry(fx);
        }
        self.chain.poll(fx);
        if self.may_propose() {
            self.propose(fx);
        }
        self.notarize(fx);
        self.timer.deadline(fx.now, self.may_propose())
    }
}
