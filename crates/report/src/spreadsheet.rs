//! `runs.csv`: one row for each run, with every single figure, every setting, and the emulator that was used.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_experiment::{
    results::{Results, Run},
    settings::flatten,
    spec::spelling,
};

pub fn runs_csv<'a>(all: impl IntoIterator<Item = &'a Results>) -> csv::Result<Vec<u8>> {
    let runs: Vec<_> = all.into_iter().flat_map(|results| results.runs.iter().map(move |run| (results, run))).collect();
    let settings: Vec<BTreeMap<_, _>> =
        runs.iter().map(|(_, run)| flatten(&run.parameters).into_iter().collect()).collect();
    let paths: BTreeSet<&String> = settings.iter().flat_map(BTreeMap::keys).collect();
    let mut output = csv::Writer::from_writer(Vec::new());
    let identity = ["experiment", "backend", "id", "startedAt", "status", "reason"];
    let names = identity.into_iter().chain(FIGURES.map(|(name, _)| name));
    output.write_record(names.chain(paths.iter().map(|path| path.as_str())).chain(["emulator"]))?;
    for ((results, run), settings) in runs.iter().zip(&settings) {
        let (status, reason) = (spelling(&run.measurement.status), run.measurement.reason.clone().unwrap_or_default());
        let identity = [&results.experiment, &results.backend, &run.id, &run.started_at, &status, &reason];
        let figures = FIGURES.map(|(_, of)| of(run).map(|value| value.to_string()).unwrap_or_default());
        let values = paths.iter().map(|path| settings.get(*path).map(inert).unwrap_or_default());
        let emulator = run.emulator().as_ref().map(spelling).unwrap_or_default();
        output.write_record(identity.map(inert).into_iter().chain(figures).chain(values).chain([emulator]))?;
    }
    output.into_inner().map_err(|error| error.into_error().into())
}

/// A spreadsheet would run text that starts like a formula.
fn inert(text: &impl AsRef<str>) -> String {
    let text = text.as_ref();
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
}

type Figure = (&'static str, fn(&Run) -> Option<f64>);

const FIGURES: [Figure; 27] = [
    ("repeat", |run| Some(run.repeat.into())),
    ("offeredTps", |run| Some(run.measurement.offered_tps as f64)),
    ("throughputTps", |run| run.measurement.throughput_tps),
    ("latencyMs.mean", |run| Some(run.measurement.latency_ms?.mean)),
    ("latencyMs.p50", |run| Some(run.measurement.latency_ms?.p50)),
    ("latencyMs.p90", |run| Some(run.measurement.latency_ms?.p90)),
    ("latencyMs.p99", |run| Some(run.measurement.latency_ms?.p99)),
    ("latencyMs.max", |run| Some(run.measurement.latency_ms?.max)),
    ("transactions.offered", |run| Some(run.measurement.transactions?.offered as f64)),
    ("transactions.committed", |run| Some(run.measurement.transactions?.committed as f64)),
    ("transactions.pending", |run| Some(run.measurement.transactions?.pending as f64)),
    ("transactions.rejected", |run| Some(run.measurement.transactions?.rejected as f64)),
    ("transactions.unreachable", |run| Some(run.measurement.transactions?.unreachable as f64)),
    ("transactions.lost", |run| Some(run.measurement.transactions?.lost as f64)),
    ("certificateBytes", |run| run.measurement.certificate_bytes),
    ("roundMs", |run| run.measurement.round_ms),
    ("certifyMs", |run| run.measurement.certify_ms),
    ("timeouts", |run| Some(run.measurement.timeouts? as f64)),
    ("longestGapMs", |run| run.measurement.longest_gap_ms),
    ("recoveryMs", |run| run.measurement.recovery_ms()),
    ("retransmissions", |run| Some(run.measurement.retransmissions? as f64)),
    ("cpuSeconds", |run| run.measurement.cpu_seconds),
    ("peakRssBytes", |run| Some(run.measurement.peak_rss_bytes? as f64)),
    ("hostSaturated", |run| Some(u8::from(run.measurement.host_saturated?).into())),
    ("network.measuredRttMs", |run| run.measurement.network.as_ref()?.measured_rtt_ms),
    ("network.measuredBandwidthMbit", |run| run.measurement.network.as_ref()?.measured_bandwidth_mbit),
    ("network.measuredLossPercent", |run| run.measurement.network.as_ref()?.measured_loss_percent),
];
