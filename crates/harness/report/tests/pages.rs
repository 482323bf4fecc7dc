//! What the report picks, how it names settings, its size, and its exports, from made-up results.

#![allow(clippy::unwrap_used)]

use std::collections::HashMap;

use quorumbench_report::{Source, Study, export, headline, html, table};
use quorumbench_results::{
    Bottleneck, FORMAT_VERSION, Latency, LoadSample, Measurement, Resource, Results, Run,
    RunStatus, Series, Stages, Utilisation, ValidatorReport,
};
use quorumbench_spec::{SchemeName, Spec, plan::Plan};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const SCHEMES: &str = "signatures.scheme: [ed25519, bls-multi]";

fn latency(ms: f64) -> Option<Latency> {
    Some(Latency {
        mean: ms,
        p50: ms,
        p90: ms,
        p99: 2.0 * ms,
        max: 3.0 * ms,
    })
}

/// The runs that `spec` plans, whose repeats lie 1 ms apart from the median that `ms` gives.
fn results(spec: &str, ms: impl Fn(&Spec) -> f64) -> [Source; 1] {
    let header = "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {name: a}";
    let plan = Plan::from_yaml(&format!("{header}\nspec: {{{spec}}}"), &[]).unwrap();
    let runs = plan.runs.into_iter().map(|planned| Run {
        measurement: Measurement {
            status: RunStatus::Ok,
            throughput_tps: Some(1_000.0),
            latency_ms: latency(ms(&planned.parameters) + f64::from(planned.repeat)),
            ..Measurement::default()
        },
        id: planned.id,
        started_at: String::new(),
        finished_at: None,
        dashboard: None,
        parameters: planned.parameters,
        repeat: planned.repeat,
        trials: Vec::new(),
        limit: None,
    });
    let results = Results {
        format_version: FORMAT_VERSION,
        experiment: plan.name,
        backend: "local".into(),
        environment: Default::default(),
        costs: Default::default(),
        runs: runs.collect(),
    };
    let series = HashMap::new();
    [Source { results, series }]
}

fn by_scheme(bls_ms: f64) -> impl Fn(&Spec) -> f64 {
    move |spec| match spec.signatures.scheme {
        SchemeName::BlsMulti => bls_ms,
        _ => 100.0,
    }
}

fn exported(sources: &[Source], name: &str) -> String {
    let files = export(&Study::new(sources)).unwrap();
    let (_, content) = files
        .into_iter()
        .find(|(path, _)| path.ends_with(name))
        .unwrap();
    String::from_utf8(content).unwrap()
}

fn columns(sources: &[Source]) -> Vec<String> {
    let text = table(&Study::new(sources));
    let words = text
        .split_whitespace()
        .take_while(|word| *word != "contender");
    words.map(String::from).collect()
}

#[test]
fn a_contender_is_picked_only_when_every_other_was_beaten() {
    let choice = |sources: [Source; 1]| {
        let page = html(&Study::new(&sources));
        let (_, rest) = page.split_once("<p id=\"choice\">")?;
        Some(rest.split_once('<')?.0.to_owned())
    };
    let rivals = format!("matrix: {{{SCHEMES}}}");
    for (spec, bls_ms, expected) in [
        (rivals.clone(), 150.0, "Pick ed25519"),
        (rivals.clone(), 50.0, "Pick bls-multi"),
        (rivals.clone(), 101.0, "Pick ed25519 or bls-multi"),
        (
            rivals + ", repeats: 1",
            150.0,
            "No clear winner among ed25519 and bls-multi",
        ),
    ] {
        assert_eq!(choice(results(&spec, by_scheme(bls_ms))).unwrap(), expected);
    }
    // Both are within the model's error. With that error, the second could still win.
    let rivals = format!("matrix: {{{SCHEMES}}}");
    for (bls_ms, expected) in [
        ([108.0; 3], "Pick ed25519"),
        ([103.0, 104.0, 105.0], "No clear winner"),
    ] {
        let mut sources = results(&rivals, |_| 100.0);
        sources[0].results.backend = "sim".into();
        for run in &mut sources[0].results.runs {
            let is_bls = run.parameters.signatures.scheme == SchemeName::BlsMulti;
            let ms = if is_bls {
                bls_ms[run.repeat as usize]
            } else {
                100.0
            };
            run.measurement.latency_ms = latency(ms);
        }
        let found = choice(sources).unwrap();
        assert!(
            found.starts_with(expected) && !found.contains(" or "),
            "{found}"
        );
    }
    assert_eq!(
        choice(results("matrix: {validators: [4, 7]}", |_| 9.0)),
        None
    );
}

#[test]
fn the_report_says_where_the_lead_passes() {
    let spec = format!("matrix: {{{SCHEMES}, validators: [4, 10, 40]}}");
    let sources = results(&spec, |spec| {
        by_scheme(2_000.0 / spec.validators as f64)(spec)
    });
    let page = html(&Study::new(&sources));
    assert!(page.contains("It depends on the conditions"));
    assert!(page.contains("From validators=10 to 40, the lead passes from ed25519 to bls-multi."));
    assert!(!page.contains("From validators=4 to"));
}

