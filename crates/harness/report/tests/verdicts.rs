//! Verdicts on runs with a fault, from made-up results.

#![allow(clippy::unwrap_used)]

use quorumbench_report::{Source, Study, headline};
use quorumbench_results::Results;
use serde_json::{Value, json};

/// Two repeats. Over the whole window their median is `whole`, and during the fault it is `during`.
fn runs(protocol: &str, status: &str, whole: f64, during: f64) -> Vec<Value> {
    let latency = |ms: f64| json!({"mean": ms, "p50": ms, "p90": ms, "p99": ms, "max": ms});
    let counts = json!({"offered": 100, "committed": 100, "pending": 0, "rejected": 0, "unreachable": 0, "lost": 0});
    let phase = |name, ms| json!({"name": name, "startSeconds": 0, "endSeconds": 0, "throughputTps": 1_000, "latencyMs": latency(ms), "transactions": counts});
    let fault = json!({"kind": "crash", "ids": [0], "at": "10s", "for": "5s"});
    let run = |repeat: u32| {
        json!({
            "id": format!("{protocol}-{repeat}"), "startedAt": "", "repeat": repeat, "trials": [],
            "parameters": {"protocol": {"name": protocol}, "faults": [fault]},
            "status": status, "offeredTps": 1_000, "throughputTps": 1_000, "latencyMs": latency(whole),
            "phases": [phase("before", whole), phase("during", during + f64::from(repeat)), phase("after", whole)],
        })
    };
    vec![run(0), run(1)]
}

fn verdict(runs: &[Vec<Value>]) -> String {
    let results = json!({"formatVersion": 1, "experiment": "test", "backend": "local", "environment": {}, "runs": runs.concat()});
    let source = Source {
        results: Results::from_json(&results.to_string()).unwrap(),
        series: [].into(),
    };
    headline(&Study::new(&[source]))
}

#[test]
fn the_time_during_the_fault_is_ranked_unless_the_results_are_too_old_to_have_it() {
    let mut both = [
        runs("jolteon", "ok", 100.0, 900.0),
        runs("tusk", "halted", 300.0, 300.0),
    ];
    let text = verdict(&both);
    assert!(
        text.starts_with("tusk ended halted, and has a median latency during the fault of 30")
            && text.contains("jolteon is worse"),
        "{text}"
    );
    for run in both.iter_mut().flatten() {
        run.as_object_mut().unwrap().remove("phases");
    }
    let text = verdict(&both);
    assert!(
        text.starts_with("jolteon commits 1,000 tx/s at a median of 100 ms"),
        "{text}"
    );
}

#[test]
fn a_protocol_gains_nothing_from_load_that_it_never_committed() {
    let mut quick = runs("tusk", "ok", 50.0, 50.0);
    for run in &mut quick {
        let during = &mut run["phases"][1];
        during["transactions"]["rejected"] = 150.into();
        during["latencyOfAllMs"] = json!({});
    }
    let text = verdict(&[runs("jolteon", "ok", 100.0, 900.0), quick]);
    assert!(
        text.starts_with("jolteon has a median latency during the fault")
            && text.contains(
                "tusk has no rank, since up to 60.0% of its load during the fault never committed"
            ),
        "{text}"
    );
}

#[test]
fn settings_that_only_some_protocols_have_do_not_part_the_contenders() {
    let with = |protocol: Value, ms| {
        let mut runs = runs(protocol["name"].as_str().unwrap(), "ok", ms, ms);
        for run in &mut runs {
            run["parameters"]["protocol"] = protocol.clone();
        }
        runs
    };
    let text = verdict(&[
        with(
            json!({"name": "mysticeti", "leaderOrder": "reputation", "timeoutBackoff": 2}),
            100.0,
        ),
        with(json!({"name": "jumbo", "leaderOrder": "shuffled"}), 900.0),
    ]);
    assert!(
        text.starts_with("mysticeti timeoutBackoff=2") && text.contains("is worse"),
        "{text}"
    );
}

#[test]
fn a_stored_tusk_run_opens_with_the_wait_that_its_vertices_had() {
    let mut runs = runs("tusk", "ok", 1.0, 1.0);
    runs[0]["parameters"]["protocol"]["batchDelay"] = json!("200ms");
    let stored = json!({"formatVersion": 1, "experiment": "test", "backend": "local", "environment": {}, "runs": runs});
    let opened = Results::from_json(&stored.to_string()).unwrap();
    let protocol = &opened.runs[0].parameters.protocol;
    assert_eq!(protocol.header_delay, Some(protocol.batch_delay));
    assert_eq!(protocol.timeout_after(3), protocol.timeout.0);
}
