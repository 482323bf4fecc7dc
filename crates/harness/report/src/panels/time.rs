//! Runs over time, their phases, and the distribution of their latency.

use std::collections::BTreeSet;

use quorumbench_results::{Phase, PhaseName, Series, ValidatorSample};
use quorumbench_spec::spelling;
use quorumbench_stats::Estimate;

use super::{lines, mark, plot, sweeps::against, with_conditions};
use crate::{
    Study,
    plot::{Axis, Band, Lines, Panel, Plot, Point, Scale, Shape, Stroke, View, extent},
    study::Cell,
};

/// The samples that the curves of one kind share, over all settings. It bounds the size of a report.
const SAMPLES: usize = 30_000;
/// A screen shows no more in one curve, even when zoomed in a good way.
const MAX_SAMPLES_IN_A_CURVE: usize = 4_000;
const MAX_FAULT_BANDS: usize = 50;
const MIB: f64 = (1 << 20) as f64;

/// Something that is sampled throughout a run.
struct Signal {
    title: &'static str,
    axis: &'static str,
    of: fn(&Series) -> Vec<Point>,
}

const SIGNALS: [Signal; 4] = [
    Signal {
        title: "Latency by due time",
        axis: "mean latency (ms)",
        of: |series| {
            let samples = series.load.iter();
            let points = samples.filter_map(|it| Some(Point::at(it.seconds, it.mean_latency_ms?)));
            points.collect()
        },
    },
    Signal {
        title: "Commits",
        axis: "throughput (tx/s)",
        of: |series| {
            let samples = series.load.iter();
            samples
                .map(|it| Point::at(it.seconds, it.committed_tps))
                .collect()
        },
    },
    Signal {
        title: "The largest validator’s memory",
        axis: "resident memory (MiB)",
        of: |series| mebibytes(series, |sample| sample.rss_bytes),
    },
    Signal {
        title: "The longest send and store queues",
        axis: "queued (MiB)",
        of: |series| {
            mebibytes(series, |sample| {
                sample
                    .queued_bytes
                    .values()
                    .copied()
                    .reduce(u64::saturating_add)
            })
        },
    },
];

fn mebibytes(series: &Series, bytes: fn(&ValidatorSample) -> Option<u64>) -> Vec<Point> {
    let point = |it: &ValidatorSample| Some(Point::at(it.seconds, bytes(it)? as f64 / MIB));
    series.validators.iter().filter_map(point).collect()
}

pub(super) fn panels(study: &Study) -> [Panel; 2] {
    let groups = study.groups(None);
    let most = SAMPLES / study.cells.len().max(1);
    let panel = |id, plots: &dyn Fn(&str, &[&Cell]) -> Vec<Plot>| {
        let view = |(conditions, cells): &(String, Vec<&Cell>)| View {
            choices: vec![conditions.clone()],
            plots: plots(conditions, cells),
        };
        Panel::new(id, &["With"], groups.iter().map(view).collect())
    };
    [
        panel("phases", &|conditions, cells| {
            phases(study, conditions, cells)
        }),
        panel("time", &|conditions, cells| {
            let mut plots = timelines(study, conditions, cells, most);
            plots.push(distribution(study, conditions, cells, most));
            plots
        }),
    ]
}

/// Each signal of the first repeat of `cells`, in at most `most` samples a curve.
pub(super) fn timelines(
    study: &Study,
    conditions: &str,
    cells: &[&Cell],
    most: usize,
) -> Vec<Plot> {
    let most = most.min(MAX_SAMPLES_IN_A_CURVE);
    let plot_of = |signal: &Signal| {
        let mut lines = lines(study, cells, Stroke::Curve, |cell| {
            cell.series().map(signal.of).unwrap_or_default()
        });
        let is_thinned = lines.iter().any(|line| line.points.len() > most);
        for line in &mut lines {
            line.points = thinned(&line.points, most);
        }
        let (_, end) = extent(lines.iter().flat_map(|it| &it.points).map(|it| it.x));
        let (bands, mut notes) = bands(cells, end);
        if is_thinned {
            notes.push("thinned to its peaks and troughs; series.json has every sample".into());
        }
        let shape = Lines {
            x: Axis::linear("seconds of load"),
            y: Axis::linear(signal.axis),
            lines,
            bands,
            is_timeline: true,
        };
        let title = with_conditions(signal.title, conditions);
        let mut plot = plot(title, cells, Shape::Lines(shape));
        plot.notes.splice(..0, notes);
        plot
    };
    SIGNALS.iter().map(plot_of).collect()
}

