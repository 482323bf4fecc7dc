//! A results folder. Every write is atomic, so a kill leaves what was there before.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File, TryLockError},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use quorumbench_machine::Environment;
use quorumbench_metrics::Labels;
use quorumbench_results::{FORMAT_VERSION, Results, Run, RunStatus, Series, tally::Tally};
use quorumbench_spec::{
    plan::{Plan, PlannedRun},
    quantity::Rate,
    trial::Trial,
};

use crate::{Emulation, Grafana, RunRecord};

pub const RESULTS: &str = "results.json";
pub const MANIFEST: &str = "manifest.yaml";
const SERIES: &str = "series.json";
const HISTOGRAM: &str = "histogram.csv";
const MAX_RESULTS_BYTES: u64 = 512 << 20;

/// A results folder that is open for writing, by one process at a time.
pub struct Archive {
    pub directory: PathBuf,
    pub results: Results,
    _lock: File,
}

impl Archive {
    /// With `resume`, adds to the results in `directory`; without, it must be new or empty.
    pub fn open(
        directory: &Path,
        plan: &Plan,
        backend: &str,
        environment: Environment,
        resume: bool,
    ) -> anyhow::Result<Self> {
        let shown = directory.display();
        fs::create_dir_all(directory).with_context(|| format!("--out: creating {shown}"))?;
        let lock = File::open(directory)?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            bail!(
                "--out: another quorumbench is writing to {shown}; wait for it, or choose another folder"
            );
        }
        let fresh = Results {
            format_version: FORMAT_VERSION,
            experiment: plan.name.clone(),
            backend: backend.to_owned(),
            environment,
            costs: BTreeMap::new(),
            runs: Vec::new(),
        };
        let results = if directory.join(RESULTS).exists() {
            let stored = read(directory)?;
            // A start that failed before any run has left nothing to keep.
            let is_retry = stored.runs.is_empty() && stored.experiment == fresh.experiment;
            ensure!(
                resume || is_retry,
                "--out: {shown} already holds results; add --resume to carry on, or choose another folder"
            );
            if resume {
                check_resumable(&stored, &fresh, plan)
                    .with_context(|| format!("--resume: {shown}"))?;
                stored
            } else {
                fresh
            }
        } else {
            claim_empty(directory)?;
            fresh
        };
        let archive = Self {
            directory: directory.into(),
            results,
            _lock: lock,
        };
        archive.save()?;
        write(
            &directory.join(MANIFEST),
            plan.resolved_manifest().as_bytes(),
        )?;
        Ok(archive)
    }

    /// Opens again what [`Self::open`] has made, for a later step of the same experiment.
    pub fn reopen(directory: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            directory: directory.into(),
            results: read(directory)?,
            _lock: File::open(directory)?,
        })
    }

    /// Clears what an interrupted or failed attempt left.
    pub fn begin(&self, planned: &PlannedRun) -> anyhow::Result<()> {
        let directory = self.run_directory(planned);
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        Ok(())
    }

    pub fn run_directory(&self, planned: &PlannedRun) -> PathBuf {
        run_directory(&self.directory, &planned.id)
    }

    pub fn trial_directory(&self, planned: &PlannedRun, trial: usize) -> PathBuf {
        let run = self.run_directory(planned);
        if planned.parameters.load.rate == Rate::Search {
            run.join(format!("trial-{trial}"))
        } else {
            run
        }
    }

    pub fn new_trial(
        &self,
        planned: &PlannedRun,
        trial: Trial,
        emulation: Emulation,
    ) -> anyhow::Result<RunRecord> {
        let name = ResultsFolder::at(&self.directory).name;
        let mut record = RunRecord::new(planned, trial)?;
        record.emulation = emulation;
        record.labels = Labels::of_run(
            &name,
            &self.results.experiment,
            &planned.id,
            &planned.parameters,
        );
        Ok(record)
    }

    /// Adds a run and saves the results. `concluded` is the run with the index of the trial whose
    /// figures it reports.
    pub fn add(
        &mut self,
        planned: &PlannedRun,
        concluded: (Run, usize),
        grafana: Option<&Grafana>,
    ) -> anyhow::Result<()> {
        self.add_unsaved(planned, concluded, grafana)?;
        self.save()
    }

    /// Like [`Self::add`], but the caller must call [`Self::save`].
    pub fn add_unsaved(
        &mut self,
        planned: &PlannedRun,
        (mut run, trial): (Run, usize),
        grafana: Option<&Grafana>,
    ) -> anyhow::Result<()> {
        let name = ResultsFolder::at(&self.directory).name;
        run.dashboard = grafana.map(|grafana| {
            grafana.link(&name, &run.id, &run.started_at, run.finished_at.as_deref())
        });
        let from = self.trial_directory(planned, trial);
        let to = run_directory(&self.directory, &run.id);
        for file in [SERIES, HISTOGRAM] {
            if from != to && from.join(file).exists() {
                fs::copy(from.join(file), to.join(file))?;
            }
        }
        // Only the logs of the reported trial and of troubled ones are kept. A month of nightly
        // searches would otherwise use up a volume's inodes.
        for (index, measurement) in run.trials.iter().enumerate() {
            if index != trial && measurement.status >= RunStatus::Saturated {
                _ = fs::remove_dir_all(self.trial_directory(planned, index).join("logs"));
            }
        }
        self.results
            .runs
            .retain(|earlier| !earlier.answers(planned));
        self.results.runs.push(run);
        Ok(())
    }

    /// Saves the runs in the plan's order, so that the report does not depend on which ended first.
    pub fn save_in_order(&mut self, plan: &Plan) -> anyhow::Result<()> {
        let ids = plan.runs.iter().map(|run| &run.id);
        let places: HashMap<_, _> = ids.zip(0..).collect();
        let runs = &mut self.results.runs;
        runs.sort_by_key(|run| places.get(&run.id).copied());
        self.save()
    }

    pub fn save(&self) -> anyhow::Result<()> {
        write(
            &self.directory.join(RESULTS),
            &serde_json::to_vec_pretty(&self.results)?,
        )
    }
}

