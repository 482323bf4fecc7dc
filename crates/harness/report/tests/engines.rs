//! Engines as contenders, in made-up results.

#![allow(clippy::unwrap_used)]

use quorumbench_report::{Source, Study, comparison::Comparison, headline, html};
use quorumbench_results::Results;
use quorumbench_spec::Spec;
use serde_json::{Value, json};

/// Three repeats of each spec, with that version and about that median.
fn results(settings: &[(Value, &str, f64)]) -> Results {
    let mut runs = Vec::new();
    for (spec, version, median) in settings {
        let spec = serde_json::from_value::<Spec>(spec.clone()).unwrap();
        let spec = spec.resolved().unwrap();
        for repeat in 0..3 {
            let ms = median + f64::from(repeat);
            runs.push(json!({
                "id": format!("{}", runs.len()), "startedAt": "", "parameters": spec, "repeat": repeat, "trials": [],
                "status": "ok", "offeredTps": 100, "throughputTps": 100,
                "latencyMs": {"mean": ms, "p50": ms, "p90": ms, "p99": ms, "max": ms},
                "engine": {"name": spec.engine_name(), "version": version},
            }));
        }
    }
    let environment = quorumbench_machine::Environment::default();
    let results = json!({
        "formatVersion": 1, "experiment": "test", "backend": "local", "environment": environment, "runs": runs,
    });
    Results::from_json(&results.to_string()).unwrap()
}

/// The headline and the page.
fn reported(all: Vec<Results>) -> (String, String) {
    let source = |results| Source {
        results,
        series: [].into(),
    };
    let sources: Vec<_> = all.into_iter().map(source).collect();
    let study = Study::new(&sources);
    (headline(&study), html(&study))
}

fn engine(name: &str) -> Value {
    json!({"engine": {"name": name}})
}

#[test]
fn engines_are_ranked_although_they_have_different_settings() {
    let ours = json!({"protocol": {"name": "moonshot", "timeout": "2s"}});
    let (verdict, page) = reported(vec![results(&[
        (ours, "0.1.0", 100.0),
        (engine("cometbft"), "0.40.1", 400.0),
        (json!({"image": "registry.example/theirs:2"}), "<b>2", 200.0),
    ])]);
    assert!(
        verdict.starts_with("quorumbench moonshot commits"),
        "{verdict}"
    );
    assert!(
        verdict.contains("theirs:2 is worse") && verdict.contains("cometbft is worse"),
        "{verdict}"
    );
    assert!(
        page.contains("not a difference between protocols") && page.contains("cometbft 0.40.1")
    );
    assert!(!page.contains("<b>2"));
}

#[test]
fn a_lone_engine_has_its_own_name_and_none_of_our_settings() {
    let (verdict, page) = reported(vec![results(&[(engine("mine"), "1", 100.0)])]);
    assert!(verdict.starts_with("mine commits"), "{verdict}");
    assert!(!page.contains("jolteon") && !page.contains("not a difference between protocols"));
}

#[test]
fn two_versions_are_rivals_in_a_report_and_are_matched_by_compare() {
    let old = results(&[(engine("cometbft"), "0.38.2", 100.0)]);
    let new = results(&[(engine("cometbft"), "0.40.1", 200.0)]);
    let comparison = Comparison::new(std::slice::from_ref(&old), &new, 5.0);
    let note = "The baseline has cometbft 0.38.2, and the new results 0.40.1.";
    assert!(
        !comparison.rows.is_empty() && comparison.notes.contains(&note.into()),
        "{comparison:?}"
    );
    let (verdict, _) = reported(vec![old, new]);
    assert!(verdict.contains("cometbft 0.40.1 is worse"), "{verdict}");
}
