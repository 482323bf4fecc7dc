//! Statistics, the search and the emulator's model.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_experiment::{
    contract::Notice,
    network::{Parcel, Priority, Shaping, Uplink},
    quantity::Span,
    search::Search,
    situation::Situation,
    spec::{Profile, Spec},
    stats::{Difference, Estimate, Verdict},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn estimate(samples: &[f64]) -> Estimate {
    Estimate::of(samples.iter().copied()).unwrap()
}

fn compare(baseline: &Estimate, candidate: &Estimate) -> Verdict {
    Difference::unpaired(baseline, candidate).verdict(1, 0.0)
}

#[test]
fn an_interval_follows_students_table() {
    assert!((estimate(&[9.0, 10.0, 11.0]).margin().unwrap() - 4.303 / 3f64.sqrt()).abs() < 1e-3);
    assert_eq!(estimate(&[9.0]).margin(), None);
}

#[test]
fn a_comparison_has_three_outcomes() {
    let baseline = estimate(&[99.0, 100.0, 101.0]);
    assert_eq!(compare(&baseline, &estimate(&[119.0, 120.0, 121.0])), Verdict::Higher);
    assert_eq!(compare(&baseline, &estimate(&[79.0, 80.0, 81.0])), Verdict::Lower);
    assert_eq!(compare(&baseline, &estimate(&[100.0, 101.0, 102.0])), Verdict::Equivalent);
    assert_eq!(compare(&baseline, &estimate(&[100.0, 110.0, 120.0])), Verdict::Inconclusive { repeats: 7 });
    assert!(matches!(compare(&estimate(&[1.0]), &estimate(&[9.0])), Verdict::Inconclusive { .. }));
}

#[test]
fn equal_settings_are_told_apart_about_one_time_in_twenty_at_most() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut repeats = || Estimate::of((0..4).map(|_| (0..12).map(|_| rng.random::<f64>()).sum())).unwrap();
    let alarms = (0..600).filter(|_| matches!(compare(&repeats(), &repeats()), Verdict::Higher | Verdict::Lower));
    assert!((10..=42).contains(&alarms.count()));
}

#[test]
fn pairs_cancel_what_their_repeats_share_and_more_comparisons_need_more_evidence() {
    let pairs = [(100.0, 111.0), (150.0, 163.0), (200.0, 212.0)];
    let (baseline, candidate): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    assert!(matches!(compare(&estimate(&baseline), &estimate(&candidate)), Verdict::Inconclusive { .. }));
    let paired = Difference::paired(&pairs).unwrap();
    assert_eq!(paired.verdict(1, 0.0), Verdict::Higher);
    assert!(matches!(paired.verdict(100, 0.0), Verdict::Inconclusive { repeats: 4 }));
    assert_eq!(paired.verdict(1, 0.1), Verdict::WithinAllowance);
}

/// Gives the rate that was confirmed and the number of trials, where a rate passes if `passes` it for that many seconds.
fn search(passes: impl Fn(u64, u64) -> bool) -> (Option<u64>, u32) {
    let (mut search, mut last, mut trials) = (Search::new(Span::secs(2)), 0, 0);
    while let Some(trial) = search.next_trial() {
        search.record(passes(trial.rate, trial.window.0.as_secs()));
        (last, trials) = (trial.rate, trials + 1);
    }
    (search.is_confirmed().then_some(last), trials)
}

#[test]
fn a_search_confirms_a_rate_just_below_the_capacity() {
    for capacity in [10, 333, 9_999, 10_000, 123_456, 7_000_000, 100_000_000] {
        let (found, trials) = search(|rate, _| rate <= capacity);
        let share = found.unwrap() as f64 / capacity as f64;
        assert!((0.98 / 1.05..=1.0).contains(&share) && trials <= 14, "{capacity}: {found:?} in {trials}");
    }
    assert_eq!(search(|_, _| false).0, None);
}

#[test]
fn a_rate_that_only_short_trials_pass_is_no_answer() {
    let (found, _) = search(|rate, seconds| rate <= if seconds < 10 { 5_000 } else { 4_000 });
    assert!((3_000..=4_000).contains(&found.unwrap()), "{found:?}");
    assert_eq!(search(|_, seconds| seconds < 10).0, None);
}

