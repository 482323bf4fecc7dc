//! Chooses what to plot.

use std::collections::{BTreeMap, BTreeSet};

use quorumbench_results::{
    FaultReport, Run, Series,
    figures::{Figure, MEDIAN, THROUGHPUT},
};
use quorumbench_spec::spelling;

use crate::{
    Study,
    format::{emulator_note, number},
    plot::{Line, Mark, Plot, Point, stacked_bars},
    study::{Cell, emulators},
};

/// Keeps the report of a large matrix small enough to open.
pub(super) const MAX_GROUPS: usize = 12;
pub(super) const MAX_BARS: usize = 60;

/// A plot with its caption.
pub(super) type CaptionedPlot = (String, Plot);

fn caption(subject: String, conditions: &str) -> String {
    if conditions.is_empty() {
        subject
    } else {
        format!("{subject}, with {conditions}")
    }
}

fn point(cell: &Cell, figure: Figure, x: f64) -> Option<Point> {
    let estimate = cell.estimate(figure)?;
    let lower_bound = cell.is_lower_bound(figure);
    let y_margin = estimate.margin().filter(|_| !lower_bound).unwrap_or(0.0);
    let mark = Some(Mark {
        lower_bound,
        shared_cores: cell.host_saturated(),
    });
    Some(Point {
        x,
        y: estimate.mean,
        x_margin: 0.0,
        y_margin,
        mark,
    })
}

fn lines(
    study: &Study,
    cells: &[&Cell],
    joined: bool,
    points: impl Fn(&Cell) -> Vec<Point>,
) -> Vec<Line> {
    let line = |(colour, name): (usize, &String)| {
        let own = || cells.iter().filter(|cell| cell.contender == colour);
        let origin = match own().find(|cell| cell.is_simulated()) {
            Some(_) if own().any(|cell| !cell.is_simulated()) => " (partly simulated)",
            simulated => simulated.map_or("", |cell| cell.origin()),
        };
        let points = own().flat_map(|cell| points(cell)).collect();
        Line {
            name: format!("{name}{origin}"),
            colour,
            joined,
            points,
            emulators: emulators(own().copied()),
        }
    };
    study
        .contenders
        .iter()
        .enumerate()
        .map(line)
        .filter(|line| !line.points.is_empty())
        .collect()
}

/// A curve for each contender where the rate varies, also within a search.
pub(super) fn latency_against_throughput(study: &Study) -> Vec<CaptionedPlot> {
    let rate = study.conditions.iter().position(|name| name == "rate");
    let has_curves = rate.is_some() || study.cells.iter().any(|cell| cell.runs[0].is_search());
    let groups = if has_curves {
        study.groups(rate)
    } else {
        vec![(String::new(), study.all_ordered())]
    };
    let plot_of = |(conditions, mut cells): (String, Vec<&Cell>)| {
        cells.sort_by_key(|cell| cell.runs[0].measurement.offered_tps);
        let lines = lines(study, &cells, has_curves, load_points);
        let plot = Plot {
            x_title: THROUGHPUT.axis(),
            y_title: MEDIAN.axis(),
            lines,
            ..Plot::default()
        };
        (
            caption("Median latency against throughput".into(), &conditions),
            plot,
        )
    };
    groups.into_iter().take(MAX_GROUPS).map(plot_of).collect()
}

/// One point for each rate that the cell was run at.
fn load_points(cell: &Cell) -> Vec<Point> {
    let mut by_rate: BTreeMap<u64, Vec<Run>> = BTreeMap::new();
    for run in &cell.runs {
        for measurement in if run.trials.is_empty() {
            std::slice::from_ref(&run.measurement)
        } else {
            &run.trials
        } {
            let trial = Run {
                measurement: measurement.clone(),
                trials: Vec::new(),
                ..(*run).clone()
            };
            by_rate
                .entry(measurement.offered_tps)
                .or_default()
                .push(trial);
        }
    }
    let at_rate = |runs: &Vec<Run>| {
        let cell = Cell {
            runs: runs.iter().collect(),
            conditions: Vec::new(),
            ..*cell
        };
        let throughput = cell.estimate(THROUGHPUT)?;
        Some(Point {
            x_margin: throughput.margin().unwrap_or(0.0),
            ..point(&cell, MEDIAN, throughput.mean)?
        })
    };
    by_rate.values().filter_map(at_rate).collect()
}

