//! Stores how results compared with their baseline. These records make up the nightly trends.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Context;
use quorumbench_metrics::{Labels, Page};
use quorumbench_report::comparison::{Comparison, Verdict};
use quorumbench_results::{
    Results,
    time::{self, unix_seconds},
};
use quorumbench_runner::archive::{self, ResultsFolder};
use quorumbench_spec::spelling;
use serde::{Deserialize, Serialize};

const JSON: &str = "comparison.json";
const MARKDOWN: &str = "comparison.md";

/// The contents of a results folder's `comparison.json`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Night {
    finished_at: String,
    /// Whether any run gave figures.
    pub measured: bool,
    /// Whether someone has made it the start of a new baseline.
    #[serde(default)]
    pub accepted: bool,
    #[serde(flatten)]
    pub comparison: Comparison,
}

impl Night {
    pub fn record(
        folder: &Path,
        results: &Results,
        comparison: Comparison,
    ) -> anyhow::Result<Self> {
        let ends = results
            .runs
            .iter()
            .map(|run| run.finished_at.as_ref().unwrap_or(&run.started_at));
        let measured = results
            .runs
            .iter()
            .any(|run| run.measurement.throughput_tps.is_some());
        let finished_at = ends.max().cloned().unwrap_or_else(time::now);
        let night = Self {
            finished_at,
            measured,
            accepted: false,
            comparison,
        };
        night.save(folder)?;
        Ok(night)
    }

    /// Makes the night in `folder` the first of a new baseline, whatever has regressed in it.
    pub fn accept(folder: &Path) -> anyhow::Result<()> {
        let night = Self::read(folder).filter(|night| night.measured);
        let night = night.context("only a night that was measured and compared can be accepted")?;
        Self {
            accepted: true,
            ..night
        }
        .save(folder)
    }

    fn save(&self, folder: &Path) -> anyhow::Result<()> {
        archive::write(
            &folder.join(MARKDOWN),
            (self.comparison.markdown() + "\n").as_bytes(),
        )?;
        archive::write(&folder.join(JSON), &serde_json::to_vec_pretty(self)?)
    }

    /// Those of `folders`, which come oldest first, that may serve as a baseline: none before the
    /// last that was accepted, and none that regressed.
    pub fn baselines(folders: &[PathBuf]) -> Vec<&PathBuf> {
        let nights: Vec<_> = folders
            .iter()
            .map(|folder| (folder, Self::read(folder)))
            .collect();
        let first = nights
            .iter()
            .rposition(|(_, night)| night.as_ref().is_some_and(|night| night.accepted));
        let since = nights.into_iter().skip(first.unwrap_or(0));
        since
            .filter(|(_, night)| !night.as_ref().is_some_and(Self::has_open_regression))
            .map(|(folder, _)| folder)
            .collect()
    }

    /// Keeps in `comparison` what regressed in the last of `folders` and is still there.
    pub fn carry_over(folders: &[PathBuf], comparison: &mut Comparison) {
        if let Some(last) = folders
            .last()
            .and_then(|folder| Self::read(folder))
            .filter(Self::has_open_regression)
        {
            comparison.carry_over(&last.comparison);
        }
    }

    fn has_open_regression(&self) -> bool {
        self.regressions() > 0 && !self.accepted
    }

    pub fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(JSON)).ok()?).ok()
    }

    pub fn regressions(&self) -> usize {
        self.comparison.count(Verdict::Regression)
    }

    /// Adds the nights in `root`, and gives the end of the last one that was measured, in Unix
    /// seconds.
    pub fn export(root: &Path, page: &mut Page) -> Option<i64> {
        let nights: Vec<_> = ResultsFolder::all(root)
            .into_iter()
            .filter_map(StoredNight::read)
            .collect();
        let last_accepted = nights
            .iter()
            .filter(|stored| stored.night.accepted)
            .map(|stored| stored.end)
            .max();
        for StoredNight { labels, end, night } in &nights {
            let open = if Some(*end) > last_accepted {
                night.regressions()
            } else {
                0
            };
            let baseline = night.comparison.baseline_build.as_deref().unwrap_or("none");
            let images = labels
                .with("image", &night.comparison.new_build)
                .with("baseline_image", baseline);
            page.add(
                "nightly_regressions",
                "A night's figures that regressed, until that is accepted.",
                &images,
                open as f64,
            );
            page.add(
                "nightly_end_timestamp_seconds",
                "When a night ended.",
                labels,
                *end as f64,
            );
        }
        let StoredNight { labels, end, night } = nights
            .iter()
            .filter(|stored| stored.night.measured)
            .max_by_key(|stored| stored.end)?;
        page.add(
            "nightly_latest",
            "1 for the last night that was measured.",
            labels,
            1.0,
        );
        for row in &night.comparison.rows {
            let labels = labels
                .with("setting", &row.setting)
                .with("figure", &row.figure)
                .with("verdict", spelling(&row.verdict));
            let help = "That night's change of a figure.";
            page.add(
                "nightly_change_ratio",
                help,
                &labels,
                row.change_percent.map_or(f64::NAN, |it| it / 100.0),
            );
        }
        Some(*end)
    }
}

/// A night as the exporter finds it.
struct StoredNight {
    labels: Labels,
    /// In Unix seconds.
    end: i64,
    night: Night,
}

impl StoredNight {
    fn read(results: ResultsFolder) -> Option<Self> {
        let night = Night::read(&results.folder)?;
        Some(Self {
            labels: Labels::default().with("results", results.name),
            end: unix_seconds(&night.finished_at)?,
            night,
        })
    }
}
