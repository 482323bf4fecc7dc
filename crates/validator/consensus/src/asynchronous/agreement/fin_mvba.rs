//! FIN-MVBA-Q (figure 9 of the JUMBO paper), which has no signatures but the coin's. Everyone broadcasts its vector
//! weakly and reliably. When a quorum of those have finished the rest are abandoned, a coin picks one, and RABA says
//! whether it counts.

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize};

use super::{
    About, Admission, Agreement, Body, Input, Output, Predicate, Value,
    raba::{Act, Raba},
};
use crate::{
    Kind,
    asynchronous::{bracha::Bracha, coin, counting::Votes, messages::Audience},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Propose(Value),
    /// These three are about one validator's broadcast.
    Echo(u16, Digest),
    Ready(u16, Digest),
    Finish(u16, Digest),
    Chosen(Value),
}

impl Step {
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

const ELECTION: u16 = 0;
const RABA_COIN: u16 = 1;

pub(crate) struct FinMvba {
    predicate: Predicate,
    broadcasts: Vec<Broadcast>,
    finished: usize,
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
    digest: Option<Digest>,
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

    fn chosen(&self) -> Option<Digest> {
        self.raba
            .as_ref()
            .filter(|raba| raba.output == Some(true))
            .and(self.broadcasts[self.elected?].digest)
    }

    fn share_coin(&self, view: u16, of: u16, out: &mut Output) {
        out.sign(
            Audience::All,
            About {
                kind: Kind::Coin,
                attempt: self.iteration,
                view,
                of,
            },
            Digest::default(),
        );
    }

    fn on_step(&mut self, from: usize, step: &Step, out: &mut Output) {
        let quorums = self.predicate.quorums;
        let mut say = |step| out.say(Audience::All, super::Step::Fin(step));
        let (of, digest) = match step {
            Step::Propose(value) => {
                return say(Step::Echo(
                    from as u16,
                    self.broadcasts[from].value.insert(value.clone()).digest,
                ));
            }
            Step::Chosen(value) => {
                return self
                    .elected
                    .iter()
                    .for_each(|of| self.broadcasts[*of].value = Some(value.clone()));
            }
            Step::Echo(of, digest) | Step::Ready(of, digest) | Step::Finish(of, digest) => {
                (*of, *digest)
            }
        };
        let broadcast = &mut self.broadcasts[usize::from(of)];
        let before = (broadcast.bracha.supported, broadcast.bracha.delivered);
        match step {
            Step::Echo(..) => broadcast.bracha.on_echo(from, digest, quorums),
            Step::Ready(..) => broadcast.bracha.on_ready(from, digest, quorums),
            _ if broadcast.finishes.add(from, digest) == quorums.quorum => {
                broadcast.digest = Some(digest);
                self.finished += 1;
                if self.finished == quorums.quorum {
                    self.share_coin(0, ELECTION, out);
                }
                return;
            }
            _ => {}
        }
        if broadcast.bracha.supported != before.0 {
            say(Step::Ready(of, digest));
        }
        if broadcast.bracha.delivered != before.1 {
            broadcast.digest = Some(digest);
            say(Step::Finish(of, digest));
        }
    }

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
            .get_or_insert_with(|| Raba::propose(is_known, self.predicate.quorums));
        if is_known && raba.output.is_none() {
            raba.repropose();
        }
        let output = raba.output;
        for act in std::mem::take(&mut raba.acts) {
            match act {
                Act::Broadcast(step) => out.say(
                    Audience::All,
                    super::Step::Raba {
                        iteration: self.iteration,
                        step,
                    },
                ),
                Act::ShareCoin(round) => self.share_coin(round, RABA_COIN, out),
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
            out.say(Audience::All, super::Step::Fin(Step::Chosen(value.clone())));
            out.decision = value.vector().cloned();
            self.is_decided = true;
        }
    }

    fn admit_to_raba(&self, iteration: u16, round: Option<u16>) -> Admission {
        Admission::unless_elsewhere(iteration, self.iteration, || match &self.raba {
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

    fn admit_share(&self, _: usize, about: About) -> Admission {
        match (about.kind, about.of) {
            (Kind::Coin, ELECTION) => {
                Admission::unless_elsewhere(about.attempt, self.iteration, || Admission::NOW)
            }
            (Kind::Coin, RABA_COIN) => self.admit_to_raba(about.attempt, Some(about.view)),
            _ => Admission::Never,
        }
    }

    fn apply(&mut self, input: &Input, out: &mut Output) {
        match (
            input,
            input.step(),
            input
                .formed()
                .filter(|(about, ..)| about.attempt == self.iteration),
            &mut self.raba,
        ) {
            (Input::Propose(vector), ..) => out.say(
                Audience::All,
                super::Step::Fin(Step::Propose(Body::Vector(vector.clone()).into())),
            ),
            (_, Some((from, super::Step::Fin(step))), ..) => self.on_step(from, step, out),
            (_, Some((_, super::Step::Raba { step, .. })), _, Some(raba)) => raba.on_step(*step),
            (_, _, Some((About { of: ELECTION, .. }, _, toss)), _) => {
                self.elected = Some(coin::toss(toss, self.broadcasts.len()))
            }
            (_, _, Some((about, _, toss)), Some(raba)) => {
                raba.on_coin(about.view, coin::toss(toss, 2) == 1)
            }
            _ => {}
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
