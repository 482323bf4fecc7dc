//! `quorumbench plan`: lists a manifest's runs, with their time and cost.

use std::path::PathBuf;

use anyhow::anyhow;
use quorumbench_backend_kubernetes::emulator::Emulators;
use quorumbench_backend_local as local;
use quorumbench_cloud::Cloud;
use quorumbench_runner::Emulation;
use quorumbench_spec::{Emulator, plan::Plan};
use serde_json::json;

use super::run::BackendName;
use crate::{
    exit::{CommandResult, Failure, say},
    manifest::{self, ManifestArguments},
    price::{Cost, hypothetical_cloud, read_cloud},
    progress::roughly,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// Also check that this backend can carry the runs out
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
    /// Also check the runs against the clusters that this file describes, and give their cost; `make cloud-up` writes terraform/platform.json
    #[arg(long, value_name = "FILE", conflicts_with = "instance_type")]
    cloud: Option<PathBuf>,
    /// Also give the cost on a cloud of such machines in the manifest's regions, or in us-east-1 where those are emulated
    #[arg(long, value_name = "TYPE")]
    instance_type: Option<String>,
    /// Print JSON, with every run's full parameters; a list where the file has several Experiments
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let mut objects = Vec::new();
    for plan in manifest::plan(&arguments.manifest.file, &arguments.manifest.set)? {
        let file = &arguments.manifest.file;
        if let Some(backend) = arguments.backend {
            backend.check(&plan, file)?;
        }
        if plan.is_simulated && (arguments.cloud.is_some() || arguments.instance_type.is_some()) {
            return Err(Failure::BadCall(anyhow!(
                "{}: spec.simulate: simulated runs start no machines; to price real ones, add `--set simulate=false`",
                file.display()
            )));
        }
        let cloud = match (&arguments.cloud, &arguments.instance_type) {
            (Some(description), _) => Some(read_cloud(description)?),
            (None, Some(instance_type)) => Some(hypothetical_cloud(&plan, instance_type)),
            (None, None) => None,
        };
        let cost = match &cloud {
            Some(cloud) => Cost::of(cloud, &plan, file)?,
            None => None,
        };
        let backend = if plan.is_simulated {
            Some(BackendName::Sim)
        } else {
            arguments.backend
        };
        let auto = auto_emulation(&plan, backend, cloud.as_ref())?;
        let mut notes = plan.notes();
        if backend.is_none() {
            notes.extend(Emulators::whole(cloud.as_ref()).fallback(&plan.cells));
        }
        notes.extend(auto.map(|auto| format!("network emulator: {auto}")));
        if arguments.json {
            objects.push(as_json(&plan, &notes, cost.map(Cost::into_json)));
        } else {
            list(&plan, backend, &notes, cost);
        }
    }
    match objects.as_slice() {
        [] => {}
        [only] => say(&serde_json::to_string_pretty(only)?),
        several => say(&serde_json::to_string_pretty(several)?),
    }
    Ok(())
}

fn list(plan: &Plan, backend: Option<BackendName>, notes: &[String], cost: Option<Cost>) {
    for (run, label) in plan.runs.iter().zip(plan.labels()) {
        say(&format!(
            "{:<13} {:>6}  {label}",
            run.id,
            roughly(run.expected_time())
        ));
    }
    let settings = plan.cells.len();
    let runs = plan.runs.len();
    let clock = if backend == Some(BackendName::Sim) {
        " of virtual time"
    } else {
        ""
    };
    say(&format!(
        "{}: settings: {settings}, runs: {runs}, about {}{clock}",
        plan.name,
        roughly(plan.expected_time())
    ));
    for note in notes {
        say(note);
    }
    if let Some(cost) = cost {
        say(&cost.to_string());
    }
}

/// What `auto` means on the backend, where it shapes any network. A cluster is taken to have Chaos
/// Mesh.
fn auto_emulation(
    plan: &Plan,
    backend: Option<BackendName>,
    cloud: Option<&Cloud>,
) -> CommandResult<Option<Emulation>> {
    let emulators = Emulators::whole(cloud);
    let auto = match backend {
        Some(BackendName::Local) => local::auto_emulation(&plan.cells),
        Some(BackendName::Kubernetes) => emulators
            .choose(&plan.cells, None)
            .map_err(|refusal| Failure::BadCall(refusal.into()))?,
        Some(BackendName::Sim) | None => return Ok(None),
    };
    let mut automatic = plan
        .cells
        .iter()
        .filter(|spec| spec.network.emulator == Emulator::Auto);
    let is_used =
        automatic.any(|spec| emulators.emulation_of(spec, &auto).emulator != Emulator::None);
    Ok(is_used.then_some(auto))
}

fn as_json(plan: &Plan, notes: &[String], cost: Option<serde_json::Value>) -> serde_json::Value {
    let runs = plan.runs.iter().map(|run| {
        let mut listed = json!(run);
        listed["expectedSeconds"] = run.expected_time().as_secs_f64().into();
        listed
    });
    json!({
        "experiment": plan.name,
        "expectedSeconds": plan.expected_time().as_secs_f64(),
        "cost": cost,
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "notes": notes,
        "runs": runs.collect::<Vec<_>>(),
    })
}
