//! A whole run in the simulator: its one trial, or all those of its search.

use std::time::Duration;

use quorumbench_analysis::{TrialResult, trials};
use quorumbench_machine::costs::Costs;
use quorumbench_results::{Run, time};
use quorumbench_spec::plan::PlannedRun;

/// What a simulation reports about its run.
pub enum Update {
    /// This much more of the warm-up and the window has passed. After them it is zero.
    Advanced(Duration),
    /// The trial with this number has ended.
    TrialEnded(usize, Box<TrialResult>),
    /// The run has ended, with the result of `trials::conclude`.
    Concluded(Box<(Run, usize)>),
}

pub fn simulate(planned: &PlannedRun, costs: &Costs, send: impl Fn(Update)) {
    let started_at = time::now();
    let mut done = Vec::new();
    while let Some(trial) = trials::next(&planned.parameters, &done) {
        let outcome = crate::trial(planned, trial, costs, |time| send(Update::Advanced(time)));
        done.push(outcome.measurement.clone());
        send(Update::TrialEnded(done.len() - 1, Box::new(outcome)));
    }
    let concluded = trials::conclude(planned, started_at, time::now(), done);
    send(Update::Concluded(Box::new(concluded)));
}
