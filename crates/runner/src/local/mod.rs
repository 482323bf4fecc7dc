//! The local backend: a process for each validator and one load generator, on free loopback ports.

mod process;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use process::Process;
use quorumbench_experiment::spec::{Emulator, Spec};
use tokio::process::Command;

use crate::{Backend, Deployment, Generator, Host, RunRecord, Validator, environment};

/// Every pair of validators has four connections.
const MAX_VALIDATORS: usize = 200;
const MIN_FREE_BYTES: u64 = 256 << 20;

pub struct Local {
    program: PathBuf,
    scratch: PathBuf,
    processes: Vec<Process>,
    stores: Vec<PathBuf>,
}

/// The field that this backend cannot honour, and what to do about it.
pub fn refusal(spec: &Spec) -> Option<(&'static str, String)> {
    (spec.validators > MAX_VALIDATORS)
        .then(|| ("validators", format!("the local backend runs at most {MAX_VALIDATORS} validators")))
}

impl Local {
    /// `program` is the `quorumbench` binary. The validators' stores go into `scratch`.
    pub fn new(program: PathBuf, scratch: PathBuf) -> Self {
        Self { program, scratch, processes: Vec::new(), stores: Vec::new() }
    }

    async fn stop(&mut self) -> anyhow::Result<()> {
        self.processes.iter_mut().for_each(Process::kill);
        for process in self.processes.drain(..) {
            process.wait().await;
        }
        for store in self.stores.drain(..).filter(|store| store.exists()) {
            fs::remove_dir_all(&store).with_context(|| format!("removing {}", store.display()))?;
        }
        Ok(())
    }
}

impl Backend for Local {
    async fn deploy(&mut self, record: &RunRecord, directory: &Path) -> anyhow::Result<Deployment> {
        self.stop().await?;
        let (size, cores) = (record.run.parameters.validators, environment::cores());
        let (token, logs) = (record.token(), directory.join("logs"));
        fs::create_dir_all(&logs)?;
        for index in 0..size {
            let store = self.scratch.join(format!(".store-{}-{index}", record.name()));
            let mut command = Command::new(&self.program);
            command.args(["validator", "--peer", "127.0.0.1:0", "--client", "127.0.0.1:0", "--threads"]);
            command.arg((cores / size).clamp(1, 64).to_string()).arg("--data").arg(&store);
            self.stores.push(store);
            self.processes.push(Process::spawn(format!("validator {index}"), &mut command, &token, &logs)?);
        }
        let mut validators = Vec::new();
        for process in &mut self.processes {
            validators.push(Validator { control: process.control_address().await?, host: 0 });
        }
        let mut command = Command::new(&self.program);
        let mut generator = Process::spawn("load generator".into(), command.arg("load"), &token, &logs)?;
        let control = generator.control_address().await;
        self.processes.push(generator);
        let generators = vec![Generator { control: control?, validators: (0..size).collect() }];
        Ok(Deployment { validators, generators, hosts: vec![Host { cores: cores as f64 }] })
    }

    async fn impair(&mut self, record: &RunRecord) -> anyhow::Result<Emulator> {
        Ok(record.run.parameters.network.emulator_used())
    }

    async fn check(&mut self, _: &RunRecord) -> anyhow::Result<()> {
        self.processes.iter_mut().try_for_each(Process::check)?;
        let disk = nix::sys::statvfs::statvfs(&self.scratch)?;
        let free = disk.blocks_available() as u128 * disk.fragment_size() as u128;
        ensure!(
            free > MIN_FREE_BYTES.into(),
            "under 256 MiB is free in {}; lower storage.retention, or name a larger disk with --scratch",
            self.scratch.display()
        );
        Ok(())
    }

    fn machine_time(&self) -> Option<(u64, u64)> {
        environment::machine_time()
    }

    async fn tear_down(&mut self, _: &RunRecord, _: &Path) -> anyhow::Result<()> {
        self.stop().await
    }
}
