//! A child process. Ours cannot outlive their runner: they exit when their standard input closes.

use std::{
    ffi::OsString,
    fs::File,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, bail};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};
use quorumbench_spec::quantity::Cores;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::cpu_limit::{Limit, Limiter};

const START_TIMEOUT: Duration = Duration::from_secs(60);

pub(super) struct Process {
    name: String,
    /// The program and its arguments.
    command: Vec<OsString>,
    pub environment: Vec<(&'static str, OsString)>,
    log: PathBuf,
    child: Option<Child>,
    cpu_limit: Option<Limit>,
}

impl Process {
    pub fn new(name: String, command: Vec<OsString>, logs: &Path) -> Self {
        let log = logs.join(format!("{}.log", name.replace(' ', "-")));
        Self {
            name,
            command,
            environment: Vec::new(),
            log,
            child: None,
            cpu_limit: None,
        }
    }

    /// With `announces`, its standard output is kept for [`Self::control_address`].
    pub fn start(&mut self, announces: bool) -> anyhow::Result<()> {
        let log = File::options().create(true).append(true).open(&self.log)?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .envs(self.environment.iter().cloned());
        // In a group of its own it does not get the terminal's Ctrl-C, which would look like a
        // crash.
        command.process_group(0).stdin(Stdio::piped());
        let stdout = if announces {
            Stdio::piped()
        } else {
            log.try_clone()?.into()
        };
        command.stdout(stdout).stderr(log);
        let child = command
            .spawn()
            .with_context(|| format!("starting {}", self.name))?;
        self.child = Some(child);
        Ok(())
    }

    /// Holds it to `cores` until it ends.
    pub fn limit(&mut self, limiter: &mut Limiter, cores: Cores) -> anyhow::Result<()> {
        let id = self.child.as_ref().and_then(Child::id);
        let process = Pid::from_raw(id.context("it does not run")? as i32);
        let limit = limiter.limit(process, cores);
        self.cpu_limit =
            Some(limit.with_context(|| format!("limiting the cores of {}", self.name))?);
        Ok(())
    }

    /// Waits for the address of the child's control API, which is the first line that it prints.
    pub fn control_address(&mut self) -> impl Future<Output = anyhow::Result<SocketAddr>> + use<> {
        let output = self.child.as_mut().and_then(|child| child.stdout.take());
        let name = self.name.clone();
        async move {
            let mut lines = BufReader::new(output.context("no pipe")?).lines();
            let line = timeout(START_TIMEOUT, lines.next_line())
                .await
                .ok()
                .and_then(Result::ok)
                .flatten();
            line.and_then(|line| line.parse().ok())
                .with_context(|| format!("{name} did not start"))
        }
    }

    /// Fails if it has ended by itself.
    pub fn check(&mut self) -> anyhow::Result<()> {
        let Some(child) = &mut self.child else {
            return Ok(());
        };
        let Some(status) = child.try_wait()? else {
            return Ok(());
        };
        self.cpu_limit = None;
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        // A process that a signal killed has not logged why.
        let last_line = log.lines().last().filter(|_| status.code().is_some());
        bail!(
            "{} ended ({status}){}",
            self.name,
            last_line.map_or(String::new(), |line| format!(": {line}"))
        )
    }

    /// Kills it at once, with anything that it started. The returned future waits until it is gone.
    pub fn kill(&mut self) -> impl Future<Output = ()> + use<> {
        let child = self.child.take();
        if let Some(id) = child.as_ref().and_then(Child::id) {
            _ = killpg(Pid::from_raw(id as i32), Signal::SIGKILL);
        }
        self.cpu_limit = None;
        async {
            if let Some(mut child) = child {
                _ = child.wait().await;
            }
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.kill());
    }
}
