//! The search for the highest rate.
#![allow(clippy::unwrap_used)]

use quorumbench_analysis::search::Search;
use quorumbench_spec::{Spec, quantity::Span};

/// Gives the rate that was confirmed and the number of trials, where a rate passes if `passes` it
/// for that many seconds.
fn search(passes: impl Fn(u64, u64) -> bool) -> (Option<u64>, u32) {
    let mut search = Search::new(&Spec {
        duration: Span::secs(2),
        ..Spec::default()
    });
    let mut last = 0;
    let mut trials = 0;
    while let Some(trial) = search.next_trial() {
        search.record(passes(trial.rate, trial.window.0.as_secs()));
        last = trial.rate;
        trials += 1;
    }
    (search.is_confirmed().then_some(last), trials)
}

#[test]
fn a_search_confirms_a_rate_just_below_the_capacity() {
    for capacity in [10, 333, 9_999, 10_000, 123_456, 7_000_000, 100_000_000] {
        let (found, trials) = search(|rate, _| rate <= capacity);
        let share = found.unwrap() as f64 / capacity as f64;
        assert!(
            (0.98 / 1.05..=1.0).contains(&share) && trials <= 14,
            "{capacity}: {found:?} in {trials}"
        );
    }
    assert_eq!(search(|_, _| false).0, None);
}

#[test]
fn a_rate_that_only_short_trials_pass_is_no_answer() {
    let (found, _) = search(|rate, seconds| rate <= if seconds < 10 { 5_000 } else { 4_000 });
    assert!((3_000..=4_000).contains(&found.unwrap()), "{found:?}");
    assert_eq!(search(|_, seconds| seconds < 10).0, None);
}
