//! What a cluster cannot do, found before anything starts.

use quorumbench_experiment::{
    cloud::Cloud,
    plan::{Plan, Refusal},
    spec::Emulator,
};

use crate::emulator;

/// Argo keeps every step's status in one object of at most 1 MiB.
const MAX_RUNS: usize = 1_000;
/// The manifest travels in an environment variable, in base64.
pub const MAX_MANIFEST_BYTES: usize = 32 << 10;

/// From the plan alone.
pub fn refusal(plan: &Plan) -> Option<Refusal> {
    let runs = plan.runs.len();
    if runs > MAX_RUNS {
        return Some((
            "matrix",
            format!("this makes {runs} runs, and a workflow holds {MAX_RUNS}; split the experiment"),
        ));
    }
    let only_simulated = plan.cells.iter().find_map(quorumbench_runner::simulated::only_there);
    only_simulated.or(plan.cells.iter().find_map(|spec| {
        if spec.network.emulator == Emulator::Packets {
            return Some(("network.emulator", "`packets` is the local backend's; use `auto`".into()));
        }
        let obstacle = emulator::obstacle(spec)?;
        match spec.network.emulator {
            _ if spec.network.is_lossy() => {
                Some(("network.loss", format!("only Chaos Mesh drops packets, and {obstacle}")))
            }
            Emulator::ChaosMesh => Some(("network.emulator", format!("{obstacle}; use `auto` or `builtin`"))),
            _ => None,
        }
    }))
}

/// For the runs numbered `runs`, in an installation that has `cloud`.
pub(crate) fn check_site(plan: &Plan, runs: &[usize], cloud: Option<&Cloud>) -> Result<(), Refusal> {
    match cloud {
        Some(cloud) => {
            let estimate = cloud.estimate(plan, runs.iter().copied())?;
            if cloud.is_priced() { estimate.check(plan.max_cost) } else { Ok(()) }
        }
        None if plan.cells.iter().any(|spec| spec.network.needs_real_regions()) => {
            Err(("network.emulator", "`none` needs a cluster in each of the regions; use `auto`".into()))
        }
        None => Ok(()),
    }
}