#[test]
fn each_direction_gets_half_the_round_trip() {
    let mut spec = Spec { validators: 8, ..Spec::default() };
    spec.network.profile = Profile::Aws4Regions;
    let network = spec.resolved().unwrap().network;
    let (from_0, from_2) = (network.shaping(0, 8, 1).delay_micros, network.shaping(2, 8, 1).delay_micros);
    assert!((from_0[2] + from_2[0]).abs_diff(200_000) < 2_000, "us-east-1 and ap-southeast-2");
    assert!(from_0[4] < 5_000, "the fifth validator is in the first region again");
}

fn shaping() -> Shaping {
    let delay_micros = vec![10_000; 3];
    Shaping { delay_micros, jitter_micros: 0, bits_per_second: Some(8_000_000), loss: 0, cut: Vec::new(), seed: 1 }
}

fn arrival(uplink: &mut Uplink<()>, ms: u64, (to, priority, bytes): (usize, Priority, usize)) -> Option<u64> {
    let sent = uplink.send(Duration::from_millis(ms), Parcel { to, priority, bytes, contents: () });
    sent.map(|(arrival, _)| arrival.as_millis() as u64)
}

#[test]
fn the_upload_is_shared_by_all_links_and_jitter_keeps_the_order() {
    let mut uplink = Uplink::new(shaping());
    let sends = [(1, Priority::Bulk, 100_000), (2, Priority::Bulk, 100_000), (1, Priority::Urgent, 1_000)];
    assert_eq!(sends.map(|send| arrival(&mut uplink, 0, send).unwrap()), [110, 210, 11]);

    let mut uplink = Uplink::new(Shaping { jitter_micros: 5_000, ..shaping() });
    let arrivals: Vec<_> = (0..500).map(|ms| arrival(&mut uplink, ms, (1, Priority::Urgent, 0)).unwrap()).collect();
    let delays: Vec<_> = arrivals.iter().zip(0..).map(|(arrival, sent)| arrival - sent).collect();
    assert!(arrivals.is_sorted() && delays.iter().all(|delay| (5..=15).contains(delay)));
    assert_ne!(delays.iter().min(), delays.iter().max());
}

#[test]
fn a_cut_link_keeps_its_newest_messages_until_it_heals() {
    let mut uplink = Uplink::new(Shaping { cut: vec![1], ..shaping() });
    assert_eq!(arrival(&mut uplink, 0, (1, Priority::Urgent, 5)), None);
    assert!((0..40).all(|extra| arrival(&mut uplink, 0, (1, Priority::Bulk, 1_000_000 + extra)).is_none()));
    assert_eq!(arrival(&mut uplink, 0, (2, Priority::Bulk, 1_000)), Some(11));
    let freed: Vec<_> = uplink.reshape(shaping()).iter().map(|parcel| parcel.bytes).collect();
    assert_eq!(freed, [5].into_iter().chain(1_000_007..1_000_040).collect::<Vec<_>>());
}

#[test]
fn faults_in_force_add_up_to_each_validator_s_conditions() {
    let spec: Spec = serde_json::from_value(serde_json::json!({"network": {"rtt": "20ms"}, "faults": [
        {"kind": "slow", "ids": [1], "delay": "5ms", "bandwidth": "1Mbit"},
        {"kind": "network", "rtt": "100ms", "bandwidth": "9Mbit"},
        {"kind": "partition", "ids": [0, 3]},
        {"kind": "silent", "validators": "f"},
    ]}))
    .unwrap();
    let of = |me, in_force: &[usize]| {
        let situation = Situation::new(&spec, &in_force.iter().copied().collect());
        let conditions = situation.conditions(me, Some(spec.network.shaping(me, 4, 1)));
        let links = conditions.emulation.unwrap();
        (links.delay_micros, links.bits_per_second, links.cut, conditions.behaviours.len())
    };
    assert_eq!(of(0, &[0]), (vec![10_000, 15_000, 10_000, 10_000], None, vec![], 0));
    assert_eq!(of(1, &[0, 1, 2, 3]), (vec![55_000; 4], Some(1_000_000), vec![0, 3], 0));
    assert_eq!(of(3, &[1, 2, 3]), (vec![50_000; 4], Some(9_000_000), vec![1, 2], 1));
}

#[test]
fn a_notice_decodes_only_when_whole() {
    let (notice, mut bytes) = (Notice { number: 7, ids: vec![1..5, 9..10] }, Vec::new());
    notice.encode(&mut bytes);
    assert!((0..bytes.len()).all(|length| Notice::decode(&bytes[..length]).is_none()));
    assert_eq!(Notice::decode(&bytes), Some((notice, 44)));
}
