//! A step's log. It is also written into the current run's folder, since Argo removes a step's pod
//! when it ends.

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
};

use parking_lot::Mutex;
use quorumbench_results::time;

#[derive(Default)]
pub(crate) struct StepLog(Mutex<Option<File>>);

impl StepLog {
    pub fn copy_to(&self, run_directory: &Path) -> std::io::Result<()> {
        let logs = run_directory.join("logs");
        fs::create_dir_all(&logs)?;
        let file = File::options()
            .create(true)
            .append(true)
            .open(logs.join("steps.log"))?;
        *self.0.lock() = Some(file);
        Ok(())
    }

    pub fn info(&self, line: &str) {
        tracing::info!("{line}");
        if let Some(file) = self.0.lock().as_mut() {
            // An error is ignored here, since a full volume fails the run when its result is
            // stored.
            _ = writeln!(file, "{} {line}", time::now());
        }
    }
}
