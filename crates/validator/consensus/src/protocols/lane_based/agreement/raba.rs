//! Reproposable binary agreement (RABA), built on Cobalt's (MacBrough, 2018). A validator that
//! proposed 0 may later repropose 1, and f + 1 correct proposals of 1 force the output 1.
//!
//! # Rules
//!
//! The numbers are this module's own. Every round goes through the first five steps. Validators
//! count with their stake.
//!
//! 1. **Value.** A validator broadcasts its estimate. It relays a bit that f + 1 have sent, and
//!    accepts one that 2f + 1 have.
//! 2. **Aux.** It broadcasts the first bit that it accepts.
//! 3. **Confirm.** When a quorum's aux bits are among those that it accepts, it broadcasts which
//!    bits they were.
//! 4. **Coin.** When the same holds for a quorum's confirmations, their bits are its view, and it
//!    gives out its coin share.
//! 5. **Estimate.** A view of one bit is the next estimate, and is decided if the coin matches it.
//!    With both bits, the coin is the next estimate.
//! 6. **Bias.** The first round's coin is always 1, and whoever proposes or reproposes 1 accepts it
//!    at once.
//! 7. **Finish.** A decided bit is broadcast. It is relayed at f + 1, and output at 2f + 1.
//!
//! # Deviations from the paper
//!
//! FIN's paper uses Pisa for its RABA, which has one step fewer in a round.

use serde::{Deserialize, Serialize};

use crate::parts::counting::Quorums;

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

    /// Tells the steps of a round apart. A validator may send both values, and one of each other
    /// step.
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
pub(super) enum RabaAction {
    Broadcast(Step),
    ShareCoin(u16),
}

/// The caller must pass on each validator's steps only once, and hold back those of later rounds.
pub(super) struct Raba {
    quorums: Quorums,
    rounds: Vec<Round>,
    finishes: [u128; 2],
    has_finished: bool,
    pub output: Option<bool>,
    pub actions: Vec<RabaAction>,
}

/// Every array is indexed by a bit, and every number is stake.
#[derive(Default)]
struct Round {
    values: [u128; 2],
    has_sent: [bool; 2],
    accepted: [bool; 2],
    aux: [u128; 2],
    has_confirmed: bool,
    /// Indexed by whether a confirmation holds 0, and then by whether it holds 1.
    confirmations: [[u128; 2]; 2],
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
            actions: Vec::new(),
        };
        if bit {
            raba.repropose()
        } else {
            raba.send(0, false)
        }
        raba
    }

    /// Rule 6 (bias).
    pub fn repropose(&mut self) {
        self.send(0, true);
        self.accept(0, true);
        self.advance();
    }

    pub fn round(&self) -> u16 {
        self.rounds.len() as u16 - 1
    }

    pub fn on_coin(&mut self, round: u16, bit: bool) {
        if let Some(round) = self.rounds.get_mut(usize::from(round)) {
            round.coin.get_or_insert(bit);
        }
        self.advance();
    }

    /// Rules 1 (value) and 7 (finish), and the counting for the others.
    pub fn on_step(&mut self, from: usize, step: Step) {
        let tolerated = self.quorums.tolerated;
        let stake = self.quorums.stake(from);
        let Some(round) = self.rounds.get_mut(usize::from(step.round().unwrap_or(0))) else {
            return;
        };
        match step {
            Step::Value(number, bit) => {
                round.values[usize::from(bit)] += stake;
                let behind = round.values[usize::from(bit)];
                if behind > tolerated {
                    self.send(number, bit);
                }
                if behind > 2 * tolerated {
                    self.accept(number, bit);
                }
            }
            Step::Aux(_, bit) => round.aux[usize::from(bit)] += stake,
            Step::Confirm(_, [zero, one]) => {
                round.confirmations[usize::from(zero)][usize::from(one)] += stake
            }
            Step::Finish(bit) => {
                self.finishes[usize::from(bit)] += stake;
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
        let has_sent = &mut self.rounds[usize::from(round)].has_sent[usize::from(bit)];
        if !*has_sent {
            *has_sent = true;
            self.actions
                .push(RabaAction::Broadcast(Step::Value(round, bit)));
        }
    }

    /// Rule 2 (aux).
    fn accept(&mut self, number: u16, bit: bool) {
        let accepted = &mut self.rounds[usize::from(number)].accepted;
        if *accepted == [false; 2] {
            self.actions
                .push(RabaAction::Broadcast(Step::Aux(number, bit)));
        }
        accepted[usize::from(bit)] = true;
    }

    /// Rule 7 (finish).
    fn finish(&mut self, bit: bool) {
        if !self.has_finished {
            self.has_finished = true;
            self.actions.push(RabaAction::Broadcast(Step::Finish(bit)));
        }
    }

    /// Rules 3 (confirm), 4 (coin) and 5 (estimate).
    fn advance(&mut self) {
        let number = self.round();
        let quorum = self.quorums.quorum;
        let round = &mut self.rounds[usize::from(number)];
        // A message counts only if every bit in it is accepted, so these factors are 0 or 1.
        let [zero, one] = round.accepted.map(u128::from);
        let aux = [zero * round.aux[0], one * round.aux[1]];
        if !round.has_confirmed && aux[0] + aux[1] >= quorum {
            round.has_confirmed = true;
            self.actions.push(RabaAction::Broadcast(Step::Confirm(
                number,
                aux.map(|stake| stake > 0),
            )));
        }
        let [[_, ones], [zeros, both]] = round.confirmations;
        let zeros = zero * zeros;
        let ones = one * ones;
        let both = zero * one * both;
        if round.has_confirmed && round.view.is_none() && zeros + ones + both >= quorum {
            round.view = Some([zeros + both > 0, ones + both > 0]);
            // The share goes out only now, so that knowing the coin cannot shape the view.
            if number > 0 {
                self.actions.push(RabaAction::ShareCoin(number));
            }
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

    /// Three correct validators in a random order of delivery. The fourth tells each of them
    /// something else.
    fn outputs(seed: u64, proposals: [bool; 3], reproposes: bool) -> [Option<bool>; 3] {
        let mut rng = StdRng::seed_from_u64(seed);
        let stakes = [[1, 1, 1, 1], [2, 5, 4, 5], [9, 9, 1, 1]][seed as usize / 6 % 3];
        let quorums = Quorums::with_stakes(&stakes);
        let mut nodes = proposals.map(|bit| Raba::propose(bit, quorums.clone()));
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
                    .map(|step| (to, Some((3, step)))),
            );
            queue.extend(reproposes.then_some((to, None)));
        }
        loop {
            for (from, node) in nodes.iter_mut().enumerate() {
                while let Some(action) = node.actions.pop() {
                    match action {
                        RabaAction::Broadcast(step) => {
                            queue.extend((0..3).map(|to| (to, Some((from, step)))))
                        }
                        RabaAction::ShareCoin(round) => {
                            node.on_coin(round, coins[usize::from(round)])
                        }
                    }
                }
            }
            let is_due = |(to, step): &(usize, Option<(usize, Step)>)| {
                step.and_then(|(_, it)| it.round()) <= Some(nodes[*to].round())
            };
            let due: Vec<_> = (0..queue.len()).filter(|at| is_due(&queue[*at])).collect();
            if due.is_empty() {
                return nodes.map(|node| node.output);
            }
            match queue.swap_remove(due[rng.random_range(0..due.len())]) {
                (to, Some((from, step))) => nodes[to].on_step(from, step),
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
