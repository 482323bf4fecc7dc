//! sMVBA, the agreement of Speeding Dumbo (Guo, Lu, Lu, Tang, Xu and Zhang, 2022).
//!
//! # Rules
//!
//! The numbers are this module's own. Every view goes through these steps.
//!
//! 1. **Broadcast.** Each validator proposes its value. A quorum's signatures on it form its lock,
//!    and a quorum's signatures on the lock form its finish certificate.
//! 2. **Check.** A proposal is signed only if its value is valid, or was locked by an earlier
//!    view's leader. For each view since, it must prove that nothing can have been decided there.
//! 3. **Finish.** A validator with a finish certificate of its own signs `Done`. A quorum of those
//!    ends the view: nobody signs a broadcast any more, and all give out their coin shares.
//! 4. **Elect.** The coin picks the view's leader, by stake.
//! 5. **Short cut.** Whoever holds the leader's finish certificate halts.
//! 6. **Pre-vote.** A validator shows the leader's lock, or signs that it has not seen one.
//! 7. **Vote.** It votes yes on seeing the lock, and no on a quorum that has not seen it.
//! 8. **Count.** A quorum of yes votes is the leader's finish certificate. A quorum of no votes
//!    proves that the view decided nothing. With some of each, a validator takes the leader's value
//!    into the next view.
//! 9. **Halt.** A validator decides the leader's value, and broadcasts it with the finish
//!    certificate and the coin. Such a message from any view makes its recipient halt too.
//!
//! # Deviations from the paper
//!
//! - Whoever holds the leader's lock votes for it at once, so a yes pre-vote and a yes vote are one
//!   message.
//! - A finish message carries no value.

use std::collections::BTreeMap;

use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Serialize};

use super::{Admission, Input, Output, Purpose, Subject, Value};
use crate::{
    core::{Kind, Task, TaskResult},
    parts::{coin, counting::Quorums},
    protocols::lane_based::{messages::Audience, verifier::Claim},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Propose {
        value: Value,
        history: History,
    },
    Lock(Digest, Certificate),
    Finish(Digest, Certificate),
    /// A quorum has finished, so the view's broadcasts are over.
    Ended(Certificate),
    VoteYes {
        value: Value,
        lock: Certificate,
    },
    /// A quorum does not hold the leader's lock.
    VoteNo(Certificate),
    Halt {
        value: Value,
        finish: Certificate,
        coin: Certificate,
    },
}

/// Why a value may be proposed in a later view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// The value's lock, from the leader of the view before the skipped ones.
    lock: Option<Certificate>,
    /// For each of the latest views, the proof that its leader's value cannot have been decided.
    skipped: Vec<Certificate>,
}

impl Step {
    pub(super) fn authenticator_bytes(&self) -> usize {
        match self {
            Self::Propose { value, history } => {
                let proofs = history.lock.iter().chain(&history.skipped);
                value.certificate_bytes() + proofs.map(|proof| proof.0.len()).sum::<usize>()
            }
            Self::Lock(_, certificate)
            | Self::Finish(_, certificate)
            | Self::Ended(certificate)
            | Self::VoteNo(certificate) => certificate.0.len(),
            Self::VoteYes { value, lock } => value.certificate_bytes() + lock.0.len(),
            Self::Halt {
                value,
                finish,
                coin,
            } => value.certificate_bytes() + finish.0.len() + coin.0.len(),
        }
    }

    pub(super) fn number(&self) -> u16 {
        match self {
            Self::Propose { .. } => 0,
            Self::Lock(..) => 1,
            Self::Finish(..) => 2,
            Self::Ended(_) => 3,
            Self::VoteYes { .. } => 4,
            Self::VoteNo(_) => 5,
            Self::Halt { .. } => 6,
        }
    }
}

