//! Tusk (Danezis, Kokoris-Kogias, Sonnino and Spiegelman, 2022). Each slot is a vertex of a DAG that names a quorum of
//! the round before. A coin picks a leader in every second round, which commits with all its history if f + 1
//! vertices of the next round name it.
//!
//! Deviations from the paper:
//! - A vertex also names the newest older vertex of every lane, as DAG-Rider's weak edges do. No vertex is then
//!   left out, and garbage collection drops exactly what is ordered.
//! - Coin shares travel beside the vertices, and take a quorum.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use quorumbench_crypto::Certificate;
use serde::{Deserialize, Serialize};

use super::{
    Message, coin,
    counting::{Quorums, Voters},
    journal::Entry,
    lanes::{Lanes, Mode},
    ledger::Decision,
    messages::{Audience, Word},
    ordering::{Opening, Ordering, Parts},
    verifier::Letter,
};
use crate::{BatchRef, Kind, Round, Setup, Statement, Time};

/// How many coins one request gets shares of.
const COINS_REPEATED: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vertex {
    pub round: Round,
    /// The last slot that it names in each lane. Those from the round before are its parents.
    pub clock: Vec<u64>,
}

pub(crate) struct Tusk {
    me: usize,
    quorums: Quorums,
    chains: Vec<Chain>,
    /// The round of the last committed leader. All that is ordered has this round or a lower one.
    committed: Round,
    /// How many vertices each higher round has.
    counts: BTreeMap<Round, usize>,
    /// The last round whose coin this validator has given its share of.
    shared: Round,
    sharers: BTreeMap<Round, Voters>,
    leaders: BTreeMap<Round, usize>,
    /// When each peer last got shares again.
    served: Vec<Option<Time>>,
    has_news: bool,
}

/// The unordered vertices of one lane whose whole history is here.
#[derive(Default)]
struct Chain {
    ordered: u64,
    ordered_round: Round,
    vertices: VecDeque<Arc<Vertex>>,
}

impl Chain {
    fn reach(&self) -> u64 {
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
        let (counts, sharers, leaders) = Default::default();
        let (chains, served) = (
            (0..quorums.size).map(|_| Chain::default()).collect(),
            vec![None; quorums.size],
        );
        Self {
            me: setup.me,
            quorums,
            chains,
            committed: 0,
            counts,
            shared: 0,
            sharers,
            leaders,
            served,
            has_news: true,
        }
    }

    /// The highest round with a quorum of vertices.
    fn top(&self) -> Option<Round> {
        let full = self
            .counts
            .iter()
            .rev()
            .find(|(_, count)| **count >= self.quorums.quorum);
        full.map(|(round, _)| *round)
            .or((self.committed == 0).then_some(0))
    }

    fn is_parent(&self, author: usize, child: &Vertex) -> bool {
        self.chains[author]
            .vertex(child.clock[author])
            .is_some_and(|parent| parent.round + 1 == child.round)
    }

    /// Whether all that `vertex` names is here. If not, asks `audience` for the first that is missing.
    fn has_history(&self, vertex: &Vertex, audience: Audience, parts: &mut Parts) -> bool {
        let missing = self
            .chains
            .iter()
            .zip(&vertex.clock)
            .position(|(chain, slot)| chain.reach() < *slot);
        missing
            .inspect(|lane| {
                parts.lanes.ask(
                    *lane,
                    self.chains[*lane].reach() + 1,
                    audience,
                    parts.core,
                    parts.fx,
                )
            })
            .is_none()
    }

