//! Narwhal's certified DAG (Danezis, Kokoris-Kogias, Sonnino and Spiegelman, 2022), and what
//! [`tusk`] and [`bullshark`] both do on it. Each slot of a lane is a vertex. A round takes three
//! message delays: the vertex, a quorum's signatures, and their certificate.
//!
//! # Rules
//!
//! The numbers are this module's own. Every even round has a leader, which the protocol's
//! [`Election`] names.
//!
//! 1. **Build.** An author has at most one certified vertex in a round. It names the author's new
//!    batches, and a quorum of the round before as its parents. A validator signs it once it has
//!    stored those batches, and it joins the DAG only after all that it names.
//! 2. **Commit.** The leader's vertex commits if vertices of the next round with over f of the stake
//!    have it as a parent.
//! 3. **Look back.** An earlier leader that missed rule 2 commits too, and first, if there is a
//!    path to it from the next leader that commits.
//! 4. **Order.** Each committed leader adds all of its history that is not yet ordered, by round
//!    and then by author.
//!
//! # Deviations from the paper
//!
//! - A vertex also names the newest older vertex of every lane, as DAG-Rider's weak edges do. No
//!   vertex is then left out, and garbage collection drops exactly what is ordered.
//! - A validator is its own single worker. It waits for a batch's acknowledgements only with
//!   `batchAcks`, since the vertex's signatures vouch for the batch anyway.

mod bullshark;
mod certified;
mod round_robin;
mod tusk;

pub(crate) use bullshark::Bullshark;
use certified::Dag;
pub use certified::Vertex;
use quorumbench_crypto::Certificate;
pub(crate) use round_robin::RoundRobin;
pub(crate) use tusk::Tusk;

use crate::{
    core::{Round, Setup, Statement, Time},
    parts::{counting::Quorums, flaw::Flaw},
    protocols::lane_based::{
        committer::Decision,
        journal::Entry,
        lanes::{Lanes, Mode},
        ordering::{Context, Opening, Ordering},
        verifier::Received,
    },
};

/// Names the leaders of a certified DAG.
pub(crate) trait Election: Send {
    /// The leader of an even round, once its votes may be counted.
    fn leader(&self, round: Round, dag: &Dag) -> Option<usize>;

    /// Called at the start, and after each commit.
    fn on_committed(&mut self, dag: &Dag, context: &mut Context);

    /// Called when the DAG may have grown.
    fn on_extended(&mut self, _dag: &Dag, _context: &mut Context) {}

    /// Called when this validator makes its vertex of `round`.
    fn on_entered(&mut self, _round: Round, _now: Time) {}

    /// Whether this validator, which has a quorum of the vertices in `round`, may go on to the next.
    fn may_leave(&mut self, _round: Round, _dag: &Dag, _now: Time) -> bool {
        true
    }

    /// The rest are as in [`Ordering`].
    fn deadline(&self, _now: Time) -> Option<Time> {
        None
    }

    fn on_message(&mut self, _received: Received, _dag: &Dag, _context: &mut Context) {}

    fn on_formed(&mut self, _statement: Statement, _certificate: Certificate, _dag: &Dag) {}

    fn on_stall(&mut self, _dag: &Dag, _context: &mut Context) {}
}

pub(crate) struct Narwhal<E> {
    me: usize,
    dag: Dag,
    election: E,
    /// Whether the DAG or the leaders changed since the last search for a commit.
    has_changed: bool,
}

impl<E: Election> Narwhal<E> {
    pub fn new(election: E, setup: &Setup) -> Self {
        Self {
            me: setup.me,
            dag: Dag::new(Quorums::of(&setup.committee)),
            election,
            has_changed: true,
        }
    }

    fn extend_dag(&mut self, context: &mut Context) {
        self.dag.extend(context);
        self.election.on_extended(&self.dag, context);
        self.has_changed = true;
    }

    /// Rule 2 (commit).
    fn has_enough_votes(&self, leader: usize, round: Round) -> bool {
        let votes = self.dag.votes_for(leader, round);
        votes > self.dag.quorums.tolerated || (votes > 0 && Flaw::CommitsOnOneVote.is_planted())
    }
}

impl<E: Election> Ordering for Narwhal<E> {
    fn mode(&self) -> Mode {
        Mode::Dag
    }

    fn advance_to(&mut self, last: &Decision, _: &[Entry], context: &mut Context) {
        self.dag.advance_to(last);
        self.election.on_committed(&self.dag, context);
        self.extend_dag(context);
    }

    /// Rules 2 to 4, for one leader.
    fn decide(&mut self, last: &Decision, _: &mut Context) -> Option<Decision> {
        if !std::mem::take(&mut self.has_changed) {
            return None;
        }
        let leader_of = |round| self.election.leader(round, &self.dag);
        let supported = (self.dag.committed + 2..self.dag.highest_round())
            .step_by(2)
            .map_while(|round| Some((round, leader_of(round)?)))
            .find(|(round, leader)| self.has_enough_votes(*leader, *round))?;
        let (round, leader) = self.dag.look_back(supported, leader_of);
        Some(self.dag.order(leader, round, last))
    }

    fn on_message(&mut self, received: Received, context: &mut Context) {
        self.election.on_message(received, &self.dag, context);
    }

    fn on_formed(&mut self, statement: Statement, certificate: Certificate, _: &mut Context) {
        self.election.on_formed(statement, certificate, &self.dag);
        self.has_changed = true;
    }

    fn on_settled(&mut self, _: &[usize], context: &mut Context) {
        self.extend_dag(context);
    }

    fn on_stall(&mut self, context: &mut Context) {
        self.extend_dag(context);
        self.election.on_stall(&self.dag, context);
    }

    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        vertex: Option<&Vertex>,
        context: &mut Context,
    ) -> bool {
        vertex.is_some_and(|vertex| self.dag.is_valid(author, slot, vertex, context))
    }

    /// Rule 1 (build): the next vertex needs this validator's last one, and a quorum in that round.
    fn opening(&mut self, lanes: &Lanes, now: Time) -> Opening {
        let dag = &self.dag;
        let own_round = dag.last_round(self.me);
        let Some(round) = dag.quorum_round().filter(|round| *round >= own_round) else {
            return Opening::NotYet;
        };
        if dag.last_slot(self.me) < lanes.by_author[self.me].highest {
            Opening::NotYet
        } else if dag.stake_in(round + 1) > dag.quorums.tolerated {
            Opening::Late
        } else if self.election.may_leave(round, dag, now) {
            // A peer that has yet to see a commit cannot go on alone.
            let is_needed = lanes.has_work || dag.highest_round() > own_round;
            Opening::Now { is_needed }
        } else {
            Opening::NotYet
        }
    }

    /// Rule 1 (build).
    fn open_vertex(
        &mut self,
        Context {
            lanes,
            services,
            fx,
        }: &mut Context,
    ) {
        let Some(round) = self.dag.quorum_round() else {
            return;
        };
        let slot = lanes.next_slot();
        let batches = lanes.worker.take(slot, services, fx);
        let slots = batches.iter().map(|batch| batch.sequence);
        let vertex = Vertex {
            round: round + 1,
            edges: self.dag.edges_up_to(round),
            batches: batches.iter().map(|batch| batch.payload.handle).collect(),
            earlier_slots: slots.take_while(|borne| *borne < slot).collect(),
        };
        self.election.on_entered(vertex.round, fx.now);
        let payloads = batches.into_iter().map(|batch| batch.payload).collect();
        lanes.open_vertex(vertex, payloads);
    }

    fn deadline(&self, now: Time) -> Option<Time> {
        self.election.deadline(now)
    }
}
