//! Mysticeti-C (Babel, Chursin, Danezis, Kichidis, Kokoris-Kogias, Koshy, Sonnino and Tian, 2023).
//! Each validator signs one block in a round, and nothing else: the blocks of the next two rounds
//! are the votes and the certificates. A round takes one message delay, and a leader's block commits
//! after three.
//!
//! ```text
//! round r          r + 1           r + 2
//! leader's block ◀─ quorum of votes ◀─ quorum of certificates: commit
//! ```
//!
//! # Rules
//!
//! The numbers are this module's own.
//!
//! 1. **Build.** A block links to blocks of a quorum of authors in the round before, and may link to
//!    older ones. It joins the DAG only with its whole history. An equivocator's blocks are all
//!    kept, and its stake counts once.
//! 2. **Lead.** Every round has `leadersPerRound` slots, in order.
//! 3. **Advance.** A validator leaves a round once it has a quorum of blocks, the leaders' blocks,
//!    and the votes for the leaders before. A timeout ends the wait for the last two.
//! 4. **Vote.** A block of the next round that links to a leader's block votes for it. A block of
//!    the round after that which links to a quorum of such votes is a certificate.
//! 5. **Direct decision.** A slot commits on certificates by a quorum. It is skipped when a quorum
//!    votes for no block of it.
//! 6. **Indirect decision.** Otherwise its anchor is the first slot, three or more rounds later, that
//!    is not skipped. Once the anchor commits, the slot commits if the anchor's history holds a
//!    certificate for it, and is skipped if not.
//! 7. **Order.** Committed slots add their new history, by round and then by author. The order stops
//!    at the first undecided slot.
//! 8. **Jump.** A validator that is behind may leave out its block of round r only if round r - 2 is
//!    decided. Without this rule of Qiu, Xiao and Shao (2026), no slot need ever get enough
//!    certificates.
//!
//! # Deviations from the paper
//!
//! - A block names batches that travel beside it, and joins the DAG only once they are stored.
//! - A block links to at most one block of each author, so its vote is never in doubt.
//! - The slots of one round are output together, as one decision.
//! - Of an equivocator's blocks, at most one in a round is ordered, and none below one that is.
//! - The authors' code does not wait for a leader whose link is down. A protocol here sees no links,
//!   so it stops waiting for all who were absent at a timeout, until their next block comes.

mod block;
mod slots;
mod suspended;
mod uncertified;

pub use block::SignedBlock;
use block::{Block, Contents};
use slots::{Slots, stake_voting};
use suspended::Suspended;
use uncertified::Dag;

use crate::{
    core::{Observation, Round, Setup, Task, TaskId, TaskResult, Time},
    parts::counting::Quorums,
    protocols::lane_based::{
        Message,
        committer::Decision,
        dag::leader_wait::LeaderWait,
        journal::Entry,
        lanes::{Lanes, Mode},
        messages::Audience,
        ordering::{Context, Opening, Ordering},
        services::Services,
        verifier::Received,
    },
};

pub(crate) struct Mysticeti {
    me: usize,
    dag: Dag,
    suspended: Suspended,
    slots: Slots,
    wait: LeaderWait,
    /// The validators that are not waited for.
    is_absent: Vec<bool>,
    /// The round and the slot of this validator's last block, which may have yet to join the DAG.
    own_round: Round,
    own_slot: u64,
    signing: Option<(TaskId, Block)>,
    /// The height of the last decision.
    height: u64,
    /// Whether any block that is not ordered has transactions.
    has_work: bool,
    /// Whether a slot may have been decided since the last look.
    has_changed: bool,
}

impl Mysticeti {
    pub fn new(setup: &Setup) -> Self {
        Self {
            me: setup.me,
            dag: Dag::new(Quorums::of(&setup.committee)),
            suspended: Suspended::new(setup),
            slots: Slots::new(setup),
            wait: LeaderWait::new(setup),
            is_absent: vec![false; setup.committee.size()],
            own_round: 0,
            own_slot: 0,
            signing: None,
            height: 0,
            has_work: false,
            has_changed: true,
        }
    }