/// Each figure against each condition that varies, or across the contenders when none does.
pub(super) fn against_conditions(study: &Study, figures: &[Figure]) -> Vec<CaptionedPlot> {
    let mut plots = Vec::new();
    let axes = (0..study.conditions.len())
        .map(Some)
        .chain(study.conditions.is_empty().then_some(None));
    for axis in axes {
        let value = |cell: &Cell| {
            axis.map_or(&study.contenders[cell.contender], |axis| {
                &cell.conditions[axis]
            })
            .clone()
        };
        let x_title = axis.map_or("contender", |axis| &study.conditions[axis]);
        for (conditions, cells) in study.groups(axis).into_iter().take(MAX_GROUPS) {
            let mut categories: Vec<String> = Vec::new();
            if cells.iter().any(|cell| value(cell).parse::<u64>().is_err()) {
                let mut seen = BTreeSet::new();
                categories.extend(
                    cells
                        .iter()
                        .map(|cell| value(cell))
                        .filter(|name| seen.insert(name.clone())),
                );
            }
            let x = |cell: &Cell| {
                let category = categories.iter().position(|name| *name == value(cell));
                category.map_or_else(|| value(cell).parse().unwrap_or(0.0), |index| index as f64)
            };
            let mut cells = cells.clone();
            cells.sort_by(|a, b| x(a).total_cmp(&x(b)));
            for figure in figures {
                let lines = lines(study, &cells, true, |cell| {
                    point(cell, *figure, x(cell)).into_iter().collect()
                });
                let x_title = x_title.to_owned();
                let categories = categories.clone();
                let subject = caption(format!("{} against {x_title}", figure.name), &conditions);
                plots.push((
                    subject,
                    Plot {
                        x_title,
                        y_title: figure.axis(),
                        categories,
                        lines,
                        ..Plot::default()
                    },
                ));
            }
        }
    }
    plots
}

/// Of the first repeat. Retransmission timeouts show as plateaus.
pub(super) fn distributions(study: &Study) -> Vec<CaptionedPlot> {
    let plot_of = |(conditions, cells): (String, Vec<&Cell>)| {
        let lines = lines(study, &cells, true, |cell| {
            let point = |(quantile, ms): &(f64, f64)| Point {
                x: -(1.0 - quantile).log10(),
                y: ms.max(1.0).log10(),
                ..Point::default()
            };
            cell.series()
                .into_iter()
                .flat_map(|series| &series.distribution)
                .map(point)
                .collect()
        });
        let x_title = "percentile".into();
        let y_title = "latency (ms), logarithmic".into();
        let plot = Plot {
            x_title,
            y_title,
            lines,
            counts_nines: true,
            is_logarithmic: true,
            ..Plot::default()
        };
        (
            caption(
                "The distribution of latency in the first repeat".into(),
                &conditions,
            ),
            plot,
        )
    };
    study
        .groups(None)
        .into_iter()
        .take(MAX_GROUPS)
        .map(plot_of)
        .collect()
}