#[test]
fn the_table_has_every_axis_that_was_chosen_with_the_tail_s_interval_and_the_bottleneck() {
    let cases = "cases: [{protocol: {batchDelay: 800ms}}, {network: {bandwidth: 42Mbit}}, \
                 {faults: [{kind: slow, ids: [1], bandwidth: 40Mbit}]}, {resources: {cpu: 100m}}]";
    let mut sources = results(cases, |_| 100.0);
    assert_eq!(
        columns(&sources),
        ["cpu", "batchDelay", "bandwidth", "faults"]
    );
    sources[0].results.runs[2].measurement.bottleneck = Some(Bottleneck {
        resource: Resource::Upload,
        validators: vec![1],
        reason: "It is full.".into(),
        setting: "network.bandwidth".into(),
        remedy: "Raise it.".into(),
    });
    let text = table(&Study::new(&sources));
    let row = text.lines().nth(3).unwrap();
    assert!(
        row.contains(" slow ") && row.contains(" upload ") && row.contains("202 ± 5"),
        "{text}"
    );
    assert_eq!(
        text.matches("slow ids=[1] bandwidth=40Mbit").count(),
        1,
        "{text}"
    );

    let profiles = "matrix: {network.profile: [aws-4-regions, lan]}";
    assert_eq!(columns(&results(profiles, |_| 1.0)), ["profile"]);
}

#[test]
fn a_name_stands_for_its_case_and_changes_neither_ids_nor_rivals() {
    let with = |calm: &str, outage: &str| {
        let crash = "faults: [{kind: crash, ids: [1]}], load: {rate: 7}";
        let spec = format!("matrix: {{{SCHEMES}}}, cases: [{{{calm}}}, {{{outage} {crash}}}]");
        results(&spec, by_scheme(150.0))
    };
    let named = with("name: calm", "name: outage,");
    let ids =
        |[source]: &[Source; 1]| Vec::from_iter(source.results.runs.iter().map(|it| it.id.clone()));
    assert_eq!(ids(&named), ids(&with("", "")));
    assert_eq!(columns(&named), ["case"]);
    let text = table(&Study::new(&named));
    assert!(
        text.contains("\noutage: rate=7 faults=[crash ids=[1]]"),
        "{text}"
    );

    let rivals = "cases: [{name: today}, {name: proposal, signatures: {scheme: bls-multi}}]";
    let verdict = headline(&Study::new(&results(rivals, by_scheme(150.0))));
    assert!(
        verdict.starts_with("today commits") && verdict.contains("proposal is worse"),
        "{verdict}"
    );
}

#[test]
fn spreadsheets_have_numbers_under_their_units() {
    let spec = "network: {bandwidth: 1Gbit}, resources: {cpu: 500m}, protocol: {batchDelay: 1s}";
    let sources = results(spec, |_| 100.0);
    let first_row = |name: &str| -> HashMap<String, String> {
        let text = exported(&sources, name);
        let mut reader = csv::Reader::from_reader(text.as_bytes());
        reader.deserialize().next().unwrap().unwrap()
    };
    for row in ["runs.csv", "summary.csv"].map(first_row) {
        assert_eq!(row["network.bandwidth"], "1Gbit");
        assert_eq!(row["network.bandwidth (Mbit/s)"], "1000");
        assert_eq!(row["resources.cpu (cores)"], "0.5");
        assert_eq!(row["protocol.batchDelay (ms)"], "1000");
    }
    let summary = first_row("summary.csv");
    assert_eq!(summary["median latency (ms)"], "101");
    assert!(summary["median latency, 95% margin (ms)"].starts_with("2.48"));
}

#[test]
fn names_stay_text_in_every_export() {
    let cases = r"cases: [{name: '=\input{x}|<b>_&%', validators: 5}, {name: '../[a]'}]";
    let sources = results(cases, |_| 100.0);
    let latex = exported(&sources, "summary.tex");
    assert!(
        latex.contains(r"=\textbackslash{}input\{x\}\textbar{}\textless{}b\textgreater{}\_\&\% & ")
    );
    assert!(
        latex.contains(r"101 $\pm$ 2") && latex.is_ascii(),
        "{latex}"
    );
    assert!(exported(&sources, "summary.md").contains(r"| =\\input{x}\|\<b\>\_\&% |"));
    assert!(exported(&sources, "summary.csv").contains(r",'=\input"));
    let svg = exported(&sources, "answer-median-latency-less-is-better.svg");
    assert!(svg.contains("&lt;b&gt;_&amp;%") && !svg.contains("<b>"));
}

#[test]
fn a_thousand_runs_of_large_committees_make_under_ten_megabytes() {
    let ten = "[101, 102, 103, 104, 105, 106, 107, 108, 109, 110]";
    let spec = format!(
        "repeats: 1, matrix: {{{SCHEMES}, validators: [200, 210, 220, 230, 240], seed: {ten}, load.rate: {ten}}}"
    );
    let mut sources = results(&spec, |spec| spec.validators as f64);
    let [Source { results, series }] = &mut sources;
    assert_eq!(results.runs.len(), 1_000);
    // Noise, since the page is compressed.
    let mut random = StdRng::seed_from_u64(1);
    let mut noise = || random.random_range(1.0..100.0);
    for run in &mut results.runs {
        let validator = |_| ValidatorReport {
            throughput_tps: Some(noise()),
            latency_ms: latency(noise()),
            cores_used: Some(noise()),
            upload_mbit: Some(noise()),
            use_percent: Utilisation {
                cpu: Some(noise()),
                upload: Some(noise()),
                ..Utilisation::default()
            },
            ..ValidatorReport::default()
        };
        run.measurement.validators = Some((0..run.parameters.validators).map(validator).collect());
        run.measurement.stages_ms = Some(Stages {
            agreement: noise(),
            ..Stages::default()
        });
        let sample = |step: i32| LoadSample {
            seconds: 0.5 * f64::from(step),
            committed_tps: noise(),
            mean_latency_ms: Some(noise()),
        };
        let load = (0..400).map(sample).collect();
        series.insert(
            run.id.clone(),
            Series {
                load,
                ..Series::default()
            },
        );
    }
    let bytes = html(&Study::new(&sources)).len();
    assert!(bytes < 10_000_000, "{bytes}");
}
