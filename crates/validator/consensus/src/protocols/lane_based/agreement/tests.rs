//! Each agreement by itself, in a random order of delivery, with certificates that are only names.
#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::{
    core::{Handle, encode},
    parts::{coding, counting::Quorums},
};

const FORGED: Certificate = Certificate(Bytes::from_static(b"forged"));

type New = fn(usize, u64, Predicate) -> Box<dyn Agreement>;

enum Transmission {
    Outgoing(usize, Outgoing),
    Input(Input),
}

fn certificate(statement: &Statement) -> Certificate {
    Certificate(encode(statement).into())
}

fn compute(task: &Task) -> TaskResult {
    match task {
        Task::VerifyCertificate(statements, shown) => {
            TaskResult::Verified(certificate(&statements[0]) == *shown)
        }
        Task::Aggregate(parts) => TaskResult::Assembled(Ok(parts[0].clone())),
        Task::VerifyAggregate(statements, shown) => {
            TaskResult::Verified(certificate(&statements[0]) == *shown)
        }
        Task::Encode { payload, code } => {
            TaskResult::Encoded(coding::encode(payload, *code).into())
        }
        Task::Recast { root, shards, code } => {
            TaskResult::Decoded(coding::recast(root, shards, *code))
        }
        _ => unreachable!(),
    }
}

/// Gives whose vector all decided, and the last stage. Validator 3's certificates are forged if it
/// `lies`.
fn agree(new: New, has_certificates: bool, seed: u64, lies: bool) -> (u64, [u16; 4]) {
    let (mut rng, predicate) = (
        StdRng::seed_from_u64(seed),
        Predicate {
            quorums: Quorums::with_stakes(&[1; 4]),
            ordered: vec![0; 4],
            max_advance: 9,
            fairness: 0.0,
        },
    );
    let mut nodes: Vec<_> = (0..4).map(|me| new(me, seed, predicate.clone())).collect();
    let input = |me: usize| {
        let mut vector = Vector {
            advances: vec![me as u64 + 1; 4],
            ..Vector::default()
        };
        if has_certificates {
            vector.tips = vec![Handle::default(); 4];
            let sign = |statement| {
                if lies && me == 3 {
                    FORGED
                } else {
                    certificate(statement)
                }
            };
            vector.certificates = predicate
                .statements(&vector)
                .unwrap()
                .iter()
                .map(sign)
                .collect();
        }
        (me, Transmission::Input(Input::Propose(vector.into())))
    };
    let (mut queue, mut later): (Vec<_>, Vec<_>) = ((0..4).map(input).collect(), Vec::new());
    let (mut signers, mut decisions) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
    let slow = rng.random_range(0..4);
    while !queue.is_empty() {
        let mut at = rng.random_range(0..queue.len());
        // One validator is mostly late, so that a coin often picks a broadcast that has not
        // finished.
        for _ in 0..3 {
            at = if queue[at].0 == slow {
                rng.random_range(0..queue.len())
            } else {
                at
            };
        }
        let (me, transmission) = queue.swap_remove(at);
        let (admission, input) = match &transmission {
            Transmission::Input(input) => (Admission::NOW, Some(input.clone())),
            Transmission::Outgoing(from, Outgoing::Sign(statement)) => {
                let admission = nodes[me].admit_share(*from, statement.into());
                let tally = signers.entry((me, *statement)).or_default();
                let is_formed = matches!(admission, Admission::Given(_))
                    && tally.insert(*from)
                    && tally.len() == 3;
                (
                    admission,
                    is_formed.then(|| Input::Formed((*statement, certificate(statement)).into())),
                )
            }
            Transmission::Outgoing(from, Outgoing::Message(message)) => {
                let input = Input::Message(*from, message.clone().into_shared().unwrap());
                (nodes[me].admit(*from, input.step().unwrap().1), Some(input))
            }
        };
        let is_admitted = match admission {
            Admission::Later => {
                later.push((me, transmission));
                continue;
            }
            Admission::Given(claims) => claims
                .iter()
                .all(|(statement, shown)| certificate(statement) == *shown),
            other => matches!(other, Admission::Settled(_)),
        };
        let mut out = Output {
            epoch: seed,
            ..Output::default()
        };
        let stage = nodes[me].stage();
        let vouches = input
            .as_ref()
            .is_some_and(|input| input.vouches_for().is_some());
        if is_admitted && let Some(input) = &input {
            nodes[me].apply(input, &mut out);
        }
        for (audience, outgoing) in out.sent {
            let hearers =
                (0..4).filter(|to| audience == Audience::All || audience == Audience::One(*to));
            queue.extend(hearers.map(|to| (to, Transmission::Outgoing(me, outgoing.clone()))));
        }
        queue.extend(out.tasks.iter().map(|(purpose, task)| {
            (
                me,
                Transmission::Input(Input::Computed(*purpose, compute(task).into())),
            )
        }));
        decisions.extend(out.decision.map(|vector| (me, vector.advances[0] - 1)));
        if nodes[me].stage() != stage || vouches {
            queue.extend(later.extract_if(.., |(to, _)| *to == me));
        }
    }
    assert!(
        decisions.len() == 4 && decisions.values().all(|winner| *winner == decisions[&0]),
        "{seed}: {decisions:?}"
    );
    (
        decisions[&0],
        nodes.iter().map(|node| node.stage()).max().unwrap(),
    )
}

