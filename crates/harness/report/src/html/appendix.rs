//! What a reader needs to judge the figures: the runs that went wrong, the network, the method and
//! the machine.

use maud::{Markup, html};
use quorumbench_results::{NetworkReport, Run, RunStatus, figures::RETRANSMISSIONS};
use quorumbench_spec::{settings::flatten, spelling};
use quorumbench_stats::{EQUIVALENCE_MARGIN, Estimate};

use super::table;
use crate::{Study, format::number, ranking::MODEL_ERROR, study::Cell, table::Table};

pub(super) fn plain_table(head: &[&str], first_figure: usize, rows: Vec<Vec<String>>) -> Markup {
    table(&Table {
        head: head.iter().map(|name| name.to_string()).collect(),
        rows,
        first_figure,
        notes: Vec::new(),
    })
}

pub(super) fn reasons(study: &Study) -> Markup {
    let mut rows = Vec::new();
    for cell in study.all_ordered() {
        for run in cell
            .runs
            .iter()
            .filter(|run| run.measurement.status != RunStatus::Ok)
        {
            let status = spelling(&run.measurement.status);
            let reason = run.measurement.reason.clone();
            rows.push(vec![
                study.label(cell),
                run.id.clone(),
                status,
                reason.unwrap_or_default(),
            ]);
        }
    }
    html! {
        @if !rows.is_empty() {
            h2 { "Runs that were not ok" }
            p.note { "Unsafe, failed and invalid runs count in no figure." }
            (plain_table(&["setting", "run", "status", "reason"], usize::MAX, rows))
        }
    }
}

/// Each row is one trial, so its figures belong together.
pub(super) fn limits(study: &Study) -> Markup {
    let row = |cell: &Cell, run: &Run| {
        let limit = run.limit.as_ref()?;
        let latency = run.measurement.latency_ms?;
        let figures = [
            run.measurement.offered_tps as f64,
            latency.p50,
            latency.p99,
            limit.offered_tps as f64,
        ];
        let names = [study.label(cell), run.id.clone()];
        Some(
            names
                .into_iter()
                .chain(figures.map(number))
                .chain([limit.reason.clone()])
                .collect(),
        )
    };
    let cells = study.all_ordered().into_iter();
    let rows: Vec<_> = cells
        .flat_map(|cell| cell.runs.iter().filter_map(move |run| row(cell, run)))
        .collect();
    let head = [
        "setting",
        "run",
        "confirmed (tx/s)",
        "p50 (ms)",
        "p99 (ms)",
        "failed (tx/s)",
        "why",
    ];
    html! {
        @if !rows.is_empty() {
            h2 { "What limited each search" }
            (plain_table(&head, usize::MAX, rows))
        }
    }
}

pub(super) fn dashboards(study: &Study) -> Markup {
    // Results may be someone else's, and another scheme could run a script.
    let is_web = |url: &&str| url.starts_with("http://") || url.starts_with("https://");
    let linked = study.all_ordered().into_iter().filter_map(|cell| {
        let links = cell
            .runs
            .iter()
            .filter_map(|run| Some((run.repeat, run.dashboard.as_deref().filter(is_web)?)));
        Some((study.label(cell), links.collect::<Vec<_>>())).filter(|(_, links)| !links.is_empty())
    });
    let linked: Vec<_> = linked.collect();
    html! {
        @if !linked.is_empty() {
            h2 { "In Grafana" }
            p.note { "Each link opens the live dashboard over the time of one run." }
            ul #dashboards { @for (label, links) in linked { li {
                (label) ":" @for (repeat, url) in links { " " a href=(url) { "repeat " (repeat) } }
            } } }
        }
    }
}

