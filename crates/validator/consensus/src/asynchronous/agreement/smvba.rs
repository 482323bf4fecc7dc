//! Speeding Dumbo's MVBA (Guo, Lu, Lu, Tang, Xu and Zhang, 2022). In each view everyone takes its value through two rounds of
//! signatures, a coin then picks a leader, and the leader's value is decided or carried into the next view.
//!
//! Deviations from the paper:
//! - Whoever holds the leader's lock votes for it at once, so a YES pre-vote and a YES vote are one message.
//! - A finish message carries no value.

use std::collections::BTreeMap;

use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Serialize};

use super::{About, Admission, Input, Output, Purpose, Value};
use crate::{
    Kind, Outcome, Task,
    asynchronous::{coin, counting::Quorums, messages::Audience, verifier::Claim},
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
    /// The lock on it from the leader of the view before the skipped ones.
    lock: Option<Certificate>,
    /// For each of the last views, that its leader's value cannot have been decided.
    skipped: Vec<Certificate>,
}

impl Step {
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
    pub attempt: u16,
    value: Option<Value>,
    history: History,
    /// Of the earlier views.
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
    yes: Option<(Value, Certificate)>,
    no: Option<Certificate>,
    has_voted: bool,
    /// For no and for yes.
    votes: [usize; 2],
    unlocked: Option<Certificate>,
}

#[derive(Default)]
struct Broadcast {
    value: Option<Value>,
    lock: Option<(Digest, Certificate)>,
    finish: Option<(Digest, Certificate)>,
    check: Check,
}

/// Of a broadcast's finish certificate.
#[derive(Clone, Copy, Default, PartialEq)]
enum Check {
    #[default]
    Unchecked,
    Running,
    Passed,
    Failed,
}

impl Broadcast {
    fn locked(&self) -> Option<(Value, Certificate)> {
        let (value, (digest, lock)) = self.value.as_ref().zip(self.lock.as_ref())?;
        (value.digest == *digest).then(|| (value.clone(), lock.clone()))
    }
}

impl Smvba {
    pub fn new(me: usize, quorums: Quorums, epoch: u64, attempt: u16) -> Self {
        let (value, history, leaders, view, decision) = Default::default();
        Self {
            me,
            quorums,
            epoch,
            attempt,
            value,
            history,
            leaders,
            view,
            decision,
        }
    }

    fn number(&self) -> u16 {
        self.leaders.len() as u16
    }

    fn about(&self, kind: Kind, view: u16, of: usize) -> About {
        About {
            kind,
            attempt: self.attempt,
            view,
            of: of as u16,
        }
    }

    fn leader(&self) -> Option<usize> {
        self.view
            .coin
            .as_ref()
            .filter(|_| self.view.has_ended)
            .map(|signature| coin::toss(signature, self.quorums.size))
    }

    pub fn stage(&self) -> [u16; 3] {
        [self.attempt, self.number(), self.leader().is_some().into()]
    }

    pub fn admit_share(&self, from: usize, about: About) -> Admission {
        let place = (self.attempt, self.number());
        Admission::unless_elsewhere((about.attempt, about.view), place, || match about.kind {
            _ if self.decision.is_some() => Admission::Never,
            Kind::Done => self.admit_done(from),
            _ => Admission::NOW,
        })
    }

