//! How the figures move with each condition, and latency against throughput.

use std::collections::BTreeMap;

use quorumbench_results::{
    Run,
    figures::{Figure, MEDIAN, P99, THROUGHPUT, Table, in_table},
};

use super::{answer::ranked_figures, lines, plot, point, with_conditions};
use crate::{
    Study,
    axes::CASE,
    plot::{Axis, Line, Lines, Panel, Plot, Point, Shape, Stroke, View},
    ranking::Ranking,
    study::Cell,
};

/// The sets of conditions that get sweeps, over all axes. It bounds the size of a report.
const MAX_SWEEPS: usize = 300;

pub(super) fn panels(study: &Study, rankings: &[Ranking]) -> [Panel; 2] {
    let mut figures = ranked_figures(rankings);
    for figure in [
        &[MEDIAN, P99, THROUGHPUT],
        &in_table(Table::Certificates)[..],
    ]
    .concat()
    {
        if figures.iter().all(|known| known.name != figure.name) {
            figures.push(figure);
        }
    }
    let axes = study.swept_axes();
    let most = MAX_SWEEPS / axes.len().max(1);
    let mut views = Vec::new();
    for axis in axes {
        let sweeps = study.sweeps(axis);
        for figure in &figures {
            for (conditions, cells) in sweeps.iter().take(most) {
                let mut plot = sweep(study, axis, *figure, conditions, cells);
                if sweeps.len() > most {
                    let all = sweeps.len();
                    let note = format!("the first {most} of {all} sets of conditions are plotted");
                    plot.notes.push(note);
                }
                let axis = study.conditions[axis].clone();
                views.push(View {
                    choices: vec![figure.name.into(), axis, conditions.clone()],
                    plots: vec![plot],
                });
            }
        }
    }
    [
        Panel::new("sweeps", &["Figure", "Against", "With"], views),
        Panel::new("load", &["With"], load_curves(study)),
    ]
}

/// The one sweep that holds every setting, if there is one and its axis is a quantity.
pub(super) fn overview(study: &Study, rankings: &[Ranking]) -> Option<Plot> {
    let [axis] = study.swept_axes()[..] else {
        return None;
    };
    let [figure] = ranked_figures(rankings)[..] else {
        return None;
    };
    let cells = study.all_ordered();
    let is_quantity = |cell: &&Cell| cell.conditions[axis].starts_with(|c: char| c.is_numeric());
    let is_whole = study.groups(Some(axis)).len() == 1;
    (is_whole && cells.len() > 2 && cells.iter().all(is_quantity))
        .then(|| sweep(study, axis, figure, "", &cells))
}

fn sweep(study: &Study, axis: usize, figure: Figure, conditions: &str, cells: &[&Cell]) -> Plot {
    let name = study.conditions[axis].clone();
    let mut values: Vec<String> = Vec::new();
    for cell in cells {
        if !values.contains(&cell.conditions[axis]) {
            values.push(cell.conditions[axis].clone());
        }
    }
    let numbers: Option<Vec<_>> = values.iter().map(|it| it.parse::<u64>().ok()).collect();
    let numbers = numbers.filter(|_| name != CASE);
    let x = |cell: &Cell| {
        let index = values.iter().position(|it| *it == cell.conditions[axis])?;
        Some(numbers.as_ref().map_or(index as f64, |it| it[index] as f64))
    };
    let mut lines = lines(study, cells, Stroke::Joined, |cell| {
        Vec::from_iter(x(cell).and_then(|x| point(cell, figure, x)))
    });
    for line in &mut lines {
        line.points.sort_by(|a, b| a.x.total_cmp(&b.x));
    }
    if lines.iter().all(|line| line.points.len() < 2) {
        lines.clear();
    }
    let title = with_conditions(&format!("{} against {name}", figure.name), conditions);
    let x = match numbers {
        Some(numbers) => Axis::fitting(name, numbers.iter().map(|it| *it as f64)),
        None => {
            let or_unset = |value: String| {
                if value.is_empty() {
                    "unset".into()
                } else {
                    value
                }
            };
            Axis::named(name, values.into_iter().map(or_unset).collect())
        }
    };
    plot(title, cells, against(x, figure.axis(), lines))
}

/// `lines` over `x`, with a `y` axis that fits them.
pub(super) fn against(x: Axis, y_title: String, lines: Vec<Line>) -> Shape {
    let values = lines.iter().flat_map(|line| &line.points).map(|it| it.y);
    Shape::Lines(Lines {
        x,
        y: Axis::fitting(y_title, values),
        lines,
        ..Lines::default()
    })
}

/// A curve for each contender where the load varies, also within a search.
fn load_curves(study: &Study) -> Vec<View> {
    let is_rate =
        |axis: &usize| ["rate", "outstanding"].contains(&study.conditions[*axis].as_str());
    let rate = study.swept_axes().into_iter().find(is_rate);
    let view = |(conditions, mut cells): (String, Vec<&Cell>)| {
        cells.sort_by_key(|cell| cell.runs[0].measurement.offered_tps);
        let lines = lines(study, &cells, Stroke::Joined, load_points);
        if lines.iter().all(|line| line.points.len() < 2) {
            return None;
        }
        let title = with_conditions("Median latency against throughput", &conditions);
        let shape = against(Axis::linear(THROUGHPUT.axis()), MEDIAN.axis(), lines);
        Some(View {
            plots: vec![plot(title, &cells, shape)],
            choices: vec![conditions],
        })
    };
    study.groups(rate).into_iter().filter_map(view).collect()
}

/// One point for each rate that the cell was run at.
fn load_points(cell: &Cell) -> Vec<Point> {
    let mut by_rate: BTreeMap<u64, Vec<Run>> = BTreeMap::new();
    for run in &cell.runs {
        let trials = match run.trials.as_slice() {
            [] => std::slice::from_ref(&run.measurement),
            trials => trials,
        };
        for measurement in trials {
            by_rate
                .entry(measurement.offered_tps)
                .or_default()
                .push(Run {
                    id: run.id.clone(),
                    started_at: run.started_at.clone(),
                    finished_at: None,
                    dashboard: None,
                    parameters: run.parameters.clone(),
                    repeat: run.repeat,
                    measurement: measurement.clone(),
                    trials: Vec::new(),
                    limit: None,
                });
        }
    }
    let at_rate = |runs: &Vec<Run>| {
        let cell = cell.with_runs(runs.iter().collect());
        let throughput = cell.estimate(THROUGHPUT)?;
        Some(Point {
            x_margin: throughput.margin().unwrap_or(0.0),
            ..point(&cell, MEDIAN, throughput.mean)?
        })
    };
    by_rate.values().filter_map(at_rate).collect()
}
