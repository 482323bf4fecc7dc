//! One validator's copy of the certified DAG, above the last commit. The rule numbers are those of
//! the parent module.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    iter::{repeat, zip},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{
    core::{BatchRef, Handle, Round},
    parts::counting::Quorums,
    protocols::lane_based::{
        committer::Decision, lanes::Content, messages::Audience, ordering::Context,
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vertex {
    pub round: Round,
    /// For each lane, the last slot that this vertex names. Those from the round before are its
    /// parents.
    pub edges: Vec<u64>,
    pub batches: Vec<Handle>,
    /// The slots that the first of those bear, if they waited for acknowledgements beyond them.
    pub earlier_slots: Vec<u64>,
}

impl Vertex {
    pub fn references(&self, author: usize, slot: u64) -> impl Iterator<Item = BatchRef> {
        let slots = self.earlier_slots.iter().copied().chain(repeat(slot));
        zip(&self.batches, slots).map(move |(&handle, sequence)| BatchRef {
            author,
            sequence,
            handle,
        })
    }
}

pub(crate) struct Dag {
    pub quorums: Quorums,
    lanes: Vec<DagLane>,
    /// The round of the last committed leader. All that is ordered has this round or a lower one.
    pub committed: Round,
    /// The stake of the vertices in each higher round.
    stakes: BTreeMap<Round, u128>,
}

/// The unordered vertices of one lane whose whole history is here.
#[derive(Default)]
struct DagLane {
    ordered: u64,
    ordered_round: Round,
    vertices: VecDeque<Arc<Vertex>>,
}

impl DagLane {
    fn last_slot(&self) -> u64 {
        self.ordered + self.vertices.len() as u64
    }

    fn vertex(&self, slot: u64) -> Option<&Arc<Vertex>> {
        self.vertices
            .get(slot.checked_sub(self.ordered + 1)? as usize)
    }

    fn last_round(&self) -> Round {
        self.vertices
            .back()
            .map_or(self.ordered_round, |vertex| vertex.round)
    }

    fn slot_up_to(&self, round: Round) -> u64 {
        self.ordered
            + self
                .vertices
                .partition_point(|vertex| vertex.round <= round) as u64
    }

    fn in_round(&self, round: Round) -> Option<&Arc<Vertex>> {
        self.vertex(self.slot_up_to(round))
            .filter(|vertex| vertex.round == round)
    }
}

impl Dag {
    pub fn new(quorums: Quorums) -> Self {
        Self {
            lanes: (0..quorums.size).map(|_| DagLane::default()).collect(),
            committed: 0,
            stakes: BTreeMap::new(),
            quorums,
        }
    }

    /// The round of each lane's last ordered vertex.
    pub fn marks(&self) -> Vec<Round> {
        self.lanes.iter().map(|lane| lane.ordered_round).collect()
    }

    pub fn last_slot(&self, author: usize) -> u64 {
        self.lanes[author].last_slot()
    }

    pub fn last_round(&self, author: usize) -> Round {
        self.lanes[author].last_round()
    }

    pub fn highest_round(&self) -> Round {
        self.stakes
            .keys()
            .next_back()
            .map_or(self.committed, |round| *round)
    }

    /// The stake of the vertices in a round above the last commit.
    pub fn stake_in(&self, round: Round) -> u128 {
        self.stakes.get(&round).copied().unwrap_or(0)
    }

    /// Whether `author` has an unordered vertex in `round`.
    pub fn has(&self, author: usize, round: Round) -> bool {
        self.lanes[author].in_round(round).is_some()
    }

    /// The highest round with a quorum of vertices. Bullshark may commit a leader before any later
    /// round has one, and then it is that leader's own.
    pub fn quorum_round(&self) -> Option<Round> {
        let is_quorum = |stake: u128| stake >= self.quorums.quorum;
        if let Some((round, _)) = self.stakes.iter().rfind(|(_, stake)| is_quorum(**stake)) {
            return Some(*round);
        }
        let is_there = |author: usize| {
            self.lanes[author].ordered_round == self.committed || self.has(author, self.committed)
        };
        is_quorum(self.quorums.stake_where(is_there)).then_some(self.committed)
    }

    /// Rule 1 (build): the edges of a vertex whose parents are in `round`.
    pub fn edges_up_to(&self, round: Round) -> Vec<u64> {
        self.lanes
            .iter()
            .map(|lane| lane.slot_up_to(round))
            .collect()
    }

    fn is_parent(&self, author: usize, child: &Vertex) -> bool {
        self.lanes[author]
            .vertex(child.edges[author])
            .is_some_and(|parent| parent.round + 1 == child.round)
    }

    /// Whether all that `vertex` names is here. If not, asks `audience` for the first that is
    /// missing.
    fn has_history(&self, vertex: &Vertex, audience: Audience, context: &mut Context) -> bool {
        let missing = self
            .lanes
            .iter()
            .zip(&vertex.edges)
            .position(|(lane, slot)| lane.last_slot() < *slot);
        if let Some(author) = missing {
            let slot = self.lanes[author].last_slot() + 1;
            context
                .lanes
                .ask(author, slot, audience, context.services, context.fx);
        }
        missing.is_none()
    }

    /// Rule 1 (build): adds every settled vertex whose history is here.
    pub fn extend(&mut self, context: &mut Context) {
        let mut has_grown = true;
        while has_grown {
            has_grown = false;
            for author in 0..self.lanes.len() {
                let next = self.lanes[author].last_slot() + 1;
                let lane = &context.lanes.by_author[author];
                let has_gap = lane.highest > next;
                match lane.content(next).cloned() {
                    Some(Content::Vertex(vertex))
                        if self.has_history(&vertex, Audience::All, context) =>
                    {
                        if vertex.round > self.committed {
                            *self.stakes.entry(vertex.round).or_default() +=
                                self.quorums.stake(author);
                        }
                        self.lanes[author].vertices.push_back(vertex);
                        has_grown = true;
                    }
                    None if has_gap => {
                        context
                            .lanes
                            .ask(author, next, Audience::All, context.services, context.fx)
                    }
                    _ => {}
                }
            }
        }
    }

    /// Rule 1 (build), as a check on a peer's vertex. Parents are not counted for a round up to the
    /// one after the last committed leader's, because they are forgotten and can no longer matter.
    pub fn is_valid(
        &self,
        author: usize,
        slot: u64,
        vertex: &Vertex,
        context: &mut Context,
    ) -> bool {
        let is_older = |(lane, slot): (&DagLane, &u64)| {
            lane.vertex(*slot)
                .is_none_or(|named| named.round < vertex.round)
        };
        let parents = || {
            self.quorums
                .stake_where(|author| self.is_parent(author, vertex))
        };
        vertex.edges[author] == slot - 1
            && self.has_history(vertex, Audience::One(author), context)
            && vertex.round > self.lanes[author].ordered_round
            && self.lanes.iter().zip(&vertex.edges).all(is_older)
            && (vertex.round <= self.committed + 1 || parents() >= self.quorums.quorum)
    }

    /// The stake of the vertices in the round after `round` that have the leader's as a parent.
    pub fn votes_for(&self, leader: usize, round: Round) -> u128 {
        self.quorums.stake_where(|author| {
            let child = self.lanes[author].in_round(round + 1);
            child.is_some_and(|child| self.is_parent(leader, child))
        })
    }

    /// Rule 3 (look back), from a leader that commits: the round and the author of the oldest that
    /// does.
    pub fn look_back(
        &self,
        mut oldest: (Round, usize),
        leader_of: impl Fn(Round) -> Option<usize>,
    ) -> (Round, usize) {
        let (newest, leader) = oldest;
        let mut reached = BTreeSet::from([leader]);
        for round in (self.committed + 2..newest).rev() {
            let children: Vec<_> = reached
                .iter()
                .filter_map(|author| self.lanes[*author].in_round(round + 1))
                .collect();
            reached = (0..self.lanes.len())
                .filter(|author| children.iter().any(|child| self.is_parent(*author, child)))
                .collect();
            if round.is_multiple_of(2)
                && let Some(leader) = leader_of(round).filter(|leader| reached.contains(leader))
            {
                oldest = (round, leader);
                reached = BTreeSet::from([leader]);
            }
        }
        oldest
    }

    /// Rule 4 (order): the decision that commits the leader's vertex.
    pub fn order(&self, leader: usize, round: Round, last: &Decision) -> Decision {
        let mut marks = self.marks();
        let mut ordered = last.ordered.clone();
        let mut batches = Vec::new();
        for (round, author, slot) in self.history(leader, round) {
            marks[author] = round;
            ordered[author] = slot;
            if let Some(vertex) = self.lanes[author].vertex(slot) {
                batches.extend(vertex.references(author, slot));
            }
        }
        last.followed_by(batches, ordered, marks)
    }

    /// The round, author and slot of each unordered vertex that the leader's leads to.
    fn history(&self, leader: usize, round: Round) -> BTreeSet<(Round, usize, u64)> {
        let mut cut: Vec<_> = self.lanes.iter().map(|lane| lane.ordered).collect();
        let mut history = BTreeSet::new();
        let mut open = vec![(leader, self.lanes[leader].slot_up_to(round))];
        while let Some((author, last)) = open.pop() {
            while let Some(vertex) = self.lanes[author]
                .vertex(cut[author] + 1)
                .filter(|_| cut[author] < last)
            {
                cut[author] += 1;
                history.insert((vertex.round, author, cut[author]));
                open.extend(
                    vertex
                        .edges
                        .iter()
                        .copied()
                        .enumerate()
                        .filter(|(other, slot)| *slot > cut[*other]),
                );
            }
        }
        history
    }

    /// Drops what `last` has ordered.
    pub fn advance_to(&mut self, last: &Decision) {
        for (author, lane) in self.lanes.iter_mut().enumerate() {
            let newly_ordered = last.ordered[author].saturating_sub(lane.ordered) as usize;
            lane.vertices
                .drain(..newly_ordered.min(lane.vertices.len()));
            lane.ordered = last.ordered[author];
            lane.ordered_round = last.marks.get(author).copied().unwrap_or(0);
        }
        self.committed = last.marks.iter().copied().max().unwrap_or(0);
        self.stakes = self.stakes.split_off(&(self.committed + 1));
    }
}
