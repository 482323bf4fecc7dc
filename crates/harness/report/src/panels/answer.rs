//! The plot on the first screen, which shows the figure that the verdict ranks.

use quorumbench_results::{RunStatus, figures::Figure};
use quorumbench_spec::spelling;

use super::{causes, lines, mark, plot, row, sweeps};
use crate::{
    Study,
    format::{number, with_decimals_of},
    plot::{Axis, Bars, Lines, Panel, Plot, Point, Row, Shape, Stroke},
    ranking::{Entry, Ranking, Standing},
};

/// With more settings, a bar for each no longer fits the first screen.
const MAX_BARS: usize = 16;

/// The panel `answer`, and `ranking` with a bar for each setting where `answer` has none.
pub(super) fn panels(study: &Study, rankings: &[Ranking]) -> Vec<Panel> {
    let has_rivals = rankings.iter().any(|ranking| ranking.entries.len() > 1);
    let overview = match (study.cells.len(), has_rivals) {
        (1, _) => Some(causes::stages(study)),
        (..=MAX_BARS, true) => None,
        (_, true) => Some(distances(study, rankings)),
        (_, false) => sweeps::overview(study, rankings),
    };
    let bars = bars(study, rankings);
    match overview.filter(|plot| !plot.is_empty()) {
        None => vec![Panel::of("answer", bars)],
        Some(plot) if study.cells.len() == 1 => vec![Panel::of("answer", vec![plot])],
        Some(plot) => vec![Panel::of("answer", vec![plot]), Panel::of("ranking", bars)],
    }
}

/// The figures that `rankings` rank, each once.
pub(super) fn ranked_figures<'a>(
    rankings: impl IntoIterator<Item = &'a Ranking<'a>>,
) -> Vec<Figure> {
    let mut figures: Vec<Figure> = Vec::new();
    for ranking in rankings {
        if figures.iter().all(|it| it.name != ranking.figure.name) {
            figures.push(ranking.figure);
        }
    }
    figures
}

/// One plot for each ranked figure, with the best contender of each set of conditions first.
fn bars(study: &Study, rankings: &[Ranking]) -> Vec<Plot> {
    let plot_of = |figure: Figure| {
        let mut cells = Vec::new();
        let mut rows = Vec::new();
        for ranking in rankings.iter().filter(|it| it.figure.name == figure.name) {
            for entry in &ranking.entries {
                cells.push(entry.cell);
                rows.push(bar(study, ranking, entry));
            }
        }
        let better = if figure.more_is_better {
            "more"
        } else {
            "less"
        };
        let bars = Bars {
            unit: figure.unit,
            parts: Vec::new(),
            rows,
        };
        let title = format!("{}; {better} is better", figure.name);
        plot(title, &cells, Shape::Bars(bars))
    };
    ranked_figures(rankings).into_iter().map(plot_of).collect()
}

fn bar(study: &Study, ranking: &Ranking, entry: &Entry) -> Row {
    let cell = entry.cell;
    let standing = standing(ranking, entry);
    let Some(value) = entry.value else {
        return Row {
            text: standing,
            ..row(study, cell)
        };
    };
    let is_lower_bound = cell.is_lower_bound(ranking.figure);
    let margin = entry_margin(ranking, entry).filter(|_| !is_lower_bound);
    let mut text = match margin {
        _ if is_lower_bound => format!("≥ {}", number(value)),
        Some(margin) => format!("{} ± {}", number(value), with_decimals_of(margin, value)),
        None => number(value),
    };
    text += mark(false, cell);
    if !standing.is_empty() {
        text += &format!(" · {standing}");
    }
    Row {
        values: vec![value],
        margin: margin.unwrap_or(0.0),
        text,
        ..row(study, cell)
    }
}

/// `None` also where the verdict left out some of the cell's runs, and so has another mean.
fn entry_margin(ranking: &Ranking, entry: &Entry) -> Option<f64> {
    let estimate = entry.cell.estimate(ranking.figure)?;
    estimate
        .margin()
        .filter(|_| entry.value == Some(estimate.mean))
}

/// The entry's figure divided by the leader's, if both have a rank.
fn ratio(ranking: &Ranking, entry: &Entry) -> Option<f64> {
    if matches!(entry.standing, Standing::MeasuredHost | Standing::Ended(_)) {
        return None;
    }
    Some(entry.value? / ranking.leader()?.value?).filter(|ratio| ratio.is_finite())
}

/// A few words, such as `+22%, worse`.
fn standing(ranking: &Ranking, entry: &Entry) -> String {
    let excess = match ratio(ranking, entry) {
        Some(ratio) if ratio >= 2.0 => format!("{ratio:.1}×, "),
        Some(ratio) => format!("{:+.0}%, ", 100.0 * (ratio - 1.0)),
        None => String::new(),
    };
    match entry.standing {
        Standing::Leads if ranking.entries.len() == 1 => String::new(),
        Standing::Leads => "leads".into(),
        Standing::Equivalent => excess + "equivalent",
        Standing::WithinModelError => excess + "within model error",
        Standing::Worse => excess + "worse",
        Standing::Inconclusive { .. } => excess + "inconclusive",
        Standing::MeasuredHost => "measured the host".into(),
        Standing::Ended(RunStatus::Ok) => "no figure".into(),
        Standing::Ended(status) => spelling(&status),
    }
}

/// A row for each contender, with a dot for its distance from the best in each set of conditions.
fn distances(study: &Study, rankings: &[Ranking]) -> Plot {
    let mut dots = vec![None; study.cells.len()];
    for (index, ranking) in rankings.iter().enumerate() {
        // Spreads a row's dots, so that equal ones do not hide each other.
        let offset = 0.6 * ((index as f64 + 0.5) / rankings.len() as f64 - 0.5);
        for entry in &ranking.entries {
            dots[entry.cell.index] = ratio(ranking, entry).map(|ratio| Point {
                setting: Some(entry.cell.index),
                ..Point::at(
                    100.0 * (ratio - 1.0).abs(),
                    entry.cell.contender as f64 + offset,
                )
            });
        }
    }
    let cells = study.all_ordered();
    let shape = Lines {
        x: Axis::linear("behind the best (%)"),
        y: Axis::named("", study.contenders.clone()),
        lines: lines(study, &cells, Stroke::Dots, |cell| {
            Vec::from_iter(dots[cell.index])
        }),
        ..Lines::default()
    };
    let figures = Vec::from_iter(ranked_figures(rankings).iter().map(|it| it.name)).join(" or ");
    let title = format!("How far each is behind the best {figures}; a dot for each setting");
    let mut plot = plot(title, &cells, Shape::Lines(shape));
    let unranked = dots.iter().filter(|dot| dot.is_none()).count();
    if unranked > 0 {
        let note = format!("{unranked} settings have no rank, and so no dot");
        plot.notes.insert(0, note);
    }
    plot
}
