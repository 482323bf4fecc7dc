//! What a cluster cannot do, found before anything starts.

use quorumbench_experiment::{
    cloud::Cloud,
    plan::{Plan, Refusal},
    quantity::Rate,
    spec::Emulator,
};

use crate::chaos;

/// Argo keeps every step's status in one object of at most 1 MiB.
pub const MAX_TRIALS: usize = 1_000;
/// Few searches take more.
const TRIALS_OF_A_SEARCH: usize = 12;
/// The manifest travels in an environment variable, in base64.
pub const MAX_MANIFEST_BYTES: usize = 32 << 10;

/// From the plan alone.
pub fn refusal(plan: &Plan) -> Option<Refusal> {
    let trials =
        plan.runs.iter().map(|run| if run.parameters.load.rate == Rate::Search { TRIALS_OF_A_SEARCH } else { 1 });
    let trials: usize = trials.sum();
    if trials > MAX_TRIALS {
        let message = format!(
            "this makes {trials} runs, counting a search as {TRIALS_OF_A_SEARCH}, and a workflow holds {MAX_TRIALS}; split the experiment"
        );
        return Some(("matrix", message));
    }
    let only_simulated = plan.cells.iter().find_map(quorumbench_runner::simulated::only_there);
    only_simulated.or(plan.cells.iter().find_map(|spec| {
        if spec.network.emulator == Emulator::Packets {
            return Some(("network.emulator", "`packets` is the local backend's; use `auto`".into()));
        }
        let obstacle = chaos::obstacle(spec)?;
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
        Some(cloud) => cloud.estimate(plan, runs.iter().copied())?.check(plan.max_cost),
        None if plan.cells.iter().any(|spec| spec.network.needs_real_regions()) => {
            Err(("network.emulator", "`none` needs a cluster in each of the regions; use `auto`".into()))
        }
        None => Ok(()),
    }
}
