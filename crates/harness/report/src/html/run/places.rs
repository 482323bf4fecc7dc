//! The tables of a run's sites and validators.

use std::collections::HashSet;

use maud::{Markup, html};
use quorumbench_results::{Latency, Measurement, Utilisation, ValidatorReport};

use super::cut_note;
use crate::{format::or_dash, html::tables::plain_table, panels::run::resources};

const LOAD: [&str; 3] = ["throughput (tx/s)", "p50 (ms)", "p99 (ms)"];
const USE: [&str; 6] = [
    "CPU (%)",
    "upload (%)",
    "download (%)",
    "link (%)",
    "disk (%)",
    "execution (%)",
];

/// The cells under [`LOAD`] and [`USE`].
fn figures(throughput: Option<f64>, latency: Option<Latency>, used: Utilisation) -> Vec<String> {
    let load = [
        throughput,
        latency.map(|it| it.p50),
        latency.map(|it| it.p99),
    ];
    let used = resources(used).map(|(_, percent)| percent);
    load.into_iter().chain(used).map(or_dash).collect()
}

/// The slowest first.
pub(super) fn sites(measurement: &Measurement, most: usize) -> Markup {
    let median = |latency: Option<Latency>| latency.map_or(f64::MAX, |it| it.p50);
    let mut sites = Vec::from_iter(&measurement.sites);
    sites.sort_by(|a, b| median(b.latency_ms).total_cmp(&median(a.latency_ms)));
    let rows = sites.iter().take(most).map(|site| {
        let names = vec![site.name.clone(), site.validators.len().to_string()];
        [
            names,
            figures(site.throughput_tps, site.latency_ms, site.busiest_percent),
        ]
        .concat()
    });
    let head = [&["site", "validators"][..], &LOAD, &USE].concat();
    html! {
        @if !sites.is_empty() {
            h3 { "Sites" }
            p.note { "The slowest comes first. The use of each resource is that of the site’s busiest validator." }
            (plain_table(&head, 1, rows.collect()))
            (cut_note("slowest", most, sites.len()))
        }
    }
}

/// Those that the bottleneck names first, and then the busiest.
pub(super) fn validators(measurement: &Measurement, most: usize) -> Markup {
    let bottlenecks = measurement.bottleneck.iter();
    let named: HashSet<_> = bottlenecks.flat_map(|it| &it.validators).collect();
    let rank = |(id, report): &(usize, &ValidatorReport)| {
        let used = resources(report.use_percent).into_iter();
        let highest = used.filter_map(|(_, percent)| percent).fold(0.0, f64::max);
        (named.contains(id), highest)
    };
    let mut all: Vec<_> = measurement
        .validators
        .iter()
        .flatten()
        .enumerate()
        .collect();
    all.sort_by(|a, b| {
        let (a, b) = (rank(a), rank(b));
        b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
    });
    let row = |(id, report): &(usize, &ValidatorReport)| {
        let names = [&report.name, &report.site, &report.node];
        let mut row = vec![id.to_string()];
        row.extend(names.map(|name| name.clone().unwrap_or("–".into())));
        row.extend(figures(
            report.throughput_tps,
            report.latency_ms,
            report.use_percent,
        ));
        let megabytes = report.disk_bytes_per_second.map(|bytes| bytes / 1e6);
        let amounts = [
            report.cores_used,
            report.upload_mbit,
            megabytes,
            report.throttled_seconds,
        ];
        row.extend(amounts.map(or_dash));
        row
    };
    let amounts = ["cores", "upload (Mbit/s)", "disk (MB/s)", "throttled (s)"];
    let head = [&["id", "name", "site", "node"][..], &LOAD, &USE, &amounts].concat();
    html! {
        @if !all.is_empty() {
            h3 { "Validators" }
            p.note { "Those at the bottleneck come first, and then the busiest." }
            (plain_table(&head, 4, all.iter().take(most).map(row).collect()))
            (cut_note("first", most, all.len()))
        }
    }
}
