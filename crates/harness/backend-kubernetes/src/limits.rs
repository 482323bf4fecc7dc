//! What a cluster cannot do, found before anything starts.

use quorumbench_cloud::Cloud;
use quorumbench_spec::{
    CostSource, Emulator, FaultKind, Spec,
    manifest::MAX_MANIFEST_BYTES,
    plan::Plan,
    support::{self, Field, Refusal, Support},
};

use serde_json::json;

use crate::emulator;

/// Argo keeps every step's status in one object of at most 1 MiB.
const MAX_RUNS: usize = 1_000;

pub const SUPPORT: Support = Support {
    backend: "kubernetes",
    title: "the Kubernetes backend",
    fields: &[
        support::SHARED,
        support::REAL_TRANSPORTS,
        &[
            Field::Any("network.loss"),
            Field::Only(
                "network.emulator",
                &["auto", "builtin", "chaos-mesh", "none"],
            ),
            Field::Any("resources.memory"),
            Field::Any("placement.onePerNode"),
            Field::Any("placement.nodeSelector"),
            Field::Any("placement.tolerations"),
            Field::Any("engine.name"),
            Field::Any("image"),
            Field::Any("settings"),
        ],
    ],
    limits,
};

/// Refuses what no cluster can do. A refusal names those of the `alternatives` that support the
/// field.
pub fn check_plan(plan: &Plan, alternatives: &[&Support]) -> Result<(), Refusal> {
    let runs = plan.runs.len();
    if runs > MAX_RUNS {
        let reason = format!(
            "this makes {runs} runs, and a workflow holds {MAX_RUNS}; split the experiment"
        );
        return Err(Refusal::new("matrix", reason));
    }
    for spec in &plan.cells {
        if plan.is_simulated {
            check_simulation(spec)?;
        } else {
            SUPPORT
                .check(spec, alternatives)
                .map_err(offer_to_simulate)?;
        }
    }
    Ok(())
}

fn check_simulation(spec: &Spec) -> Result<(), Refusal> {
    quorumbench_backend_sim::SUPPORT.check(spec, &[])?;
    if let CostSource::File(name) = CostSource::of(spec) {
        let reason = format!(
            "a cluster cannot read `{name}`; name a profile, or simulate here with `--backend sim`"
        );
        return Err(Refusal::new("simulation.costs", reason));
    }
    Ok(())
}

fn offer_to_simulate(mut refusal: Refusal) -> Refusal {
    if refusal.field == "simulation" {
        refusal.reason += "; to simulate on the cluster, add `simulate: true`";
    }
    refusal
}

/// A setting must fit the ConfigMap of its manifest, and the request that tells each pod about it.
fn check_size(spec: &Spec) -> Result<(), Refusal> {
    let json = json!(spec);
    let bytes = json.to_string().len();
    if bytes <= MAX_MANIFEST_BYTES {
        return Ok(());
    }
    let sections = json.as_object().into_iter().flatten();
    let largest = sections.max_by_key(|(_, section)| section.to_string().len());
    let reason = format!(
        "with this, a setting has {} KiB, and a cluster takes 1 MiB; shorten it, as with `committee.top`",
        bytes >> 10
    );
    Err(Refusal::new(largest.map_or("", |(name, _)| name), reason))
}

fn limits(spec: &Spec) -> Result<(), Refusal> {
    if spec.load.failover.is_some() && spec.has_fault(FaultKind::Partition) {
        let reason = "on Kubernetes a partition cuts clients off with their validator, whose pod they share; \
                      use a `crash` or a `silent` fault, or `--backend local` or `--backend sim`";
        return Err(Refusal::new("load.failover", reason));
    }
    if spec.has_foreign_engine() && spec.shipped_engine().is_none() && spec.image.is_none() {
        let reason = format!(
            "a cluster needs the image that holds `{}`; name it, as in `--set image=registry.example/validator:1.2`",
            spec.engine.name
        );
        return Err(Refusal::new("image", reason));
    }
    check_emulator(spec)?;
    check_size(spec)
}

fn check_emulator(spec: &Spec) -> Result<(), Refusal> {
    let Some(obstacle) = emulator::obstacle(spec) else {
        return Ok(());
    };
    if let Some(field) = spec.needs_packets() {
        return Err(Refusal::new(
            field,
            format!("only Chaos Mesh drops packets and shows TCP the network, and {obstacle}"),
        ));
    }
    if spec.network.emulator == Emulator::ChaosMesh {
        return Err(Refusal::new(
            "network.emulator",
            format!("{obstacle}; use `auto` or `builtin`"),
        ));
    }
    Ok(())
}

/// Refuses what this installation cannot do for the runs numbered `runs`.
pub(crate) fn check_installation(
    plan: &Plan,
    runs: &[usize],
    cloud: Option<&Cloud>,
) -> Result<(), Refusal> {
    if let Some(cloud) = cloud {
        let estimate = cloud.estimate(plan, runs.iter().copied())?;
        if cloud.is_priced() {
            estimate.check(plan.max_cost)?;
        }
    } else if plan
        .cells
        .iter()
        .any(|spec| spec.topology().needs_real_regions())
    {
        return Err(Refusal::new(
            "network.emulator",
            "`none` needs a cluster in each of the regions; use `auto`",
        ));
    }
    Ok(())
}
