//! The summary table, one row for each setting.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_results::figures::{self, Figure, MEDIAN, P99, THROUGHPUT, UNREACHABLE};
use quorumbench_spec::spelling;

use crate::{
    Study, engines,
    format::{emulator_note, number, printable, with_decimals_of},
    model_error,
    ranking::Ranking,
    study::{Cell, emulators},
};

/// `make validate-sim` writes the second part.
pub(crate) const SIMULATED: &str = concat!(
    "Simulated figures are predictions. Their intervals cover the leaders' order and the calibration's spread, and not the \
     model's error. ",
    include_str!("validated.txt")
);
/// Keeps the notes under a large table short.
const MAX_REMARKS: usize = 8;

#[derive(Default)]
pub(crate) struct Table {
    pub head: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The columns from here on hold numbers.
    pub first_figure: usize,
    pub notes: Vec<String>,
    /// The run that each row opens in the report, or none.
    pub runs: Vec<RunIndex>,
}

#[derive(Clone, Copy)]
pub(crate) struct RunIndex {
    /// Its cell's index.
    pub setting: usize,
    /// Its place among that cell's runs.
    pub position: usize,
}

/// One row for each setting, with a column for each of `columns`.
pub(crate) fn summary(study: &Study, columns: &[Figure]) -> Table {
    let has_unreachable = |cell: &Cell| {
        cell.estimate(UNREACHABLE)
            .is_some_and(|share| share.mean > 0.0)
    };
    let mut columns = columns.to_vec();
    // What explains the throughput stands only beside it.
    let is_main = columns.iter().any(|it| it.column == THROUGHPUT.column);
    if is_main && study.cells.iter().any(has_unreachable) {
        columns.push(UNREACHABLE);
    }
    let emulators = emulators(&study.cells);
    let adds_emulator =
        emulators.len() > 1 && !study.conditions.iter().any(|name| name == "emulator");
    let mut head = study.conditions.clone();
    if adds_emulator {
        head.push("emulator".into());
    }
    head.extend(["contender".into(), "status".into()]);
    let status_column = head.len() - 1;
    let has_bottlenecks = is_main && study.cells.iter().any(|it| !it.bottlenecks().is_empty());
    if has_bottlenecks {
        head.push("bottleneck".into());
    }
    let first_figure = head.len();
    head.extend(
        columns
            .iter()
            .map(|figure| format!("{} ({})", figure.short, figure.unit)),
    );
    let row = |cell: &Cell| {
        let or_dash = |text: String| if text.is_empty() { "–".into() } else { text };
        let mut row: Vec<_> = cell.conditions.iter().cloned().map(or_dash).collect();
        if adds_emulator {
            row.push(cell.emulator().unwrap_or_default());
        }
        row.extend([study.contenders[cell.contender].clone(), statuses(cell)]);
        if has_bottlenecks {
            row.push(or_dash(cell.bottleneck_names()));
        }
        row.extend(columns.iter().map(|figure| cell_text(cell, *figure)));
        row
    };
    let cells = study.all_ordered();
    let rows: Vec<_> = cells.iter().copied().map(row).collect();
    let legend = [
        (
            '±',
            "± half the 95% confidence interval of the mean over the repeats",
        ),
        ('≥', "≥ a lower bound: the committee did not keep up"),
        (
            '*',
            "* the validators competed for the host's cores, so this measures the host as well, and decides no verdict",
        ),
    ];
    let used = |mark: char| {
        rows.iter()
            .any(|row| row[status_column..].concat().contains(mark))
    };
    let mut notes = Vec::new();
    for (mark, note) in legend {
        if used(mark) {
            notes.push(note.to_owned());
        }
    }
    notes.extend(emulator_note(&emulators));
    let first_run = |cell: &&Cell| RunIndex {
        setting: cell.index,
        position: 0,
    };
    Table {
        head,
        rows,
        first_figure,
        notes,
        runs: cells.iter().map(first_run).collect(),
    }
}

/// `columns`, and after them whatever else a verdict ranks.
pub(crate) fn with_ranked(study: &Study, mut columns: Vec<Figure>) -> Vec<Figure> {
    for Ranking { figure, .. } in Ranking::all(study) {
        if columns.iter().all(|it| it.column != figure.column) {
            columns.push(figure);
        }
    }
    columns
}

/// The figures that set the time during faults and bursts against the time before and after.
pub(crate) fn phase_figures() -> Vec<Figure> {
    let columns = [
        "before.latencyMs.p50",
        "during.latencyMs.p50",
        "after.latencyMs.p50",
        "during.latencyMs.p99",
        "during.committedTps",
        "during.missingPercent",
        "backToNormalMs",
        "burstDrainMs",
    ];
    let find = |column| figures::ALL.iter().find(|it| it.column == column);
    columns.into_iter().filter_map(find).copied().collect()
}

