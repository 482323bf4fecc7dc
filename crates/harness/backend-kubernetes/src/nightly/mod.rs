//! The nightly results on the volume: their baseline, their verdict and their retention. A night is
//! the results of one nightly experiment.

mod schedule;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use quorumbench_publish::Night;
use quorumbench_report::comparison::Comparison;
use quorumbench_runner::archive;
use quorumbench_spec::{plan::Plan, support::Refusal};
pub use schedule::Schedule;
pub(crate) use schedule::check_manifest;

use crate::{installation::Nightly, limits, volume};

/// Each night would calibrate anew, and simulations with different costs cannot be compared.
pub(crate) fn check_plan(plan: &Plan) -> Result<(), Refusal> {
    if plan.is_simulated {
        return Err(Refusal::new(
            "simulate",
            "a night measures real validators; remove it",
        ));
    }
    limits::check_plan(plan, &[])
}

/// Compares the results in `folder` with the nights before them, and stores the outcome beside
/// them. An `image` that never started has no known digest, and goes by its name.
pub(crate) fn judge(
    root: &Path,
    folder: &Path,
    image: &str,
    settings: &Nightly,
) -> anyhow::Result<Night> {
    let mut results = archive::read(folder)?;
    results.environment.image_digest.get_or_insert(image.into());
    let earlier: Vec<_> = measured(root)
        .into_iter()
        .take_while(|earlier| earlier != folder)
        .collect();
    let newest_first = Night::baselines(&earlier)
        .into_iter()
        .rev()
        .filter_map(|folder| archive::read(folder).ok());
    let mut baselines: Vec<_> = newest_first
        .filter(|night| night.is_like(&results))
        .take(settings.baseline_nights)
        .collect();
    baselines.reverse();
    let mut comparison = Comparison::new(&baselines, &results, settings.margin_percent);
    Night::carry_over(&earlier, &mut comparison);
    Night::record(folder, &results, comparison)
}

/// The folders of all nights, oldest first, including those that never finished.
fn folders(root: &Path) -> Vec<PathBuf> {
    volume::stored(root)
        .into_iter()
        .filter(|(_, progress)| progress.nightly)
        .map(|(folder, _)| folder)
        .collect()
}

fn measured(root: &Path) -> Vec<PathBuf> {
    folders(root)
        .into_iter()
        .filter(|folder| Night::read(folder).is_some_and(|night| night.measured))
        .collect()
}

/// Keeps the newest nights that were measured and as many that were not, and the baseline however
/// old it is. Other results are never touched.
pub(crate) fn prune(root: &Path, settings: &Nightly) -> anyhow::Result<()> {
    let measured = measured(root);
    let others: Vec<_> = folders(root)
        .into_iter()
        .filter(|folder| !measured.contains(folder))
        .collect();
    let baseline = Night::baselines(&measured)
        .into_iter()
        .rev()
        .take(settings.baseline_nights.min(settings.keep_nights));
    let baseline: Vec<_> = baseline.collect();
    let old = [&measured, &others]
        .into_iter()
        .flat_map(|folders| folders.iter().rev().skip(settings.keep_nights));
    for folder in old.filter(|folder| !baseline.contains(folder)) {
        fs::remove_dir_all(folder)
            .with_context(|| format!("removing the old night {}", folder.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests;
