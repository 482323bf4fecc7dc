//! FIN-MVBA-Q, the agreement of FIN and FIN-NG, which has no signatures but the coin's. The figures
//! and lines are those of the JUMBO paper (Cheng, Lu, Lu, Tang, Zhang and Zhang).
//!
//! # Rules
//!
//! 1. **Broadcast** (figure 8). Each validator sends its vector to all, and Bracha's echoes and
//!    readies deliver the vector's digest.
//! 2. **Finish** (figure 9, lines 2 to 8). Whoever delivers a digest announces that, and a quorum
//!    of announcements finishes the broadcast.
//! 3. **Abandon** (lines 9 and 10). Once a quorum of broadcasts has finished, no further vector is
//!    echoed.
//! 4. **Elect** (line 12). The coin picks one broadcast, by its sender's stake.
//! 5. **Vote** (lines 13 to 18). A validator proposes 1 to [`super::raba`] if it has that
//!    broadcast's digest, and 0 if not. It reproposes 1 if the digest comes later.
//! 6. **Decide** (lines 19 to 26). If RABA gives 1, those who have the vector send it, and all
//!    decide it. If RABA gives 0, rule 4 runs again.
//!
//! # Deviations from the paper
//!
//! - A validator that has decided goes on handling echoes and readies, since slower ones need them.
//! - Whoever decides sends the vector, even if it got the vector only from another that decided.

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::{
    Admission, Agreement, Body, Input, Output, Predicate, Subject, Value,
    raba::{Raba, RabaAction},
};
use crate::{
    core::Kind,
    parts::{
        bracha::Bracha,
        coin,
        counting::{Quorums, Votes},
    },
    protocols::lane_based::messages::Audience,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Propose(Value),
    /// In this step and the next two, the number is the validator whose broadcast it concerns.
    Echo(u16, Digest),
    Ready(u16, Digest),
    Finish(u16, Digest),
    /// The elected vector, for those who have only its digest.
    Chosen(Value),
}

impl Step {
    /// Tells this step from the others that one validator may send.
    pub(super) fn numbers(&self) -> [u16; 3] {
        match self {
            Self::Propose(_) => [0; 3],
            Self::Echo(of, _) => [1, *of, 0],
            Self::Ready(of, _) => [2, *of, 0],
            Self::Finish(of, _) => [3, *of, 0],
            Self::Chosen(_) => [4, 0, 0],
        }
    }
}

/// This and [`RABA_COIN`] tell an iteration's two kinds of coin apart.
const ELECTION: u16 = 0;
const RABA_COIN: u16 = 1;

pub(crate) struct FinMvba {
    predicate: Predicate,
    broadcasts: Vec<Broadcast>,
    /// The stake of the validators whose broadcasts have finished.
    finished: u128,
    iteration: u16,
    /// What the coin picked, which may be known before this validator has abandoned.
    elected: Option<usize>,
    raba: Option<Raba>,
    is_decided: bool,
}

#[derive(Clone, Default)]
struct Broadcast {
    value: Option<Value>,
    bracha: Bracha<Digest>,
    finishes: Votes<Digest>,
    is_finished: bool,
    digest: Option<Digest>,
}

fn broadcast(step: Step, out: &mut Output) {
    out.send(Audience::All, super::Step::Fin(step));
}

impl FinMvba {
    pub fn new(predicate: Predicate) -> Self {
        let broadcasts = vec![Broadcast::default(); predicate.quorums.size];
        Self {
            predicate,
            broadcasts,
            finished: 0,
            iteration: 0,
            elected: None,
            raba: None,
            is_decided: false,
        }
    }

    fn has_abandoned(&self) -> bool {
        self.finished >= self.predicate.quorums.quorum
    }

    /// The digest of the elected vector, once RABA has given 1.
    fn chosen(&self) -> Option<Digest> {
        self.raba
            .as_ref()
            .filter(|raba| raba.output == Some(true))
            .and(self.broadcasts[self.elected?].digest)
    }

    fn share_coin(&self, view: u16, of: u16, out: &mut Output) {
        out.sign(
            Audience::All,
            Subject {
                kind: Kind::Coin,
                attempt: self.iteration,
                view,
                of,
            },
            Digest::default(),
        );
    }

    fn on_step(&mut self, from: usize, step: &Step, out: &mut Output) {
        match *step {
            // Rule 1 (broadcast): figure 8, lines 3 to 7.
            Step::Propose(ref value) => {
                self.broadcasts[from].value = Some(value.clone());
                broadcast(Step::Echo(from as u16, value.digest), out);
            }
            Step::Echo(of, digest) => self.count(of, digest, out, |bracha, quorums| {
                bracha.on_echo(from, digest, quorums)
            }),
            Step::Ready(of, digest) => self.count(of, digest, out, |bracha, quorums| {
                bracha.on_ready(from, digest, quorums)
            }),
            Step::Finish(of, digest) => self.on_finish(from, of, digest, out),
            // Rule 6 (decide): figure 9, line 24.
            Step::Chosen(ref value) => {
                if let Some(elected) = self.elected {
                    self.broadcasts[elected].value = Some(value.clone());
                }
            }
        }
    }

    /// Counts an echo or a ready with `add`, and sends what follows from it: figure 8, lines 8 to
    /// 13, and figure 9, lines 2 to 4.
    fn count(
        &mut self,
        of: u16,
        digest: Digest,
        out: &mut Output,
        add: impl FnOnce(&mut Bracha<Digest>, &Quorums),
    ) {
        let state = &mut self.broadcasts[usize::from(of)];
        let Bracha {
            supported,
            delivered,
            ..
        } = state.bracha;
        add(&mut state.bracha, &self.predicate.quorums);
        if state.bracha.supported != supported {
            broadcast(Step::Ready(of, digest), out);
        }
        if state.bracha.delivered != delivered {
            state.digest = Some(digest);
            broadcast(Step::Finish(of, digest), out);
        }
    }

