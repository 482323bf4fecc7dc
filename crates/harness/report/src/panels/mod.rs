//! Chooses what to plot. There is a file for each of the reader's questions.

mod answer;
mod causes;
pub(crate) mod run;
mod sweeps;
mod time;

use quorumbench_results::figures::Figure;

use crate::{
    Study,
    format::emulator_note,
    plot::{Line, Panel, Plot, Point, Row, Shape, Stroke},
    ranking::Ranking,
    study::{Cell, emulators},
};

/// Every panel of the report, but those of single runs.
pub(crate) fn all(study: &Study, rankings: &[Ranking]) -> Vec<Panel> {
    let mut panels = answer::panels(study, rankings);
    panels.extend(causes::panels(study));
    panels.extend(time::panels(study));
    panels.extend(sweeps::panels(study, rankings));
    panels
}

/// A plot of `cells`, with the notes that say where their figures come from.
fn plot(title: String, cells: &[&Cell], shape: Shape) -> Plot {
    let mut notes = Vec::new();
    let (has_intervals, marks): (bool, String) = match &shape {
        Shape::Bars(bars) => (
            bars.rows.iter().any(|row| row.margin > 0.0),
            bars.rows.iter().map(|row| row.text.as_str()).collect(),
        ),
        Shape::Lines(lines) => (
            lines.points().any(|it| it.y_margin + it.x_margin > 0.0),
            lines.points().map(|point| point.mark).collect(),
        ),
    };
    if has_intervals {
        notes.push("whiskers: 95% interval of the mean".into());
    }
    if marks.contains('≥') {
        notes.push("≥ lower bound".into());
    }
    if marks.contains('*') {
        notes.push("* host saturated".into());
    }
    match cells.iter().filter(|cell| cell.is_simulated()).count() {
        0 => {}
        all if all == cells.len() => notes.push("predicted (simulated)".into()),
        _ => notes.push("partly predicted (simulated)".into()),
    }
    notes.extend(emulator_note(&emulators(cells.iter().copied())));
    let mut letters = title.chars();
    let capital = letters.next().map(|first| first.to_ascii_uppercase());
    Plot {
        title: capital.into_iter().chain(letters).collect(),
        notes,
        shape,
    }
}

fn with_conditions(subject: &str, conditions: &str) -> String {
    if conditions.is_empty() {
        subject.into()
    } else {
        format!("{subject}, with {conditions}")
    }
}

/// The marks that the tables give the same figure.
fn mark(is_lower_bound: bool, cell: &Cell) -> &'static str {
    match (is_lower_bound, cell.host_saturated()) {
        (false, false) => "",
        (true, false) => "≥",
        (false, true) => "*",
        (true, true) => "≥*",
    }
}

fn point(cell: &Cell, figure: Figure, x: f64) -> Option<Point> {
    let estimate = cell.estimate(figure)?;
    let is_lower_bound = cell.is_lower_bound(figure);
    Some(Point {
        y_margin: estimate.margin().filter(|_| !is_lower_bound).unwrap_or(0.0),
        mark: mark(is_lower_bound, cell),
        setting: Some(cell.index),
        ..Point::at(x, estimate.mean)
    })
}

/// A line for each contender, through the `points` of its cells.
fn lines(
    study: &Study,
    cells: &[&Cell],
    stroke: Stroke,
    points: impl Fn(&Cell) -> Vec<Point>,
) -> Vec<Line> {
    let line = |(style, name): (usize, &String)| {
        let own: Vec<_> = cells.iter().filter(|it| it.contender == style).collect();
        Line {
            name: name.clone(),
            style,
            stroke,
            setting: own.first().filter(|_| own.len() == 1).map(|it| it.index),
            points: own.iter().flat_map(|cell| points(cell)).collect(),
        }
    };
    let all = study.contenders.iter().enumerate().map(line);
    all.filter(|line| !line.points.is_empty()).collect()
}

/// The bar of `cell`, still without a length. Rivals stand under their conditions.
fn row(study: &Study, cell: &Cell) -> Row {
    let contender = study.contenders[cell.contender].clone();
    let mut conditions = study.describe(cell, None);
    if study.cells.iter().any(|other| !other.is_simulated()) {
        conditions = (conditions + cell.origin()).trim().into();
    }
    let (heading, label) = if conditions.is_empty() || study.contenders.len() > 1 {
        (conditions, contender)
    } else {
        (String::new(), conditions)
    };
    Row {
        heading,
        label,
        setting: Some(cell.index),
        style: cell.contender,
        ..Row::default()
    }
}
