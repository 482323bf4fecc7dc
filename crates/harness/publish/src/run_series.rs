//! Finished runs, so that comparisons outlive the validators.

use quorumbench_metrics::{Labels, Page, labels::conditions};
use quorumbench_results::{Results, Run, RunStatus, figures};
use quorumbench_spec::spelling;

/// `times` are the run's start and end, in Unix seconds.
pub fn add(page: &mut Page, name: &str, results: &Results, run: &Run, times: [Option<f64>; 2]) {
    let spec = &run.parameters;
    let measured = &run.measurement;
    let emulator = run
        .emulator()
        .map_or("unknown".into(), |emulator| spelling(&emulator));
    let labels = Labels::of_run(name, &results.experiment, &run.id, spec)
        .with("rate", spelling(&spec.load.rate))
        .with("conditions", conditions(spec))
        .with("emulator", emulator);
    let facts = labels
        .with("status", spelling(&measured.status))
        .with("backend", &results.backend);
    page.add("run_info", "1 for each finished run.", &facts, 1.0);
    let ends = [
        ("run_start_timestamp_seconds", "When it began."),
        ("run_end_timestamp_seconds", "When it ended."),
    ];
    for ((name, help), time) in std::iter::zip(ends, times) {
        time.inspect(|time| page.add(name, help, &labels, *time));
    }
    // As in reports, a spoiled run counts in no figure .
    if !measured.status.is_measured() {
        return;
    }
    for figure in figures::ALL {
        let Some(series) = figure.series else {
            continue;
        };
        // Behind a growing backlog, a latency only says how long the run was.
        if figure.is_latency && measured.status != RunStatus::Ok {
            continue;
        }
        let labels = series.percentile.map_or(labels.clone(), |percentile| {
            labels.with("percentile", percentile)
        });
        if let Some(value) = (figure.read)(run) {
            page.add(series.name, series.help, &labels, value / series.divisor);
        }
    }
}
