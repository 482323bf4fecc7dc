#![allow(clippy::unwrap_used)]

use quorumbench_experiment::{
    results::{Environment, FORMAT_VERSION, Latency, Measurement, NetworkReport, Results, Run, Status},
    spec::{Emulator, SchemeName, Spec},
};
use quorumbench_report::{Source, Study, headline, html, runs_csv, table};

fn runs(scheme: SchemeName, status: Status, medians: &[f64]) -> Vec<Run> {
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
            latency_ms: Some(Latency { mean: *p50, p50: *p50, p90: *p50, p99: *p50, max: *p50 }),
            ..Measurement::default()
        },
        trials: Vec::new(),
    };
    medians.iter().zip(0..).map(run).collect()
}

fn source(runs: Vec<Run>) -> Source {
    let (experiment, backend, environment) = ("test".into(), "local".into(), Environment::default());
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
    [source([runs(SchemeName::Ed25519, Status::Ok, &[99.0, 100.0, 101.0]), bls].concat())]
}

#[test]
fn the_verdict_says_how_sure_it_is() {
    for (status, medians, ending) in [
        (Status::Ok, [149.0, 150.0, 151.0], "bls-multi is worse (150 ms, +50%)."),
        (Status::Ok, [100.0, 101.0, 102.0], "bls-multi is equivalent within 5% (101 ms)."),
        (Status::Ok, [100.0, 110.0, 120.0], "bls-multi is inconclusive (110 ms; it needs about 7 repeats)."),
        (Status::Saturated, [1.0, 1.0, 1.0], "bls-multi ended saturated at 1,000 tx/s."),
        (Status::Invalid, [1.0, 1.0, 1.0], "bls-multi ended invalid."),
    ] {
        let sources = against_ed25519(runs(SchemeName::BlsMulti, status, &medians));
        assert_eq!(
            headline(&Study::new(&sources)),
            format!("ed25519 commits 1,000 tx/s at a median of 100 ms; {ending}")
        );
    }
    let sources = against_ed25519(runs(SchemeName::BlsMulti, Status::Unsafe, &[1.0]));
    assert!(headline(&Study::new(&sources)).contains("bls-multi was unsafe"));
}

#[test]
fn a_table_marks_lower_bounds_and_shared_cores_and_leaves_out_spoiled_runs() {
    let mut bls = runs(SchemeName::BlsMulti, Status::Saturated, &[700.0, 9e9]);
    (bls[0].measurement.host_saturated, bls[1].measurement.status) = (Some(true), Status::Invalid);
    let text = table(&Study::new(&against_ed25519(bls)));
    let row = text.lines().find(|line| line.starts_with("bls-multi")).unwrap();
    assert!(row.contains("1 saturated, 1 invalid*") && row.contains("≥ 700"), "{text}");
    assert!(text.contains("100 ± 2") && text.contains("competed for the host's cores"), "{text}");
}

#[test]
fn runs_are_pooled_only_within_one_machine_and_backend() {
    let rows = |change: fn(&mut Results)| {
        let mut sources = [1.0, 2.0].map(|median| source(runs(SchemeName::Ed25519, Status::Ok, &[median])));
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
    let mut sources = [Status::Ok, Status::Saturated].map(|status| source(runs(SchemeName::Ed25519, status, &[1.0])));
    let results = &mut sources[1].results;
    (results.experiment, results.backend) = (HOSTILE.into(), HOSTILE.into());
    results.runs[0].dashboard = Some(format!("https://example.org/{HOSTILE}"));
    results.runs[0].measurement.reason = Some(HOSTILE.into());
    results.runs[0].measurement.sent_bytes_by_kind = Some([(HOSTILE.into(), 1)].into());
    sources[0].results.runs[0].dashboard = Some("javascript:alert(1)".into());
    let study = Study::new(&sources);
    assert!(html(&study).contains("href=\"https://example.org/") && !html(&study).contains("javascript:"));
    assert!(html(&study).contains("&lt;img") && !html(&study).contains("<img"));
    assert!(!table(&study).contains('\u{1b}'));
    let csv = runs_csv([&sources[1].results]).unwrap();
    let row = csv::Reader::from_reader(csv.as_slice()).records().next().unwrap().unwrap();
    assert_eq!([&row[0], &row[5]], [&format!("'{HOSTILE}"); 2]);
}

#[test]
fn results_without_figures_still_make_a_report() {
    assert!(html(&Study::new(&[source(Vec::new())])).contains("No run has finished."));
    let mut failed = runs(SchemeName::Ed25519, Status::Failed, &[0.0]);
    failed[0].measurement = Measurement::failed(1, "no disk".into());
    let page = html(&Study::new(&[source(failed)]));
    assert!(page.contains("no disk") && !page.contains("NaN"));
}

#[test]
fn the_verdict_says_why_a_contender_has_no_figures() {
    let mut spoiled = runs(SchemeName::BlsMulti, Status::Invalid, &[1.0]);
    spoiled[0].measurement.reason = Some("The round trip was 2.0 ms.".into());
    let verdict = headline(&Study::new(&against_ed25519(spoiled)));
    assert!(verdict.ends_with("bls-multi ended invalid (The round trip was 2.0 ms)."), "{verdict}");
}

fn on(emulator: Emulator, validators: usize) -> Vec<Run> {
    let mut runs = runs(SchemeName::Ed25519, Status::Ok, &[10.0, 11.0]);
    for run in &mut runs {
        run.parameters.validators = validators;
        run.measurement.network = Some(NetworkReport { emulator, ..NetworkReport::default() });
        run.measurement.sent_bytes_by_kind = Some([("vote".into(), 1)].into());
    }
    runs
}

#[test]
fn every_table_and_plot_names_the_emulator() {
    let sources = [source([on(Emulator::ChaosMesh, 4), on(Emulator::ChaosMesh, 7)].concat())];
    let study = Study::new(&sources);
    assert!(table(&study).ends_with("network emulator: chaos-mesh"));
    let page = html(&study);
    let plots: Vec<_> = page.split("<svg").skip(1).map(|rest| rest.split("</svg>").next().unwrap()).collect();
    assert!(plots.len() >= 4 && plots.iter().all(|plot| plot.contains("network emulator: chaos-mesh")));
    let csv = String::from_utf8(runs_csv([&sources[0].results]).unwrap()).unwrap();
    assert!(csv.lines().skip(1).all(|line| line.ends_with(",chaos-mesh")));
}

#[test]
fn results_in_which_the_emulator_changes_say_so_row_by_row() {
    let sources = [source([on(Emulator::ChaosMesh, 4), on(Emulator::Builtin, 7)].concat())];
    let text = table(&Study::new(&sources));
    let second_column: Vec<_> = text.lines().take(3).map(|line| line.split_whitespace().nth(1).unwrap()).collect();
    assert_eq!(second_column, ["emulator", "chaos-mesh", "builtin"]);
}
