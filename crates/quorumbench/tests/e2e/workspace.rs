//! A folder outside the checkout in which the binary is run.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use quorumbench_results::{Results, Run};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_quorumbench");

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Committees take turns, so that one test does not starve another's load generator.
pub fn machine() -> MutexGuard<'static, ()> {
    static MACHINE: Mutex<()> = Mutex::new(());
    MACHINE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Workspace(TempDir);

impl Workspace {
    /// Holds `m.yaml`, a short and light experiment, with `spec` (a flow map) as its one case.
    pub fn new(spec: &str) -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        let manifest = format!(
            "apiVersion: quorumbench.io/v1alpha1\nkind: Experiment\nmetadata: {{name: test}}\n\
             spec:\n  warmup: 1s\n  duration: 1s\n  repeats: 1\n  load: {{rate: 200}}\n  cases: [{spec}]\n"
        );
        fs::write(workspace.path("m.yaml"), manifest).unwrap();
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(BINARY);
        command
            .args(arguments.split(' '))
            .current_dir(self.0.path())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            .stdin(Stdio::null());
        command
    }

    /// Expects exit status `code`, and gives standard output and standard error.
    pub fn run(&self, arguments: &str, code: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(
            output.status.code(),
            Some(code),
            "{arguments}\n{out}\n{error}"
        );
        (out, error)
    }

    /// The runs in `folder`, which must all have stages that add up to their mean latency.
    pub fn timed_runs(&self, folder: &str) -> Vec<Run> {
        let runs = self.results(folder).runs;
        for Run { measurement, .. } in &runs {
            let Some(latency) = measurement.latency_ms else {
                continue;
            };
            let stages = measurement.stages_ms;
            let stages = stages.unwrap_or_else(|| panic!("{measurement:?}"));
            let signatures = measurement.signatures_ms.unwrap().total();
            assert!(
                (stages.total() / latency.mean - 1.0).abs() < 0.02
                    && (0.0..stages.agreement).contains(&signatures),
                "{measurement:?}"
            );
        }
        runs
    }

    pub fn results(&self, folder: &str) -> Results {
        quorumbench_runner::archive::read(&self.path(folder)).unwrap()
    }
}
