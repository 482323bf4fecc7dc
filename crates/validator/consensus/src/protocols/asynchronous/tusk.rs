//! Tusk (Danezis, Kokoris-Kogias, Sonnino and Spiegelman, 2022). Each slot of a lane is a vertex of
//! a DAG, and every validator reads the order off its own copy of that DAG.
//!
//! # Rules
//!
//! The numbers are this module's own.
//!
//! 1. **Build.** An author has at most one certified vertex in a round. It names a quorum of the
//!    round before as its parents, and joins the DAG only after all that it names.
//! 2. **Elect.** Every even round r has a leader. The coin picks it by stake once round r + 2 has a
//!    quorum of vertices.
//! 3. **Commit.** The leader's vertex commits if vertices of round r + 1 with over f of the stake
//!    have it as a parent.
//! 4. **Look back.** An earlier leader that missed rule 3 commits too, and first, if there is a
//!    path to it from the next leader that commits.
//! 5. **Order.** Each committed leader adds all of its history that is not yet ordered, by round
//!    and then by author.
//!
//! # Deviations from the paper
//!
//! - A vertex also names the newest older vertex of every lane, as DAG-Rider's weak edges do. No
//!   vertex is then left out, and garbage collection drops exactly what is ordered.
//! - Coin shares travel beside the vertices, and a toss takes a quorum of them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use quorumbench_crypto::Certificate;
use serde::{Deserialize, Serialize};

use super::{
    Message,
    committer::Decision,
    journal::Entry,
    lanes::{Lanes, Mode},
    messages::{Audience, Outgoing},
    ordering::{Context, Opening, Ordering},
    verifier::Received,
};
use crate::{
    core::{BatchRef, Kind, Round, Setup, Statement, Time},
    parts::{
        coin,
        counting::{Quorums, Voters},
    },
};

/// The most coin shares that are sent in answer to one request.
const COINS_REPEATED: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vertex {
    pub round: Round,
    /// For each lane, the last slot that this vertex names. Those from the round before are its
    /// parents.
    pub edges: Vec<u64>,
}

pub(crate) struct Tusk {
    me: usize,
    quorums: Quorums,
    lanes: Vec<DagLane>,
    /// The round of the last committed leader. All that is ordered has this round or a lower one.
    committed: Round,
    /// The stake of the vertices in each higher round.
    stakes: BTreeMap<Round, u128>,
    /// The last round whose coin this validator has given its share of.
    last_shared_coin: Round,
    /// Who has sent a share of each round's coin.
    sharers: BTreeMap<Round, Voters>,
    leaders: BTreeMap<Round, usize>,
    /// When each peer was last sent coin shares again.
    served: Vec<Option<Time>>,
    /// Whether the DAG or the coins changed since the last search for a leader.
    has_changed: bool,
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

impl Tusk {
    pub fn new(setup: &Setup) -> Self {
        let quorums = Quorums::of(&setup.committee);
        Self {
            me: setup.me,
            lanes: (0..quorums.size).map(|_| DagLane::default()).collect(),
            committed: 0,
            stakes: BTreeMap::new(),
            last_shared_coin: 0,
            sharers: BTreeMap::new(),
            leaders: BTreeMap::new(),
            served: vec![None; quorums.size],
            has_changed: true,
            quorums,
        }
    }

