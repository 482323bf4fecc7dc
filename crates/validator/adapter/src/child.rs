//! The engine's process, whose end is the adapter's too.

use std::{io::Write, process::Stdio, sync::Arc, time::Duration};

use anyhow::{Context, anyhow};
use parking_lot::Mutex;
use quorumbench_contract::TOKEN_VARIABLE;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command},
    sync::Notify,
    time::timeout,
};

/// A program that the engine started may keep its standard error open.
const LAST_WORDS_TIMEOUT: Duration = Duration::from_millis(200);

/// Keeps the first error after which the adapter cannot go on.
#[derive(Clone, Default)]
pub struct Failures(Arc<(Mutex<Option<anyhow::Error>>, Notify)>);

impl Failures {
    /// Runs `task` in the background, and keeps its error.
    pub(crate) fn watch(&self, task: impl Future<Output = anyhow::Result<()>> + Send + 'static) {
        let shared = self.0.clone();
        tokio::spawn(async move {
            if let Err(error) = task.await {
                let (first, failed) = &*shared;
                first.lock().get_or_insert(error);
                failed.notify_one();
            }
        });
    }

    pub(crate) async fn first(&self) -> anyhow::Error {
        let (first, failed) = &*self.0;
        loop {
            if let Some(error) = first.lock().take() {
                return error;
            }
            failed.notified().await;
        }
    }
}

pub(crate) struct Spawned {
    pub process: u32,
    pub input: Option<ChildStdin>,
    pub output: Option<ChildStdout>,
}

/// The process stays in the adapter's group, so that a crash takes both. It is killed when the
/// runtime ends.
pub(crate) fn spawn(command: &mut Command, failures: &Failures) -> anyhow::Result<Spawned> {
    let program = command.as_std().get_program().display().to_string();
    let mut child = command
        .env_remove(TOKEN_VARIABLE)
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("starting {program}"))?;
    let spawned = Spawned {
        process: child.id().context("the engine ended at once")?,
        input: child.stdin.take(),
        output: child.stdout.take(),
    };
    failures.watch(await_end(child));
    Ok(spawned)
}

async fn await_end(mut child: Child) -> anyhow::Result<()> {
    let log = tokio::spawn(pass_on(child.stderr.take().context("no pipe")?));
    let status = child.wait().await?;
    let last_line = timeout(LAST_WORDS_TIMEOUT, log)
        .await
        .ok()
        .and_then(Result::ok);
    // A process that a signal killed has not logged why.
    match last_line.filter(|line| !line.is_empty() && status.code().is_some()) {
        Some(line) => Err(anyhow!("the engine ended ({status}): {line:.500}")),
        None => Err(anyhow!("the engine ended ({status})")),
    }
}

/// Copies the engine's standard error to our own, and returns its last line.
async fn pass_on(log: ChildStderr) -> String {
    let mut lines = BufReader::new(log).split(b'\n');
    let mut last = String::new();
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        _ = writeln!(std::io::stderr(), "{line}");
        if !line.trim().is_empty() {
            last = line.into();
        }
    }
    last
}
