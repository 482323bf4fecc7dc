//! Reads a manifest from a file, and prints what is wrong with it.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::Context;
use quorumbench_spec::{files::MAX_FILE_BYTES, manifest::MAX_MANIFEST_BYTES, plan::Plan};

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
    let read_beside = |name: &str| read_named(&file.with_file_name(name));
    let plans = Plan::all_from_yaml(text, sets, Some(&read_beside)).map_err(|problems| {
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

/// Reads a file that a manifest names.
fn read_named(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe could wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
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
        "the file is over 1 MiB; split the experiment, or move the committee to a file"
    );
    String::from_utf8(bytes)
        .ok()
        .context("the file is not UTF-8 text; save it as UTF-8")
}
