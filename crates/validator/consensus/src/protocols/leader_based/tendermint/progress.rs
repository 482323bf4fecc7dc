//! How far each validator has voted, whatever it voted for. That starts timers and skips rounds
//! (lines 34, 47 and 55). Neither can harm safety, so a vote counts here on its link's word, before
//! its signature is checked.

use super::{messages::Step, view::View};
use crate::parts::counting::Quorums;

pub(super) struct Progress {
    quorums: Quorums,
    /// Each validator's latest vote. It stands for the earlier ones, which may have been lost.
    latest: Vec<Option<(View, Step)>>,
    view: View,
    /// The stake that has got to each step of `view`, and to a later round of its height.
    prevoted: u128,
    precommitted: u128,
    ahead: u128,
}

impl Progress {
    pub fn new(quorums: Quorums) -> Self {
        Self {
            latest: vec![None; quorums.size],
            quorums,
            view: View::default(),
            prevoted: 0,
            precommitted: 0,
            ahead: 0,
        }
    }

    pub fn enter(&mut self, view: View) {
        self.view = view;
        self.prevoted = 0;
        self.precommitted = 0;
        self.ahead = 0;
        for voter in 0..self.quorums.size {
            self.count(voter, u128::saturating_add);
        }
    }

    pub fn on_vote(&mut self, voter: usize, view: View, step: Step) {
        self.count(voter, u128::saturating_sub);
        self.latest[voter] = self.latest[voter].max(Some((view, step)));
        self.count(voter, u128::saturating_add);
    }

    /// Lines 34 and 47.
    pub fn has_quorum(&self, step: Step) -> bool {
        let stake = match step {
            Step::Prevote => self.prevoted,
            Step::Precommit => self.precommitted,
        };
        stake >= self.quorums.quorum
    }

    /// Line 55: the highest later round of this height that a correct validator has reached.
    pub fn later_round(&self) -> Option<View> {
        if self.ahead <= self.quorums.tolerated {
            return None;
        }
        let level = |voter| self.view_ahead(voter).unwrap_or(self.view).0;
        let levels = Vec::from_iter((0..self.quorums.size).map(level));
        let stake = self.quorums.tolerated + 1;
        Some(View(self.quorums.level_reached_by(stake, &levels)))
    }

    fn view_ahead(&self, voter: usize) -> Option<View> {
        let (view, _) = self.latest[voter]?;
        (view > self.view && view.height() == self.view.height()).then_some(view)
    }

    /// Applies `change` with the stake of `voter` to each sum that it belongs in.
    fn count(&mut self, voter: usize, change: fn(u128, u128) -> u128) {
        let stake = self.quorums.stake(voter);
        if self.latest[voter] >= Some((self.view, Step::Prevote)) {
            self.prevoted = change(self.prevoted, stake);
        }
        if self.latest[voter] >= Some((self.view, Step::Precommit)) {
            self.precommitted = change(self.precommitted, stake);
        }
        if self.view_ahead(voter).is_some() {
            self.ahead = change(self.ahead, stake);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_over_f_of_the_stake_skips_a_round_and_only_within_the_height() {
        let mut progress = Progress::new(Quorums::with_stakes(&[3, 3, 3, 1]));
        let first = View::after(Default::default());
        let round = |number| View(first.0 + number);
        progress.enter(first);
        progress.on_vote(0, round(9), Step::Prevote);
        progress.on_vote(1, View(first.0 << 1), Step::Prevote);
        assert_eq!(progress.later_round(), None);
        assert!(!progress.has_quorum(Step::Prevote));
        progress.on_vote(3, round(2), Step::Prevote);
        assert_eq!(progress.later_round(), Some(round(2)));
        assert!(progress.has_quorum(Step::Precommit));
        progress.enter(round(2));
        assert!(progress.has_quorum(Step::Prevote) && !progress.has_quorum(Step::Precommit));
    }
}
