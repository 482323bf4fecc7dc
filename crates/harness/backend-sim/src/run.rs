//! A whole run in the simulator: its one trial, or all those of its search.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use quorumbench_analysis::{TrialResult, trials};
use quorumbench_machine::costs::Costs;
use quorumbench_results::{Run, time};
use quorumbench_spec::plan::PlannedRun;

use crate::Abandoned;

/// What a simulation reports about its run.
pub enum Update {
    /// This much more of the warm-up and the window has passed. After them it is zero.
    Advanced(Duration),
    /// The trial with this number has ended.
    TrialEnded(usize, Box<TrialResult>),
    /// The run has ended, with the result of `trials::conclude`.
    Concluded(Box<(Run, usize)>),
}

pub(crate) fn simulate(
    planned: &PlannedRun,
    costs: &Costs,
    must_stop: &AtomicBool,
    send: impl Fn(Update),
) -> Result<(), Abandoned> {
    let on_progress = |time| {
        if must_stop.load(Ordering::Relaxed) {
            return Err(Abandoned);
        }
        send(Update::Advanced(time));
        Ok(())
    };
    let started_at = time::now();
    let mut done = Vec::new();
    while let Some(trial) = trials::next(&planned.parameters, &done) {
        let outcome = crate::trial(planned, trial, costs, on_progress)?;
        done.push(outcome.measurement.clone());
        send(Update::TrialEnded(done.len() - 1, Box::new(outcome)));
    }
    let concluded = trials::conclude(planned, started_at, time::now(), done);
    send(Update::Concluded(Box::new(concluded)));
    Ok(())
}
