//! The timings of `quorumbench crypto`, as a table and as plots.

use std::collections::BTreeSet;

use maud::html;
use quorumbench_machine::costs::{AGGREGATED, Costs, SchemeCosts, Timing};
use quorumbench_spec::{Signatures, Verify};

use crate::{
    format::{like, number},
    html::{page, plots, table as html_table},
    plot::{Line, Mark, Plot, Point},
    table::Table,
};

/// A column's head, a plot's caption, and the figure with its margin.
type Column = (
    &'static str,
    &'static str,
    fn(&SchemeCosts) -> Option<(f64, Option<f64>)>,
);

fn time(timing: Timing) -> (f64, Option<f64>) {
    (timing.micros, timing.margin)
}

const TIMES: [Column; 7] = [
    ("sign", "Signing", |row| Some(time(row.sign))),
    ("verify", "Verifying one signature", |row| {
        Some(time(row.verify))
    }),
    (
        "form, each",
        "Forming a certificate by verifying each vote",
        |row| row.form(Verify::Each).map(time),
    ),
    (
        "form, optimistic",
        "Forming a certificate optimistically",
        |row| row.form(Verify::Optimistic).map(time),
    ),
    ("verify certificate", "Verifying a certificate", |row| {
        Some(time(row.verify_certificate))
    }),
    ("sum keys", "Aggregating the signers' keys", |row| {
        row.aggregate_keys.map(time)
    }),
    (
        "verify aggregate",
        "Verifying an aggregate of certificates",
        |row| Some(time(row.verify_aggregate)),
    ),
];
const SIZES: [Column; 3] = [
    ("signature", "The size of a signature", |row| {
        Some((row.signature_bytes as f64, None))
    }),
    ("certificate", "The size of a certificate", |row| {
        Some((row.certificate_bytes as f64, None))
    }),
    (
        "aggregate",
        "The size of an aggregate of certificates",
        |row| Some((row.aggregate_bytes as f64, None)),
    ),
];

fn columns() -> impl Iterator<Item = (Column, &'static str)> {
    TIMES
        .map(|column| (column, "µs"))
        .into_iter()
        .chain(SIZES.map(|column| (column, "B")))
}

fn summary(costs: &Costs) -> Table {
    let figures = columns().map(|((name, ..), unit)| format!("{name} ({unit})"));
    let row = |row: &SchemeCosts| {
        let figures = columns().map(|((.., of), _)| match of(row) {
            Some((mean, Some(margin))) => format!("{} ± {}", number(mean), like(margin, mean)),
            Some((mean, None)) => like(mean, 1e3),
            None => "–".into(),
        });
        [row.validators.to_string(), row.signatures.to_string()]
            .into_iter()
            .chain(figures)
            .collect()
    };
    let head = ["validators".into(), "scheme".into()]
        .into_iter()
        .chain(figures)
        .collect();
    Table {
        head,
        rows: costs.schemes.iter().map(row).collect(),
        first_figure: 2,
        notes: Vec::new(),
    }
}

fn method(costs: &Costs) -> String {
    format!(
        "CPU time on one thread of {}, ± half the 95% interval. The smallest quorum signs. Forming includes the checks.\n\
         An aggregate holds {AGGREGATED} certificates on different messages.",
        costs.environment.machine()
    )
}

pub fn text(costs: &Costs) -> String {
    format!("{}\n{}", summary(costs).text(), method(costs))
}

pub fn html(costs: &Costs) -> String {
    let sizes = Vec::from_iter(BTreeSet::from_iter(
        costs.schemes.iter().map(|row| row.validators),
    ));
    let figure = |((_, caption, of), unit): (Column, &str)| {
        let line = |(colour, variant): (usize, Signatures)| {
            let rows = costs.schemes.iter().filter(|row| row.signatures == variant);
            let points = rows.filter_map(|row| {
                let x = sizes.binary_search(&row.validators).ok()? as f64;
                let (mean, margin) = of(row)?;
                let y = mean.max(1.0).log10();
                let mark = Some(Mark {
                    lower_bound: false,
                    shared_cores: false,
                });
                Some(Point {
                    x,
                    y,
                    x_margin: 0.0,
                    y_margin: (1.0 + margin.unwrap_or(0.0) / mean.max(1.0)).log10(),
                    mark,
                })
            });
            Line {
                name: variant.to_string(),
                colour,
                joined: true,
                points: points.collect(),
                emulators: Default::default(),
            }
        };
        let lines = Signatures::variants()
            .into_iter()
            .enumerate()
            .map(line)
            .filter(|line| !line.points.is_empty());
        let plot = Plot {
            x_title: "validators".into(),
            y_title: format!("{unit}, logarithmic"),
            categories: sizes.iter().map(usize::to_string).collect(),
            lines: lines.collect(),
            is_logarithmic: true,
            ..Plot::default()
        };
        (caption.to_owned(), plot)
    };
    page(
        "Signatures and certificates",
        html! { p.note { (method(costs)) } (plots(columns().map(figure))) (html_table(&summary(costs))) },
    )
}