pub(super) struct Smvba {
    me: usize,
    quorums: Quorums,
    epoch: u64,
    /// Dumbo-MVBA may need several runs of sMVBA in one epoch, and this numbers them.
    pub attempt: u16,
    value: Option<Value>,
    history: History,
    /// The leader of each earlier view.
    leaders: Vec<usize>,
    view: View,
    pub decision: Option<Value>,
}

#[derive(Default)]
struct View {
    has_proposed: bool,
    broadcasts: BTreeMap<usize, Broadcast>,
    has_ended: bool,
    coin: Option<Certificate>,
    has_prevoted: bool,
    /// The leader's value and its lock.
    yes: Option<(Value, Certificate)>,
    /// The proof that a quorum has not seen the leader's lock.
    no: Option<Certificate>,
    has_voted: bool,
    /// The stake behind each vote.
    yes_votes: u128,
    no_votes: u128,
    /// The proof that a quorum voted no.
    unlocked: Option<Certificate>,
}

#[derive(Default)]
struct Broadcast {
    value: Option<Value>,
    lock: Option<(Digest, Certificate)>,
    finish: Option<(Digest, Certificate)>,
    check: Check,
}

/// How far the verification of a broadcast's finish certificate has got.
#[derive(Clone, Copy, Default, PartialEq)]
enum Check {
    #[default]
    Unchecked,
    Running,
    Passed,
    Failed,
}

impl Broadcast {
    /// The second signature of rule 1, once both the value and its lock have arrived.
    fn sign_if_locked(&self, sender: usize, finish: Subject, out: &mut Output) {
        if let Some((value, _)) = self.locked() {
            out.sign(Audience::One(sender), finish, value.digest);
        }
    }

    fn locked(&self) -> Option<(Value, Certificate)> {
        let (value, (digest, lock)) = self.value.as_ref().zip(self.lock.as_ref())?;
        (value.digest == *digest).then(|| (value.clone(), lock.clone()))
    }
}

impl Smvba {
    pub fn new(me: usize, quorums: Quorums, epoch: u64, attempt: u16) -> Self {
        Self {
            me,
            quorums,
            epoch,
            attempt,
            value: None,
            history: History::default(),
            leaders: Vec::new(),
            view: View::default(),
            decision: None,
        }
    }

    fn view_number(&self) -> u16 {
        self.leaders.len() as u16
    }

    fn subject(&self, kind: Kind, view: u16, of: usize) -> Subject {
        Subject {
            kind,
            attempt: self.attempt,
            view,
            of: of as u16,
        }
    }

    /// Rule 4 (elect). `None` until the view has ended and its coin is known.
    fn leader(&self) -> Option<usize> {
        self.view
            .coin
            .as_ref()
            .filter(|_| self.view.has_ended)
            .map(|signature| coin::elect(signature, &self.quorums))
    }

    pub fn stage(&self) -> [u16; 3] {
        [
            self.attempt,
            self.view_number(),
            self.leader().is_some().into(),
        ]
    }

    pub fn admit_share(&self, from: usize, subject: Subject) -> Admission {
        let place = (self.attempt, self.view_number());
        Admission::at_same_stage((subject.attempt, subject.view), place, || {
            match subject.kind {
                _ if self.decision.is_some() => Admission::Never,
                Kind::Done => self.admit_done(from),
                _ => Admission::NOW,
            }
        })
    }

    /// Rule 3 (finish). A `Done` counts only with its sender's finish certificate. Otherwise faulty
    /// validators could end a view when only f + 1 broadcasts have finished, and the coin would
    /// mostly pick one that has not.
    fn admit_done(&self, from: usize) -> Admission {
        match self
            .view
            .broadcasts
            .get(&from)
            .and_then(|broadcast| broadcast.finish.clone())
        {
            _ if self.view.has_ended => Admission::Never,
            None => Admission::Later,
            Some((digest, finish)) => {
                let statement = self
                    .subject(Kind::Finish, self.view_number(), from)
                    .statement(self.epoch, digest);
                Admission::Given(vec![(statement, finish)])
            }
        }
    }

