//! The Prometheus series of a finished run, so that comparisons outlive the validators.

use quorumbench_metrics::{Labels, Page, labels::conditions};
use quorumbench_results::{Results, Run, RunStatus, figures, time::unix_seconds};
use quorumbench_spec::spelling;

/// `name` is the name of the run's results folder.
pub fn add(page: &mut Page, name: &str, results: &Results, run: &Run) {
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
    if let Some(start) = unix_seconds(&run.started_at) {
        page.add(
            "run_start_timestamp_seconds",
            "When it began.",
            &labels,
            start as f64,
        );
    }
    if let Some(end) = run.finished_at.as_deref().and_then(unix_seconds) {
        page.add(
            "run_end_timestamp_seconds",
            "When it ended.",
            &labels,
            end as f64,
        );
    }
    // As in reports, an unsafe, failed or invalid run counts in no figure.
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
        let labels = series
            .label
            .map_or(labels.clone(), |(label, value)| labels.with(label, value));
        if let Some(value) = (figure.read)(run) {
            page.add(series.name, series.help, &labels, value / series.divisor);
        }
    }
}
