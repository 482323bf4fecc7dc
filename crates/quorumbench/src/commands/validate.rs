use std::path::PathBuf;

use crate::{
    exit::{self, BAD_CALL, Failure, Outcome, say},
    manifest,
    progress::roughly,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// Experiment manifests
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub fn main(arguments: Arguments) -> Outcome {
    let mut outcome = Ok(());
    for file in arguments.files {
        match manifest::plan(&file, &[]) {
            Ok(plan) => {
                say(&format!(
                    "{}: valid; runs: {}, about {}",
                    file.display(),
                    plan.runs.len(),
                    roughly(plan.expected_time())
                ));
            }
            Err(failure) => {
                exit::code(Err(failure));
                outcome = Err(Failure::Explained(BAD_CALL));
            }
        }
    }
    outcome
}
