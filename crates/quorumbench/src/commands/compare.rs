use std::path::PathBuf;

use anyhow::anyhow;
use quorumbench_experiment::{results::Results, stats::EQUIVALENCE_MARGIN};
use quorumbench_report::comparison::{Comparison, Verdict};
use quorumbench_runner::{archive, monitoring::Night};

use crate::exit::{BAD_CALL, FAILED, Failure, Outcome, say};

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
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent.filter(|percent| (0.0..100.0).contains(percent)).ok_or("use a percentage from 0 to under 100")
}

pub fn main(Arguments { baselines, new: new_folder, margin, json, record }: Arguments) -> Outcome {
    if baselines.len() > MAX_BASELINES {
        return Err(Failure::BadCall(anyhow!("BASELINE: name at most {MAX_BASELINES} folders")));
    }
    let (new, mut earlier) = (archive::read(&new_folder).map_err(Failure::BadCall)?, Vec::<Results>::new());
    for folder in &baselines {
        let results = archive::read(folder).map_err(Failure::BadCall)?;
        // Counted twice, a run would make the noise look smaller than it is.
        if earlier.iter().chain([&new]).any(|other| other.overlaps(&results)) {
            return Err(Failure::BadCall(anyhow!("{} repeats runs of another folder; name it once", folder.display())));
        }
        earlier.push(results);
    }
    earlier.sort_by_key(|results| results.runs.first().map(|run| run.started_at.clone()));
    let comparison = Comparison::new(&earlier, &new, margin);
    say(&if json { serde_json::to_string_pretty(&comparison)? } else { comparison.markdown() });
    if record {
        Night::record(&new_folder, &new, comparison.clone())?;
    }
    match comparison.count(Verdict::Regression) {
        0 if comparison.rows.is_empty() => Err(Failure::Explained(BAD_CALL)),
        0 => Ok(()),
        _ => Err(Failure::Explained(FAILED)),
    }
}