/// About `most` of `points`: the lowest and the highest of each stretch, so that no spike is lost.
fn thinned(points: &[Point], most: usize) -> Vec<Point> {
    if points.len() <= most {
        return points.into();
    }
    let mut kept = Vec::new();
    for stretch in points.chunks(points.len().div_ceil((most / 2).max(1))) {
        let by_height = |a: &usize, b: &usize| stretch[*a].y.total_cmp(&stretch[*b].y);
        let lowest = (0..stretch.len()).min_by(by_height);
        let highest = (0..stretch.len()).max_by(by_height);
        let extremes = BTreeSet::from_iter(lowest.into_iter().chain(highest));
        kept.extend(extremes.into_iter().map(|index| stretch[index]));
    }
    kept
}

/// The stretches before `end` that are outside the window or under a fault, with notes that say so.
fn bands(cells: &[&Cell], end: f64) -> (Vec<Band>, Vec<String>) {
    // The cells share their faults, and carry them out at nearly the same times.
    let Some(run) = cells.iter().find_map(|cell| cell.run_with_series()) else {
        return Default::default();
    };
    let band = |start: f64, until: f64, is_fault| Band {
        start,
        end: until.min(end),
        is_fault,
    };
    let warmup = run.parameters.warmup.0.as_secs_f64();
    let mut bands = vec![
        band(0.0, warmup, false),
        band(warmup + run.window_seconds(), end, false),
    ];
    let mut notes = vec!["grey: outside the window".to_owned()];
    let faults = &run.measurement.faults;
    for fault in faults.iter().take(MAX_FAULT_BANDS) {
        bands.push(band(
            fault.start_seconds,
            fault.end_seconds.unwrap_or(end),
            true,
        ));
    }
    if !faults.is_empty() {
        let kinds = BTreeSet::from_iter(faults.iter().map(|fault| spelling(&fault.kind)));
        notes.push(format!("red: {}", Vec::from_iter(kinds).join(", ")));
    }
    if faults.len() > MAX_FAULT_BANDS {
        notes.push(format!(
            "only the first {MAX_FAULT_BANDS} faults are shaded"
        ));
    }
    bands.retain(|band| band.start < band.end);
    (bands, notes)
}

/// Of the first repeat. Retransmission timeouts show as plateaus.
pub(super) fn distribution(study: &Study, conditions: &str, cells: &[&Cell], most: usize) -> Plot {
    let lines = lines(study, cells, Stroke::Curve, |cell| {
        let quantiles = cell.series().into_iter().flat_map(|it| &it.distribution);
        let points = quantiles
            .filter(|(quantile, _)| *quantile < 1.0)
            .map(|(quantile, ms)| Point::at((1.0 / (1.0 - quantile)).log10(), *ms));
        thinned(&Vec::from_iter(points), most)
    });
    let x = Axis {
        scale: Scale::Nines,
        ..Axis::linear("percentile")
    };
    let title = with_conditions("The distribution of latency", conditions);
    plot(title, cells, against(x, "latency (ms)".into(), lines))
}

/// Each contender before, during and after the faults and bursts.
fn phases(study: &Study, conditions: &str, cells: &[&Cell]) -> Vec<Plot> {
    const NAMES: [PhaseName; 3] = [PhaseName::Before, PhaseName::During, PhaseName::After];
    type Read = fn(&Phase) -> Option<f64>;
    let figures: [(&str, &str, Read); 4] = [
        ("median latency", "ms", |it| it.latency_of_all().p50),
        ("p99 latency", "ms", |it| it.latency_of_all().p99),
        ("mean latency", "ms", |it| it.latency_of_all().mean),
        ("rate of commits", "tx/s", |it| Some(it.committed_tps)),
    ];
    let plot_of = |(figure, unit, read): (&str, &str, Read)| {
        let point = |cell: &Cell, index: usize| {
            // A mean over only the repeats that have the figure would leave out the worst ones.
            let values = cell
                .measured()
                .map(|run| read(run.measurement.phase(NAMES[index])?));
            let estimate = Estimate::of(values.collect::<Option<Vec<_>>>()?)?;
            Some(Point {
                y_margin: estimate.margin().unwrap_or(0.0),
                mark: mark(false, cell),
                setting: Some(cell.index),
                ..Point::at(index as f64, estimate.mean)
            })
        };
        let mut lines = lines(study, cells, Stroke::Joined, |cell| {
            (0..NAMES.len()).filter_map(|at| point(cell, at)).collect()
        });
        // A fault that lasts the whole run leaves nothing to set its phase against.
        lines.retain(|line| line.points.len() > 1);
        let x = Axis::named("phase", NAMES.iter().map(spelling).collect());
        let title = with_conditions(&format!("{figure} by phase"), conditions);
        plot(
            title,
            cells,
            against(x, format!("{figure} ({unit})"), lines),
        )
    };
    figures.map(plot_of).into()
}
