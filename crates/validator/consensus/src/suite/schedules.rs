//! Random schedules, each with its own committee, settings, faulty validators and spells of bad
//! network. `SCHEDULES=n` runs n of them over all protocols, and `SEED=n` replays one.

use std::{
    panic::catch_unwind,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use quorumbench_spec::{FaultKind, ProtocolName};
use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};
use serde_json::{Value, json};

use super::{
    cases::{number_in, protocols},
    spec, with_flaw,
    world::{World, ms},
};
use crate::parts::flaw::Flaw;

const DEFAULT_SCHEDULES: u64 = 140;
const STAKES: [&[u64]; 6] = [
    &[1; 4],
    &[1; 4],
    &[1; 5],
    &[1; 7],
    &[5, 4, 3, 2, 1],
    &[10, 1, 10, 1, 10, 1],
];

/// Draws the settings that `given` leaves out.
fn random_protocol(given: &Value, rng: &mut StdRng) -> Value {
    let mut protocol = given.clone();
    let name: ProtocolName = serde_json::from_value(protocol["name"].clone()).unwrap();
    let traits = name.traits();
    protocol["timeout"] = json!(["300ms", "500ms"].choose(rng));
    if traits.has_leaders {
        let orders = ["listed", "stake", "reputation", "reputation"];
        let usable = if protocol["leader"] == "stable" {
            &orders[..2]
        } else {
            &orders
        };
        protocol["leaderOrder"] = json!(usable.choose(rng));
        protocol["timeoutBackoff"] = json!([1.0, 1.0, 1.05].choose(rng));
    }
    if traits.has_dag() {
        protocol["headerDelay"] = json!(["0ms", "50ms", "150ms"].choose(rng));
    }
    if name == ProtocolName::Mysticeti {
        protocol["leadersPerRound"] = json!(rng.random_range(1..=4));
    }
    draw_batch_settings(&mut protocol, name, rng);
    for (field, value) in given.as_object().unwrap() {
        protocol[field] = value.clone();
    }
    protocol
}

fn draw_batch_settings(protocol: &mut Value, name: ProtocolName, rng: &mut StdRng) {
    let traits = name.traits();
    let has_acks =
        protocol["batchAcks"] == true || (traits.takes_batch_acks() && rng.random_bool(0.3));
    protocol["batchAcks"] = json!(has_acks);
    if has_acks && traits.has_chain() {
        protocol["optimisticBatches"] = json!(rng.random_bool(0.5));
    }
    if traits.has_dag() && protocol["inlineBatches"].is_null() {
        if !has_acks && rng.random_bool(0.2) {
            protocol["inlineBatches"] = json!(true);
        } else {
            protocol["headerBatches"] = json!([1, 2, 32].choose(rng));
        }
    }
}

/// As many as have at most f of the stake.
fn random_faulty(stakes: &[u64], rng: &mut StdRng) -> Vec<usize> {
    let mut left = (stakes.iter().sum::<u64>() - 1) / 3;
    let mut faulty = Vec::from_iter(0..stakes.len());
    faulty.shuffle(rng);
    faulty.retain(|it| {
        left.checked_sub(stakes[*it])
            .map(|rest| left = rest)
            .is_some()
    });
    faulty
}

/// Gives the network other delays, losses, sides, slow links and links that drop proposals.
fn change_network(world: &mut World, instances: usize) {
    let rng = &mut world.rng;
    world.delay = ms(1)..=ms(*[30, 100, 100, 400].choose(rng).unwrap());
    world.loss = *[0.0, 0.0, 0.02, 0.15].choose(rng).unwrap();
    world.duplication = *[0.0, 0.2].choose(rng).unwrap();
    let cut_off = *[0.0, 0.0, 0.2, 0.5].choose(rng).unwrap();
    let sides: Vec<bool> = (0..instances).map(|_| rng.random_bool(cut_off)).collect();
    let withholding = *[0.0, 0.0, 0.2].choose(rng).unwrap();
    let withholds: Vec<bool> = (0..instances * instances)
        .map(|_| rng.random_bool(withholding))
        .collect();
    world.filter = Box::new(move |from, to, message| {
        let is_withheld = withholds[from * instances + to] && message.kind() == "proposal";
        sides[from] == sides[to] && !is_withheld
    });
    let slow = *[0.0, 0.1, 0.3].choose(rng).unwrap();
    let mut lag = || ms(rng.random_range(200..900)) * u32::from(rng.random_bool(slow));
    let lags: Vec<Duration> = (0..instances * instances).map(|_| lag()).collect();
    world.lag = Box::new(move |from, to, _| lags[from * instances + to]);
}

