//! The timings of `quorumbench crypto`, as a table and as plots.

use std::collections::BTreeSet;

use maud::html;
use quorumbench_machine::costs::{AGGREGATED, Costs, SchemeCosts, Timing};
use quorumbench_spec::{Signatures, Verify};

use crate::{
    format::{number, with_decimals_of},
    html::{page_with_plots, place, table as html_table},
    plot::{Axis, Line, Lines, Panel, Plot, Point, Shape, Stroke},
    table::Table,
};

/// A mean, with half of its 95% interval if that is known.
type Reading = (f64, Option<f64>);

/// A column of the table, which is also a plot.
#[derive(Clone, Copy)]
struct Column {
    head: &'static str,
    caption: &'static str,
    unit: &'static str,
    read: fn(&SchemeCosts) -> Option<Reading>,
}

fn time(timing: Timing) -> Reading {
    (timing.micros, timing.margin)
}

const COLUMNS: [Column; 10] = [
    Column {
        head: "sign",
        caption: "Signing",
        unit: "µs",
        read: |row| Some(time(row.sign)),
    },
    Column {
        head: "verify",
        caption: "Verifying one signature",
        unit: "µs",
        read: |row| Some(time(row.verify)),
    },
    Column {
        head: "form, each",
        caption: "Forming a certificate by verifying each vote",
        unit: "µs",
        read: |row| row.form(Verify::Each).map(time),
    },
    Column {
        head: "form, optimistic",
        caption: "Forming a certificate optimistically",
        unit: "µs",
        read: |row| row.form(Verify::Optimistic).map(time),
    },
    Column {
        head: "verify certificate",
        caption: "Verifying a certificate",
        unit: "µs",
        read: |row| Some(time(row.verify_certificate)),
    },
    Column {
        head: "sum keys",
        caption: "Aggregating the signers' keys",
        unit: "µs",
        read: |row| row.aggregate_keys.map(time),
    },
    Column {
        head: "verify aggregate",
        caption: "Verifying an aggregate of certificates",
        unit: "µs",
        read: |row| Some(time(row.verify_aggregate)),
    },
    Column {
        head: "signature",
        caption: "The size of a signature",
        unit: "B",
        read: |row| Some((row.signature_bytes as f64, None)),
    },
    Column {
        head: "certificate",
        caption: "The size of a certificate",
        unit: "B",
        read: |row| Some((row.certificate_bytes as f64, None)),
    },
    Column {
        head: "aggregate",
        caption: "The size of an aggregate of certificates",
        unit: "B",
        read: |row| Some((row.aggregate_bytes as f64, None)),
    },
];

fn summary(costs: &Costs) -> Table {
    let figures = COLUMNS.map(|column| format!("{} ({})", column.head, column.unit));
    let row = |row: &SchemeCosts| {
        let figures = COLUMNS.map(|column| match (column.read)(row) {
            Some((mean, Some(margin))) => {
                format!("{} ± {}", number(mean), with_decimals_of(margin, mean))
            }
            Some((mean, None)) => with_decimals_of(mean, 1e3),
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
        ..Table::default()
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
    let plot = |column: Column| {
        let line = |(style, variant): (usize, Signatures)| {
            let rows = costs.schemes.iter().filter(|row| row.signatures == variant);
            let points = rows.filter_map(|row| {
                let x = sizes.binary_search(&row.validators).ok()? as f64;
                let (mean, margin) = (column.read)(row)?;
                Some(Point {
                    y_margin: margin.unwrap_or(0.0),
                    ..Point::at(x, mean)
                })
            });
            Line {
                name: variant.to_string(),
                style,
                stroke: Stroke::Joined,
                setting: None,
                points: points.collect(),
            }
        };
        let variants = Signatures::variants().into_iter().enumerate();
        let lines: Vec<_> = variants
            .map(line)
            .filter(|it| !it.points.is_empty())
            .collect();
        let values = lines.iter().flat_map(|line| &line.points).map(|it| it.y);
        Plot {
            title: column.caption.into(),
            notes: Vec::new(),
            shape: Shape::Lines(Lines {
                x: Axis::named("validators", sizes.iter().map(usize::to_string).collect()),
                y: Axis::fitting(column.unit.into(), values),
                lines,
                ..Lines::default()
            }),
        }
    };
    let panels = [Panel::of("costs", COLUMNS.map(plot).into())];
    let content = html! {
        p.note { (method(costs)) }
        (place(&panels, "costs"))
        (html_table(&summary(costs)))
    };
    page_with_plots("Signatures and certificates", content, &panels)
}
