//! `quorumbench step`: one step of an Argo workflow.

use std::{io::Write, path::PathBuf};

use quorumbench_backend_kubernetes::{
    Installation, Kubernetes,
    steps::{Steps, Work},
    workflow::Owner,
};
use quorumbench_runner::environment;

use super::{run::profiles, runtime};
use crate::{
    COMMIT,
    exit::{CommandResult, Failure, say},
    stop::until_signalled,
};

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum, env = "STEP")]
    step: Step,
    #[arg(long, env = "RUN", default_value_t = 0)]
    run: usize,
    #[arg(long, env = "MANIFEST", default_value = "", allow_hyphen_values = true)]
    manifest: String,
    #[arg(long, env = "SETS", default_value = "")]
    sets: String,
    #[arg(long, env = "RESUME", default_value = "")]
    resume: String,
    #[arg(long, env = "WORKFLOW_NAME")]
    workflow: String,
    #[arg(long, env = "WORKFLOW_UID")]
    workflow_uid: String,
    #[arg(long, env = "NAMESPACE")]
    namespace: String,
    /// The results volume
    #[arg(long)]
    volume: PathBuf,
    /// The installation's settings, as JSON
    #[arg(long)]
    site: PathBuf,
    /// Where the step's answer to Argo goes. The runs to simulate go into `simulations` beside it
    #[arg(long)]
    answer: PathBuf,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Step {
    Plan,
    PlanNight,
    Run,
    Simulate,
    TearDown,
    Report,
    Compare,
    Accept,
    CleanUp,
    Conform,
}

/// Argo shows this file's text as the reason that a step failed.
const TERMINATION_LOG: &str = "/dev/termination-log";

pub fn main(arguments: Arguments) -> CommandResult {
    let outcome = carry_out(arguments);
    if let Err(Failure::Failed(error) | Failure::BadCall(error)) = &outcome {
        // Kubernetes creates the file; elsewhere there is nobody to read it.
        let log = std::fs::File::options().write(true).open(TERMINATION_LOG);
        _ = log.and_then(|mut log| write!(log, "{:.1000}", format!("{error:#}")));
    }
    outcome
}

fn carry_out(arguments: Arguments) -> CommandResult {
    let Arguments {
        step,
        run,
        namespace,
        answer,
        ..
    } = arguments;
    let installation = Installation::read(&arguments.site)?;
    runtime(1)?.block_on(until_signalled(async {
        let workflow = Owner {
            name: arguments.workflow,
            uid: arguments.workflow_uid,
        };
        let backend = Kubernetes::connect(installation, namespace, workflow).await?;
        let steps =
            Steps::new(backend, &arguments.volume, &arguments.resume).map_err(Failure::BadCall)?;
        let request = async || {
            let request = steps.request(&arguments.manifest, &arguments.sets).await;
            request.map_err(Failure::BadCall)
        };
        // Argo starts a step for each run in the answers.
        let write_answer = |planned: anyhow::Result<Work>| -> CommandResult {
            let Work { runs, simulations } = planned.map_err(Failure::BadCall)?;
            std::fs::write(&answer, serde_json::to_string(&runs)?)?;
            let beside = answer.with_file_name("simulations");
            std::fs::write(beside, serde_json::to_string(&simulations)?)?;
            Ok(())
        };
        match step {
            Step::Plan => {
                // A step's pod has no home that would outlast it, and so no cache.
                let calibrate =
                    |plan: &_, archive: &mut _| profiles::calibrate(plan, archive, None);
                let build = environment::build(COMMIT);
                write_answer(steps.plan(request().await?, build, calibrate).await)?
            }
            Step::PlanNight => write_answer(
                steps
                    .plan_night(request().await?, environment::build(COMMIT))
                    .await,
            )?,
            Step::Run => steps.run(run).await?,
            Step::Simulate => steps.simulate(run).await?,
            Step::TearDown => steps.tear_down(run).await?,
            Step::Report => say(&steps.report()?),
            Step::Compare => steps.compare(say)?,
            Step::Accept => steps.accept()?,
            Step::CleanUp => steps.clean_up().await?,
            Step::Conform => steps.conform(request().await?).await?,
        }
        Ok(())
    }))
}