/// Gives the highest of each part of a stage.
fn assert_agrees(new: New, has_certificates: bool, lies: bool) -> [u16; 4] {
    let (winners, stages): (BTreeSet<_>, Vec<_>) = (0..200)
        .map(|seed| agree(new, has_certificates, seed, lies))
        .unzip();
    assert!(winners.into_iter().eq(0..if lies { 3 } else { 4 }));
    std::array::from_fn(|part| stages.iter().map(|stage| stage[part]).max().unwrap())
}

#[test]
fn smvba_decides_anyone_s_valid_vector_also_after_several_views() {
    for lies in [false, true] {
        let [_, views, ..] = assert_agrees(
            |me, epoch, predicate| Box::new(DirectMvba::new(me, epoch, predicate)),
            true,
            lies,
        );
        assert!(views >= 2);
    }
}

#[test]
fn a_done_counts_only_with_its_sender_s_finish_certificate() {
    let predicate = Predicate {
        quorums: Quorums::with_stakes(&[1; 4]),
        ordered: vec![0; 4],
        max_advance: 9,
        fairness: 0.0,
    };
    let mut node = DirectMvba::new(0, 1, predicate);
    let done = Subject {
        kind: Kind::Done,
        attempt: 0,
        view: 0,
        of: 0,
    };
    assert!(matches!(node.admit_share(3, done), Admission::Later));

    let step = Step::Smvba {
        attempt: 0,
        view: 0,
        step: smvba::Step::Finish(Digest::default(), FORGED),
    };
    node.apply(
        &Input::Message(3, Message::Step { epoch: 1, step }.into()),
        &mut Output::default(),
    );
    let Admission::Given(claims) = node.admit_share(3, done) else {
        panic!("it still waits")
    };
    let finish = Subject {
        kind: Kind::Finish,
        of: 3,
        ..done
    }
    .statement(1, Digest::default());
    assert_eq!(claims, [(finish, FORGED)]);
    assert!(matches!(node.admit_share(2, done), Admission::Later));
}

#[test]
fn dumbo_mvba_tries_again_when_the_recast_vector_is_invalid() {
    let attempts = [false, true].map(|lies| {
        assert_agrees(
            |me, epoch, predicate| Box::new(DumboMvba::new(me, epoch, predicate)),
            true,
            lies,
        )[0]
    });
    assert!(attempts[0] == 0 && attempts[1] >= 2);
}

#[test]
fn fin_mvba_decides_anyone_s_vector_also_after_several_iterations() {
    assert!(
        assert_agrees(
            |_, _, predicate| Box::new(FinMvba::new(predicate)),
            false,
            false
        )[0] >= 1
    );
}
