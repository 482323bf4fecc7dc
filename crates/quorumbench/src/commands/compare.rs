//! `quorumbench compare`: judges new results against baselines.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use quorumbench_publish::Night;
use quorumbench_report::comparison::{Comparison, Verdict};
use quorumbench_results::Results;
use quorumbench_runner::archive;
use quorumbench_stats::EQUIVALENCE_MARGIN;

use crate::exit::{CommandResult, FAILED, Failure, NOT_SHOWN, say};

const MAX_BASELINES: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// Earlier results folders; four or more also show how much the machine drifts
    #[arg(required = true, value_name = "BASELINE")]
    baselines: Vec<PathBuf>,
    /// The results folder to judge
    #[arg(required = true)]
    new: PathBuf,
    /// A change of up to this many percent is no regression
    #[arg(long, value_name = "PERCENT", default_value_t = 100.0 * EQUIVALENCE_MARGIN, value_parser = margin)]
    margin: f64,
    /// Print JSON in place of Markdown
    #[arg(long)]
    json: bool,
    /// Keep the outcome in NEW, which puts it on the nightly dashboard
    #[arg(long)]
    record: bool,
    /// With --record: accept what has regressed, so that later comparisons start their baseline with NEW
    #[arg(long, requires = "record")]
    accept: bool,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent| (0.0..100.0).contains(percent))
        .ok_or("use a percentage from 0 to under 100")
}

pub fn main(arguments: Arguments) -> CommandResult {
    let Arguments {
        baselines,
        new: new_folder,
        margin,
        json,
        record,
        accept,
    } = arguments;
    let new = archive::read(&new_folder).map_err(Failure::BadCall)?;
    let mut earlier = read_baselines(baselines, &new_folder, &new).map_err(Failure::BadCall)?;
    earlier.sort_by_key(|(_, results)| results.runs.first().map(|run| run.started_at.clone()));
    let folders: Vec<_> = earlier.iter().map(|(folder, _)| folder.clone()).collect();
    let eligible = Night::baselines(&folders);
    let used: Vec<_> = earlier
        .into_iter()
        .filter(|(folder, _)| eligible.contains(&folder))
        .map(|(_, it)| it)
        .collect();

    let mut comparison = Comparison::new(&used, &new, margin);
    Night::carry_over(&folders, &mut comparison);
    let count = folders.len() - used.len();
    if count > 0 {
        comparison.notes.push(format!(
            "{count} baselines were left out, since they have a recorded regression or came before an accepted one."
        ));
    }
    say(&if json {
        serde_json::to_string_pretty(&comparison)?
    } else {
        comparison.markdown()
    });
    if record {
        Night::record(&new_folder, &new, comparison.clone())?;
    }
    if accept {
        return Ok(Night::accept(&new_folder)?);
    }
    match comparison.count(Verdict::Regression) {
        0 if comparison.could_tell => Ok(()),
        0 => Err(Failure::Explained(NOT_SHOWN)),
        _ => Err(Failure::Explained(FAILED)),
    }
}

fn read_baselines(
    folders: Vec<PathBuf>,
    new_folder: &Path,
    new: &Results,
) -> anyhow::Result<Vec<(PathBuf, Results)>> {
    ensure!(
        folders.len() <= MAX_BASELINES,
        "BASELINE: name at most {MAX_BASELINES} folders"
    );
    let mut baselines: Vec<(PathBuf, Results)> = Vec::new();
    for folder in folders {
        let results = archive::read(&folder)?;
        let others = baselines
            .iter()
            .map(|(folder, results)| (folder.as_path(), results));
        for (other_folder, other) in others.chain([(new_folder, new)]) {
            // Counted twice, a run would make the noise look smaller than it is. Two simulations
            // may well be alike.
            let is_repeated = if results.is_simulated() {
                folder.canonicalize()? == other_folder.canonicalize()?
            } else {
                other.overlaps(&results)
            };
            ensure!(
                !is_repeated,
                "{} repeats runs of another folder; name it once",
                folder.display()
            );
        }
        baselines.push((folder, results));
    }
    Ok(baselines)
}