    fn insert(&mut self, signed: SignedBlock) {
        let block = signed.block.clone();
        if block.author == self.me {
            self.own_round = self.own_round.max(block.round);
            self.own_slot = self.own_slot.max(block.slot);
        }
        self.is_absent[block.author] = false;
        self.has_work |= block.has_transactions();
        self.dag.insert(signed);
        // Every decision rests on a quorum in some round.
        self.has_changed |= self.dag.has_quorum_in(block.round);
    }

    /// The journal gets every block, so this validator's own leaves only after its history is stored.
    fn accept(&mut self, signed: SignedBlock, context: &mut Context) {
        let journal = &mut context.services.journal;
        journal.write(Entry::Block(signed.clone()));
        if signed.block.author == self.me {
            journal.send(Audience::All, Message::Block(signed.clone()));
            for handle in &signed.block.batches {
                context.fx.observe(Observation::Included(*handle));
            }
        }
        self.insert(signed);
    }

    /// Peers fetch the rest from its links.
    fn repeat_last_block(&self, audience: Audience, services: &mut Services) {
        if let Some(signed) = self.dag.last_block(self.me) {
            services
                .journal
                .send(audience, Message::Block(signed.clone()));
        }
    }

    /// Rules 1 (build) and 8 (jump): the round of this validator's next block, once that has a
    /// quorum of parents. Rounds count as decided only when they are committed.
    fn next_round(&self) -> Option<Round> {
        let newest = self.dag.quorum_round()? + 1;
        let round = (self.own_round + 1).max(newest.min(self.dag.committed + 3));
        let has_own_last = self.dag.last_round(self.me) == self.own_round;
        (has_own_last && round <= newest).then_some(round)
    }

    /// Rule 3 (advance), without its timeout.
    fn is_complete(&self, round: Round) -> bool {
        let dag = &self.dag;
        let is_here = |leader: usize| self.is_absent[leader] || dag.has_any(leader, round);
        let has_its_votes = |leader: usize| {
            let awaited = dag.quorums.stake_where(|author| !is_here(author));
            dag.by(leader, round - 1).all(|block| {
                let votes = stake_voting(dag, round - 1, leader, Some(block.reference()));
                votes >= dag.quorums.quorum || votes + awaited < dag.quorums.quorum
            })
        };
        let open_slots = |round: Round| {
            let leaders = (round > dag.committed).then(|| self.slots.leaders(round));
            leaders.into_iter().flatten()
        };
        open_slots(round).all(is_here) && open_slots(round.saturating_sub(1)).all(has_its_votes)
    }

    fn may_leave(&mut self, round: Round, now: Time) -> bool {
        if self.is_complete(round) {
            return true;
        }
        let is_over = self.wait.is_over(round, now);
        if is_over {
            for (author, is_absent) in self.is_absent.iter_mut().enumerate() {
                *is_absent = self.dag.last_round(author) < round;
            }
        }
        is_over
    }
}

impl Ordering for Mysticeti {
    fn mode(&self) -> Mode {
        Mode::Uncertified
    }

    fn advance_to(&mut self, last: &Decision, journal: &[Entry], context: &mut Context) {
        self.dag.advance_to(last);
        for entry in journal {
            if let Entry::Block(signed) = entry
                && (self.dag.get(signed.block.author, signed.block.reference())).is_none()
            {
                self.insert(signed.clone());
            }
        }
        if !journal.is_empty() {
            self.repeat_last_block(Audience::All, context.services);
        }
        self.height = last.height;
        self.own_round = self.own_round.max(self.dag.marks[self.me]);
        self.own_slot = self.own_slot.max(last.ordered[self.me]);
        self.suspended.on_committed(&self.dag);
        self.slots.schedule.on_committed(&self.dag.marks);
        self.wait.on_committed(self.dag.committed);
        self.has_work = self.dag.unordered().any(|it| it.block.has_transactions());
        self.has_changed = true;
    }

    fn poll(&mut self, context: &mut Context) {
        loop {
            let ready = self.suspended.release(&self.dag, context);
            if ready.is_empty() {
                break;
            }
            for signed in ready {
                self.accept(signed, context);
            }
        }
        self.suspended.fetch(context.fx);
        context.lanes.has_work = self.has_work;
    }

