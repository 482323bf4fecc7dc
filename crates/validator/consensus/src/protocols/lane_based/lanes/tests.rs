//! Each kind of broadcast by itself, under an ordering that never decides, in a random order of
//! events.
#![allow(clippy::unwrap_used)]

use std::collections::HashMap;

use quorumbench_crypto::schemes;
use quorumbench_spec::Spec;
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    core::{Action, Event, Payload, Protocol, Wire},
    parts::compute::Keyring,
    protocols::lane_based::{
        Engine,
        ordering::{Context, Opening, Ordering},
        verifier::Received,
    },
};

struct Undecided(Mode);

impl Ordering for Undecided {
    fn mode(&self) -> Mode {
        self.0
    }

    fn advance_to(&mut self, _: &Decision, _: &[Entry], _: &mut Context) {}

    fn decide(&mut self, _: &Decision, _: &mut Context) -> Option<Decision> {
        None
    }

    fn on_message(&mut self, _: Received, _: &mut Context) {}

    fn opening(&mut self, _: &Lanes, _: Time) -> Opening {
        Opening::Now { is_needed: false }
    }
}

fn transaction(number: u8) -> Payload {
    let bytes = [&[0, 0, 0, 9][..], &[number; 9]].concat();
    Payload::of_transactions(Digest::of(&bytes), bytes.into())
}

/// Instances 0 and 4 are both validator 0. Gives what each of the others settled in its lane, and
/// the batches that it stored.
fn broadcast(
    mode: Mode,
    seed: u64,
    given: &[(usize, u8)],
    reaches: fn(usize, usize) -> bool,
) -> Vec<(Vec<Handle>, Vec<Payload>)> {
    let spec = Spec::default();
    let mut rng = StdRng::seed_from_u64(seed);
    let setups = [0, 1, 2, 3, 0].map(|me| Setup::new(me, &spec));
    let members = schemes::members(&spec.signatures, &setups[0].committee, &[1; 32]).unwrap();
    let mut nodes = setups
        .each_ref()
        .map(|setup| (Engine::new(Undecided(mode), setup, &[]), Effects::default()));
    let (mut queue, mut stored) = (Vec::new(), HashMap::<_, Vec<_>>::new());
    queue.extend(
        given
            .iter()
            .map(|(instance, number)| (*instance, Event::Payload(transaction(*number)))),
    );
    while !queue.is_empty() {
        let (at, event) = queue.swap_remove(rng.random_range(0..queue.len()));
        let (node, fx) = &mut nodes[at];
        let from = setups[at].me;
        node.handle(event, fx);
        for action in fx.actions.drain(..) {
            match action {
                Action::Send(recipient, message) => {
                    let hears =
                        |to: &usize| setups[*to].me != from && recipient.includes(setups[*to].me);
                    let hearers = (0..5)
                        .filter(hears)
                        .filter(|to| message.payload().is_none() || reaches(at, *to));
                    queue.extend(hearers.map(|to| {
                        (
                            to,
                            Event::Message {
                                from,
                                message: message.clone(),
                            },
                        )
                    }));
                }
                Action::Store(record) => {
                    stored
                        .entry(at)
                        .or_default()
                        .extend(record.payload().cloned());
                    queue.push((at, Event::Stored(record.key())));
                }
                Action::Compute(id, task) => {
                    let keys = Keyring {
                        scheme: &*members[from],
                        coin: &*members[from],
                        instance: Digest::default(),
                    };
                    queue.push((at, Event::Computed(id, task.run(&keys))));
                }
                _ => {}
            }
        }
    }
    let settled = |at: usize| {
        (1..)
            .map_while(|slot| nodes[at].0.lanes.by_author[0].content(slot)?.batch())
            .collect()
    };
    (1..4)
        .map(|at| (settled(at), stored.remove(&at).unwrap_or_default()))
        .collect()
}

#[test]
fn a_validator_that_the_author_leaves_out_settles_every_slot_too_and_decodes_a_coded_one() {
    for (mode, seed) in [Mode::Certified, Mode::Weak, Mode::Coded]
        .into_iter()
        .flat_map(|mode| (0..10).map(move |seed| (mode, seed)))
    {
        let ends = broadcast(mode, seed, &[(0, 1), (0, 2), (0, 3)], |from, to| {
            (from, to) != (0, 3) && to != 4
        });
        let slots = if mode == Mode::Coded { 1 } else { 3 };
        assert!(
            ends.iter()
                .all(|(settled, _)| settled.len() == slots && *settled == ends[0].0),
            "{seed}"
        );
        assert_eq!(
            ends[2].1,
            if mode == Mode::Coded {
                ends[0].1.clone()
            } else {
                Vec::new()
            }
        );
        assert_eq!(ends[0].1.len(), slots);
    }
}

#[test]
fn an_author_that_sends_two_batches_for_a_slot_gets_at_most_one_settled() {
    for mode in [Mode::Certified, Mode::Weak, Mode::Coded] {
        let mut winners = BTreeSet::new();
        for seed in 0..40 {
            let settled = BTreeSet::from_iter(
                broadcast(mode, seed, &[(0, 1), (4, 2)], |_, _| true)
                    .into_iter()
                    .flat_map(|(settled, _)| settled),
            );
            assert!(settled.len() <= 1, "{seed}");
            winners.extend(settled);
        }
        assert_eq!(winners.len(), 2);
    }
}
