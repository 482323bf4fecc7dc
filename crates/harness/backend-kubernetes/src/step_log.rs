//! What a step says. It is also kept with the run in hand, since Argo removes a step's pod when it ends.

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
    pub fn keep_in(&self, run_directory: &Path) -> std::io::Result<()> {
        let logs = run_directory.join("logs");
        fs::create_dir_all(&logs)?;
        *self.0.lock() = Some(
            File::options()
                .create(true)
                .append(true)
                .open(logs.join("steps.log"))?,
        );
        Ok(())
    }

    pub fn say(&self, line: &str) {
        tracing::info!("{line}");
        if let Some(file) = self.0.lock().as_mut() {
            // A full volume fails the run where its result is stored.
            _ = writeln!(file, "{} {line}", time::now());
        }
    }
}
