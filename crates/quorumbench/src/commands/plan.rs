use quorumbench_experiment::plan::Plan;
use serde_json::json;

use super::run::BackendName;
use crate::{
    exit::{Outcome, say},
    manifest::{self, ManifestArguments},
    progress::roughly,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    manifest: ManifestArguments,
    /// Also check that this backend can carry the runs out
    #[arg(long, value_enum)]
    backend: Option<BackendName>,
    /// Print JSON, with every run's full parameters
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: Arguments) -> Outcome {
    let plan = manifest::plan(&arguments.manifest.file, &arguments.manifest.set)?;
    arguments.backend.map_or(Ok(()), |backend| backend.check(&plan, &arguments.manifest.file))?;
    if arguments.json {
        say(&serde_json::to_string_pretty(&as_json(&plan))?);
        return Ok(());
    }
    for (run, label) in plan.runs.iter().zip(plan.labels()) {
        say(&format!("{:<13} {:>6}  {label}", run.id, roughly(run.expected_time())));
    }
    let (settings, runs) = (plan.cells.len(), plan.runs.len());
    say(&format!("{}: settings: {settings}, runs: {runs}, about {}", plan.name, roughly(plan.expected_time())));
    Ok(())
}

fn as_json(plan: &Plan) -> serde_json::Value {
    let runs = plan.runs.iter().map(|run| {
        let mut listed = json!(run);
        listed["expectedSeconds"] = run.expected_time().as_secs_f64().into();
        listed
    });
    json!({
        "experiment": plan.name,
        "expectedSeconds": plan.expected_time().as_secs_f64(),
        "warnings": plan.warnings.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "runs": runs.collect::<Vec<_>>(),
    })
}
