//! One validator sees the first block through to its commit, and is then not heard. The next leader
//! is kept from learning of that block, and proposes another in its place.

use std::time::Duration;

use quorumbench_spec::ProtocolName;
use serde_json::json;

use super::{
    assert_caught, over, with_flaw,
    world::{World, ms},
};
use crate::{
    core::Message,
    parts::flaw::Flaw,
    protocols::leader_based::{
        simplex::{self, messages::Ballot},
        tendermint::{self, messages::Step},
    },
};

/// Validator 1 leads first.
const NEXT_LEADER: usize = 2;
const WITNESS: usize = 3;

fn run_and_recover(mut world: World) {
    world.run_loaded(ms(5_000));
    world.assert_recovers();
}

/// All vote to nullify view 1. Its notarization then reaches all but the next leader, who gets the
/// nullification instead.
fn notarize_after_the_timeout(mut world: World) {
    let vote_in_view_1 = |message: &Message| match message.get()? {
        simplex::Message::Vote { ballot, .. } if ballot.view() == 1 => Some(*ballot),
        _ => None,
    };
    world.filter = Box::new(
        move |_, to, message| match (vote_in_view_1(message), message.get()) {
            (Some(Ballot::Notarize(_)), _) => to != NEXT_LEADER,
            (Some(Ballot::Finalize(_)), _) => to == WITNESS,
            (_, Some(simplex::Message::Certificates(all))) => all
                .iter()
                .all(|it| it.ballot.view() > 1 || it.ballot.block().is_none()),
            _ => true,
        },
    );
    world.lag = Box::new(move |_, _, message| match vote_in_view_1(message) {
        Some(Ballot::Notarize(_)) => ms(1_100),
        Some(Ballot::Nullify(_)) => ms(500),
        _ => Duration::ZERO,
    });
    run_and_recover(world);
}

/// Three lock the first block, but only the witness gets all of their precommits.
fn hide_the_first_commit(mut world: World) {
    world.filter = Box::new(|from, to, message| match message.get() {
        Some(tendermint::Message::Vote { ballot, .. }) if from == WITNESS => {
            let is_first = ballot.view.turn() == 1 && ballot.step == Step::Prevote;
            is_first && to != NEXT_LEADER
        }
        Some(tendermint::Message::Vote { .. }) | None => true,
        Some(_) => from != WITNESS && to != NEXT_LEADER,
    });
    run_and_recover(world);
}

#[test]
fn simplex_never_finalizes_a_view_that_the_next_leader_may_skip() {
    over(
        |name| name == ProtocolName::Simplex,
        json!({}),
        notarize_after_the_timeout,
    );
}

#[test]
fn finalizing_after_a_vote_to_nullify_is_caught() {
    let settings = json!({"protocol": {"name": "simplex"}});
    with_flaw(Flaw::FinalizesAfterNullify, || {
        assert_caught("disagrees", settings, notarize_after_the_timeout)
    });
}

#[test]
fn tendermint_s_lock_keeps_a_commit_that_only_one_has_seen() {
    over(
        |name| name == ProtocolName::Tendermint,
        json!({}),
        hide_the_first_commit,
    );
}

#[test]
fn tendermint_without_its_lock_is_caught() {
    let settings = json!({"protocol": {"name": "tendermint"}});
    with_flaw(Flaw::NoLock, || {
        assert_caught("disagrees", settings, hide_the_first_commit)
    });
}
