use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use quorumbench_experiment::results::Results;
use quorumbench_report::{Source, Study};
use quorumbench_runner::archive;

use crate::exit::{Failure, Outcome, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Results folders; runs of the same setting on the same machine and build are pooled
    #[arg(required = true, value_name = "DIR")]
    directories: Vec<PathBuf>,
    /// Where report.html and runs.csv go [default: DIR, when there is only one]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn main(Arguments { directories, out }: Arguments) -> Outcome {
    let refuse = |reason: &str| Failure::BadCall(anyhow!("{reason}"));
    let out = match (out, directories.as_slice()) {
        (Some(out), _) => out,
        (None, [only]) => only.clone(),
        (None, _) => return Err(refuse("--out: name a folder for the report of several results")),
    };
    let mut sources: Vec<Source> = Vec::new();
    for directory in &directories {
        let results = archive::read(directory).map_err(Failure::BadCall)?;
        if sources.iter().any(|source| source.results.runs.iter().any(|run| results.runs.contains(run))) {
            return Err(refuse(&format!("{} repeats runs of an earlier folder; name it once", directory.display())));
        }
        sources.push(source(directory, results));
    }
    let is_own = matches!(sources.as_slice(), [only] if archive::read(&out).is_ok_and(|stored| stored == only.results));
    if out.join(archive::RESULTS).exists() && !is_own {
        return Err(refuse("--out: that folder holds other results, whose report would be lost; choose another"));
    }
    std::fs::create_dir_all(&out)
        .with_context(|| format!("--out: creating {}", out.display()))
        .map_err(Failure::BadCall)?;
    Ok(publish(&sources, &out)?)
}

pub fn source(directory: &Path, results: Results) -> Source {
    let series = results.runs.iter().filter_map(|run| Some((run.id.clone(), archive::read_series(directory, run)?)));
    Source { series: series.collect(), results }
}

pub fn write_csv<'a>(results: impl IntoIterator<Item = &'a Results>, out: &Path) -> anyhow::Result<()> {
    archive::write(&out.join("runs.csv"), &quorumbench_report::runs_csv(results)?)
}

/// Writes the report, and prints the table, the verdict and where the report is.
pub fn publish(sources: &[Source], out: &Path) -> anyhow::Result<()> {
    let (study, report) = (Study::new(sources), out.join("report.html"));
    write_csv(sources.iter().map(|source| &source.results), out)?;
    archive::write(&report, quorumbench_report::html(&study).as_bytes())?;
    say(&format!("{}\n\n{}\n", quorumbench_report::table(&study), quorumbench_report::headline(&study)));
    say(&format!("Report: {}", std::path::absolute(report)?.display()));
    Ok(())
}
