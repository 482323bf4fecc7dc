//! Tusk (Danezis, Kokoris-Kogias, Sonnino and Spiegelman, 2022). A coin picks each leader after the
//! fact, so no round waits for one.
//!
//! # Rules
//!
//! Besides those of the parent module:
//!
//! 5. **Elect.** The coin picks the leader of round r by stake, once round r + 2 has a quorum of
//!    vertices.
//!
//! # Deviations from the paper
//!
//! - Coin shares travel beside the vertices, and a toss takes a quorum of them.

use std::collections::BTreeMap;

use quorumbench_crypto::Certificate;

use super::{Dag, Election};
use crate::{
    core::{Kind, Round, Setup, Statement, Time},
    parts::{coin, counting::Voters},
    protocols::lane_based::{
        Message,
        lanes::Mode,
        messages::{Audience, Outgoing},
        ordering::Context,
        verifier::Received,
    },
};

/// The most coin shares that are sent in answer to one request.
const COINS_REPEATED: usize = 8;

pub(crate) struct Tusk {
    /// The last round whose coin this validator has given its share of.
    last_shared_coin: Round,
    /// Who has sent a share of each round's coin.
    sharers: BTreeMap<Round, Voters>,
    leaders: BTreeMap<Round, usize>,
    /// When each peer was last sent coin shares again.
    served: Vec<Option<Time>>,
}

impl Tusk {
    pub fn new(setup: &Setup) -> Self {
        Self {
            last_shared_coin: 0,
            sharers: BTreeMap::new(),
            leaders: BTreeMap::new(),
            served: vec![None; setup.committee.size()],
        }
    }
}

impl Election for Tusk {
    fn leader(&self, round: Round, dag: &Dag) -> Option<usize> {
        let leader = self.leaders.get(&round).copied();
        leader.filter(|_| dag.quorum_round() >= Some(round + 2))
    }

    fn on_committed(&mut self, dag: &Dag, context: &mut Context) {
        let above = dag.committed + 1;
        self.sharers = self.sharers.split_off(&above);
        self.leaders = self.leaders.split_off(&above);
        self.last_shared_coin = self.last_shared_coin.max(dag.committed);
        context
            .services
            .collector
            .retain(|statement| statement.kind == Kind::Slot || statement.round >= above);
        context
            .services
            .verifier
            .retain(|statement| statement.kind == Kind::Slot);
    }

    /// Rule 5 (elect): gives out the coin shares that are due.
    fn on_extended(&mut self, dag: &Dag, context: &mut Context) {
        // A leader's supporters are fixed for a quorum before its coin can be known.
        while dag
            .quorum_round()
            .is_some_and(|quorum_round| quorum_round > self.last_shared_coin + 2)
        {
            self.last_shared_coin += 2;
            context.services.journal.send(
                Audience::All,
                Outgoing::Sign(coin::statement(self.last_shared_coin, 0)),
            );
        }
    }

    /// Rule 5 (elect): collects coin shares, and repeats this validator's on request.
    fn on_message(
        &mut self,
        Received { from, message }: Received,
        dag: &Dag,
        Context { services, fx, .. }: &mut Context,
    ) {
        match &*message {
            Message::Share {
                statement,
                signature,
            } => {
                let round = statement.round;
                let horizon = self.last_shared_coin + 2 * Mode::Dag.window();
                let is_open = (dag.committed + 1..horizon).contains(&round)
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

    /// Rule 5 (elect): the coin is known.
    fn on_formed(&mut self, statement: Statement, certificate: Certificate, dag: &Dag) {
        let leader = coin::elect(&certificate, &dag.quorums);
        self.leaders.insert(statement.round, leader);
    }

    fn on_stall(&mut self, dag: &Dag, context: &mut Context) {
        let unknown = (dag.committed + 2..=self.last_shared_coin)
            .step_by(2)
            .find(|round| !self.leaders.contains_key(round));
        if let Some(round) = unknown {
            context.fx.broadcast(Message::AskCoins(round));
        }
    }
}
