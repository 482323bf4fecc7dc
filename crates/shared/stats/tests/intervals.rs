//! Intervals and verdicts against known answers.
#![allow(clippy::unwrap_used)]

use quorumbench_stats::{Difference, Estimate, Verdict};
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
    assert_eq!(
        compare(&baseline, &estimate(&[119.0, 120.0, 121.0])),
        Verdict::Higher
    );
    assert_eq!(
        compare(&baseline, &estimate(&[79.0, 80.0, 81.0])),
        Verdict::Lower
    );
    assert_eq!(
        compare(&baseline, &estimate(&[100.0, 101.0, 102.0])),
        Verdict::Equivalent
    );
    assert_eq!(
        compare(&baseline, &estimate(&[100.0, 110.0, 120.0])),
        Verdict::Inconclusive { repeats: 7 }
    );
    assert!(matches!(
        compare(&estimate(&[1.0]), &estimate(&[9.0])),
        Verdict::Inconclusive { .. }
    ));
}

#[test]
fn equal_settings_are_told_apart_about_one_time_in_twenty_at_most() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut repeats =
        || Estimate::of((0..4).map(|_| (0..12).map(|_| rng.random::<f64>()).sum())).unwrap();
    let alarms = (0..600).filter(|_| {
        matches!(
            compare(&repeats(), &repeats()),
            Verdict::Higher | Verdict::Lower
        )
    });
    assert!((10..=42).contains(&alarms.count()));
}

#[test]
fn pairs_cancel_what_their_repeats_share_and_more_comparisons_need_more_evidence() {
    let pairs = [(100.0, 111.0), (150.0, 163.0), (200.0, 212.0)];
    let (baseline, candidate): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    assert!(matches!(
        compare(&estimate(&baseline), &estimate(&candidate)),
        Verdict::Inconclusive { .. }
    ));
    let paired = Difference::paired(&pairs).unwrap();
    assert_eq!(paired.verdict(1, 0.0), Verdict::Higher);
    assert!(matches!(
        paired.verdict(100, 0.0),
        Verdict::Inconclusive { repeats: 4 }
    ));
    assert_eq!(paired.verdict(1, 0.1), Verdict::WithinAllowance);
}
