//! Shows stored results to others: as a report and a spreadsheet, as a [`Night`] that is compared
//! with its baseline, and as Prometheus series through an [`Exporter`].

mod exporter;
mod night;
mod run_series;

pub use exporter::Exporter;
pub use night::Night;
use std::{fmt, path::Path};

use anyhow::Context;
use quorumbench_report::{Source, Study};
use quorumbench_results::Results;
use quorumbench_runner::archive;

pub const REPORT: &str = "report.html";

/// What a command prints about its results.
pub struct Summary {
    pub table: String,
    pub headline: String,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n\n{}", self.table, self.headline)
    }
}

/// Pairs `results` with the time series that are stored in `directory`.
pub fn source(directory: &Path, results: Results) -> Source {
    let series = results
        .runs
        .iter()
        .filter_map(|run| Some((run.id.clone(), archive::read_series(directory, run)?)));
    Source {
        series: series.collect(),
        results,
    }
}

pub fn csv<'a>(results: impl IntoIterator<Item = &'a Results>, out: &Path) -> anyhow::Result<()> {
    archive::write(
        &out.join("runs.csv"),
        &quorumbench_report::runs_csv(results)?,
    )
}

/// Writes the plots and the summary into `out`, and returns how many files that made.
pub fn export(sources: &[Source], out: &Path) -> anyhow::Result<usize> {
    let files = quorumbench_report::export(&Study::new(sources))?;
    for (name, content) in &files {
        let path = out.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(out))
            .and_then(|()| std::fs::write(&path, content))
            .with_context(|| format!("writing {}", path.display()))?;
    }
    Ok(files.len())
}

/// Writes `report.html` and `runs.csv` into `out`.
pub fn report(sources: &[Source], out: &Path) -> anyhow::Result<Summary> {
    let study = Study::new(sources);
    csv(sources.iter().map(|source| &source.results), out)?;
    archive::write(
        &out.join(REPORT),
        quorumbench_report::html(&study).as_bytes(),
    )?;
    Ok(Summary {
        table: quorumbench_report::table(&study),
        headline: quorumbench_report::headline(&study),
    })
}
