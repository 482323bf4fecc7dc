//! The safety suite: seeded scenarios in virtual time, with real signatures. `Audit` checks
//! agreement throughout. A failure names its seed. `SEED=n` runs that one alone, and `SEEDS=n` runs
//! n times as many.

#![allow(clippy::unwrap_used)]

mod adversity;
mod asynchrony;
mod audit;
mod batches;
mod behaviour;
mod byzantine;
mod cases;
mod leaders;
mod rewind;
mod schedules;
mod stake;
mod stand_in;
mod twins;
mod witness;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use cases::{
    has_chain, has_jolteon_s_rounds, has_lanes, has_leaders, is_asynchronous, once_over, over,
    over_everything, over_protocols, spec,
};
use serde_json::Value;
use world::World;

use crate::parts::flaw::{Flaw, PLANTED};

/// Runs `test` with a rule broken on purpose.
fn with_flaw(flaw: Flaw, test: impl FnOnce()) {
    PLANTED.set(Some(flaw));
    test();
    PLANTED.set(None);
}

/// Shows that the suite can fail: `scenario` must break the audit's `rule` under one of the first
/// seeds, and in the same way when that seed is replayed.
fn assert_caught(rule: &str, settings: Value, scenario: impl Fn(World)) {
    let complaint = |seed: u64| {
        let panic = catch_unwind(AssertUnwindSafe(|| {
            scenario(World::new(spec(settings.clone()), seed))
        }))
        .err()?;
        panic
            .downcast_ref::<String>()
            .filter(|text| text.contains(rule))
            .cloned()
    };
    let found = (0..24).find_map(|turn| Some((1_000 * turn, complaint(1_000 * turn)?)));
    let (seed, text) = found.unwrap_or_else(|| panic!("no seed found that a validator {rule}"));
    assert!(text.contains(&format!("SEED={seed} ")));
    assert_eq!(complaint(seed), Some(text));
}