    /// Rules 5 to 7, for one round.
    fn decide(&mut self, last: &Decision, _: &mut Context) -> Option<Decision> {
        if !std::mem::take(&mut self.has_changed) {
            return None;
        }
        let leaders = self.slots.next_commit(&self.dag)?;
        Some(self.dag.order(&leaders, last))
    }

    fn on_message(&mut self, Received { from, message }: Received, context: &mut Context) {
        let signed = match &*message {
            Message::Block(signed) if signed.block.author == from && from != self.me => signed,
            Message::RelayedBlock(signed)
                if signed.block.author != self.me
                    || self.suspended.is_fetching(signed.block.reference()) =>
            {
                signed
            }
            Message::AskBlock(block) => {
                // If the block is forgotten here, the peer must catch up by decisions.
                let answer = match self.dag.find(*block) {
                    Some(signed) => Message::RelayedBlock(signed.clone()),
                    None => Message::Reached(self.height),
                };
                return context.services.journal.send(Audience::One(from), answer);
            }
            _ => return,
        };
        let block = &signed.block;
        if block.is_well_formed(&self.dag.quorums)
            && context.lanes.worker.fit_a_vertex(&block.batches)
        {
            self.suspended.check(from, signed, &self.dag, context.fx);
        }
    }

    fn on_computed(&mut self, task: TaskId, result: TaskResult, context: &mut Context) {
        let now = context.fx.now;
        match result {
            TaskResult::Verified(is_valid) => {
                self.suspended.on_checked(task, is_valid, &self.dag, now)
            }
            TaskResult::Signed(signature) => {
                if let Some((_, block)) = self.signing.take_if(|(its, _)| *its == task) {
                    let signed = SignedBlock { block, signature };
                    self.suspended.hold(self.me, signed, &self.dag, now);
                }
            }
            _ => {}
        }
    }

    fn opening(&mut self, _: &Lanes, now: Time) -> Opening {
        let Some(round) = self.next_round() else {
            return Opening::NotYet;
        };
        if self.dag.stake_in(round) > self.dag.quorums.tolerated {
            Opening::Late
        } else if self.may_leave(round - 1, now) {
            // A peer that has yet to see a commit cannot go on alone.
            let is_needed = self.has_work || self.dag.highest_round() > self.own_round;
            Opening::Now { is_needed }
        } else {
            Opening::NotYet
        }
    }

    fn next_slot(&self, _: &Lanes) -> u64 {
        self.own_slot + 1
    }

    /// Rule 1 (build).
    fn open_vertex(
        &mut self,
        Context {
            lanes,
            services,
            fx,
        }: &mut Context,
    ) {
        let Some(round) = self.next_round() else {
            return;
        };
        self.own_round = round;
        self.own_slot += 1;
        let batches = lanes.worker.take(self.own_slot, services, fx);
        let block = Block::new(Contents {
            author: self.me,
            round,
            slot: self.own_slot,
            links: self.dag.links_for(round),
            batches: batches.iter().map(|batch| batch.payload.handle).collect(),
        });
        self.signing = Some((fx.compute(Task::Sign(block.statement())), block));
    }

    fn deadline(&self, now: Time) -> Option<Time> {
        self.wait
            .deadline(now)
            .into_iter()
            .chain(self.suspended.deadline())
            .min()
    }

    fn on_stall(&mut self, context: &mut Context) {
        self.suspended.on_stall(&self.dag, context.fx.now);
        self.repeat_last_block(Audience::All, context.services);
    }

    fn repeat(&self, peer: usize, _: u64, services: &mut Services) {
        if self.has_work {
            self.repeat_last_block(Audience::One(peer), services);
        }
    }

    /// The peer may be unable to take this validator's later blocks, whose history is whole only
    /// down to the later marks. With the same DAG it reaches the same decisions, and then it can.
    fn justify(&self, peer: usize, services: &mut Services) {
        for signed in self.dag.tips() {
            let message = Message::RelayedBlock(signed.clone());
            services.journal.send(Audience::One(peer), message);
        }
    }

    fn snapshot(&self) -> Vec<Entry> {
        let blocks = self.dag.passed_over().chain(self.dag.unordered());
        blocks.cloned().map(Entry::Block).collect()
    }
}
