//! The Prometheus series of a finished run, so that comparisons outlive the validators.

use quorumbench_metrics::{Labels, Page, labels::conditions};
use quorumbench_results::{Measurement, Results, Run, RunStatus, figures, time::unix_seconds};
use quorumbench_spec::spelling;

/// A committee may have hundreds of sites, and Prometheus keeps thousands of runs.
const MAX_SITES: usize = 10;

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
    let version = measured.engine.as_ref().map_or("unknown", |it| &it.version);
    let facts = labels
        .with("engine_version", version)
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
    add_explanation(page, &labels, measured);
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

/// Adds the bottleneck, and the latency of the slowest sites.
fn add_explanation(page: &mut Page, labels: &Labels, measured: &Measurement) {
    if let Some(bottleneck) = &measured.bottleneck {
        let labels = labels
            .with("resource", spelling(&bottleneck.resource))
            .with("setting", &bottleneck.setting);
        let help = "The number of validators at which the run's bottleneck binds.";
        let count = bottleneck.validators.len() as f64;
        page.add("run_bottleneck_validators", help, &labels, count);
    }
    let sites = measured
        .sites
        .iter()
        .filter(|_| measured.has_whole_latency());
    let mut medians: Vec<_> = sites
        .filter_map(|site| Some((&site.name, site.latency_ms?.p50)))
        .collect();
    medians.sort_by(|a, b| b.1.total_cmp(&a.1));
    for (site, ms) in medians.into_iter().take(MAX_SITES) {
        let help = "The median latency of the load at one of the slowest sites.";
        let labels = labels.with("region", site);
        page.add("run_site_median_latency_seconds", help, &labels, ms / 1e3);
    }
}
