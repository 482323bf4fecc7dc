//! Reproposable binary agreement, built on Cobalt's (MacBrough, 2018). Its first round leans towards 1 and has no coin,
//! so f + 1 correct proposals of 1 force 1. It has one step more in a round than Pisa, which FIN's paper uses.

use serde::{Deserialize, Serialize};

use crate::asynchronous::counting::Quorums;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Value(u16, bool),
    Aux(u16, bool),
    /// Whether 0 was seen, and whether 1.
    Confirm(u16, [bool; 2]),
    Finish(bool),
}

impl Step {
    pub(super) fn round(&self) -> Option<u16> {
        match self {
            Self::Value(round, _) | Self::Aux(round, _) | Self::Confirm(round, _) => Some(*round),
            Self::Finish(_) => None,
        }
    }

    /// A validator may send both values, and one of each other step.
    pub(super) fn number(&self) -> u16 {
        match self {
            Self::Value(_, bit) => (*bit).into(),
            Self::Aux(..) => 2,
            Self::Confirm(..) => 3,
            Self::Finish(_) => 4,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Act {
    Broadcast(Step),
    ShareCoin(u16),
}

/// It must be given each validator's steps once, and none of a round that it has not reached.
pub(super) struct Raba {
    quorums: Quorums,
    rounds: Vec<Round>,
    finishes: [usize; 2],
    has_finished: bool,
    pub output: Option<bool>,
    pub acts: Vec<Act>,
}

#[derive(Default)]
struct Round {
    values: [usize; 2],
    has_sent: [bool; 2],
    accepted: [bool; 2],
    aux: [usize; 2],
    has_confirmed: bool,
    /// By the set that they name.
    confirmations: [[usize; 2]; 2],
    view: Option<[bool; 2]>,
    coin: Option<bool>,
}

impl Raba {
    pub fn propose(bit: bool, quorums: Quorums) -> Self {
        let first = Round {
            coin: Some(true),
            ..Round::default()
        };
        let mut raba = Self {
            quorums,
            rounds: vec![first],
            finishes: [0; 2],
            has_finished: false,
            output: None,
            acts: Vec::new(),
        };
        if bit {
            raba.repropose()
        } else {
            raba.send(0, false)
        }
        raba
    }

    pub fn repropose(&mut self) {
        self.send(0, true);
        self.accept(0, true);
        self.advance();
    }

    pub fn round(&self) -> u16 {
        self.rounds.len() as u16 - 1
    }

    pub fn on_coin(&mut self, round: u16, bit: bool) {
        self.rounds
            .get_mut(usize::from(round))
            .map(|round| round.coin.get_or_insert(bit));
        self.advance();
    }

    pub fn on_step(&mut self, step: Step) {
        let Quorums { tolerated, .. } = self.quorums;
        let Some(round) = self.rounds.get_mut(usize::from(step.round().unwrap_or(0))) else {
            return;
        };
        match step {
            Step::Value(number, bit) => {
                round.values[usize::from(bit)] += 1;
                let count = round.values[usize::from(bit)];
                if count > tolerated {
                    self.send(number, bit);
                }
                if count > 2 * tolerated {
                    self.accept(number, bit);
                }
            }
            Step::Aux(_, bit) => round.aux[usize::from(bit)] += 1,
            Step::Confirm(_, [zero, one]) => {
                round.confirmations[usize::from(zero)][usize::from(one)] += 1
            }
            Step::Finish(bit) => {
                self.finishes[usize::from(bit)] += 1;
                if self.finishes[usize::from(bit)] > tolerated {
                    self.finish(bit);
                }
                if self.finishes[usize::from(bit)] > 2 * tolerated {
                    self.output.get_or_insert(bit);
                }
            }
        }
        self.advance();
    }

    fn send(&mut self, round: u16, bit: bool) {
        if !std::mem::replace(
            &mut self.rounds[usize::from(round)].has_sent[usize::from(bit)],
            true,
        ) {
            self.acts.push(Act::Broadcast(Step::Value(round, bit)));
        }
    }

    fn accept(&mut self, number: u16, bit: bool) {
        let accepted = &mut self.rounds[usize::from(number)].accepted;
        if *accepted == [false; 2] {
            self.acts.push(Act::Broadcast(Step::Aux(number, bit)));
        }
        accepted[usize::from(bit)] = true;
    }

    fn finish(&mut self, bit: bool) {
        if !std::mem::replace(&mut self.has_finished, true) {
            self.acts.push(Act::Broadcast(Step::Finish(bit)));
        }
    }

    fn advance(&mut self) {
        let number = self.round();
        let quorum = self.quorums.quorum;
        let round = &mut self.rounds[usize::from(number)];
        let [zero, one] = round.accepted.map(usize::from);
        let aux = [zero * round.aux[0], one * round.aux[1]];
        if !round.has_confirmed && aux[0] + aux[1] >= quorum {
            round.has_confirmed = true;
            self.acts.push(Act::Broadcast(Step::Confirm(
                number,
                aux.map(|count| count > 0),
            )));
        }
        let [[_, ones], [zeros, both]] = round.confirmations;
        let zeros = zero * zeros;
        let ones = one * ones;
        let both = zero * one * both;
        if round.has_confirmed && round.view.is_none() && zeros + ones + both >= quorum {
            round.view = Some([zeros + both > 0, ones + both > 0]);
            // Only now, so that the coin cannot shape the view.
            self.acts
                .extend((number > 0).then_some(Act::ShareCoin(number)));
        }
        let Some(([zero, one], coin)) =
            round.view.zip(round.coin).filter(|_| self.output.is_none())
        else {
            return;
        };
        let estimate = if zero && one { coin } else { one };
        if zero != one && estimate == coin {
            self.finish(coin);
        }
        self.rounds.push(Round::default());
        self.send(number + 1, estimate);
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    /// Three correct validators in a random order of delivery. The fourth tells each of them something else.
    fn outputs(seed: u64, proposals: [bool; 3], reproposes: bool) -> [Option<bool>; 3] {
        let mut rng = StdRng::seed_from_u64(seed);
        let quorums = Quorums {
            size: 4,
            tolerated: 1,
            quorum: 3,
        };
        let mut nodes = proposals.map(|bit| Raba::propose(bit, quorums));
        let mut queue = Vec::new();
        let coins: Vec<bool> = (0..64).map(|_| rng.random()).collect();
        for to in 0..3 {
            let lies = (0..6).flat_map(|round| {
                [
                    Step::Value(round, rng.random()),
                    Step::Aux(round, rng.random()),
                    Step::Confirm(round, rng.random()),
                ]
            });
            queue.extend(
                lies.chain([Step::Finish(seed.is_multiple_of(2))])
                    .map(|step| (to, Some(step))),
            );
            queue.extend(reproposes.then_some((to, None)));
        }
        loop {
            for node in &mut nodes {
                while let Some(act) = node.acts.pop() {
                    match act {
                        Act::Broadcast(step) => queue.extend((0..3).map(|to| (to, Some(step)))),
                        Act::ShareCoin(round) => node.on_coin(round, coins[usize::from(round)]),
                    }
                }
            }
            let is_due = |(to, step): &(usize, Option<Step>)| {
                step.and_then(|it| it.round()) <= Some(nodes[*to].round())
            };
            let due: Vec<_> = (0..queue.len()).filter(|at| is_due(&queue[*at])).collect();
            if due.is_empty() {
                return nodes.map(|node| node.output);
            }
            match queue.swap_remove(due[rng.random_range(0..due.len())]) {
                (to, Some(step)) => nodes[to].on_step(step),
                (to, None) => nodes[to].repropose(),
            }
        }
    }

    #[test]
    fn it_agrees_keeps_a_unanimous_value_leans_towards_one_and_ends_once_all_repropose() {
        let mut mixed = Vec::new();
        for seed in 0..300 {
            assert_eq!(outputs(seed, [false; 3], false), [Some(false); 3], "{seed}");
            assert_eq!(outputs(seed, [true; 3], false), [Some(true); 3], "{seed}");
            assert_eq!(
                outputs(seed, [true, true, false], true),
                [Some(true); 3],
                "{seed}"
            );
            let [first, second, third] = outputs(seed, [seed % 3 == 0, false, false], true);
            assert!(
                first.is_some() && first == second && first == third,
                "{seed}"
            );
            mixed.extend(first);
        }
        assert!(mixed.contains(&true));
    }
}