    /// Rule 2 (check) for a proposal, and the certificates that each other step must prove.
    /// `validity` gives the claims that make a value valid, or `None` if nothing could.
    pub fn admit(
        &self,
        from: usize,
        view: u16,
        step: &Step,
        validity: impl Fn(&Value) -> Option<Vec<Claim>>,
    ) -> Admission {
        let none = Digest::default();
        let state = &self.view;
        let claim = |kind, view, of, value, certificate: &Certificate| {
            (
                self.subject(kind, view, of).statement(self.epoch, value),
                certificate.clone(),
            )
        };
        match (step, self.leader()) {
            _ if self.decision.is_some() => Admission::Never,
            (
                Step::Halt {
                    value,
                    finish,
                    coin,
                },
                _,
            ) => {
                let leader = coin::elect(coin, &self.quorums);
                Admission::Given(vec![
                    claim(Kind::Coin, view, 0, none, coin),
                    claim(Kind::Finish, view, leader, value.digest, finish),
                ])
            }
            _ if view != self.view_number() => {
                Admission::at_same_stage(view, self.view_number(), || Admission::Never)
            }
            (Step::Propose { .. } | Step::Lock(..) | Step::Ended(_), _) if state.has_ended => {
                Admission::Never
            }
            (
                Step::Propose {
                    value,
                    history: History { lock, skipped },
                },
                _,
            ) => {
                let first = usize::from(view)
                    .checked_sub(skipped.len())
                    .map(|first| first as u16);
                let origin = match (first, lock) {
                    (Some(0), None) => validity(value),
                    (Some(first @ 1..), Some(lock)) => Some(vec![claim(
                        Kind::Lock,
                        first - 1,
                        self.leaders[usize::from(first - 1)],
                        value.digest,
                        lock,
                    )]),
                    _ => None,
                };
                let skips = (first.unwrap_or(0)..view)
                    .zip(skipped)
                    .map(|(view, proof)| claim(Kind::Unlocked, view, 0, none, proof));
                origin.map_or(Admission::Never, |claims| {
                    Admission::Given(claims.into_iter().chain(skips).collect())
                })
            }
            (Step::Lock(digest, lock), _) => {
                Admission::Given(vec![claim(Kind::Lock, view, from, *digest, lock)])
            }
            (Step::Finish(..), leader) => {
                Admission::now_if(leader.is_none_or(|leader| leader == from))
            }
            (Step::Ended(done), _) => {
                Admission::Given(vec![claim(Kind::Done, view, 0, none, done)])
            }
            (_, None) => Admission::Later,
            (Step::VoteYes { .. }, _) if state.yes.is_some() => Admission::NOW,
            (Step::VoteNo(_), _) if state.no.is_some() => Admission::NOW,
            (Step::VoteYes { value, lock }, Some(leader)) => {
                Admission::Given(vec![claim(Kind::Lock, view, leader, value.digest, lock)])
            }
            (Step::VoteNo(unseen), _) => {
                Admission::Given(vec![claim(Kind::Unseen, view, 0, none, unseen)])
            }
        }
    }

    pub fn propose(&mut self, value: Value, out: &mut Output) {
        self.value.get_or_insert(value);
        self.advance(out);
    }

    pub fn apply(&mut self, input: &Input, out: &mut Output) {
        let place = (self.attempt, self.view_number());
        if self.decision.is_some() {
            return;
        } else if let Some((from, super::Step::Smvba { view, step, .. })) = input.step() {
            self.on_step(from, *view, step, out);
        } else if let Some((subject, digest, certificate)) = input
            .formed()
            .filter(|(it, ..)| (it.attempt, it.view) == place)
        {
            self.on_formed(subject, digest, certificate.clone(), out);
        } else if let Input::Computed(Purpose::CheckFinish(attempt, view), result) = input
            && let Some(leader) = self.leader().filter(|_| (*attempt, *view) == place)
            && let Some(broadcast) = self
                .view
                .broadcasts
                .get_mut(&leader)
                .filter(|it| it.check == Check::Running)
        {
            broadcast.check = if **result == TaskResult::Verified(true) {
                Check::Passed
            } else {
                Check::Failed
            };
        }
        self.advance(out);
    }