    /// The highest round with a quorum of vertices.
    fn quorum_round(&self) -> Option<Round> {
        let full = self
            .stakes
            .iter()
            .rev()
            .find(|(_, stake)| **stake >= self.quorums.quorum);
        full.map(|(round, _)| *round)
            .or((self.committed == 0).then_some(0))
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

    /// Rule 1 (build): adds every settled vertex whose history is here. Then rule 2 (elect): gives
    /// out the coin shares that are due.
    fn extend_dag(&mut self, context: &mut Context) {
        let mut has_grown = true;
        while has_grown {
            has_grown = false;
            for author in 0..self.lanes.len() {
                let next = self.lanes[author].last_slot() + 1;
                let lane = &context.lanes.by_author[author];
                let has_gap = lane.highest > next;
                match lane
                    .content(next)
                    .and_then(|content| content.vertex.clone())
                {
                    Some(vertex) if self.has_history(&vertex, Audience::All, context) => {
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
        // A leader's supporters are fixed for a quorum before its coin can be known.
        while self
            .quorum_round()
            .is_some_and(|quorum_round| quorum_round > self.last_shared_coin + 2)
        {
            self.last_shared_coin += 2;
            context.services.journal.send(
                Audience::All,
                Outgoing::Sign(coin::statement(self.last_shared_coin, 0)),
            );
        }
        self.has_changed = true;
    }

    /// Rules 3 (commit) and 4 (look back): the round of the oldest leader that is to be committed.
    fn next_leader(&self) -> Option<Round> {
        let elected = (self.committed + 2..)
            .step_by(2)
            .map_while(|round| Some((round, *self.leaders.get(&round)?)));
        let is_supported = |(round, leader): &(Round, usize)| {
            let supports = |author: usize| {
                let child = self.lanes[author].in_round(round + 1);
                child.is_some_and(|child| self.is_parent(*leader, child))
            };
            self.quorums.stake_where(supports) > self.quorums.tolerated
        };
        let (mut oldest, leader) = elected
            .take_while(|(round, _)| self.quorum_round() >= Some(round + 2))
            .find(is_supported)?;
        let mut reached = BTreeSet::from([leader]);
        for round in (self.committed + 2..oldest).rev() {
            let children: Vec<_> = reached
                .iter()
                .filter_map(|author| self.lanes[*author].in_round(round + 1))
                .collect();
            reached = (0..self.lanes.len())
                .filter(|author| children.iter().any(|child| self.is_parent(*author, child)))
                .collect();
            if let Some(leader) = self
                .leaders
                .get(&round)
                .filter(|leader| reached.contains(leader))
            {
                oldest = round;
                reached = BTreeSet::from([*leader]);
            }
        }
        Some(oldest)
    }

    /// Rule 5 (order): the round, author and slot of each unordered vertex that the leader's leads
    /// to.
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
}

impl Ordering for Tusk {
    fn mode(&self) -> Mode {
        Mode::Dag
    }

    /// A decision's marks are the round of each lane's last ordered vertex, of which the leader's
    /// is the highest.
    fn advance_to(&mut self, last: &Decision, _: &[Entry], context: &mut Context) {
        for (author, lane) in self.lanes.iter_mut().enumerate() {
            let newly_ordered = last.ordered[author].saturating_sub(lane.ordered) as usize;
            lane.vertices
                .drain(..newly_ordered.min(lane.vertices.len()));
            lane.ordered = last.ordered[author];
            lane.ordered_round = last.marks.get(author).copied().unwrap_or(0);
        }
        self.committed = last.marks.iter().copied().max().unwrap_or(0);
        let above = self.committed + 1;
        self.stakes = self.stakes.split_off(&above);
        self.sharers = self.sharers.split_off(&above);
        self.leaders = self.leaders.split_off(&above);
        self.last_shared_coin = self.last_shared_coin.max(self.committed);
        context
            .services
            .collector
            .retain(|statement| statement.kind == Kind::Slot || statement.round >= above);
        context
            .services
            .verifier
            .retain(|statement| statement.kind == Kind::Slot);
        self.extend_dag(context);
    }

    /// Rules 3 to 5, for one leader.
    fn decide(&mut self, last: &Decision, context: &mut Context) -> Option<Decision> {
        if !self.has_changed {
            return None;
        }
        self.has_changed = false;
        let round = self.next_leader()?;
        let mut marks: Vec<_> = self.lanes.iter().map(|lane| lane.ordered_round).collect();
        let mut batches = Vec::new();
        for (round, author, sequence) in self.history(self.leaders[&round], round) {
            marks[author] = round;
            let handle = context.lanes.by_author[author].content(sequence)?.handle;
            batches.push(BatchRef {
                author,
                sequence,
                handle,
            });
        }
        Some(last.followed_by(batches, marks))
    }

    /// Rule 2 (elect): collects coin shares, and repeats this validator's on request.
    fn on_message(
        &mut self,
        Received { from, message }: Received,
        Context { services, fx, .. }: &mut Context,
    ) {
        match &*message {
            Message::Share {
                statement,
                signature,
            } => {
                let round = statement.round;
                let horizon = self.last_shared_coin + 2 * Mode::Dag.window();
                let is_open = (self.committed + 1..horizon).contains(&round)
                    && !self.leaders.contains_key(&round);
                if is_open
                    && *statement == coin::statement(round, 0)
                    && self.sharers.entry(round).or_default().insert(from)
                {
                    services
                        .collector
                        .count(from, *statement, signature.clone(), fx);
                }
            }
            Message::AskCoins(first)
                if self.served[from].is_none_or(|time| fx.now >= time + services.timeout / 2) =>
            {
                self.served[from] = Some(fx.now);
                let rounds = (*first..=self.last_shared_coin)
                    .filter(|round| round % 2 == 0)
                    .take(COINS_REPEATED);
                for round in rounds {
                    services.journal.send(
                        Audience::One(from),
                        Outgoing::Sign(coin::statement(round, 0)),
                    );
                }
            }
            _ => {}
        }
    }

    /// Rule 2 (elect): the coin is known.
    fn on_formed(&mut self, statement: Statement, certificate: Certificate, _: &mut Context) {
        self.leaders
            .insert(statement.round, coin::elect(&certificate, &self.quorums));
        self.has_changed = true;
    }

    fn on_settled(&mut self, _: &[usize], context: &mut Context) {
        self.extend_dag(context);
    }

    fn on_stall(&mut self, context: &mut Context) {
        self.extend_dag(context);
        let unknown = (self.committed + 2..=self.last_shared_coin)
            .step_by(2)
            .find(|round| !self.leaders.contains_key(round));
        if let Some(round) = unknown {
            context.fx.broadcast(Message::AskCoins(round));
        }
    }

    /// Rule 1 (build), as a check on a peer's vertex. Parents are not counted for a round up to the
    /// one after the last committed leader's, because they are forgotten and can no longer matter.
    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        vertex: Option<&Vertex>,
        context: &mut Context,
    ) -> bool {
        vertex.is_some_and(|vertex| {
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
        })
    }

    /// Rule 1 (build): the next vertex needs this validator's last one, and a quorum in that round.
    fn opening(&self, lanes: &Lanes) -> Opening {
        let own = &self.lanes[self.me];
        if own.last_slot() < lanes.by_author[self.me].highest
            || self
                .quorum_round()
                .is_none_or(|quorum_round| quorum_round < own.last_round())
        {
            return Opening::NotYet;
        }
        // A peer that has yet to see a commit cannot go on alone.
        Opening::Now {
            is_needed: lanes.has_work || self.stakes.keys().next_back() > Some(&own.last_round()),
        }
    }

    /// Rule 1 (build): this validator's next vertex.
    fn vertex(&self) -> Option<Arc<Vertex>> {
        let quorum_round = self.quorum_round()?;
        Some(Arc::new(Vertex {
            round: quorum_round + 1,
            edges: self
                .lanes
                .iter()
                .map(|lane| lane.slot_up_to(quorum_round))
                .collect(),
        }))
    }
}
