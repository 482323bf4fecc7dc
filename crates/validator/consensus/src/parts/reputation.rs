//! `leaderOrder: reputation` on a chain, after Carousel (Cohen, Gelashvili, Kokoris-Kogias, Li,
//! Malkhi, Sonnino and Spiegelman, 2022): leaders are drawn from those who voted for the latest
//! committed blocks.
//!
//! # Rules
//!
//! 1. **Report.** A leader lists in its block the validators whose latest votes it has had, if they
//!    are a quorum.
//! 2. **Choose.** A round's leader is drawn from those in any of the last three committed reports
//!    that are at least five rounds older. By then, all who keep up have committed them.
//! 3. **Fall back.** Without such a report, or long after the last, anyone may lead.
//!
//! Validators that have committed different amounts may disagree on a leader. That costs a timeout
//! and never safety, since each votes once in a round, whoever proposes.
//!
//! # Deviations from the paper
//!
//! - Carousel reads the voters off a certificate. A threshold signature names none, so here they
//!   are the leader's word, under every scheme. A faulty leader can keep dead validators in the
//!   draw for three blocks, but it cannot take out anyone whom another leader reports.
//! - The authors of the last blocks are not excluded. The draw is by stake.

use quorumbench_crypto::Committee;
use serde::{Deserialize, Serialize};

use super::{counting::Voters, leaders::Leaders};
use crate::core::Round;

const REPORTS_READ: usize = 3;
const LAG: Round = 5;
/// Enough for every round that is not yet committed, even where a leader's term has two rounds.
const REPORTS_KEPT: usize = REPORTS_READ + LAG as usize + 1;
/// Validators that disagree on leaders may commit nothing more, and so need a common way out.
const STALE_AFTER: Round = 100;

/// The latest reports on a chain, oldest first, each with the round of its block.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reports(Vec<(Round, Voters)>);

impl Reports {
    pub(crate) fn add(&mut self, round: Round, voters: &Voters) {
        if voters.is_empty() {
            return;
        }
        if self.0.len() >= REPORTS_KEPT {
            self.0.remove(0);
        }
        self.0.push((round, voters.clone()));
    }
}

pub(crate) struct Reputation {
    committee: Committee,
    /// The highest round for which each validator's vote has come.
    last_votes: Vec<Option<Round>>,
    /// The committed reports that list a quorum.
    committed: Vec<(Round, Voters)>,
}

impl Reputation {
    pub fn new(committee: &Committee) -> Self {
        Self {
            committee: committee.clone(),
            last_votes: vec![None; committee.size()],
            committed: Vec::new(),
        }
    }

    pub fn on_vote(&mut self, voter: usize, round: Round) {
        self.last_votes[voter] = self.last_votes[voter].max(Some(round));
    }

    pub fn on_committed(&mut self, reports: &Reports) {
        let valid = reports.0.iter().filter(|(_, it)| self.is_quorum(it));
        self.committed = valid.cloned().collect();
    }

    /// Rule 1 (report), for a block whose parent is from the round `parent`. Moonshot proposes
    /// before the votes for the parent have come, so those of the round before count too.
    pub fn report(&self, parent: Round) -> Voters {
        let mut voters = Voters::default();
        for (voter, round) in self.last_votes.iter().enumerate() {
            if round.is_some_and(|round| round >= parent.saturating_sub(1)) {
                voters.insert(voter);
            }
        }
        if self.is_quorum(&voters) {
            voters
        } else {
            Voters::default()
        }
    }

    /// Rules 2 (choose) and 3 (fall back).
    pub fn leader(&self, round: Round, leaders: &Leaders) -> usize {
        let start = leaders.start_of_term(round);
        let old_enough = self
            .committed
            .partition_point(|(reported, _)| reported.saturating_add(LAG) <= start);
        let read = &self.committed[old_enough.saturating_sub(REPORTS_READ)..old_enough];
        if read
            .last()
            .is_none_or(|(last, _)| start - last > STALE_AFTER)
        {
            return leaders.of(round);
        }
        leaders.among(round, |validator| {
            read.iter().any(|(_, voters)| voters.contains(validator))
        })
    }

    fn is_quorum(&self, voters: &Voters) -> bool {
        let listed = (0..self.committee.size()).filter(|it| voters.contains(*it));
        self.committee.stake_of(listed) >= self.committee.quorum()
    }
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeSet, ops::Range};

    use quorumbench_spec::{Spec, rotation::Rotation};

    use super::*;
    use crate::core::Setup;

    fn leaders_after(reported: &[&[usize]], rounds: Range<Round>) -> BTreeSet<usize> {
        let mut setup = Setup::new(0, &Spec::default());
        setup.rotation = Rotation::drawn(&[1; 4], [7; 32]);
        let mut reports = Reports::default();
        for (round, listed) in (1..).zip(reported) {
            let mut voters = Voters::default();
            for voter in *listed {
                voters.insert(*voter);
            }
            reports.add(round, &voters);
        }
        let mut reputation = Reputation::new(&setup.committee);
        reputation.on_committed(&reports);
        let leaders = Leaders::new(&setup, 1);
        rounds.map(|it| reputation.leader(it, &leaders)).collect()
    }

    #[test]
    fn only_those_in_a_recent_report_of_a_quorum_lead() {
        let everyone = BTreeSet::from([0, 1, 2, 3]);
        let three: &[usize] = &[0, 1, 2];
        let others: &[usize] = &[1, 2, 3];
        assert_eq!(leaders_after(&[three], 10..60), [0, 1, 2].into());
        assert_eq!(leaders_after(&[three, others], 10..60), everyone);
        assert_eq!(
            leaders_after(&[three, others, others, others], 10..60),
            [1, 2, 3].into()
        );
        assert_eq!(leaders_after(&[&[3]], 10..60), everyone);
        assert_eq!(leaders_after(&[three], 200..250), everyone);
    }
}