    /// Rules 2 (finish) and 3 (abandon): figure 9, lines 7 to 10.
    fn on_finish(&mut self, from: usize, of: u16, digest: Digest, out: &mut Output) {
        let had_abandoned = self.has_abandoned();
        let quorums = &self.predicate.quorums;
        let state = &mut self.broadcasts[usize::from(of)];
        if state.is_finished || state.finishes.add(from, digest, quorums) < quorums.quorum {
            return;
        }
        state.is_finished = true;
        state.digest = Some(digest);
        self.finished += quorums.stake(of.into());
        if self.has_abandoned() && !had_abandoned {
            self.share_coin(0, ELECTION, out);
        }
    }

    /// Rules 5 (vote) and 6 (decide).
    fn advance(&mut self, out: &mut Output) {
        let Some(elected) = self
            .elected
            .filter(|_| self.has_abandoned() && !self.is_decided)
        else {
            return;
        };
        let is_known = self.broadcasts[elected].digest.is_some();
        let raba = self
            .raba
            .get_or_insert_with(|| Raba::propose(is_known, self.predicate.quorums.clone()));
        if is_known && raba.output.is_none() {
            raba.repropose();
        }
        let output = raba.output;
        for action in std::mem::take(&mut raba.actions) {
            match action {
                RabaAction::Broadcast(step) => out.send(
                    Audience::All,
                    super::Step::Raba {
                        iteration: self.iteration,
                        step,
                    },
                ),
                RabaAction::ShareCoin(round) => self.share_coin(round, RABA_COIN, out),
            }
        }
        if output == Some(false) {
            self.iteration = self.iteration.saturating_add(1);
            self.elected = None;
            self.raba = None;
            self.share_coin(0, ELECTION, out);
        } else if let Some(value) = self.broadcasts[elected]
            .value
            .as_ref()
            .filter(|value| Some(value.digest) == self.chosen())
        {
            broadcast(Step::Chosen(value.clone()), out);
            out.decision = value.vector().cloned();
            self.is_decided = true;
        }
    }

    fn admit_to_raba(&self, iteration: u16, round: Option<u16>) -> Admission {
        Admission::at_same_stage(iteration, self.iteration, || match &self.raba {
            Some(raba) if round <= Some(raba.round()) => Admission::now_if(raba.output.is_none()),
            _ => Admission::Later,
        })
    }
}

impl Agreement for FinMvba {
    fn admit(&self, _: usize, step: &super::Step) -> Admission {
        match step {
            super::Step::Fin(Step::Propose(value)) => {
                let is_valid = value
                    .vector()
                    .is_some_and(|it| it.tips.is_empty() && self.predicate.allows(&it.advances));
                if is_valid && !self.has_abandoned() {
                    Admission::Settled(value.clone())
                } else {
                    Admission::Never
                }
            }
            super::Step::Fin(Step::Chosen(value)) => {
                self.chosen().map_or(Admission::Later, |digest| {
                    Admission::now_if(digest == value.digest && !self.is_decided)
                })
            }
            // Also after the decision, since slower validators need these broadcasts to finish.
            super::Step::Fin(Step::Echo(of, _) | Step::Ready(of, _) | Step::Finish(of, _)) => {
                let is_useful = |it: &Broadcast| match step {
                    super::Step::Fin(Step::Echo(..)) => it.bracha.supported.is_none(),
                    super::Step::Fin(Step::Ready(..)) => it.bracha.delivered.is_none(),
                    _ => !self.has_abandoned(),
                };
                Admission::now_if(self.broadcasts.get(usize::from(*of)).is_some_and(is_useful))
            }
            super::Step::Raba { iteration, step } => self.admit_to_raba(*iteration, step.round()),
            _ => Admission::Never,
        }
    }

    fn admit_share(&self, _: usize, subject: Subject) -> Admission {
        match (subject.kind, subject.of) {
            (Kind::Coin, ELECTION) => {
                Admission::at_same_stage(subject.attempt, self.iteration, || Admission::NOW)
            }
            (Kind::Coin, RABA_COIN) => self.admit_to_raba(subject.attempt, Some(subject.view)),
            _ => Admission::Never,
        }
    }

    fn apply(&mut self, input: &Input, out: &mut Output) {
        if let Input::Propose(vector) = input {
            // Rule 1 (broadcast): figure 9, line 1.
            broadcast(Step::Propose(Body::Vector(vector.clone()).into()), out);
        } else if let Some((from, super::Step::Fin(step))) = input.step() {
            self.on_step(from, step, out);
        } else if let Some((from, super::Step::Raba { step, .. })) = input.step()
            && let Some(raba) = &mut self.raba
        {
            raba.on_step(from, *step);
        } else if let Some((subject, _, signature)) = input.formed()
            && subject.attempt == self.iteration
        {
            if subject.of == ELECTION {
                // Rule 4 (elect).
                self.elected = Some(coin::elect(signature, &self.predicate.quorums));
            } else if let Some(raba) = &mut self.raba {
                raba.on_coin(subject.view, coin::toss(signature, 2) == 1);
            }
        }
        self.advance(out);
    }

    fn stage(&self) -> [u16; 4] {
        [
            self.iteration,
            self.raba.as_ref().map_or(0, |raba| raba.round() + 1),
            self.chosen().is_some().into(),
            0,
        ]
    }
}