    /// A `Done` counts only with its sender's finish certificate. Otherwise faulty validators could end a view when
    /// only f + 1 broadcasts have finished, and the coin would mostly pick one that has not.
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
                    .about(Kind::Finish, self.number(), from)
                    .statement(self.epoch, digest);
                Admission::Given(vec![(statement, finish)])
            }
        }
    }

    /// `validity` gives what a value needs to be valid, if it can be.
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
                self.about(kind, view, of).statement(self.epoch, value),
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
                let leader = coin::toss(coin, self.quorums.size);
                Admission::Given(vec![
                    claim(Kind::Coin, view, 0, none, coin),
                    claim(Kind::Finish, view, leader, value.digest, finish),
                ])
            }
            _ if view != self.number() => {
                Admission::unless_elsewhere(view, self.number(), || Admission::Never)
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
        let place = (self.attempt, self.number());
        if self.decision.is_some() {
            return;
        } else if let Some((from, super::Step::Smvba { view, step, .. })) = input.step() {
            self.on_step(from, *view, step, out);
        } else if let Some((about, digest, certificate)) = input
            .formed()
            .filter(|(it, ..)| (it.attempt, it.view) == place)
        {
            self.on_formed(about, digest, certificate.clone(), out);
        } else if let Input::Computed(Purpose::CheckFinish(attempt, view), outcome) = input
            && let Some(leader) = self.leader().filter(|_| (*attempt, *view) == place)
            && let Some(broadcast) = self
                .view
                .broadcasts
                .get_mut(&leader)
                .filter(|it| it.check == Check::Running)
        {
            broadcast.check = if **outcome == Outcome::Verified(true) {
                Check::Passed
            } else {
                Check::Failed
            };
        }
        self.advance(out);
    }

    fn on_step(&mut self, from: usize, view: u16, step: &Step, out: &mut Output) {
        let [lock, finish] = [Kind::Lock, Kind::Finish].map(|kind| self.about(kind, view, from));
        let broadcast = self.view.broadcasts.entry(from).or_default();
        match step.clone() {
            Step::Propose { value, .. } => out.sign(
                Audience::One(from),
                lock,
                broadcast.value.insert(value).digest,
            ),
            Step::Lock(digest, lock) => broadcast.lock = Some((digest, lock)),
            Step::Finish(digest, finish) => {
                return broadcast.finish = broadcast.finish.take().or(Some((digest, finish)));
            }
            Step::Ended(done) => return self.end(done, out),
            Step::VoteYes { value, lock } => {
                self.view.yes.get_or_insert((value, lock));
                return self.view.votes[1] += 1;
            }
            Step::VoteNo(unseen) => {
                self.view.no.get_or_insert(unseen);
                return self.view.votes[0] += 1;
            }
            Step::Halt {
                value,
                finish,
                coin,
            } => return self.halt(view, value, finish, coin, out),
        }
        broadcast
            .locked()
            .inspect(|(value, _)| out.sign(Audience::One(from), finish, value.digest));
    }

    fn on_formed(
        &mut self,
        about: About,
        digest: Digest,
        certificate: Certificate,
        out: &mut Output,
    ) {
        let is_own = usize::from(about.of) == self.me && !self.view.has_ended;
        match about.kind {
            Kind::Lock if is_own => self.say(Step::Lock(digest, certificate), out),
            Kind::Finish => {
                if is_own {
                    self.say(Step::Finish(digest, certificate.clone()), out);
                    out.sign(
                        Audience::All,
                        self.about(Kind::Done, about.view, 0),
                        Digest::default(),
                    );
                }
                let broadcast = self.view.broadcasts.entry(about.of.into()).or_default();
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

    fn say(&self, step: Step, out: &mut Output) {
        out.say(
            Audience::All,
            super::Step::Smvba {
                attempt: self.attempt,
                view: self.number(),
                step,
            },
        );
    }

    /// No broadcast of this view is signed after this, so the coin comes too late to steer one.
    fn end(&mut self, done: Certificate, out: &mut Output) {
        if !std::mem::replace(&mut self.view.has_ended, true) {
            self.say(Step::Ended(done), out);
            out.sign(
                Audience::All,
                self.about(Kind::Coin, self.number(), 0),
                Digest::default(),
            );
        }
    }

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
        out.say(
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
        if let Some(value) = self
            .value
            .as_ref()
            .filter(|_| !self.view.has_proposed && !self.view.has_ended && self.decision.is_none())
        {
            self.say(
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
        let View {
            has_voted,
            votes: [no, yes],
            ..
        } = self.view;
        if let Some(unlocked) = self.view.unlocked.take_if(|_| has_voted) {
            self.history.skipped.push(unlocked);
        } else if let Some((value, lock)) = self
            .view
            .yes
            .take_if(|_| has_voted && no > 0 && no + yes >= self.quorums.quorum)
        {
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

    /// Returns whether this has decided, or soon may.
    fn try_short_cut(&mut self, leader: usize, out: &mut Output) -> bool {
        let about = self.about(Kind::Finish, self.number(), leader);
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
            (Check::Passed, Some(coin)) => self.halt(about.view, value, finish, coin, out),
            (Check::Unchecked, _) => {
                broadcast.check = Check::Running;
                let task =
                    Task::VerifyCertificate(vec![about.statement(self.epoch, digest)], finish);
                out.tasks
                    .push((Purpose::CheckFinish(about.attempt, about.view), task));
            }
            (check, _) => return check == Check::Running,
        }
        true
    }

    fn vote(&mut self, leader: usize, out: &mut Output) {
        let view = self.number();
        let none = Digest::default();
        if !std::mem::replace(&mut self.view.has_prevoted, true) {
            match self
                .view
                .broadcasts
                .get(&leader)
                .and_then(Broadcast::locked)
            {
                Some(locked) => self.view.yes = Some(locked),
                None => out.sign(Audience::All, self.about(Kind::Unseen, view, 0), none),
            }
        }
        match (&self.view.yes, &self.view.no) {
            _ if self.view.has_voted => return,
            (Some((value, lock)), _) => {
                self.say(
                    Step::VoteYes {
                        value: value.clone(),
                        lock: lock.clone(),
                    },
                    out,
                );
                out.sign(
                    Audience::All,
                    self.about(Kind::Finish, view, leader),
                    value.digest,
                );
            }
            (None, Some(unseen)) => {
                self.say(Step::VoteNo(unseen.clone()), out);
                out.sign(Audience::All, self.about(Kind::Unlocked, view, 0), none);
            }
            (None, None) => return,
        }
        self.view.has_voted = true;
    }
}