fn run_schedule(protocol: &Value, seed: u64) {
    let rng = &mut StdRng::seed_from_u64(seed);
    let stakes = *STAKES.choose(rng).unwrap();
    let size = stakes.len();
    let faulty = random_faulty(stakes, rng);
    let (has_twins, has_behaviours) = *[(false, false), (true, false), (false, true)]
        .choose(rng)
        .unwrap();
    let behaviours = &FaultKind::BYZANTINE[..if has_behaviours { 5 } else { 0 }];
    let faults = behaviours
        .iter()
        .map(|kind| json!({"kind": kind, "ids": faulty}));
    let settings = json!({
        "validators": size,
        "stake": stakes,
        "protocol": random_protocol(protocol, rng),
        "faults": Vec::from_iter(faults),
    });
    let mut world = World::with_stand_ins(spec(settings), seed);
    let doubled = if has_twins { &faulty[..] } else { &[] };
    let twins: Vec<_> = doubled.iter().map(|it| world.add_twin(*it)).collect();
    world.work = ms(*[2, 30].choose(rng).unwrap());
    for _ in 0..8 {
        change_network(&mut world, size + twins.len());
        let restart = *[0.0, 0.0, 0.0, 0.3, 0.3, 1.0].choose(rng).unwrap();
        for validator in (0..size).filter(|_| rng.random_bool(restart)) {
            world.crash(validator);
            world.start(validator);
        }
        for validator in world.spec.byzantine() {
            let kinds = behaviours.iter().copied().filter(|_| rng.random_bool(0.4));
            world.misbehave(validator, kinds.collect());
        }
        for twin in &twins {
            world.submit(*twin, 1_000);
        }
        world.run_loaded(ms(rng.random_range(300..1_800)));
    }
    for instance in doubled.iter().chain(&twins) {
        world.crash(*instance);
    }
    world.work = ms(5);
    world.assert_recovers();
}

#[test]
fn no_random_schedule_splits_or_stops_a_committee() {
    let mut protocols = protocols();
    if let Ok(name) = std::env::var("PROTOCOL") {
        protocols.retain(|protocol| protocol["name"] == name);
    }
    let seeds = match number_in("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number_in("SCHEDULES").unwrap_or(DEFAULT_SCHEDULES),
    };
    let next = AtomicU64::new(seeds.start);
    let work = || {
        let taken = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let fails = |seed: &u64| {
            let protocol = &protocols[*seed as usize % protocols.len()];
            catch_unwind(|| run_schedule(protocol, *seed)).is_err()
        };
        Vec::from_iter(taken.take_while(|seed| seeds.contains(seed)).filter(fails))
    };
    let failed: Vec<u64> = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    println!("{} schedules ran", seeds.end - seeds.start);
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

/// The one validator that is ahead restarts, and its blocks lead to an equivocator's that it had
/// passed over.
#[test]
fn mysticeti_goes_on_when_too_few_are_ahead_to_vouch_for_their_decisions() {
    run_schedule(&json!({"name": "mysticeti"}), 20_187);
}

/// `settings` are those of `protocol`. The schedules draw what they leave out.
fn assert_some_schedule_forks(settings: Value, flaw: Flaw) {
    let forks = |seed: &u64| {
        let panic = catch_unwind(|| run_schedule(&settings, *seed)).err();
        panic.is_some_and(|it| {
            it.downcast_ref::<String>()
                .is_some_and(|text| text.contains("disagrees"))
        })
    };
    with_flaw(flaw, || {
        let seed = (0..2_000).find(forks);
        println!("{flaw:?} forks at seed {seed:?}");
        assert!(seed.is_some());
    });
}

#[test]
fn a_commit_on_too_few_votes_is_caught() {
    assert_some_schedule_forks(json!({"name": "bullshark"}), Flaw::CommitsOnOneVote);
}

#[test]
fn a_wrong_indirect_decision_is_caught() {
    // Without the waits, validators leave rounds in different states, and direct decisions fail.
    let hasty =
        json!({"name": "mysticeti", "timeout": "50ms", "headerDelay": "0ms", "leadersPerRound": 4});
    assert_some_schedule_forks(hasty.clone(), Flaw::IndirectCommitWithoutCertificate);
    assert_some_schedule_forks(hasty, Flaw::IndirectSkipDespiteCertificate);
}
