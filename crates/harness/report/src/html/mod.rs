//! `report.html`: one file that needs no network.

mod appendix;
mod committee;
mod plots;

use std::collections::BTreeMap;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use plots::{CaptionedPlot, MAX_BARS, MAX_GROUPS};
use quorumbench_results::{
    Run,
    figures::{
        MEDIAN, P99, THROUGHPUT,
        Table::{Certificates, Faults, Summary},
        in_table,
    },
};

use crate::{
    Study,
    table::{Table, remarks, summary},
    verdict::{headline, verdicts},
};

type Parts = fn(&Run) -> Vec<(&str, f64)>;

const BREAKDOWNS: [(&str, f64, &str, Parts); 4] = [
    (
        "CPU time of the mean validator. “network” is sockets, hashing and the runtime",
        1e3,
        "ms/s",
        |run| parts(&run.measurement.cpu_seconds_by_activity, |seconds| seconds),
    ),
    (
        "The same by content. “payload” is the network and the store",
        1e3,
        "ms/s",
        |run| parts(&run.measurement.cpu_seconds_by_content, |seconds| seconds),
    ),
    (
        "Upload of the mean validator, by kind of message",
        8e-6,
        "Mbit/s",
        |run| parts(&run.measurement.sent_bytes_by_kind, |bytes| bytes as f64),
    ),
    ("The same by content", 8e-6, "Mbit/s", |run| {
        parts(&run.measurement.sent_bytes_by_content, |bytes| bytes as f64)
    }),
];

fn parts<T: Copy>(split: &Option<BTreeMap<String, T>>, value: fn(T) -> f64) -> Vec<(&str, f64)> {
    split
        .iter()
        .flatten()
        .map(|(part, amount)| (part.as_str(), value(*amount)))
        .collect()
}

pub fn render(study: &Study) -> String {
    let mut names: Vec<_> = study
        .sources
        .iter()
        .map(|source| source.results.experiment.as_str())
        .collect();
    names.dedup();
    let title = names.join(", ");
    let verdicts = verdicts(study);
    let body = html! {
        p #verdict { (headline(study)) }
        @if verdicts.len() > 1 {
            ul { @for verdict in &verdicts { li { (verdict) } } }
        }
        (table(&summary(study, &in_table(Summary))))
        @for remark in remarks(study) { p.note { b { (remark) } } }
        (appendix::reasons(study))
        (appendix::limits(study))

        h2 { "Latency and throughput" }
        p.note { "Error bars are 95% confidence intervals of the mean over the repeats." }
        @if verdicts.len() > MAX_GROUPS || study.cells.len() > MAX_BARS {
            p.note {
                "Plots show the first " (MAX_GROUPS) " sets of conditions and bars the first " (MAX_BARS)
                " settings. The tables and runs.csv have all."
            }
        }
        (plots(plots::latency_against_throughput(study)
            .into_iter()
            .chain(plots::against_conditions(study, &[MEDIAN, P99, THROUGHPUT]))))
        (plots(plots::distributions(study)))

        h2 { "Rounds and certificates" }
        (table(&summary(study, &in_table(Certificates))))
        (plots(plots::against_conditions(study, &in_table(Certificates))))

        h2 { "Where CPU time and bytes went" }
        @for (caption, scale, unit, parts) in BREAKDOWNS {
            @if let Some(svg) = plots::breakdown(study, scale, unit, parts) {
                (figure(caption, &svg))
            }
        }

        @if study.has_faults() {
            h2 { "Faults" }
            p.note {
                "Recovery runs from a fault’s end, or from its start if it lasts, until every live, correct \
                 validator has committed a later transaction, and the outage that a lasting fault brings is over. \
                 A run that never recovered has no figure."
            }
            (table(&summary(study, &in_table(Faults))))
        }

        h2 { "Over time" }
        @for (index, (conditions, cells)) in study.groups(None).iter().enumerate().take(MAX_GROUPS) {
            details open[index == 0] {
                summary { "First repeat " (conditions) }
                (plots(plots::time_series(study, cells)))
            }
        }
        (appendix::dashboards(study))
        (committee::render(study))
        (appendix::network(study))
        (appendix::method(study))
    };
    page(&title, body)
}

pub(crate) fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · quorumbench" }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                h1 { (title) }
                (body)
                script { (PreEscaped(include_str!("report.js"))) }
            }
        }
    };
    page.into_string()
}

pub(crate) fn plots(figures: impl IntoIterator<Item = CaptionedPlot>) -> Markup {
    html! {
        div.plots {
            @for (caption, plot) in figures.into_iter().filter(|(_, plot)| !plot.is_empty()) {
                (figure(&caption, &plot.svg()))
            }
        }
    }
}

/// The SVG backend has escaped the text in `svg`.
fn figure(caption: &str, svg: &str) -> Markup {
    html! { figure { (PreEscaped(svg)) figcaption { span { (caption) "." } " " button { "Save SVG" } } } }
}

pub(crate) fn table(table: &Table) -> Markup {
    html! {
        div.scroll {
            table {
                thead { tr { @for (column, name) in table.head.iter().enumerate() {
                    th.figure[column >= table.first_figure] { (name) }
                } } }
                tbody { @for row in &table.rows { tr { @for (column, text) in row.iter().enumerate() {
                    td.figure[column >= table.first_figure] { (text) }
                } } } }
            }
        }
        @for note in &table.notes { p.note { (note) } }
    }
}
