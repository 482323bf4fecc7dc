//! What a reader needs to judge the figures: the network, the method and the machine.

use maud::{Markup, html};
use quorumbench_results::{NetworkReport, Run, figures::RETRANSMISSIONS};
use quorumbench_spec::settings::flatten;
use quorumbench_stats::{EQUIVALENCE_MARGIN, Estimate};

use super::tables::{folded, table};
use crate::{
    Study,
    format::{number, or_dash},
    model_error::LEAST_ALLOWANCE,
    study::Cell,
    table::{RunIndex, Table},
};

/// Results may be someone else's, and an address of another scheme could run a script.
pub(super) fn dashboard(run: &Run) -> Option<&str> {
    let url = run.dashboard.as_deref()?;
    (url.starts_with("http://") || url.starts_with("https://")).then_some(url)
}

pub(super) fn dashboards(study: &Study) -> Markup {
    let linked = study.all_ordered().into_iter().filter_map(|cell| {
        let links = cell
            .runs
            .iter()
            .filter_map(|run| Some((run.repeat, dashboard(run)?)));
        Some((study.label(cell), links.collect::<Vec<_>>())).filter(|(_, links)| !links.is_empty())
    });
    let linked: Vec<_> = linked.collect();
    html! {
        @if !linked.is_empty() {
            h3 { "In Grafana" }
            p.note { "Each link opens the live dashboard over the time of one run." }
            ul.paged #dashboards { @for (label, links) in linked { li {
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
            or_dash(Estimate::of(reports().filter_map(of)).map(|estimate| estimate.mean))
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
            or_dash(cell.estimate(RETRANSMISSIONS).map(|estimate| estimate.mean)),
        ])
    };
    let head = [
        "setting",
        "emulator",
        "RTT asked (ms)",
        "RTT probed (ms)",
        "upload asked (Mbit/s)",
        "upload probed (Mbit/s)",
        "one link asked (Mbit/s)",
        "one link probed (Mbit/s)",
        "loss asked (%)",
        "loss probed (%)",
        "retransmitted (packets/s)",
    ];
    let mut network = Table::new(&head, 2, Vec::new());
    for cell in study.all_ordered() {
        if let Some(row) = row(cell) {
            network.rows.push(row);
            network.runs.push(RunIndex {
                setting: cell.index,
                position: 0,
            });
        }
    }
    let content = html! {
        p.note { "Probed on the validators’ own links before each real run. Where they differ, the round trip is the mean of those probed, and the upload is the slowest." }
        (table(&network.without_empty_columns()))
    };
    folded("The network", content)
}

/// The settings that all runs have, as (path, value).
pub(super) fn shared_settings(study: &Study) -> Vec<(String, String)> {
    let mut all = study.cells.iter().map(|cell| flatten(cell.spec()));
    let mut shared = all.next().unwrap_or_default();
    for own in all {
        shared.retain(|setting| own.contains(setting));
    }
    shared
}

pub(super) fn method(study: &Study) -> Markup {
    let method = html! {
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
             excludes zero, or in a simulation the error that was measured for such contenders, and at least "
            (100.0 * LEAST_ALLOWANCE) "%. Otherwise it is inconclusive. A run that \
             measured the host, and the latency of a saturated one, are never compared. The validators’ commit orders \
             are compared in every run."
        }
    };
    html! {
        (folded("The method", method))
        h3 { "Shared settings" }
        p.settings { @for (path, value) in shared_settings(study) { code { (path) "=" (value) } " " } }
        h3 { "Machine" }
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
