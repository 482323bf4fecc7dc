//! A leader that, after a timeout, extends an older block than it should. Only the high-QC check or
//! the lock stops it.

use std::{cell::Cell, collections::HashMap};

use quorumbench_crypto::{Digest, Scheme, Signature};
use rand::RngExt;
use serde_json::json;

use super::{
    assert_caught, has_jolteon_s_rounds, over, with_flaw,
    world::{World, ms},
};
use crate::{
    core::{BlockRef, Message, Round, Setup, Statement, Task, TaskResult},
    parts::{
        compute::Keyring,
        flaw::Flaw,
        leaders::Leaders,
        mempool::{BatchList, Ledger},
    },
    protocols::leader_based::{
        chain::{Block, Contents, Qc},
        rounds,
    },
};

pub struct Rewinder {
    culprit: usize,
    /// How many certified blocks it takes back: as many as can stand above one that somebody has
    /// committed.
    depth: usize,
    /// For each block that was proposed, its parent and the ledger after it.
    seen: HashMap<BlockRef, (BlockRef, Ledger)>,
    certificates: HashMap<BlockRef, Qc>,
    substitutes: HashMap<Round, BlockRef>,
}

fn sign(scheme: &dyn Scheme, statement: Statement) -> Signature {
    let TaskResult::Signed(signature) = Task::Sign(statement).run(&Keyring {
        scheme,
        coin: scheme,
        instance: Digest::default(),
    }) else {
        unreachable!()
    };
    signature
}

impl Rewinder {
    pub fn tamper(&mut self, from: usize, message: &mut Message, scheme: &dyn Scheme) {
        let Some(inner) = message.get::<rounds::Message>() else {
            return;
        };
        let mut changed = inner.clone();
        match &mut changed {
            rounds::Message::Proposal {
                block,
                entry,
                signature,
            } => {
                self.note(block, Some(&entry.qc));
                if from == self.culprit
                    && entry.tc.is_some()
                    && let Some(rewound) = self.rewind(block)
                {
                    (*block, entry.qc) = rewound;
                    *signature = sign(scheme, rounds::messages::proposal(block.reference()));
                }
            }
            rounds::Message::OptimisticProposal { block, .. } => self.note(block, None),
            rounds::Message::Vote {
                kind,
                block,
                signature,
            } if from == self.culprit => {
                *block = self
                    .substitutes
                    .get(&block.round)
                    .copied()
                    .unwrap_or(*block);
                *signature = sign(scheme, rounds::messages::vote(*kind, *block));
            }
            _ => {}
        }
        *message = changed.into();
    }

    fn note(&mut self, block: &Block, qc: Option<&Qc>) {
        let ledger = self.seen[&block.parent].1.apply(&block.batches).unwrap();
        self.seen.insert(block.reference(), (block.parent, ledger));
        self.certificates
            .extend(qc.map(|qc| (qc.block, qc.clone())));
    }

    /// An empty block in place of some of `block`'s ancestors, with the certificate that it
    /// extends.
    fn rewind(&mut self, block: &Block) -> Option<(Block, Qc)> {
        let base = (0..self.depth).fold(block.parent, |block, _| self.seen[&block].0);
        let qc = self.certificates.get(&base)?.clone();
        let batches = BatchList::new(Vec::new());
        let ledger = self.seen[&qc.block].1.apply(&batches).unwrap().digest();
        let substitute = Block::new(Contents {
            round: block.round,
            parent: qc.block,
            batches,
            voters: Default::default(),
            ledger,
        });
        self.note(&substitute, Some(&qc));
        self.substitutes.insert(block.round, substitute.reference());
        Some((substitute, qc))
    }
}

/// Now and then one validator is not heard. Gives how often the culprit rewound.
fn rewind_after_timeouts(mut world: World) -> usize {
    let size = world.spec.validators;
    let culprit = world.rng.random_range(0..size);
    let genesis = (BlockRef::default(), Ledger::genesis(size));
    let depth = if world.spec.protocol.leader.is_some() {
        2
    } else {
        1
    };
    world.rewinder = Some(Rewinder {
        culprit,
        depth,
        seen: [(BlockRef::default(), genesis)].into(),
        certificates: HashMap::new(),
        substitutes: HashMap::new(),
    });
    world.audit.excuse(culprit);
    // A fork needs whoever committed first to go unheard for some rounds.
    let mut unheard: Vec<_> = (0..30)
        .flat_map(|_| [world.rng.random_range(0..2 * size); 5])
        .collect();
    let leaders = Leaders::new(&Setup::new(0, &world.spec), depth as Round);
    for round in
        (8..140).filter(|round| leaders.of(round + 1) == culprit && leaders.of(*round) != culprit)
    {
        // With terms, chance alone seldom silences a leader just as it hands over to the culprit.
        if depth > 1 && world.rng.random_bool(0.3) {
            unheard[round as usize - 1] = size;
            unheard[round as usize..][..8].fill(leaders.of(round));
        }
    }
    let mut rounds = vec![0; size];
    world.filter = Box::new(move |from, _, message| {
        rounds[from] = message
            .statement()
            .map_or(rounds[from], |statement| statement.round as usize);
        unheard.get(rounds[from]) != Some(&from) || from == culprit
    });
    world.run_loaded(ms(20_000));
    let rewound = world.rewinder.take().unwrap().substitutes.len();
    world.assert_recovers();
    rewound
}

#[test]
fn a_leader_cannot_take_back_a_certified_block() {
    let rewound = Cell::new(0);
    over(has_jolteon_s_rounds, json!({}), |world| {
        rewound.set(rewound.get() + rewind_after_timeouts(world))
    });
    assert!(rewound.get() > 0);
}

#[test]
fn a_missing_high_qc_check_or_lock_is_caught() {
    let cases = [
        (Flaw::NoHighQcCheck, "jolteon", 4),
        (Flaw::NoHighQcCheck, "moonshot", 4),
        (Flaw::NoLock, "hotstuff", 7),
    ];
    for (flaw, protocol, validators) in cases {
        with_flaw(flaw, || {
            assert_caught(
                "disagrees",
                json!({"validators": validators, "protocol": {"name": protocol}}),
                |world| _ = rewind_after_timeouts(world),
            )
        });
    }
}