/// The longer notes, which stand once for all tables.
pub(crate) fn explanations(study: &Study) -> Vec<String> {
    let mut notes = study.abbreviations.clone();
    if study.cells.iter().any(Cell::is_simulated) {
        notes.push(SIMULATED.trim_end().to_owned());
        notes.push(model_error::describe(&study.cells));
    }
    notes
}

/// What a reader must know beside the main table.
pub(crate) fn remarks(study: &Study) -> Vec<String> {
    let mut remarks = Vec::new();
    for cell in study.all_ordered() {
        let label = study.label(cell);
        let warnings =
            BTreeSet::from_iter(cell.runs.iter().flat_map(|run| &run.measurement.warnings));
        remarks.extend(
            warnings
                .into_iter()
                .map(|warning| format!("warning: {label}: {warning}")),
        );
        let miss = cell
            .runs
            .iter()
            .find_map(|run| run.missed_requirements().into_iter().next());
        if let Some(miss) = miss {
            remarks.push(format!("missed: {label}: {miss}"));
        }
    }
    if remarks.len() > MAX_REMARKS {
        let further = remarks.len() - MAX_REMARKS;
        remarks.truncate(MAX_REMARKS);
        remarks.push(format!("and {further} more such notes"));
    }
    remarks.extend(engines::caution(study));
    if study.repeated_simulations > 0 {
        let count = study.repeated_simulations;
        remarks.push(format!(
            "{count} simulations repeat the seed of another, and were left out; change `seed` for new data"
        ));
    }
    remarks
}

/// `ok`, or `2 ok, 1 saturated`.
fn statuses(cell: &Cell) -> String {
    let mut counts = BTreeMap::new();
    for run in &cell.runs {
        *counts.entry(run.measurement.status).or_insert(0) += 1;
    }
    let word = |(status, count)| {
        if counts.len() == 1 {
            spelling(status)
        } else {
            format!("{count} {}", spelling(status))
        }
    };
    let words = counts.iter().rev().map(word).collect::<Vec<_>>().join(", ");
    let mark = if cell.host_saturated() { "*" } else { "" };
    words + mark + cell.origin()
}

fn cell_text(cell: &Cell, figure: Figure) -> String {
    let Some(estimate) = cell.estimate(figure) else {
        return "–".into();
    };
    match estimate.margin().filter(|_| figure.has_interval) {
        _ if cell.is_lower_bound(figure) => format!("≥ {}", number(estimate.mean)),
        Some(margin) => format!(
            "{} ± {}",
            number(estimate.mean),
            with_decimals_of(margin, estimate.mean)
        ),
        None => number(estimate.mean),
    }
}

/// The summary table for a terminal, with its notes.
pub fn text(study: &Study) -> String {
    let mut shown = figures::in_table(figures::Table::Terminal);
    shown.retain(|figure| study.has_faults() || !figure.tables.contains(&figures::Table::Faults));
    // Intervals on the rest would make the rows too wide for a terminal.
    for figure in &mut shown {
        figure.has_interval &=
            [THROUGHPUT.column, MEDIAN.column, P99.column].contains(&figure.column);
    }
    let mut table = summary(study, &with_ranked(study, shown));
    table.notes.splice(..0, explanations(study));
    table.notes.extend(remarks(study));
    table.text()
}

impl Table {
    pub fn new(head: &[&str], first_figure: usize, rows: Vec<Vec<String>>) -> Self {
        Self {
            head: head.iter().map(|name| name.to_string()).collect(),
            rows,
            first_figure,
            ..Self::default()
        }
    }

    /// Leaves out each column that has a dash in every row.
    pub fn without_empty_columns(mut self) -> Self {
        for column in (0..self.head.len()).rev() {
            if self.rows.iter().all(|row| row[column] == "–") {
                self.head.remove(column);
                for row in &mut self.rows {
                    row.remove(column);
                }
                self.first_figure -= usize::from(column < self.first_figure);
            }
        }
        self
    }

    pub fn text(&self) -> String {
        let lines = || std::iter::once(&self.head).chain(&self.rows);
        let width = |column: usize| {
            lines()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.head.len()).map(width).collect();
        let line = |line: &Vec<String>| {
            let pad = |(column, (text, width)): (usize, (&String, &usize))| {
                if column < self.first_figure {
                    format!("{text:<width$}")
                } else {
                    format!("{text:>width$}")
                }
            };
            line.iter()
                .zip(&widths)
                .enumerate()
                .map(pad)
                .collect::<Vec<_>>()
                .join("  ")
        };
        printable(
            &lines()
                .map(line)
                .chain(self.notes.clone())
                .collect::<Vec<_>>()
                .join("\n"),
        )
    }
}
