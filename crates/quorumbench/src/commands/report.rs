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
    /// Write each plot as SVG, and the summary as CSV, Markdown and LaTeX, into this new or empty folder. The report itself is then written only with --out
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
}

fn refuse(reason: &str) -> Failure {
    Failure::BadCall(anyhow!("{reason}"))
}

pub fn main(arguments: Arguments) -> CommandResult {
    let out = match (arguments.out, arguments.directories.as_slice()) {
        (Some(out), _) => Some(out),
        (None, _) if arguments.export.is_some() => None,
        (None, [only]) => Some(only.clone()),
        (None, _) => {
            return Err(refuse(
                "--out: name a folder for the report of several results",
            ));
        }
    };
    let sources = read(&arguments.directories)?;
    // Plots of an earlier export would pass for plots of these results.
    if let Some(folder) = &arguments.export
        && folder.exists()
        && !folder.read_dir().is_ok_and(|mut it| it.next().is_none())
    {
        return Err(refuse(&format!(
            "--export: {} is not an empty folder; name a new one, or remove it",
            folder.display()
        )));
    }
    if let Some(out) = out {
        claim(&out, &sources)?;
        publish(&sources, &out)?;
    }
    if let Some(folder) = arguments.export {
        let count = publish::export(&sources, &folder)
            .context("--export")
            .map_err(Failure::BadCall)?;
        let folder = std::path::absolute(folder)?;
        say(&format!("Exported {count} files: {}", folder.display()));
    }
    Ok(())
}

fn read(directories: &[PathBuf]) -> Result<Vec<Source>, Failure> {
    let mut sources: Vec<Source> = Vec::new();
    for directory in directories {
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
    Ok(sources)
}

/// Makes the folder for the report of `sources`, unless it holds other results.
fn claim(out: &Path, sources: &[Source]) -> CommandResult {
    let is_own = match sources {
        [only] => archive::read(out).is_ok_and(|stored| stored == only.results),
        _ => false,
    };
    if out.join(archive::RESULTS).exists() && !is_own {
        return Err(refuse(
            "--out: that folder holds other results, whose report would be lost; choose another",
        ));
    }
    std::fs::create_dir_all(out)
        .with_context(|| format!("--out: creating {}", out.display()))
        .map_err(Failure::BadCall)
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
