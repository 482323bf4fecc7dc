//! A leader that, after a timeout, extends an older block than it should. Only the high-QC check stops it.

use std::{cell::Cell, collections::HashMap};

use quorumbench_crypto::{Digest, Scheme, Signature};
use rand::RngExt;
use serde_json::json;

use super::{
    assert_caught, over_everything,
    world::{World, ms},
};
use crate::{
    Message, Outcome, Round, Statement, Task,
    chain::{Block, BlockRef, Contents, Ledger, Qc},
    flaw::{Flaw, PLANTED},
    rounds,
};

pub struct Rewinder {
    culprit: usize,
    /// For each block that was proposed, its parent and the ledger after it.
    seen: HashMap<BlockRef, (BlockRef, Ledger)>,
    certificates: HashMap<BlockRef, Qc>,
    substitutes: HashMap<Round, BlockRef>,
}

fn sign(scheme: &dyn Scheme, statement: Statement) -> Signature {
    let Outcome::Signed(signature) = Task::Sign(statement).run(scheme, &Digest::default()) else { unreachable!() };
    signature
}

impl Rewinder {
    pub fn tamper(&mut self, from: usize, message: &mut Message, scheme: &dyn Scheme) {
        let Message::Rounds(inner) = message else { return };
        let mut changed = (**inner).clone();
        match &mut changed {
            rounds::Message::Proposal { block, entry, signature } => {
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
            rounds::Message::Vote { kind, block, signature } if from == self.culprit => {
                *block = self.substitutes.get(&block.round).copied().unwrap_or(*block);
                *signature = sign(scheme, rounds::messages::vote(*kind, *block));
            }
            _ => {}
        }
        *message = changed.into();
    }

    fn note(&mut self, block: &Block, qc: Option<&Qc>) {
        let ledger = self.seen[&block.parent].1.apply(&block.batches).unwrap();
        self.seen.insert(block.reference(), (block.parent, ledger));
        self.certificates.extend(qc.map(|qc| (qc.block, qc.clone())));
    }

    /// An empty block in place of `block`'s parent, with the certificate that it extends.
    fn rewind(&mut self, block: &Block) -> Option<(Block, Qc)> {
        let qc = self.certificates.get(&self.seen[&block.parent].0)?.clone();
        let ledger = self.seen[&qc.block].1.apply(&[]).unwrap().digest();
        let substitute = Block::new(Contents { round: block.round, parent: qc.block, batches: Vec::new(), ledger });
        self.note(&substitute, Some(&qc));
        self.substitutes.insert(block.round, substitute.reference());
        Some((substitute, qc))
    }
}

/// Now and then one validator is not heard. Gives how often the culprit rewound.
fn rewind_after_timeouts(mut world: World) -> usize {
    let size = world.spec.validators;
    let (culprit, genesis) = (world.rng.random_range(0..size), (BlockRef::default(), Ledger::genesis(size)));
    world.rewinder = Some(Rewinder {
        culprit,
        seen: [(BlockRef::default(), genesis)].into(),
        certificates: HashMap::new(),
        substitutes: HashMap::new(),
    });
    world.audit.excuse(culprit);
    // A fork needs whoever committed first to go unheard for some rounds.
    let unheard: Vec<_> = (0..30).flat_map(|_| [world.rng.random_range(0..2 * size); 5]).collect();
    let mut rounds = vec![0; size];
    world.filter = Box::new(move |from, _, message| {
        rounds[from] = message.statement().map_or(rounds[from], |statement| statement.round as usize);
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
    over_everything(json!({}), |world| rewound.set(rewound.get() + rewind_after_timeouts(world)));
    assert!(rewound.get() > 0);
}

#[test]
fn a_missing_high_qc_check_is_caught() {
    PLANTED.set(Some(Flaw::NoHighQcCheck));
    assert_caught("disagrees", json!({}), |world| _ = rewind_after_timeouts(world));
    PLANTED.set(None);
}
