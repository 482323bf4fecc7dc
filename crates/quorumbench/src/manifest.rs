//! Reads a manifest from a file, and prints what is wrong with it.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::Context;
use quorumbench_spec::{manifest::MAX_MANIFEST_BYTES, plan::Plan};

use crate::exit::{BAD_CALL, CommandResult, Failure, note};

#[derive(clap::Args)]
pub struct ManifestArguments {
    /// An Experiment manifest, or `-` for standard input
    pub file: PathBuf,
    /// Override a setting, as in `load.rate=20000` or `matrix.validators=[4,10]`; `null` resets one
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
}

/// One plan for each Experiment in the file.
pub fn plan(file: &Path, sets: &[String]) -> CommandResult<Vec<Plan>> {
    plan_text(file, &read(file)?, sets)
}

pub fn plan_text(file: &Path, text: &str, sets: &[String]) -> CommandResult<Vec<Plan>> {
    let name = file.display().to_string();
    let plans = Plan::all_from_yaml(text, sets).map_err(|problems| {
        for problem in problems.iter() {
            note(&format!("error: {}", problem.render(&name)));
        }
        Failure::Explained(BAD_CALL)
    })?;
    for warning in plans.iter().flat_map(|plan| &plan.warnings) {
        note(&format!("warning: {}", warning.render(&name)));
    }
    Ok(plans)
}

pub fn read(file: &Path) -> CommandResult<String> {
    read_text(file)
        .with_context(|| file.display().to_string())
        .map_err(Failure::BadCall)
}

fn read_text(file: &Path) -> anyhow::Result<String> {
    let source: Box<dyn Read> = if file == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(file)?)
    };
    let mut bytes = Vec::new();
    source
        .take(MAX_MANIFEST_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    anyhow::ensure!(
        bytes.len() <= MAX_MANIFEST_BYTES,
        "the file is over 256 KiB; split the experiment"
    );
    String::from_utf8(bytes)
        .ok()
        .context("the file is not UTF-8 text; save it as UTF-8")
}
