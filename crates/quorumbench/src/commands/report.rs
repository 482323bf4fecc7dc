//! `quorumbench report`: rebuilds the report from stored results.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_publish as publish;
use quorumbench_report::Source;
use quorumbench_runner::archive;

use crate::exit::{CommandResult, Failure, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Results folders; runs of the same setting on the same machine and build are pooled
    #[arg(required = true, value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// Where report.html and runs.csv go [default: DIR, when there is only one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(Arguments { directories, out }: Arguments) -> CommandResult {
    let refuse = |reason: &str| Failure::BadCall(anyhow!("{reason}"));
    let out = match (out, directories.as_slice()) {
        (Some(out), _) => out,
        (None, [only]) => only.clone(),
        (None, _) => {
            return Err(refuse(
                "--out: name a folder for the report of several results",
            ));
        }
    };
    let mut sources: Vec<Source> = Vec::new();
    for directory in &directories {
        let results = archive::read(directory).map_err(Failure::BadCall)?;
        if sources
            .iter()
            .any(|source| source.results.overlaps(&results))
        {
            return Err(refuse(&format!(
                "{} repeats runs of an earlier folder; name it once",
                directory.display()
            )));
        }
        sources.push(publish::source(directory, results));
    }
    let is_own = match sources.as_slice() {
        [only] => archive::read(&out).is_ok_and(|stored| stored == only.results),
        _ => false,
    };
    if out.join(archive::RESULTS).exists() && !is_own {
        return Err(refuse(
            "--out: that folder holds other results, whose report would be lost; choose another",
        ));
    }
    std::fs::create_dir_all(&out)
        .with_context(|| format!("--out: creating {}", out.display()))
        .map_err(Failure::BadCall)?;
    Ok(publish(&sources, &out)?)
}

/// Writes the report, and prints the table, the verdict and where the report is.
pub fn publish(sources: &[Source], out: &Path) -> anyhow::Result<()> {
    say(&format!("{}\n", publish::report(sources, out)?));
    say(&format!(
        "Report: {}",
        std::path::absolute(out.join(publish::REPORT))?.display()
    ));
    Ok(())
}
