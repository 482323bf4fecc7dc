//! Verdicts, tables, spreadsheets and pages from made-up results.

#![allow(clippy::unwrap_used)]

use quorumbench_machine::Environment;
use quorumbench_report::{Source, Study, export, headline, html, runs_csv, table};
use quorumbench_results::{
    FORMAT_VERSION, Latency, Measurement, NetworkReport, Results, Run, RunStatus, Transactions,
};
use quorumbench_spec::{
    Emulator, RankBy, SchemeName, Spec,
    quantity::{Rate, Span},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

fn runs(scheme: SchemeName, status: RunStatus, medians: &[f64]) -> Vec<Run> {
    let mut parameters = Spec::default();
    parameters.signatures.scheme = scheme;
    let run = |(p50, repeat): (&f64, u32)| Run {
        id: format!("{scheme:?}-{repeat}"),
        started_at: String::new(),
        finished_at: None,
        dashboard: None,
        parameters: parameters.clone().resolved().unwrap(),
        repeat,
        measurement: Measurement {
            status,
            throughput_tps: Some(1_000.0),
            latency_ms: Some(Latency {
                mean: *p50,
                p50: *p50,
                p90: *p50,
                p99: *p50,
                max: *p50,
            }),
            ..Measurement::default()
        },
        trials: Vec::new(),
        limit: None,
    };
    medians.iter().zip(0..).map(run).collect()
}

fn source(runs: Vec<Run>) -> Source {
    let experiment = "test".into();
    let backend = "local".into();
    let environment = Environment::default();
    Source {
        results: Results {
            format_version: FORMAT_VERSION,
            experiment,
            backend,
            environment,
            costs: Default::default(),
            runs,
        },
        series: [].into(),
    }
}

fn against_ed25519(bls: Vec<Run>) -> [Source; 1] {
    [source(
        [
            runs(SchemeName::Ed25519, RunStatus::Ok, &[99.0, 100.0, 101.0]),
            bls,
        ]
        .concat(),
    )]
}

#[test]
fn the_verdict_says_how_sure_it_is() {
    for (status, medians, ending) in [
        (
            RunStatus::Ok,
            [149.0, 150.0, 151.0],
            "bls-multi is worse (150 ms, +50%).",
        ),
        (
            RunStatus::Ok,
            [100.0, 101.0, 102.0],
            "bls-multi is equivalent within 5% (101 ms).",
        ),
        (
            RunStatus::Ok,
            [100.0, 110.0, 120.0],
            "bls-multi is inconclusive (110 ms; it needs about 6 repeats).",
        ),
        (
            RunStatus::Saturated,
            [1.0, 1.0, 1.0],
            "bls-multi ended saturated at 1,000 tx/s.",
        ),
        (
            RunStatus::Invalid,
            [1.0, 1.0, 1.0],
            "bls-multi ended invalid.",
        ),
    ] {
        let sources = against_ed25519(runs(SchemeName::BlsMulti, status, &medians));
        assert_eq!(
            headline(&Study::new(&sources)),
            format!("ed25519 commits 1,000 tx/s at a median of 100 ms; {ending}")
        );
    }
    let sources = against_ed25519(runs(SchemeName::BlsMulti, RunStatus::Unsafe, &[1.0]));
    assert!(headline(&Study::new(&sources)).contains("bls-multi was unsafe"));
}

#[test]
fn a_table_marks_lower_bounds_and_shared_cores_and_leaves_out_spoiled_runs() {
    let mut bls = runs(SchemeName::BlsMulti, RunStatus::Saturated, &[700.0, 9e9]);
    (bls[0].measurement.host_saturated, bls[1].measurement.status) =
        (Some(true), RunStatus::Invalid);
    let text = table(&Study::new(&against_ed25519(bls)));
    let row = text
        .lines()
        .find(|line| line.starts_with("bls-multi"))
        .unwrap();
    assert!(
        row.contains("1 saturated, 1 invalid*") && row.contains("≥ 700"),
        "{text}"
    );
    assert!(
        text.contains("100 ± 2") && text.contains("competed for the host's cores"),
        "{text}"
    );
}

#[test]
fn runs_are_pooled_only_within_one_machine_and_backend() {
    let rows = |change: fn(&mut Results)| {
        let mut sources =
            [1.0, 2.0].map(|median| source(runs(SchemeName::Ed25519, RunStatus::Ok, &[median])));
        change(&mut sources[1].results);
        table(&Study::new(&sources)).matches("ed25519").count()
    };
    assert_eq!(rows(|_| {}), 1);
    assert_eq!(rows(|results| results.environment.cores = 64), 2);
    assert_eq!(rows(|results| results.backend = "kubernetes".into()), 2);
}

#[test]
fn text_from_results_stays_text() {
    const HOSTILE: &str = "=1+1\"><img src=x>\u{1b}[2J";
    let mut sources = [RunStatus::Ok, RunStatus::Saturated]
        .map(|status| source(runs(SchemeName::Ed25519, status, &[1.0])));
    let results = &mut sources[1].results;
    results.experiment = HOSTILE.into();
    results.backend = HOSTILE.into();
    results.runs[0].dashboard = Some(format!("https://example.org/{HOSTILE}"));
    results.runs[0].measurement.reason = Some(HOSTILE.into());
    results.runs[0].measurement.sent_bytes_by_kind = Some([(HOSTILE.into(), 1)].into());
    sources[0].results.runs[0].dashboard = Some("javascript:alert(1)".into());
    let study = Study::new(&sources);
    assert!(
        html(&study).contains("href=\"https://example.org/")
            && !html(&study).contains("javascript:alert")
    );
    assert!(html(&study).contains("&lt;img") && !html(&study).contains("<img src=x"));
    assert!(!table(&study).contains('\u{1b}'));
    let csv = runs_csv([&sources[1].results]).unwrap();
    let row = csv::Reader::from_reader(csv.as_slice())
        .records()
        .next()
        .unwrap()
        .unwrap();
    assert_eq!([&row[0], &row[5]], [&format!("'{HOSTILE}"); 2]);
}

#[test]
fn results_without_figures_still_make_a_report() {
    assert!(html(&Study::new(&[source(Vec::new())])).contains("No run has finished."));
    let mut failed = runs(SchemeName::Ed25519, RunStatus::Failed, &[0.0]);
    failed[0].measurement = Measurement::failed(1, "no disk".into());
    let page = html(&Study::new(&[source(failed)]));
    let (page, _scripts) = page.split_once("<script").unwrap();
    assert!(page.contains("no disk") && !page.contains("NaN"));
}

#[test]
fn the_verdict_says_why_a_contender_has_no_figures() {
    let mut spoiled = runs(SchemeName::BlsMulti, RunStatus::Invalid, &[1.0]);
    spoiled[0].measurement.reason = Some("The round trip was 2.0 ms.".into());
    let verdict = headline(&Study::new(&against_ed25519(spoiled)));
    assert!(
        verdict.ends_with("bls-multi ended invalid (The round trip was 2.0 ms)."),
        "{verdict}"
    );
}

fn on(emulator: Emulator, validators: usize) -> Vec<Run> {
    let mut runs = runs(SchemeName::Ed25519, RunStatus::Ok, &[10.0, 11.0]);
    for run in &mut runs {
        run.parameters.validators = validators;
        run.measurement.network = Some(NetworkReport {
            emulator,
            ..NetworkReport::default()
        });
        run.measurement.sent_bytes_by_kind = Some([("vote".into(), 1)].into());
    }
    runs
}

#[test]
fn every_table_and_plot_names_the_emulator() {
    let sources = [source(
        [on(Emulator::ChaosMesh, 4), on(Emulator::ChaosMesh, 7)].concat(),
    )];
    let study = Study::new(&sources);
    assert!(table(&study).ends_with("network emulator: chaos-mesh"));
    assert!(html(&study).contains("network emulator: chaos-mesh"));
    let files = export(&study).unwrap().into_iter();
    let plots: Vec<_> = files
        .filter(|(path, _)| path.starts_with("plots"))
        .map(|(_, svg)| String::from_utf8(svg).unwrap())
        .collect();
    assert!(
        plots.len() >= 4
            && plots
                .iter()
                .all(|plot| plot.contains("network emulator: chaos-mesh"))
    );
    let csv = String::from_utf8(runs_csv([&sources[0].results]).unwrap()).unwrap();
    assert!(
        csv.lines()
            .skip(1)
            .all(|line| line.ends_with(",chaos-mesh"))
    );
}

#[test]
fn results_in_which_the_emulator_changes_say_so_row_by_row() {
    let sources = [source(
        [on(Emulator::ChaosMesh, 4), on(Emulator::Builtin, 7)].concat(),
    )];
    let text = table(&Study::new(&sources));
    let second_column: Vec<_> = text
        .lines()
        .take(3)
        .map(|line| line.split_whitespace().nth(1).unwrap())
        .collect();
    assert_eq!(second_column, ["emulator", "chaos-mesh", "builtin"]);
}

fn changed(mut runs: Vec<Run>, change: impl Fn(&mut Run)) -> Vec<Run> {
    runs.iter_mut().for_each(change);
    runs
}

fn verdict(runs: Vec<Run>) -> String {
    headline(&Study::new(&[source(runs)]))
}

/// Ed25519 at about 100 ms, and BLS at about `bls_ms`.
fn both(bls_ms: f64) -> Vec<Run> {
    let bls = runs(
        SchemeName::BlsMulti,
        RunStatus::Ok,
        &[bls_ms - 1.1, bls_ms, bls_ms + 1.1],
    );
    [
        runs(SchemeName::Ed25519, RunStatus::Ok, &[99.0, 100.0, 101.0]),
        bls,
    ]
    .concat()
}

fn is_bls(run: &Run) -> bool {
    run.parameters.signatures.scheme == SchemeName::BlsMulti
}

#[test]
fn among_six_equal_and_noisy_contenders_one_is_seldom_called_worse() {
    use SchemeName::*;

    let is_alarm = |seed: &u64| {
        let mut random = StdRng::seed_from_u64(*seed);
        let mut noisy =
            || [(); 3].map(|()| (0..12).map(|_| random.random_range(50.0..150.0)).sum());
        let all = [Ed25519, Ecdsa, SchnorrHalf, BlsMulti, BlsThreshold, MlDsa]
            .map(|it| runs(it, RunStatus::Ok, &noisy()));
        verdict(all.concat()).contains("is worse")
    };
    let alarms = (0..400).filter(is_alarm).count();
    assert!(alarms <= 20, "{alarms} of 400");
}

#[test]
fn a_run_that_measured_the_host_decides_no_verdict() {
    let crowded = changed(both(180.0), |run| {
        run.parameters.validators = 16;
        run.measurement.host_saturated = Some(is_bls(run));
    });
    assert!(
        verdict(crowded.clone())
            .ends_with("bls-multi measured the host's cores and has no rank (180 ms).")
    );
    let whole = verdict([both(102.0), crowded].concat());
    assert!(
        whole.contains("bls-multi is the best or equivalent to it in 1 and measured the host in 1"),
        "{whole}"
    );
    assert!(
        whole.contains("no rival") && !whole.contains("worse"),
        "{whole}"
    );
}

#[test]
fn an_open_headline_orders_the_contenders_and_says_what_would_settle_it() {
    let medians = [
        (SchemeName::Ed25519, [100.0, 300.0]),
        (SchemeName::BlsMulti, [60.0, 240.0]),
        (SchemeName::Ecdsa, [90.0, 110.0]),
    ];
    let all = medians.map(|(scheme, medians)| runs(scheme, RunStatus::Ok, &medians));
    let at = |validators| changed(all.concat(), |run| run.parameters.validators = validators);
    let headline = verdict([at(4), at(7)].concat());
    let expected = "By median latency over 2 settings: ecdsa leads inconclusively in all; \
        bls-multi is inconclusive in all (as far as +50%); \
        ed25519 is inconclusive in all (as far as 2.0×). More repeats would settle";
    assert!(headline.starts_with(expected), "{headline}");
}

#[test]
fn the_headline_sums_up_every_setting() {
    let at =
        |validators, bls_ms| changed(both(bls_ms), |run| run.parameters.validators = validators);
    assert_eq!(
        verdict([at(100, 160.0), at(40, 120.0), at(4, 101.0)].concat()),
        "By median latency over 3 settings: ed25519 is the best or equivalent to it in all; \
         bls-multi is worse in 2 (as far as +60% with validators=100) and is the best or equivalent to it in 1."
    );
    let alone = |validators, status| {
        changed(runs(SchemeName::Ed25519, status, &[7.0]), |run| {
            run.parameters.validators = validators
        })
    };
    assert_eq!(
        verdict([alone(10, RunStatus::Halted), alone(4, RunStatus::Ok)].concat()),
        "ed25519 kept up in 1 of 2 settings, with 1,000 tx/s at a median of 7.00 ms; 1 ended halted, with validators=10."
    );
}

#[test]
fn a_closed_loop_is_ranked_by_throughput_unless_rank_by_says_otherwise() {
    let closed = changed(both(150.0), |run| {
        run.parameters.load.rate = Rate::ClosedLoop;
        run.measurement.throughput_tps = Some(if is_bls(run) { 2_000.0 } else { 1_000.0 });
    });
    assert!(verdict(closed.clone()).ends_with("ed25519 is worse (1,000 tx/s, -50%)."));
    let by_tail = verdict(changed(closed, |run| {
        run.parameters.rank_by = Some(RankBy::P99)
    }));
    assert!(
        by_tail.ends_with("its p99 latency is 100 ms; bls-multi is worse (150 ms, +50%)."),
        "{by_tail}"
    );
}

fn simulated(runs: Vec<Run>) -> Source {
    let mut source = source(runs);
    source.results.backend = "sim".into();
    source
}

#[test]
fn a_simulated_verdict_allows_for_the_model_s_error() {
    let with = |bls_ms| headline(&Study::new(&[simulated(both(bls_ms))]));
    assert!(
        verdict(both(107.0)).contains("is worse")
            && with(107.0).contains("is within the model's error")
    );
    assert!(with(115.0).contains("is worse"));
}

#[test]
fn a_simulation_that_is_run_again_narrows_no_interval() {
    let once = || {
        simulated(runs(
            SchemeName::Ed25519,
            RunStatus::Ok,
            &[90.0, 100.0, 110.0],
        ))
    };
    let text = table(&Study::new(&[once(), once()]));
    assert!(
        text.contains("100 ± 25") && text.contains("3 simulations repeat the seed"),
        "{text}"
    );
}

#[test]
fn tables_show_unreachable_load_warnings_and_missed_requirements() {
    assert!(!table(&Study::new(&[source(both(150.0))])).contains("unreachable"));
    let sources = [source(changed(both(150.0), |run| {
        run.measurement.transactions = Some(Transactions {
            offered: 10,
            committed: 7,
            unreachable: 3,
            ..Default::default()
        });
        run.measurement.warnings = vec!["mind this".into()];
        run.parameters.require.p99 = Some(Span::millis(120));
    }))];
    let study = Study::new(&sources);
    for text in [table(&study), html(&study)] {
        for part in [
            "unreachable (%)",
            "30.0",
            "warning: ed25519: mind this",
            "missed: bls-multi: require.p99: 148.9 ms is over 120ms",
        ] {
            assert!(text.contains(part), "{part}");
        }
        assert!(!text.contains("missed: ed25519"));
    }
}

#[test]
fn a_committee_is_shown_by_site_as_text_and_estimates_are_marked_beside_the_emulator() {
    let members = r#"{"committee": {"name": "<i>ours", "members": [
        {"name": "<b>&Co", "stake": 6, "site": "<u>Here", "coordinates": "1,2", "cpu": "500m", "bandwidth": "5Mbit"},
        {"stake": 1, "site": "<u>Here", "coordinates": "1,2", "cpu": 4},
        {"stake": 1, "count": 3, "coordinates": "40,50"}
    ]}}"#;
    let spec = serde_json::from_str::<Spec>(members)
        .unwrap()
        .resolved()
        .unwrap();
    let mut runs = runs(SchemeName::Ed25519, RunStatus::Ok, &[100.0]);
    runs[0].measurement.network = Some(NetworkReport {
        emulator: Emulator::Builtin,
        estimates: spec.topology().estimates(),
        ..NetworkReport::default()
    });
    runs[0].parameters = spec;
    let sources = [source(runs)];
    let study = Study::new(&sources);
    let page = html(&study);
    let (page, _scripts) = page.split_once("<script").unwrap();
    assert!(
        ["<i>ours", "<b>&Co", "<u>"]
            .iter()
            .all(|markup| !page.contains(markup))
    );
    let cells = page
        .replace(" class=\"figure\"", "")
        .replace("</td><td>", "|");
    let row = "&lt;u&gt;Here|&lt;b&gt;&amp;Co|2|70.0|500m to 4|5Mbit, or unlimited";
    assert!(cells.contains(row), "{cells}");
    assert!(page.contains("5 validators at 2 sites; all round trips are estimated"));
    let marked = "network emulator: builtin (estimated round trips)";
    assert!(page.contains(marked) && table(&study).contains(marked));
}
