//! What `leaderOrder: reputation` and `timeoutBackoff` change.

use quorumbench_spec::Leader;
use serde_json::json;

use super::{
    cases::protocols,
    has_chain, has_leaders, once_over, spec,
    world::{World, ms},
};
use crate::core::{Kind, Observation};

fn timeouts(world: &World) -> usize {
    let is_timeout = |seen: &Observation| {
        matches!(
            seen,
            Observation::EnteredRound {
                after_timeout: true,
                ..
            }
        )
    };
    world.observed(is_timeout).len()
}

/// How many timeouts there are once two of seven have been down for a while.
fn late_timeouts(world: &mut World) -> usize {
    world.crash(2);
    world.crash(5);
    world.run_loaded(ms(12_000));
    let before = timeouts(world);
    world.run_loaded(ms(6_000));
    timeouts(world) - before
}

#[test]
fn with_reputation_the_dead_lose_their_turns_and_get_them_back() {
    for mut protocol in protocols() {
        let plain = spec(json!({"protocol": protocol})).protocol;
        let traits = plain.name.traits();
        if !traits.has_leaders || plain.leader == Some(Leader::Stable) {
            continue;
        }
        protocol["timeout"] = json!("500ms");
        let mut with_order = |order: &str| {
            protocol["leaderOrder"] = json!(order);
            World::with_stand_ins(spec(json!({"validators": 7, "protocol": protocol})), 1)
        };
        let drawn = late_timeouts(&mut with_order("stake"));
        assert_eq!(drawn == 0, traits.skips_absent_leaders, "{plain:?}");
        let mut world = with_order("reputation");
        assert_eq!(late_timeouts(&mut world), 0, "{plain:?}");
        world.start(2);
        world.assert_recovers();
        if has_chain(plain.name) {
            world.run_loaded(ms(10_000));
            assert!(world.audit.has_signed(2, Kind::Proposal), "{plain:?}");
        }
    }
}

#[test]
fn with_backoff_a_committee_commits_although_a_message_takes_longer_than_the_timeout() {
    let commits = |world: &mut World| {
        world.delay = ms(400)..=ms(450);
        world.run_loaded(ms(1_000));
        world.run_for(ms(20_000));
        world.audit.committed() > 0
    };
    let growing = json!({"protocol": {"timeout": "200ms", "timeoutBackoff": 2}});
    once_over(has_leaders, growing, |mut world| {
        assert!(commits(&mut world), "{}", world.audit.describe());
    });
    // A DAG's leaders arrive with the other vertices, however late.
    let fixed = json!({"protocol": {"timeout": "200ms"}});
    once_over(has_chain, fixed, |mut world| {
        assert!(!commits(&mut world), "{}", world.audit.describe());
    });
}
