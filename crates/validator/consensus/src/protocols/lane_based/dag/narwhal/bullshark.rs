//! Partially synchronous Bullshark (Spiegelman, Giridharan, Sonnino and Kokoris-Kogias, 2022). The
//! leaders, which the paper calls anchors, are known in advance and waited for. There is no coin,
//! and an anchor commits two rounds, or six message delays, after it was sent.
//!
//! # Rules
//!
//! Besides those of the parent module, in which a vertex that has an anchor as a parent is a vote:
//!
//! 5. **Await the anchor.** A validator leaves an even round once it has the anchor, or after a
//!    timeout.
//! 6. **Await the votes.** It leaves an odd round once the anchor before has a quorum of votes, or
//!    can no longer get one, or after a timeout. Without that anchor, it leaves at once.
//!
//! # Deviations from the paper
//!
//! - Rule 6 has the thresholds of the authors' code.
//! - A validator waits for nothing once over f of the stake is in the next round.
//! - The timer is `timeout`, from the validator's own vertex. In the authors' code, it is also the
//!   header's delay.

use super::{Dag, Election};
use crate::{
    core::{Round, Setup, Time},
    protocols::lane_based::{
        dag::{leader_wait::LeaderWait, schedule::Schedule},
        ordering::Context,
    },
};

pub(crate) struct Bullshark {
    schedule: Schedule,
    wait: LeaderWait,
}

impl Bullshark {
    pub fn new(setup: &Setup) -> Self {
        Self {
            schedule: Schedule::new(setup),
            wait: LeaderWait::new(setup),
        }
    }

    fn anchor(&self, round: Round) -> usize {
        self.schedule.leader(round / 2, round)
    }

    /// Rules 5 (await the anchor) and 6 (await the votes), without their timeouts.
    fn is_complete(&self, round: Round, dag: &Dag) -> bool {
        let anchor_round = round - round % 2;
        if anchor_round <= dag.committed {
            return true;
        }
        let anchor = self.anchor(anchor_round);
        let has_anchor = dag.has(anchor, anchor_round);
        if round == anchor_round {
            return has_anchor;
        }
        let votes = dag.votes_for(anchor, anchor_round);
        let against = dag.stake_in(round) - votes;
        !has_anchor || votes >= dag.quorums.quorum || against > dag.quorums.tolerated
    }
}

impl Election for Bullshark {
    fn leader(&self, round: Round, _: &Dag) -> Option<usize> {
        Some(self.anchor(round))
    }

    fn on_committed(&mut self, dag: &Dag, _: &mut Context) {
        self.schedule.on_committed(&dag.marks());
        self.wait.on_committed(dag.committed);
    }

    fn on_entered(&mut self, round: Round, now: Time) {
        self.wait.start(round, now);
    }

    fn may_leave(&mut self, round: Round, dag: &Dag, now: Time) -> bool {
        self.is_complete(round, dag) || self.wait.is_over(round, now)
    }

    fn deadline(&self, now: Time) -> Option<Time> {
        self.wait.deadline(now)
    }
}