    fn grow(&mut self, parts: &mut Parts) {
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for author in 0..self.chains.len() {
                let next = self.chains[author].reach() + 1;
                let lane = &parts.lanes.of[author];
                let has_gap = lane.highest > next;
                match lane
                    .content(next)
                    .and_then(|content| content.vertex.clone())
                {
                    Some(vertex) if self.has_history(&vertex, Audience::All, parts) => {
                        if vertex.round > self.committed {
                            *self.counts.entry(vertex.round).or_default() += 1;
                        }
                        self.chains[author].vertices.push_back(vertex);
                        has_grown = true;
                    }
                    None if has_gap => {
                        parts
                            .lanes
                            .ask(author, next, Audience::All, parts.core, parts.fx)
                    }
                    _ => {}
                }
            }
        }
        // A leader's supporters are fixed for a quorum before its coin can be known.
        while self.top().is_some_and(|top| top > self.shared + 2) {
            self.shared += 2;
            parts
                .core
                .journal
                .say(Audience::All, Word::Sign(coin::named(self.shared, 0)));
        }
        self.has_news = true;
    }

    /// The round of the oldest leader that is to be committed.
    fn next_leader(&self) -> Option<Round> {
        let tossed = (self.committed + 2..)
            .step_by(2)
            .map_while(|round| Some((round, *self.leaders.get(&round)?)));
        let is_supported = |(round, leader): &(Round, usize)| {
            let children = self
                .chains
                .iter()
                .filter_map(|chain| chain.in_round(round + 1));
            children
                .filter(|child| self.is_parent(*leader, child))
                .count()
                > self.quorums.tolerated
        };
        let (mut kept, leader) = tossed
            .take_while(|(round, _)| self.top() >= Some(round + 2))
            .find(is_supported)?;
        let mut reached = BTreeSet::from([leader]);
        for round in (self.committed + 2..kept).rev() {
            let children: Vec<_> = reached
                .iter()
                .filter_map(|author| self.chains[*author].in_round(round + 1))
                .collect();
            reached = (0..self.chains.len())
                .filter(|author| children.iter().any(|child| self.is_parent(*author, child)))
                .collect();
            if let Some(leader) = self
                .leaders
                .get(&round)
                .filter(|leader| reached.contains(leader))
            {
                kept = round;
                reached = BTreeSet::from([*leader]);
            }
        }
        Some(kept)
    }

    /// The unordered vertices that a leader's leads to, by round and then by author.
    fn history(&self, leader: usize, round: Round) -> BTreeSet<(Round, usize, u64)> {
        let mut cut: Vec<_> = self.chains.iter().map(|chain| chain.ordered).collect();
        let mut history = BTreeSet::new();
        let mut open = vec![(leader, self.chains[leader].slot_up_to(round))];
        while let Some((author, last)) = open.pop() {
            while let Some(vertex) = self.chains[author]
                .vertex(cut[author] + 1)
                .filter(|_| cut[author] < last)
            {
                cut[author] += 1;
                history.insert((vertex.round, author, cut[author]));
                open.extend(
                    vertex
                        .clock
                        .iter()
                        .copied()
                        .enumerate()
                        .filter(|(lane, slot)| *slot > cut[*lane]),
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

    /// A decision's marks are the round of each lane's last ordered vertex, of which the leader's is the highest.
    fn follow(&mut self, last: &Decision, _: &[Entry], parts: &mut Parts) {
        for (author, chain) in self.chains.iter_mut().enumerate() {
            chain.vertices.drain(
                ..chain
                    .vertices
                    .len()
                    .min(last.ordered[author].saturating_sub(chain.ordered) as usize),
            );
            chain.ordered = last.ordered[author];
            chain.ordered_round = last.marks.get(author).copied().unwrap_or(0);
        }
        self.committed = last.marks.iter().copied().max().unwrap_or(0);
        let above = self.committed + 1;
        self.counts = self.counts.split_off(&above);
        self.sharers = self.sharers.split_off(&above);
        self.leaders = self.leaders.split_off(&above);
        self.shared = self.shared.max(self.committed);
        parts
            .core
            .collector
            .retain(|statement| statement.kind == Kind::Slot || statement.round >= above);
        parts
            .core
            .verifier
            .retain(|statement| statement.kind == Kind::Slot);
        self.grow(parts);
    }

    fn decide(&mut self, last: &Decision, parts: &mut Parts) -> Option<Decision> {
        let round = std::mem::take(&mut self.has_news).then(|| self.next_leader())??;
        let mut marks: Vec<_> = self
            .chains
            .iter()
            .map(|chain| chain.ordered_round)
            .collect();
        let batches = self.history(self.leaders[&round], round).into_iter().map(
            |(round, author, sequence)| {
                marks[author] = round;
                Some(BatchRef {
                    author,
                    sequence,
                    handle: parts.lanes.of[author].content(sequence)?.handle,
                })
            },
        );
        let batches = batches.collect::<Option<_>>()?;
        Some(last.followed_by(batches, marks))
    }

    fn on_message(&mut self, (from, message): Letter, Parts { core, fx, .. }: &mut Parts) {
        match &*message {
            Message::Share {
                statement,
                signature,
            } => {
                let round = statement.round;
                let horizon = self.shared + 2 * Mode::Dag.window();
                let is_open = (self.committed + 1..horizon).contains(&round)
                    && !self.leaders.contains_key(&round);
                if is_open
                    && *statement == coin::named(round, 0)
                    && self.sharers.entry(round).or_default().insert(from)
                {
                    core.collector
                        .count(from, *statement, signature.clone(), fx);
                }
            }
            Message::AskCoins(first)
                if self.served[from].is_none_or(|time| fx.now >= time + core.patience / 2) =>
            {
                self.served[from] = Some(fx.now);
                let rounds = (*first..=self.shared)
                    .filter(|round| round % 2 == 0)
                    .take(COINS_REPEATED);
                rounds.for_each(|round| {
                    core.journal
                        .say(Audience::One(from), Word::Sign(coin::named(round, 0)))
                });
            }
            _ => {}
        }
    }

    fn on_formed(&mut self, statement: Statement, certificate: Certificate, _: &mut Parts) {
        self.leaders
            .insert(statement.round, coin::toss(&certificate, self.quorums.size));
        self.has_news = true;
    }

    fn on_settled(&mut self, _: &[usize], parts: &mut Parts) {
        self.grow(parts);
    }

    fn on_stall(&mut self, parts: &mut Parts) {
        self.grow(parts);
        let unknown = (self.committed + 2..=self.shared)
            .step_by(2)
            .find(|round| !self.leaders.contains_key(round));
        unknown.inspect(|round| parts.fx.broadcast(Message::AskCoins(*round)));
    }

    /// The parents of a vertex just above the last leader, or below it, are forgotten. They can no longer matter.
    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        vertex: Option<&Vertex>,
        parts: &mut Parts,
    ) -> bool {
        vertex.is_some_and(|vertex| {
            let is_older = |(chain, slot): (&Chain, &u64)| {
                chain
                    .vertex(*slot)
                    .is_none_or(|named| named.round < vertex.round)
            };
            let parents = || {
                (0..self.chains.len())
                    .filter(|lane| self.is_parent(*lane, vertex))
                    .count()
            };
            vertex.clock[author] == slot - 1
                && self.has_history(vertex, Audience::One(author), parts)
                && vertex.round > self.chains[author].ordered_round
                && self.chains.iter().zip(&vertex.clock).all(is_older)
                && (vertex.round <= self.committed + 1 || parents() >= self.quorums.quorum)
        })
    }

    fn opening(&self, lanes: &Lanes) -> Opening {
        let own = &self.chains[self.me];
        if own.reach() < lanes.of[self.me].highest
            || self.top().is_none_or(|top| top < own.last_round())
        {
            return Opening::NotYet;
        }
        // A peer that has yet to see a commit cannot go on alone.
        Opening::Now {
            is_needed: lanes.has_work || self.counts.keys().next_back() > Some(&own.last_round()),
        }
    }

    fn vertex(&self) -> Option<Arc<Vertex>> {
        let top = self.top()?;
        Some(Arc::new(Vertex {
            round: top + 1,
            clock: self
                .chains
                .iter()
                .map(|chain| chain.slot_up_to(top))
                .collect(),
        }))
    }
}
