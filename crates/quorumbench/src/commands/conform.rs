//! `quorumbench conform`: tests an image or a program against the validator contract.

use std::{ffi::OsString, path::PathBuf};

use anyhow::anyhow;
use quorumbench_backend_kubernetes::{
    volume,
    workflow::{self, Entrypoint, Request},
};
use quorumbench_backend_local::{Engines, Local};
use quorumbench_runner::{
    Backend,
    conform::{self, Check},
};
use quorumbench_spec::{
    engines::SHIPPED,
    manifest::{API_VERSION, KIND},
};
use serde_json::json;

use super::runtime;
use crate::{
    exit::{CommandResult, FAILED, Failure, note, say},
    manifest,
    stop::Stop,
    target::Target,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
pub struct Arguments {
    /// An engine that quorumbench has an adapter for, which is tried on this machine
    #[arg(long, group = "subject", value_parser = SHIPPED.map(|engine| engine.name))]
    engine: Option<String>,
    /// An image, which is tried on the cluster
    #[arg(long, group = "subject")]
    image: Option<String>,
    /// A program with its arguments, which is tried on this machine
    #[arg(last = true, group = "subject")]
    command: Vec<OsString>,
    /// A setting for the validators, as in `signatures.scheme=bls-multi` or `settings={mode: fast}`
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    target: Target,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        engine,
        image,
        command,
        set,
        target,
    } = arguments;
    let spec = match engine {
        Some(name) => json!({"engine": {"name": name}, "repeats": 1}),
        // A program stands in for an image, so that it can be given `settings`.
        None => json!({"image": image.as_deref().unwrap_or("program"), "repeats": 1}),
    };
    let text =
        json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": {"name": "conform"}, "spec": spec}).to_string();
    let plan = manifest::plan_text(&PathBuf::from("--image"), &text, &set)?.remove(0);
    let checks = runtime(1)?.block_on(async {
        let mut stop = Stop::listen()?;
        if image.is_some() {
            let request = Request {
                manifest: text,
                sets: set,
                entrypoint: Entrypoint::Conform,
                resume: None,
            };
            let checks = on_cluster(target, request, &mut stop).await?;
            checks.iter().for_each(show);
            return CommandResult::Ok(checks);
        }
        target.refuse("--image")?;
        let mut engines = Engines::default();
        if !command.is_empty() {
            engines.0.insert(plan.cells[0].engine.name.clone(), command);
        }
        engines
            .check(&plan.cells)
            .map_err(|refusal| Failure::BadCall(anyhow!(refusal.reason)))?;
        let folder = tempfile::tempdir()?;
        let mut record = conform::record(&plan.cells[0])?;
        let backend =
            Local::new(std::env::current_exe()?, folder.path().into()).with_engines(engines);
        let checks = stop
            .unless_signalled(conform::run(&backend, &mut record, folder.path(), &show))
            .await;
        backend.tear_down(&record, folder.path()).await?;
        let checks = checks.map_err(Failure::Explained)?;
        if checks.iter().any(|check| check.breach.is_some()) {
            note(&format!(
                "The validators' logs are in {}",
                folder.keep().join("logs").display()
            ));
        }
        Ok(checks)
    })?;
    if checks.iter().any(|check| check.breach.is_some()) {
        Err(Failure::Explained(FAILED))
    } else {
        Ok(())
    }
}

fn show(Check { part, breach }: &Check) {
    match breach {
        None => say(&format!("ok      {part}")),
        Some(breach) => say(&format!(
            "BROKEN  {part}\n        {}",
            breach.replace(char::is_control, " ")
        )),
    }
}

async fn on_cluster(
    target: Target,
    request: Request,
    stop: &mut Stop,
) -> CommandResult<Vec<Check>> {
    let cluster = target.connect().await?;
    let name = request.submit(&cluster, "conform").await?;
    note(&format!("Submitted workflow {name}."));
    match stop
        .unless_signalled(workflow::await_end(&cluster, &name))
        .await
    {
        Ok(ended) => {
            ended?;
        }
        Err(status) => {
            workflow::stop(&cluster, &name).await?;
            return Err(Failure::Explained(status));
        }
    }
    match volume::progress(&cluster, &name).await? {
        Some(progress) => Ok(progress.checks),
        None => Err(anyhow!(workflow::failure(&cluster, &name).await?).into()),
    }
}