    /// Rule 1 (broadcast) as a recipient, and the bookkeeping for the other rules.
    fn on_step(&mut self, from: usize, view: u16, step: &Step, out: &mut Output) {
        let [lock, finish] = [Kind::Lock, Kind::Finish].map(|kind| self.subject(kind, view, from));
        let broadcast = self.view.broadcasts.entry(from).or_default();
        match step.clone() {
            Step::Propose { value, .. } => {
                out.sign(Audience::One(from), lock, value.digest);
                broadcast.value = Some(value);
                broadcast.sign_if_locked(from, finish, out);
            }
            Step::Lock(digest, lock) => {
                broadcast.lock = Some((digest, lock));
                broadcast.sign_if_locked(from, finish, out);
            }
            Step::Finish(digest, finish) => {
                broadcast.finish.get_or_insert((digest, finish));
            }
            Step::Ended(done) => self.end(done, out),
            Step::VoteYes { value, lock } => {
                self.view.yes.get_or_insert((value, lock));
                self.view.yes_votes += self.quorums.stake(from);
            }
            Step::VoteNo(unseen) => {
                self.view.no.get_or_insert(unseen);
                self.view.no_votes += self.quorums.stake(from);
            }
            Step::Halt {
                value,
                finish,
                coin,
            } => self.halt(view, value, finish, coin, out),
        }
    }

    /// A quorum's signatures have become a certificate. For this validator's own broadcast, that
    /// leads on through rule 1 (broadcast) to rule 3 (finish).
    fn on_formed(
        &mut self,
        subject: Subject,
        digest: Digest,
        certificate: Certificate,
        out: &mut Output,
    ) {
        let is_own = usize::from(subject.of) == self.me && !self.view.has_ended;
        match subject.kind {
            Kind::Lock if is_own => self.broadcast(Step::Lock(digest, certificate), out),
            Kind::Finish => {
                if is_own {
                    self.broadcast(Step::Finish(digest, certificate.clone()), out);
                    out.sign(
                        Audience::All,
                        self.subject(Kind::Done, subject.view, 0),
                        Digest::default(),
                    );
                }
                let broadcast = self.view.broadcasts.entry(subject.of.into()).or_default();
                broadcast.finish = Some((digest, certificate));
                broadcast.check = Check::Passed;
            }
            Kind::Done => self.end(certificate, out),
            Kind::Coin => self.view.coin = Some(certificate),
            Kind::Unseen => self.view.no = Some(certificate),
            Kind::Unlocked => self.view.unlocked = Some(certificate),
            _ => {}
        }
    }

    fn broadcast(&self, step: Step, out: &mut Output) {
        out.send(
            Audience::All,
            super::Step::Smvba {
                attempt: self.attempt,
                view: self.view_number(),
                step,
            },
        );
    }

    /// Rule 3 (finish). No broadcast of this view is signed after this, so the coin comes too late
    /// to steer one.
    fn end(&mut self, done: Certificate, out: &mut Output) {
        if !self.view.has_ended {
            self.view.has_ended = true;
            self.broadcast(Step::Ended(done), out);
            out.sign(
                Audience::All,
                self.subject(Kind::Coin, self.view_number(), 0),
                Digest::default(),
            );
        }
    }

    /// Rule 9 (halt).
    fn halt(
        &mut self,
        view: u16,
        value: Value,
        finish: Certificate,
        coin: Certificate,
        out: &mut Output,
    ) {
        let step = Step::Halt {
            value: value.clone(),
            finish,
            coin,
        };
        out.send(
            Audience::All,
            super::Step::Smvba {
                attempt: self.attempt,
                view,
                step,
            },
        );
        self.decision = Some(value);
        self.view = View::default();
    }

