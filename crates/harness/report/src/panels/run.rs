//! The plots of one run.

use quorumbench_results::Run;

pub(crate) use super::causes::resources;
use super::{causes::LATENCY, time};
use crate::{
    Study,
    plot::{Panel, Row},
    study::Cell,
};

/// The samples that the curves of one kind share, over all runs. It bounds the size of a report.
const SAMPLES: usize = 60_000;

pub(crate) fn panels(study: &Study, cell: &Cell, run: &Run) -> [Panel; 2] {
    let alone = cell.with_runs(vec![run]);
    let most = SAMPLES / study.run_count();
    let stages = LATENCY.plot(&[&alone], |_| Row::default());
    let mut over_time = time::timelines(study, "", &[&alone], most);
    over_time.push(time::distribution(study, "", &[&alone], most));
    [
        Panel::of("run-stages", vec![stages]),
        Panel::of("run-time", over_time),
    ]
}
