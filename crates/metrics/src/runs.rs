//! Finished runs, so that comparisons outlive the validators.

use quorumbench_experiment::{
    results::{Results, Run, Status},
    spec::spelling,
};

use crate::{Labels, Page, labels::conditions};

/// `times` are the run's start and end, in Unix seconds.
pub fn add(page: &mut Page, name: &str, results: &Results, run: &Run, times: [Option<f64>; 2]) {
    let (spec, measured) = (&run.parameters, &run.measurement);
    let emulator = run.emulator().map_or("unknown".into(), |emulator| spelling(&emulator));
    let labels = Labels::of_run(name, &results.experiment, &run.id, spec)
        .with("rate", spelling(&spec.load.rate))
        .with("conditions", conditions(spec))
        .with("emulator", emulator);
    let facts = labels.with("status", spelling(&measured.status)).with("backend", &results.backend);
    page.add("run_info", "1 for each finished run.", &facts, 1.0);
    let ends = [("run_start_timestamp_seconds", "When it began."), ("run_end_timestamp_seconds", "When it ended.")];
    for ((name, help), time) in std::iter::zip(ends, times) {
        time.inspect(|time| page.add(name, help, &labels, *time));
    }
    // As in reports, a spoiled run counts in no figure and a saturated one has no latency.
    if !measured.status.is_measured() {
        return;
    }
    let seconds = |ms: Option<f64>| ms.map(|ms| ms / 1e3);
    let offered = measured.transactions.map(|counts| counts.offered as f64 / run.window_seconds());
    let figures = [
        ("run_offered_transactions_per_second", "Due in the window.", offered),
        ("run_throughput_transactions_per_second", "Committed in the window.", measured.throughput_tps),
        ("run_round_seconds", "The mean time of a round.", seconds(measured.round_ms)),
        ("run_certify_seconds", "A leader's CPU time for a certificate.", seconds(measured.certify_ms)),
        ("run_certificate_bytes", "The mean size of a certificate.", measured.certificate_bytes),
        (
            "run_cpu_cores",
            "The cores that all validators kept busy.",
            measured.cpu_seconds.map(|cpu| cpu / run.window_seconds()),
        ),
        ("run_peak_memory_bytes", "The largest validator.", measured.peak_rss_bytes.map(|bytes| bytes as f64)),
        (
            "run_host_saturated",
            "1 when validators competed for cores.",
            measured.host_saturated.map(|saturated| u8::from(saturated).into()),
        ),
    ];
    for (name, help, value) in figures {
        value.inspect(|value| page.add(name, help, &labels, *value));
    }
    if let Some(latency) = measured.latency_ms.filter(|_| measured.status == Status::Ok) {
        for (percentile, ms) in [(50, latency.p50), (90, latency.p90), (99, latency.p99)] {
            page.add("run_latency_seconds", "Latency in an ok run.", &labels.with("percentile", percentile), ms / 1e3);
        }
    }
}
