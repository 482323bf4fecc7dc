//! Comparisons of made-up results with their baselines.

#![allow(clippy::unwrap_used)]

use quorumbench_machine::Environment;
use quorumbench_report::comparison::{Comparison, Verdict};
use quorumbench_results::{
    FORMAT_VERSION, Latency, Measurement, NetworkReport, Results, Run, RunStatus,
};
use quorumbench_spec::{
    Emulator, LeaderOrder, Spec,
    quantity::{Rate, Span},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const EXPERIMENTS: u64 = 300;

/// How the nights of an experiment vary, as standard deviations over the mean.
#[derive(Clone, Copy, Default)]
struct Noise {
    repeats: f64,
    /// From night to night, for all settings alike and for each by itself.
    common_drift: f64,
    own_drift: f64,
}

fn normal(rng: &mut StdRng, deviation: f64) -> f64 {
    let (radius, angle): (f64, f64) = (1.0 - rng.random::<f64>(), rng.random());
    1.0 + deviation * (-2.0 * radius.ln()).sqrt() * (std::f64::consts::TAU * angle).cos()
}

fn night(rng: &mut StdRng, noise: Noise, settings: usize, repeats: u32) -> Results {
    let (mut runs, common) = (
        Vec::new(),
        [(); 2].map(|()| normal(rng, noise.common_drift)),
    );
    for setting in 0..settings {
        let drift = common.map(|common| common * normal(rng, noise.own_drift));
        for repeat in 0..repeats {
            let [throughput, p50] = drift.map(|drift| 1_000.0 * drift * normal(rng, noise.repeats));
            runs.push(Run {
                id: format!("{setting}-{repeat}"),
                started_at: String::new(),
                finished_at: None,
                dashboard: None,
                parameters: Spec {
                    validators: 4 + setting,
                    repeats,
                    ..Spec::default()
                },
                repeat,
                measurement: Measurement {
                    status: RunStatus::Ok,
                    throughput_tps: Some(throughput),
                    latency_ms: Some(Latency {
                        mean: p50,
                        p50,
                        p90: p50,
                        p99: p50,
                        max: p50,
                    }),
                    ..Measurement::default()
                },
                trials: Vec::new(),
                limit: None,
            });
        }
    }
    let environment = Environment {
        version: "1".into(),
        cores: 2,
        ..Environment::default()
    };
    Results {
        format_version: FORMAT_VERSION,
        experiment: "test".into(),
        backend: "local".into(),
        environment,
        costs: Default::default(),
        runs,
    }
}

/// The percentage of experiments, of 10 settings and 5 repeats, in which `counts` holds when the
/// first setting keeps `kept` of its throughput.
fn percentage(noise: Noise, baselines: usize, kept: f64, counts: fn(&Comparison) -> bool) -> f64 {
    let found = (0..EXPERIMENTS).filter(|seed| {
        let rng = &mut StdRng::seed_from_u64(*seed);
        let mut nights: Vec<_> = (0..=baselines).map(|_| night(rng, noise, 10, 5)).collect();
        let mut new = nights.pop().unwrap();
        new.runs[..5]
            .iter_mut()
            .for_each(|run| *run.measurement.throughput_tps.as_mut().unwrap() *= kept);
        counts(&Comparison::new(&nights, &new, 5.0))
    });
    100.0 * found.count() as f64 / EXPERIMENTS as f64
}

fn assert_few_false_alarms(noise: Noise, baselines: usize) {
    let alarms = percentage(noise, baselines, 1.0, |comparison| {
        comparison.count(Verdict::Regression) > 0
    });
    let Noise {
        repeats,
        common_drift,
        own_drift,
    } = noise;
    println!(
        "noise {repeats}, drift {common_drift} and {own_drift}, {baselines} baselines: {alarms}% false alarms"
    );
    assert!(alarms <= 5.0);
}

#[test]
fn noise_seldom_raises_an_alarm() {
    for (repeats, baselines) in [(0.03, 1), (0.03, 7), (0.1, 1), (0.1, 7)] {
        assert_few_false_alarms(
            Noise {
                repeats,
                ..Noise::default()
            },
            baselines,
        );
    }
}

#[test]
fn drift_seldom_raises_an_alarm_given_seven_nights() {
    assert_few_false_alarms(
        Noise {
            repeats: 0.03,
            common_drift: 0.03,
            own_drift: 0.0,
        },
        7,
    );
    assert_few_false_alarms(
        Noise {
            repeats: 0.03,
            common_drift: 0.0,
            own_drift: 0.03,
        },
        7,
    );
}

#[test]
fn a_loss_of_eight_percent_in_one_setting_is_mostly_caught() {
    for baselines in [1, 7] {
        let caught = percentage(
            Noise {
                repeats: 0.03,
                ..Noise::default()
            },
            baselines,
            0.92,
            |comparison| {
                let regressed = comparison
                    .rows
                    .iter()
                    .filter(|row| row.verdict == Verdict::Regression);
                regressed
                    .into_iter()
                    .any(|row| (&*row.setting, &*row.figure) == ("validators=4", "throughput"))
            },
        );
        println!("{baselines} baselines: {caught}% caught");
        assert!(caught >= 70.0);
    }
}

/// Two quiet nights of two settings, of which `change` alters the second.
fn compared(
    repeats: u32,
    change: impl Fn(&mut Results, &mut Results),
) -> (Vec<(String, Verdict)>, String) {
    let rng = &mut StdRng::seed_from_u64(1);
    let noise = Noise {
        repeats: 0.001,
        ..Noise::default()
    };
    let [mut baseline, mut new] = [(); 2].map(|()| night(rng, noise, 2, repeats));
    change(&mut baseline, &mut new);
    let comparison = Comparison::new(&[baseline], &new, 5.0);
    let notable = comparison
        .rows
        .iter()
        .filter(|row| row.verdict != Verdict::Equivalent);
    (
        notable
            .map(|row| (row.figure.clone(), row.verdict))
            .collect(),
        comparison.markdown(),
    )
}

fn scale_latency(runs: &mut [Run], factor: f64) {
    runs.iter_mut()
        .for_each(|run| run.measurement.latency_ms.as_mut().unwrap().p50 *= factor);
}

#[test]
fn a_change_counts_beyond_the_margin_and_in_the_right_direction() {
    let latency = |factor| compared(3, |_, new| scale_latency(&mut new.runs[..3], factor)).0;
    assert_eq!(
        latency(1.2),
        [("median latency".into(), Verdict::Regression)]
    );
    assert_eq!(
        latency(0.8),
        [("median latency".into(), Verdict::Improvement)]
    );
    assert_eq!(latency(1.03), []);
    let (searched, _) = compared(3, |baseline, new| {
        baseline
            .runs
            .iter_mut()
            .chain(&mut new.runs)
            .for_each(|run| run.parameters.load.rate = Rate::Search);
        scale_latency(&mut new.runs, 2.0);
    });
    assert_eq!(searched, [], "searches end at different rates");
}

#[test]
fn a_setting_that_stops_working_is_a_regression_and_a_spoiled_run_is_not() {
    let with = |status, count: usize| {
        compared(5, |_, new| {
            new.runs[..count]
                .iter_mut()
                .for_each(|run| run.measurement.status = status)
        })
        .0
    };
    for (status, count, verdict) in [
        (RunStatus::Unsafe, 1, Verdict::Regression),
        (RunStatus::Failed, 5, Verdict::Regression),
        (RunStatus::Saturated, 3, Verdict::Regression),
        (RunStatus::Stalled, 1, Verdict::Inconclusive),
        (RunStatus::Invalid, 5, Verdict::Inconclusive),
    ] {
        assert_eq!(
            with(status, count),
            [("status".into(), verdict)],
            "{status:?}"
        );
    }
}

#[test]
fn it_says_what_weakens_a_comparison() {
    let (verdicts, text) = compared(1, |_, new| scale_latency(&mut new.runs, 2.0));
    assert!(
        verdicts
            .iter()
            .all(|(_, verdict)| *verdict == Verdict::TooFewRepeats)
            && text.contains("too few to test 6")
    );
    let (_, text) = compared(1, |_, new| {
        new.runs[0].measurement.status = RunStatus::Saturated
    });
    assert!(text.starts_with("**Too few repeats to tell"), "{text}");
    let (_, text) = compared(3, |_, new| {
        new.runs
            .iter_mut()
            .for_each(|run| run.measurement.status = RunStatus::Invalid)
    });
    assert!(text.starts_with("**Nothing could be tested"), "{text}");
    assert!(
        compared(3, |_, new| new.backend = "kubernetes".into())
            .1
            .contains("backends or machines differ")
    );
    assert!(
        compared(3, |_, new| new.environment.cores = 8)
            .1
            .contains("the local backend with 8 × unknown CPU")
    );
    assert!(!compared(3, |_, _| {}).1.contains("differ"));
    let text = compared(3, |_, new| {
        new.runs[3..]
            .iter_mut()
            .for_each(|run| run.parameters.seed = 9)
    })
    .1;
    assert!(
        text.contains("1 of the 2 new settings are in no baseline")
            && text.contains("1 settings of the last")
    );
}

#[test]
fn runs_match_across_images_and_never_across_emulators() {
    let text = compared(3, |baseline, new| {
        for (results, name) in [(baseline, "old"), (new, "<new>|")] {
            results.environment.image_digest = Some(format!("sha256:{name}"));
            results
                .runs
                .iter_mut()
                .for_each(|run| run.parameters.image = Some(name.into()));
        }
    });
    assert!(
        text.1
            .starts_with(r"**No regression in sha256:\<new\>\| against sha256:old.**"),
        "{}",
        text.1
    );
    let (_, text) = compared(3, |baseline, new| {
        for (results, emulator) in [(baseline, Emulator::Builtin), (new, Emulator::ChaosMesh)] {
            let network = NetworkReport {
                emulator,
                ..NetworkReport::default()
            };
            results
                .runs
                .iter_mut()
                .for_each(|run| run.measurement.network = Some(network.clone()));
        }
    });
    assert!(
        text.contains("No setting matches") && text.contains("another network emulator (builtin)"),
        "{text}"
    );
    assert!(text.contains("network emulator: chaos-mesh"), "{text}");
}

#[test]
fn runs_never_match_across_committees() {
    let with_cores = |cpu: u32| {
        let committee = format!(r#"{{"members": [{{"count": 3}}, {{"cpu": {cpu}}}]}}"#);
        serde_json::from_str(&committee).unwrap()
    };
    for (new_cores, is_matched) in [(1, true), (2, false)] {
        let (_, text) = compared(3, |baseline, new| {
            for (results, cpu) in [(baseline, 1), (new, new_cores)] {
                for run in &mut results.runs {
                    run.parameters.committee = with_cores(cpu);
                }
            }
        });
        assert_eq!(!text.contains("No setting matches"), is_matched, "{text}");
    }
}

type Change = fn(&mut Run);

fn comparison(repeats: u32, baseline_change: Change, new_change: Change) -> Comparison {
    let rng = &mut StdRng::seed_from_u64(1);
    let noise = Noise {
        repeats: 0.001,
        ..Noise::default()
    };
    let [baseline, new] = [baseline_change, new_change].map(|change| {
        let mut results = night(rng, noise, 2, repeats);
        for run in &mut results.runs {
            run.measurement.certificate_bytes = Some(49.0);
            run.measurement.cpu_seconds = Some(10.0);
            change(run);
        }
        results
    });
    Comparison::new(&[baseline], &new, 5.0)
}

#[test]
fn the_tail_the_certificate_and_the_cpu_can_regress() {
    let changes: [(&str, Change); 3] = [
        ("p99 latency", |run| {
            run.measurement.latency_ms.as_mut().unwrap().p99 *= 2.0
        }),
        ("certificate size", |run| {
            run.measurement.certificate_bytes = Some(97.0)
        }),
        ("CPU of all validators", |run| {
            run.measurement.cpu_seconds = Some(12.0)
        }),
    ];
    for (figure, change) in changes {
        let rows = comparison(3, |_| {}, change).rows;
        let regressed = rows
            .iter()
            .filter(|row| row.verdict == Verdict::Regression)
            .map(|row| &*row.figure);
        assert_eq!(regressed.collect::<Vec<_>>(), [figure; 2]);
    }
}

#[test]
fn it_knows_when_it_could_not_tell() {
    let could_tell = |repeats, change| comparison(repeats, |_| {}, change).could_tell;
    assert!(
        could_tell(3, |_| {})
            && could_tell(3, |run| run.parameters.require.p99 = Some(Span::secs(1)))
    );
    assert!(!could_tell(1, |_| {}), "too few repeats");
    assert!(!could_tell(3, |run| run.measurement.status = RunStatus::Invalid));
    assert!(
        !could_tell(3, |run| run.parameters.seed = 2),
        "changed settings"
    );
    assert!(
        !could_tell(3, |run| run.parameters.validators = 4),
        "a missing setting"
    );
    assert!(!could_tell(3, |run| run
        .measurement
        .latency_ms
        .as_mut()
        .unwrap()
        .p50 *=
        0.7 + 0.3 * f64::from(run.repeat)));
}

/// The leaders' order moves the median by a tenth either way.
fn shuffled(run: &mut Run) {
    run.parameters.network.regions = Some(vec!["us-east-1".into(), "eu-west-1".into()]);
    run.parameters.protocol.leader_order = Some(LeaderOrder::Shuffled);
    run.measurement.latency_ms.as_mut().unwrap().p50 *= 0.9 + 0.1 * f64::from(run.repeat);
}

#[test]
fn the_leaders_order_neither_hides_a_regression_nor_makes_one() {
    assert!(comparison(3, shuffled, shuffled).could_tell);
    let slower = comparison(3, shuffled, |run| {
        shuffled(run);
        scale_latency(std::slice::from_mut(run), 1.08);
    });
    assert_eq!(slower.count(Verdict::Regression), 2);

    let listed: Change = |run| {
        run.parameters.network.regions = Some(vec!["us-east-1".into(), "eu-west-1".into()]);
        run.parameters.protocol.leader_order = Some(LeaderOrder::Listed);
        scale_latency(std::slice::from_mut(run), 0.85);
    };
    let against_older = comparison(3, listed, shuffled);
    assert_eq!(
        (
            against_older.rows.len(),
            against_older.count(Verdict::Regression)
        ),
        (10, 0)
    );
    assert!(
        against_older
            .markdown()
            .contains("The baseline has protocol.leaderOrder listed")
    );
}

#[test]
fn a_regression_is_kept_on_a_night_that_is_too_noisy_to_show_it() {
    let regressed = comparison(
        3,
        |_| {},
        |run| scale_latency(std::slice::from_mut(run), 1.3),
    );
    let mut noisy = comparison(
        3,
        |_| {},
        |run| run.measurement.latency_ms.as_mut().unwrap().p50 *= 1.0 + 0.3 * f64::from(run.repeat),
    );
    let mut mended = comparison(3, |_| {}, |_| {});
    assert_eq!(noisy.count(Verdict::Regression), 0);
    noisy.carry_over(&regressed);
    mended.carry_over(&regressed);
    assert_eq!(
        [noisy, mended].map(|it| it.count(Verdict::Regression)),
        [2, 0]
    );
}