/// The first repeat of each cell of a group.
pub(super) fn time_series(study: &Study, cells: &[&Cell]) -> Vec<CaptionedPlot> {
    type Samples = fn(&Series) -> Vec<(f64, Option<f64>)>;
    const MIB: f64 = (1 << 20) as f64;
    let kinds: [(&str, &str, Samples); 4] = [
        ("Commits", "throughput (tx/s)", |series| {
            series
                .load
                .iter()
                .map(|it| (it.seconds, Some(it.committed_tps)))
                .collect()
        }),
        ("Latency by due time", "mean latency (ms)", |series| {
            series
                .load
                .iter()
                .map(|it| (it.seconds, it.mean_latency_ms))
                .collect()
        }),
        (
            "The largest validator's memory",
            "resident memory (MiB)",
            |series| {
                series
                    .validators
                    .iter()
                    .map(|it| (it.seconds, it.rss_bytes.map(|bytes| bytes as f64 / MIB)))
                    .collect()
            },
        ),
        (
            "The longest send and store queues",
            "queued (MiB)",
            |series| {
                let queued = |queues: &BTreeMap<String, u64>| {
                    queues
                        .values()
                        .map(|bytes| *bytes as f64 / MIB)
                        .reduce(|a, b| a + b)
                };
                series
                    .validators
                    .iter()
                    .map(|it| (it.seconds, queued(&it.queued_bytes)))
                    .collect()
            },
        ),
    ];
    let spec = cells[0].spec();
    let window = spec.warmup.0.as_secs_f64()
        ..spec.warmup.0.as_secs_f64() + cells[0].runs[0].window_seconds();
    // The cells share their faults, and carry them out at nearly the same times.
    let first = cells[0]
        .runs
        .iter()
        .find(|run| cells[0].source.series.contains_key(&run.id));
    let span = |fault: &FaultReport| {
        (
            spelling(&fault.kind),
            fault.start_seconds..fault.end_seconds.unwrap_or(f64::MAX),
        )
    };
    let faults: Vec<_> = first
        .iter()
        .flat_map(|run| &run.measurement.faults)
        .map(span)
        .collect();
    let plot_of = |(subject, y_title, samples): (&str, &str, Samples)| {
        let lines = lines(study, cells, true, |cell| {
            let samples = cell.series().map(samples);
            let point = |(x, y): (f64, Option<f64>)| {
                Some(Point {
                    x,
                    y: y?,
                    ..Point::default()
                })
            };
            samples.into_iter().flatten().filter_map(point).collect()
        });
        let x_title = "seconds of load (the window is shaded)".into();
        let shaded = Some(window.clone());
        (
            subject.to_owned(),
            Plot {
                x_title,
                y_title: y_title.into(),
                lines,
                shaded,
                faults: faults.clone(),
                ..Plot::default()
            },
        )
    };
    kinds.map(plot_of).into()
}

/// The mean of each part for one validator and one second, times `scale`.
pub(super) fn breakdown(
    study: &Study,
    scale: f64,
    unit: &str,
    of: fn(&Run) -> Vec<(&str, f64)>,
) -> Option<String> {
    let cells = study.all_ordered();
    let runs = cells.iter().flat_map(|cell| cell.measured());
    let parts: Vec<&str> = BTreeSet::from_iter(runs.flat_map(of).map(|(part, _)| part))
        .into_iter()
        .collect();
    let row = |cell: &&Cell| {
        let seconds =
            cell.spec().validators as f64 * cell.measured().map(Run::window_seconds).sum::<f64>();
        let sum = |part: &&str| {
            cell.measured()
                .flat_map(of)
                .filter(|(name, _)| name == part)
                .map(|(_, it)| it)
                .sum::<f64>()
        };
        let name = study.label(cell) + if cell.host_saturated() { "*" } else { "" };
        (seconds > 0.0).then(|| {
            (
                name,
                parts
                    .iter()
                    .map(|part| scale * sum(part) / seconds)
                    .collect(),
            )
        })
    };
    let rows: Vec<_> = cells.iter().filter_map(row).take(MAX_BARS).collect();
    let note = emulator_note(&emulators(&study.cells));
    (!parts.is_empty()).then(|| {
        stacked_bars(&parts, &rows, note.as_deref(), |total| {
            format!("{} {unit}", number(total))
        })
    })
}
