//! Decides the leaders' slots from the DAG. The rule numbers are those of the parent module.

use std::collections::BTreeMap;

use quorumbench_crypto::Digest;

use super::{block::Block, uncertified::Dag};
use crate::{
    core::{BlockRef, Round, Setup},
    parts::flaw::Flaw,
    protocols::lane_based::dag::schedule::Schedule,
};

/// A leader's block, the votes for it and the certificates are in three rounds in a row.
const WAVE: Round = 3;

pub(super) struct Slots {
    pub schedule: Schedule,
    per_round: u64,
}

#[derive(Clone, Copy)]
enum Status<'a> {
    Commit(&'a Block),
    Skip,
    Undecided,
}

/// One look at the DAG, which remembers the slots that it has decided by their round and leader.
struct Judge<'a> {
    slots: &'a Slots,
    dag: &'a Dag,
    known: BTreeMap<(Round, usize), Status<'a>>,
}

/// The ids of each author's blocks that vote for one leader's block.
struct Votes(Vec<Vec<Digest>>);

impl Slots {
    pub fn new(setup: &Setup) -> Self {
        Self {
            schedule: Schedule::new(setup),
            per_round: setup.spec.protocol.leaders_per_round.unwrap_or(1) as u64,
        }
    }

    /// Rule 2 (lead). A validator whose stake gives it several of a round's turns has one slot.
    pub fn leaders(&self, round: Round) -> Vec<usize> {
        let mut leaders = Vec::new();
        for turn in round * self.per_round..(round + 1) * self.per_round {
            let leader = self.schedule.leader(turn, round);
            if !leaders.contains(&leader) {
                leaders.push(leader);
            }
        }
        leaders
    }

    /// Rule 7 (order): the committed leaders of the first round that has any, once all slots up to
    /// there are decided.
    pub fn next_commit(&self, dag: &Dag) -> Option<Vec<Block>> {
        let mut judge = Judge {
            slots: self,
            dag,
            known: BTreeMap::new(),
        };
        for round in dag.committed + 1..dag.highest_round() {
            let mut committed = Vec::new();
            for leader in self.leaders(round) {
                match judge.status(round, leader) {
                    Status::Commit(block) => committed.push(block.clone()),
                    Status::Skip => {}
                    Status::Undecided => return None,
                }
            }
            if !committed.is_empty() {
                return Some(committed);
            }
        }
        None
    }
}

/// The stake of the authors with a block in the round after `round` that votes for `block`, or for
/// no block of the slot if that is `None`.
pub(super) fn stake_voting(
    dag: &Dag,
    round: Round,
    leader: usize,
    block: Option<BlockRef>,
) -> u128 {
    dag.quorums.stake_where(|author| {
        dag.by(author, round + 1)
            .any(|it| it.parent_by(leader) == block)
    })
}

impl Votes {
    /// Rule 4 (vote). `None` when they are too few for any certificate.
    fn for_block(dag: &Dag, block: &Block) -> Option<Self> {
        let of_author = |author| {
            let next_round = dag.by(author, block.round + 1);
            let voting =
                next_round.filter(|it| it.parent_by(block.author) == Some(block.reference()));
            voting.map(Block::id).collect()
        };
        let stake = stake_voting(dag, block.round, block.author, Some(block.reference()));
        (stake >= dag.quorums.quorum).then(|| Self((0..dag.quorums.size).map(of_author).collect()))
    }

    /// Rule 4: whether a block of the round after the votes has a quorum of them as parents.
    fn are_certified_by(&self, block: &Block, dag: &Dag) -> bool {
        let is_vote = |author: usize| {
            block
                .parent_by(author)
                .is_some_and(|it| self.0[author].contains(&it.id))
        };
        dag.quorums.stake_where(is_vote) >= dag.quorums.quorum
    }
}

impl<'a> Judge<'a> {
    fn status(&mut self, round: Round, leader: usize) -> Status<'a> {
        if let Some(status) = self.known.get(&(round, leader)) {
            return *status;
        }
        let status = match self.direct(round, leader) {
            Status::Undecided => self.indirect(round, leader),
            decided => decided,
        };
        self.known.insert((round, leader), status);
        status
    }

    /// Rule 5 (direct decision).
    fn direct(&self, round: Round, leader: usize) -> Status<'a> {
        let dag = self.dag;
        let quorum = dag.quorums.quorum;
        if dag.has_quorum_in(round + 1) && stake_voting(dag, round, leader, None) >= quorum {
            return Status::Skip;
        }
        if !dag.has_quorum_in(round + 2) {
            return Status::Undecided;
        }
        let is_committed = |block: &&Block| {
            Votes::for_block(dag, block).is_some_and(|votes| {
                let certifies = |author| {
                    dag.by(author, round + 2)
                        .any(|it| votes.are_certified_by(it, dag))
                };
                dag.quorums.stake_where(certifies) >= quorum
            })
        };
        dag.by(leader, round)
            .find(is_committed)
            .map_or(Status::Undecided, Status::Commit)
    }

    /// Rule 6 (indirect decision).
    fn indirect(&mut self, round: Round, leader: usize) -> Status<'a> {
        let dag = self.dag;
        let Some(anchor) = self.anchor(round) else {
            return Status::Undecided;
        };
        if Flaw::IndirectSkipDespiteCertificate.is_planted() {
            return Status::Skip;
        }
        let candidates = dag.ancestors_in(round + 2, anchor);
        let is_certified = |block: &&Block| {
            let votes = Votes::for_block(dag, block);
            votes.is_some_and(|votes| candidates.iter().any(|it| votes.are_certified_by(it, dag)))
                || (Flaw::IndirectCommitWithoutCertificate.is_planted()
                    && dag.ancestors_in(round, anchor).contains(block))
        };
        dag.by(leader, round)
            .find(is_certified)
            .map_or(Status::Skip, Status::Commit)
    }

    /// The first slot a wave or more after `round` that is not skipped, if it is committed.
    fn anchor(&mut self, round: Round) -> Option<&'a Block> {
        for later in round + WAVE..self.dag.highest_round() {
            for leader in self.slots.leaders(later) {
                match self.status(later, leader) {
                    Status::Commit(block) => return Some(block),
                    Status::Skip => {}
                    Status::Undecided => return None,
                }
            }
        }
        None
    }
}
