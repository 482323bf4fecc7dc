//! `quorumbench validate`: checks manifests.

use std::path::PathBuf;

use quorumbench_spec::plan::Plan;

use crate::{
    exit::{self, BAD_CALL, CommandResult, Failure, say},
    manifest,
    progress::roughly,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Experiment manifests
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn main(arguments: Arguments) -> CommandResult {
    let mut outcome = Ok(());
    for file in arguments.files {
        match manifest::plan(&file, &[]) {
            Ok(plans) => {
                let runs: usize = plans.iter().map(|plan| plan.runs.len()).sum();
                let time = roughly(plans.iter().map(Plan::expected_time).sum());
                say(&format!(
                    "{}: valid; runs: {runs}, about {time}",
                    file.display()
                ));
            }
            Err(failure) => {
                // This prints the error, and the other files are still checked.
                exit::code(Err(failure));
                outcome = Err(Failure::Explained(BAD_CALL));
            }
        }
    }
    outcome
}
