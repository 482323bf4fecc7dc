//! `quorumbench doctor`: prints what a cluster lacks.

use std::path::PathBuf;

use quorumbench_backend_kubernetes::doctor::{Doctor, Finding};

use super::{cloud::read_with_contexts, runtime};
use crate::{
    exit::{CommandResult, FAILED, Failure, say},
    target::Target,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Leave out the short experiments that try Argo, Chaos Mesh and the NetworkPolicies for real
    #[arg(long)]
    quick: bool,
    /// Check the clusters that this file describes, in place of the current context
    #[arg(long, value_name = "FILE", conflicts_with = "context")]
    cloud: Option<PathBuf>,
    #[command(flatten)]
    target: Target,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        quick,
        cloud,
        mut target,
    } = arguments;
    let cloud = cloud.as_deref().map(read_with_contexts).transpose()?;
    if let Some(cloud) = &cloud {
        target.context = Some(cloud.clusters[0].context.clone());
    }
    let mut is_broken = false;
    let mut report = |finding| match finding {
        Finding::Note(note) => say(&format!("note     {note}")),
        Finding::Check {
            subject,
            trouble: None,
            ..
        } => say(&format!("ok       {subject}")),
        Finding::Check {
            subject,
            is_vital,
            trouble: Some(trouble),
        } => {
            is_broken |= is_vital;
            say(&format!(
                "{:8} {subject}\n         {trouble}",
                if is_vital { "MISSING" } else { "limited" }
            ));
        }
    };
    let runtime = runtime(1)?;
    let cluster = &runtime.block_on(target.connect())?;
    let mut doctor = Doctor {
        cluster,
        report: &mut report,
    };
    runtime.block_on(doctor.examine(!quick, cloud.as_ref()));
    if is_broken {
        Err(Failure::Explained(FAILED))
    } else {
        Ok(())
    }
}
