//! Simulated intervals and verdicts, over many seeds.

use std::collections::BTreeSet;

use quorumbench_machine::costs::Costs;
use quorumbench_report::{Source, Study, headline};
use quorumbench_results::{FORMAT_VERSION, Results, Run, SIMULATOR};
use quorumbench_stats::Estimate;

use crate::{costs, plan, run};

const EXPERIMENTS: u64 = 40;
const WIDE: &str = "network: {profile: aws-4-regions}, load: {rate: 100}, protocol: {batchDelay: 200ms}, warmup: 2s";

fn runs(spec: &str, costs: &Costs) -> Vec<Run> {
    plan(&format!("{{{spec}}}"))
        .runs
        .iter()
        .map(|planned| run(planned, costs))
        .collect()
}

fn medians(runs: &[Run]) -> Vec<f64> {
    runs.iter()
        .map(|run| run.measurement.latency_ms.unwrap().p50)
        .collect()
}

#[test]
fn intervals_cover_the_grand_mean() {
    let experiment = |seed| {
        runs(
            &format!("{WIDE}, validators: 12, duration: 6s, seed: {seed}"),
            &costs(),
        )
    };
    let estimates: Vec<_> = (1..=EXPERIMENTS)
        .map(|seed| Estimate::of(medians(&experiment(seed))).unwrap())
        .collect();
    let grand_mean = Estimate::of(estimates.iter().map(|estimate| estimate.mean))
        .unwrap()
        .mean;
    let covering = estimates
        .iter()
        .filter(|it| (it.mean - grand_mean).abs() <= it.margin().unwrap())
        .count();
    println!("{covering} of {EXPERIMENTS} intervals cover {grand_mean:.0} ms");
    assert!(covering >= 34);
}

#[test]
fn the_order_in_which_validators_are_listed_moves_no_answer_beyond_its_interval() {
    let [a, b, c, d] = ["us-east-1", "eu-central-1", "ap-southeast-2", "us-west-1"];
    let with = |order: &str| {
        [
            vec![a, b, c, d],
            vec![a, c, b, d],
            vec![a, a, a, b, b, b, c, c, c, d, d, d],
        ]
        .map(|regions| {
            let network =
                format!("network: {{regions: {regions:?}}}, protocol: {{leaderOrder: {order}}}");
            let spec =
                format!("{network}, validators: 12, load: {{rate: 100}}, duration: 6s, repeats: 5");
            Estimate::of(medians(&runs(&spec, &costs()))).unwrap()
        })
    };
    let overlap = |estimates: [Estimate; 3]| {
        let ends = |sign: f64| estimates.map(|it| it.mean + sign * it.margin().unwrap());
        ends(-1.0).into_iter().fold(0.0, f64::max) <= ends(1.0).into_iter().fold(f64::MAX, f64::min)
    };
    assert!(overlap(with("shuffled")) && !overlap(with("listed")));
}

#[test]
fn repeats_differ_by_their_leaders_and_by_the_calibration_s_spread() {
    let distinct = |spec: &str, costs: &Costs| {
        let runs = runs(&format!("{spec}, duration: 4s, repeats: 10"), costs);
        BTreeSet::from_iter(
            runs.iter()
                .map(|run| run.measurement.latency_ms.unwrap().mean.to_bits()),
        )
        .len()
    };
    assert_eq!(distinct(&format!("{WIDE}, validators: 10"), &costs()), 10);

    let mut uncertain = costs();
    uncertain
        .schemes
        .iter_mut()
        .for_each(|row| row.verify_certificate.margin = Some(200.0));
    let repeats = runs(
        "network: {rtt: 100ms}, load: {rate: 100}, duration: 2s, repeats: 40",
        &uncertain,
    );
    let certify = Estimate::of(
        repeats
            .iter()
            .map(|run| run.measurement.certify_ms.unwrap()),
    )
    .unwrap();
    // A 95% interval of ±0.2 ms for one draw makes about ±0.03 ms for the mean of 40.
    assert!(
        (0.02..0.05).contains(&certify.margin().unwrap()) && (certify.mean - 1.0).abs() < 0.05,
        "{certify:?}"
    );
}

#[test]
fn of_six_equal_contenders_one_is_seldom_called_worse() {
    let contenders = "matrix: {signatures: [{scheme: ed25519}, {scheme: ecdsa}, {scheme: bls-multi}, \
                      {scheme: bls-multi, verify: each}, {scheme: ed25519, verify: each}, {scheme: bls-threshold}]}";
    let free = costs().with_free_crypto();
    let is_alarm = |seed: &u64| {
        let spec = format!("{WIDE}, duration: 4s, {contenders}, seed: {seed}");
        let runs = runs(
            &spec.replace("aws-4-regions", "aws-4-regions, jitter: 10ms"),
            &free,
        );
        let (environment, costs) = Default::default();
        let experiment = "equals".into();
        let backend = SIMULATOR.into();
        let results = Results {
            format_version: FORMAT_VERSION,
            experiment,
            backend,
            environment,
            costs,
            runs,
        };
        let verdict = headline(&Study::new(&[Source {
            results,
            series: [].into(),
        }]));
        assert_eq!(verdict.matches(" is ").count(), 5, "{verdict}");
        verdict.contains("is worse")
    };
    assert!((1..=EXPERIMENTS).filter(is_alarm).count() <= 3);
}
