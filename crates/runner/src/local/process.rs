//! A child that cannot outlive its runner: it exits when its standard input closes.

use std::{
    fs::File,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use quorumbench_experiment::contract::TOKEN_VARIABLE;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

const START_PATIENCE: Duration = Duration::from_secs(60);

pub(super) struct Process {
    name: String,
    log: PathBuf,
    child: Child,
}

impl Process {
    pub fn spawn(name: String, command: &mut Command, token: &str, logs: &Path) -> anyhow::Result<Self> {
        let log = logs.join(format!("{}.log", name.replace(' ', "-")));
        let command = command.args(["--control", "127.0.0.1:0", "--supervised"]).env(TOKEN_VARIABLE, token);
        // In a group of its own it does not get the terminal's Ctrl-C, which would look like a crash.
        command.process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log)?);
        Ok(Self { child: command.spawn().with_context(|| format!("starting {name}"))?, name, log })
    }

    /// The first line that the child prints.
    pub async fn control_address(&mut self) -> anyhow::Result<SocketAddr> {
        let mut lines = BufReader::new(self.child.stdout.take().context("no pipe")?).lines();
        let line = timeout(START_PATIENCE, lines.next_line()).await.ok().and_then(Result::ok).flatten();
        line.and_then(|line| line.parse().ok()).with_context(|| format!("{} did not start", self.name))
    }

    pub fn check(&mut self) -> anyhow::Result<()> {
        let Some(status) = self.child.try_wait()? else { return Ok(()) };
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let last_words = log.lines().last().filter(|_| status.code().is_some());
        bail!("{} ended ({status}){}", self.name, last_words.map_or(String::new(), |line| format!(": {line}")))
    }

    pub fn kill(&mut self) {
        _ = self.child.start_kill();
    }

    pub async fn wait(mut self) {
        _ = self.child.wait().await;
    }
}