/// A results folder, and the name that it has in metrics.
pub struct ResultsFolder {
    pub name: String,
    pub folder: PathBuf,
}

impl ResultsFolder {
    pub fn at(folder: &Path) -> Self {
        let whole = folder.canonicalize().unwrap_or(folder.into());
        Self {
            name: whole
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            folder: folder.into(),
        }
    }

    /// The folders in `root`, or `root` itself when it holds results.
    pub fn all(root: &Path) -> Vec<Self> {
        if root.join(RESULTS).exists() {
            return vec![Self::at(root)];
        }
        let folders = fs::read_dir(root)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir());
        folders
            .map(|entry| Self {
                name: entry.file_name().to_string_lossy().into(),
                folder: entry.path(),
            })
            .collect()
    }
}

/// Creates `directory` unless it is there and empty.
pub fn claim_empty(directory: &Path) -> anyhow::Result<()> {
    let shown = directory.display();
    fs::create_dir_all(directory).with_context(|| format!("--out: creating {shown}"))?;
    // A process that was killed in its first write leaves this, and nothing of worth.
    let unfinished = directory.join(RESULTS).with_extension("tmp");
    let is_empty =
        fs::read_dir(directory)?.all(|entry| entry.is_ok_and(|entry| entry.path() == unfinished));
    ensure!(is_empty, "--out: {shown} is not empty; choose a new folder");
    Ok(())
}

/// Repeats are pooled, so they must come from one build on one kind of machine.
fn check_resumable(stored: &Results, fresh: &Results, plan: &Plan) -> anyhow::Result<()> {
    let identity = |results: &Results| {
        let Environment {
            version, commit, ..
        } = &results.environment;
        [
            ("experiment", results.experiment.clone()),
            ("backend", results.backend.clone()),
            (
                "build",
                format!("{version} {}", commit.as_deref().unwrap_or_default()),
            ),
            ("machine", results.environment.machine()),
        ]
    };
    for ((what, before), (_, now)) in std::iter::zip(identity(stored), identity(fresh)) {
        // A cluster's machines are known only once a committee runs on them.
        let unknown = what == "machine" && fresh.environment.cores == 0;
        ensure!(
            before == now || unknown,
            "its {what} is `{before}`, and this one is `{now}`; choose another folder"
        );
    }
    let unplanned = stored
        .runs
        .iter()
        .filter(|run| !plan.runs.iter().any(|planned| run.answers(planned)))
        .count();
    ensure!(
        unplanned == 0,
        "it holds {unplanned} runs that this manifest does not plan; give the same manifest and --set, or choose another folder"
    );
    Ok(())
}

pub fn read(directory: &Path) -> anyhow::Result<Results> {
    let path = directory.join(RESULTS);
    let read = || {
        ensure!(
            fs::metadata(&path)?.len() <= MAX_RESULTS_BYTES,
            "it is over 512 MiB"
        );
        Results::from_json(&fs::read_to_string(&path)?).map_err(anyhow::Error::msg)
    };
    read().with_context(|| format!("reading {}", path.display()))
}

/// `None` for a run without a series, such as one that failed.
pub fn read_series(directory: &Path, run: &Run) -> Option<Series> {
    serde_json::from_slice(&fs::read(run_directory(directory, &run.id).join(SERIES)).ok()?).ok()
}

fn run_directory(directory: &Path, id: &str) -> PathBuf {
    // An id may come from someone else's results, and must not lead out of the folder.
    directory
        .join("runs")
        .join(id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))
}

/// Writes a trial's time series and latency histogram.
pub fn save_details(directory: &Path, series: &Series, tally: &Tally) -> anyhow::Result<()> {
    fs::create_dir_all(directory)?;
    write(&directory.join(SERIES), &serde_json::to_vec(series)?)?;
    let rows = tally
        .latencies
        .iter()
        .map(|(bound, count)| format!("{bound},{count}\n"));
    write(
        &directory.join(HISTOGRAM),
        format!("latencyMicros,count\n{}", rows.collect::<String>()).as_bytes(),
    )
}

/// Replaces the file at `path` atomically.
pub fn write(path: &Path, contents: &[u8]) -> anyhow::Result<()> {
    let unfinished = path.with_extension("tmp");
    let write = || {
        let mut file = File::create(&unfinished)?;
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&unfinished, path)
    };
    let written = write();
    if written.is_err() {
        // Left behind on a full disk, the file would make a new results folder look used.
        _ = fs::remove_file(&unfinished);
    }
    written.with_context(|| format!("writing {}", path.display()))
}
