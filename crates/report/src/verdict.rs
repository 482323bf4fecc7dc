//! Says in a sentence which contender did best, and how sure that is.

use quorumbench_experiment::{
    results::Status,
    spec::spelling,
    stats::{EQUIVALENCE_MARGIN, Estimate, Verdict, compare},
};

use crate::{
    Study,
    format::{list, number, printable},
    metric::{MEDIAN, Metric, THROUGHPUT},
    study::Cell,
};

/// The verdict under the last conditions, which are usually the hardest; or the word that a run was unsafe.
pub fn headline(study: &Study) -> String {
    let unsafe_cell = study.cells.iter().find(|cell| cell.status() == Status::Unsafe);
    let warning =
        unsafe_cell.map(|cell| format!("A run of {} was unsafe: trust none of its figures.", study.label(cell)));
    printable(&warning.or_else(|| verdicts(study).pop()).unwrap_or("No run has finished.".into()))
}

/// One sentence for each set of conditions.
pub(crate) fn verdicts(study: &Study) -> Vec<String> {
    let sentence = |(conditions, cells): (String, Vec<&Cell>)| {
        let opening = if conditions.is_empty() { String::new() } else { format!("With {conditions}, ") };
        let shared = cells.iter().any(|cell| cell.host_saturated());
        let shared = if shared { " (on saturated, shared cores)" } else { "" };
        format!("{opening}{}{shared}{}.", findings(study, &cells), cells[0].origin())
    };
    study.groups(None).into_iter().map(sentence).collect()
}

fn findings(study: &Study, cells: &[&Cell]) -> String {
    let name = |cell: &Cell| &study.contenders[cell.contender];
    let searched = cells.iter().all(|cell| cell.runs[0].is_search());
    let (metric, sign) = if searched { (THROUGHPUT, -1.0) } else { (MEDIAN, 1.0) };
    let figure = |cell: &Cell| cell.estimate(metric).filter(|_| cell.status() == Status::Ok);
    let mut ranked: Vec<_> = cells.iter().filter_map(|cell| Some((*cell, figure(cell)?))).collect();
    ranked.sort_by(|(_, a), (_, b)| (sign * a.mean).total_cmp(&(sign * b.mean)));

    let mut others: Vec<String> = Vec::new();
    for (cell, estimate) in ranked.iter().skip(1) {
        others.push(format!("{} {}", name(cell), standing(&ranked[0].1, estimate, metric)));
    }
    for cell in cells.iter().filter(|cell| figure(cell).is_none()) {
        others.push(format!("{} ended {}{}", name(cell), spelling(&cell.status()), explanation(cell)));
    }
    let Some((best, _)) = ranked.first() else { return list(&others) };
    let mean = |metric| best.estimate(metric).map_or(String::new(), |estimate| number(estimate.mean));
    let verb = if searched { "sustains" } else { "commits" };
    let lead = format!("{} {verb} {} tx/s at a median of {} ms", name(best), mean(THROUGHPUT), mean(MEDIAN));
    if others.is_empty() { lead } else { format!("{lead}; {}", list(&others)) }
}

/// What follows the status of a cell that has no rank.
fn explanation(cell: &Cell) -> String {
    let carried = cell.estimate(THROUGHPUT).filter(|_| cell.status() == Status::Saturated);
    let mut spoiled = cell.runs.iter().filter(|_| !cell.status().is_measured());
    let reason =
        spoiled.find(|run| run.measurement.status == cell.status()).and_then(|it| it.measurement.reason.as_ref());
    match (carried, reason) {
        (Some(estimate), _) => format!(" at {} tx/s", number(estimate.mean)),
        (None, Some(reason)) => format!(" ({:.300})", reason.trim_end_matches('.')),
        (None, None) => String::new(),
    }
}

fn standing(best: &Estimate, other: &Estimate, metric: Metric) -> String {
    let (value, ratio) = (format!("{} {}", number(other.mean), metric.unit), other.mean / best.mean);
    match compare(best, other) {
        Verdict::Equivalent => format!("is equivalent within {}% ({value})", 100.0 * EQUIVALENCE_MARGIN),
        Verdict::Inconclusive { repeats: 100 } => format!("is inconclusive ({value}; it needs 100 repeats or more)"),
        Verdict::Inconclusive { repeats } => format!("is inconclusive ({value}; it needs about {repeats} repeats)"),
        _ if ratio >= 2.0 => format!("is worse ({value}, {ratio:.1}×)"),
        _ => format!("is worse ({value}, {:+.0}%)", 100.0 * (ratio - 1.0)),
    }
}