    fn advance(&mut self, out: &mut Output) {
        // Rule 1 (broadcast).
        let may_propose =
            !self.view.has_proposed && !self.view.has_ended && self.decision.is_none();
        if may_propose && let Some(value) = &self.value {
            self.broadcast(
                Step::Propose {
                    value: value.clone(),
                    history: self.history.clone(),
                },
                out,
            );
            self.view.has_proposed = true;
        }
        let Some(leader) = self.leader() else { return };
        if self.try_short_cut(leader, out) {
            return;
        }
        self.vote(leader, out);
        // Rule 8 (count). A quorum of yes votes has been handled as a finish certificate.
        let View {
            has_voted,
            yes_votes,
            no_votes,
            ..
        } = self.view;
        let is_mixed = no_votes > 0 && no_votes + yes_votes >= self.quorums.quorum;
        if !has_voted {
            return;
        }
        if let Some(unlocked) = self.view.unlocked.take() {
            self.history.skipped.push(unlocked);
        } else if is_mixed && let Some((value, lock)) = self.view.yes.take() {
            self.value = Some(value);
            self.history = History {
                lock: Some(lock),
                skipped: Vec::new(),
            };
        } else {
            return;
        }
        self.leaders.push(leader);
        self.view = View::default();
        self.advance(out);
    }

    /// Rule 5 (short cut). Returns whether it has halted, or is verifying the certificate for that.
    fn try_short_cut(&mut self, leader: usize, out: &mut Output) -> bool {
        let subject = self.subject(Kind::Finish, self.view_number(), leader);
        let Some(broadcast) = self.view.broadcasts.get_mut(&leader) else {
            return false;
        };
        let Some((digest, finish)) = broadcast.finish.clone() else {
            return false;
        };
        let mut known = broadcast
            .value
            .iter()
            .chain(self.view.yes.iter().map(|(value, _)| value));
        let Some(value) = known.find(|value| value.digest == digest).cloned() else {
            return false;
        };
        match (broadcast.check, self.view.coin.clone()) {
            (Check::Passed, Some(coin)) => self.halt(subject.view, value, finish, coin, out),
            (Check::Unchecked, _) => {
                broadcast.check = Check::Running;
                let task =
                    Task::VerifyCertificate(vec![subject.statement(self.epoch, digest)], finish);
                out.tasks
                    .push((Purpose::CheckFinish(subject.attempt, subject.view), task));
            }
            (check, _) => return check == Check::Running,
        }
        true
    }

    /// Rules 6 (pre-vote) and 7 (vote).
    fn vote(&mut self, leader: usize, out: &mut Output) {
        let view = self.view_number();
        let none = Digest::default();
        if !self.view.has_prevoted {
            self.view.has_prevoted = true;
            match self
                .view
                .broadcasts
                .get(&leader)
                .and_then(Broadcast::locked)
            {
                Some(locked) => self.view.yes = Some(locked),
                None => out.sign(Audience::All, self.subject(Kind::Unseen, view, 0), none),
            }
        }
        match (&self.view.yes, &self.view.no) {
            _ if self.view.has_voted => return,
            (Some((value, lock)), _) => {
                self.broadcast(
                    Step::VoteYes {
                        value: value.clone(),
                        lock: lock.clone(),
                    },
                    out,
                );
                out.sign(
                    Audience::All,
                    self.subject(Kind::Finish, view, leader),
                    value.digest,
                );
            }
            (None, Some(unseen)) => {
                self.broadcast(Step::VoteNo(unseen.clone()), out);
                out.sign(Audience::All, self.subject(Kind::Unlocked, view, 0), none);
            }
            (None, None) => return,
        }
        self.view.has_voted = true;
    }
}