pub(super) fn network(study: &Study) -> Markup {
    let row = |cell: &Cell| {
        let reports = || {
            cell.runs
                .iter()
                .filter_map(|run| run.measurement.network.as_ref())
        };
        let mean = |of: fn(&NetworkReport) -> Option<f64>| {
            Estimate::of(reports().filter_map(of))
                .map_or("–".into(), |estimate| number(estimate.mean))
        };
        Some(vec![
            study.label(cell),
            cell.emulator()?,
            mean(|report| report.requested_rtt_ms),
            mean(|report| report.measured_rtt_ms),
            mean(|report| report.requested_bandwidth_mbit),
            mean(|report| report.measured_bandwidth_mbit),
            mean(|report| report.link_bandwidth.as_ref()?.requested_mbit),
            mean(|report| report.link_bandwidth.as_ref()?.measured_mbit),
            mean(|report| report.requested_loss_percent),
            mean(|report| report.measured_loss_percent),
            cell.estimate(RETRANSMISSIONS)
                .map_or("–".into(), |estimate| number(estimate.mean)),
        ])
    };
    let head = [
        "setting",
        "emulator",
        "RTT asked (ms)",
        "measured",
        "upload asked (Mbit/s)",
        "measured",
        "one link asked (Mbit/s)",
        "measured",
        "loss asked (%)",
        "measured",
        "retransmitted (packets/s)",
    ];
    html! {
        h2 { "The network" }
        p.note { "Probed on the validators’ own links before each real run. Where they differ, the round trip is the mean of those probed, and the upload is the slowest." }
        (plain_table(&head, 2, study.all_ordered().into_iter().filter_map(row).collect()))
    }
}

pub(super) fn method(study: &Study) -> Markup {
    let settings: Vec<_> = study
        .cells
        .iter()
        .map(|cell| flatten(cell.spec()))
        .collect();
    let common = settings
        .iter()
        .take(1)
        .flatten()
        .filter(|setting| settings.iter().all(|all| all.contains(setting)));
    html! {
        h2 { "Method" }
        p {
            "Transactions of distinct bytes fall due at even intervals, and go to the validators in turn, unless the \
             load’s settings say otherwise; in a closed loop, each falls due when an earlier one commits. " b { "Latency" } " runs from a transaction’s due time until a separate generator process hears that \
             a validator to which it was sent committed it. It covers every transaction due in the window, and its percentiles come from \
             one merged histogram. " b { "Throughput" } " is the window’s load that committed, over its length; \
             behind a growing backlog it is the rate of commits. " b { "Round time" } " is the window over its rounds, so it includes any wait for a batch. \
             The " b { "leader’s CPU per certificate" } " is the time spent checking votes and assembling them. \
             Storage is for one certificate a round at that pace."
        }
        p {
            "Repeats of different settings are interleaved, and each starts a new committee. The contenders of one repeat \
             meet the same order of leaders. Intervals use Student’s t. Each contender is compared with the leading one \
             repeat by repeat. It is equivalent when the 95% interval of their difference lies within "
            (100.0 * EQUIVALENCE_MARGIN) "%. It is worse when that interval, widened for the number of comparisons, \
             excludes zero, or in a simulation " (100.0 * MODEL_ERROR) "%. Otherwise it is inconclusive. A run that \
             measured the host, and the latency of a saturated one, are never compared. The validators’ commit orders \
             are compared in every run."
        }
        p.settings { "Shared settings: " @for (path, value) in common { code { (path) "=" (value) } " " } }
        h2 { "Machine" }
        @for results in study.sources.iter().map(|source| &source.results) {
            @let machine = &results.environment;
            p {
                (results.experiment) ", " (results.runs.len()) " runs on the " (results.backend) " backend"
                @if let Some(first) = results.runs.first() { " from " (first.started_at) }
                ": " (machine.cores) " cores of " (machine.cpu.as_deref().unwrap_or("an unknown CPU"))
                @if let Some(bytes) = machine.memory_bytes { ", " (number(bytes as f64 / f64::from(1 << 30))) " GiB" }
                @if let Some(machine) = &machine.instance_type { ", " (machine) }
                @if let Some(mtu) = machine.mtu { ", MTU " (mtu) }
                @if let Some(kernel) = &machine.kernel { ", " (kernel) }
                @if let Some(buffers) = machine.socket_buffers {
                    @let mebibytes = |bytes: u64| number(bytes as f64 / f64::from(1 << 20));
                    ", socket buffers of up to " (mebibytes(buffers.tcp_send_bytes.min(buffers.tcp_receive_bytes)))
                    " MiB for TCP and " (mebibytes(buffers.udp_send_bytes.min(buffers.udp_receive_bytes))) " MiB for UDP"
                }
                ". quorumbench " (machine.version)
                @if let Some(commit) = &machine.commit { " (" (commit) ")" }
                @if let Some(digest) = &machine.image_digest { ", image " (digest) }
                @for (library, backend) in &machine.crypto_backends { ", " (library) " with " (backend) }
                "."
                @for (name, costs) in &results.costs {
                    " The costs " code { (name) } " start from timings on " (costs.environment.machine()) "."
                }
            }
        }
    }
}
