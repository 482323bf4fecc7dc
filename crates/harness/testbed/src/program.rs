//! Runs other programs. Ctrl-C reaches them too, and each is left to stop in good order.

use std::{
    io::Write,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use tokio::signal::unix::{SignalKind, signal};

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From here on, a signal only keeps further programs from starting.
pub fn catch_signals() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = runtime.block_on(async { signal(kind) })?;
        runtime.spawn(async move {
            while signals.recv().await.is_some() {
                IS_INTERRUPTED.store(true, Ordering::Relaxed);
            }
        });
    }
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    Ok(())
}

/// Lets programs start again, for the closing account of what is billed.
pub fn forget_interruption() {
    IS_INTERRUPTED.store(false, Ordering::Relaxed);
}

pub fn check_interruption() -> anyhow::Result<()> {
    ensure!(
        !IS_INTERRUPTED.load(Ordering::Relaxed),
        "interrupted; run the same command again to go on"
    );
    Ok(())
}

/// Fails unless all `tools` are on the PATH.
pub fn require(tools: &[&str]) -> anyhow::Result<()> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    for tool in tools {
        let is_installed = std::env::split_paths(&path).any(|folder| folder.join(tool).is_file());
        ensure!(
            is_installed,
            "install {tool}; docs/aws.md says what is needed"
        );
    }
    Ok(())
}

/// Runs a program on the terminal, so that it can show its progress and ask questions.
pub fn run(command: &mut Command) -> anyhow::Result<()> {
    check_interruption()?;
    let status = command.status().with_context(|| name(command))?;
    check_interruption()?;
    ensure!(status.success(), "`{}` failed", name(command));
    Ok(())
}

/// Runs a program and returns its standard output. If it fails, the error has its standard error.
pub fn output(command: &mut Command) -> anyhow::Result<String> {
    check_interruption()?;
    let output = command.output().with_context(|| name(command))?;
    if !output.status.success() {
        bail!(
            "`{}` failed: {}",
            name(command),
            String::from_utf8_lossy(&output.stderr).trim()
        );
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs a program with `input` on its standard input, since a secret must not be an argument.
pub fn run_with_input(command: &mut Command, input: &str) -> anyhow::Result<()> {
    let mut child = command
        .stdin(Stdio::piped())
        .spawn()
        .with_context(|| name(command))?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(input.as_bytes())?;
    }
    ensure!(child.wait()?.success(), "`{}` failed", name(command));
    Ok(())
}

/// Repeats `attempt` until it succeeds, and gives its last error once `timeout` is over.
pub fn retry<T>(
    timeout: Duration,
    mut attempt: impl FnMut() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(_) if start.elapsed() < timeout => check_interruption()?,
            outcome => return outcome,
        }
        std::thread::sleep(
            (start.elapsed() / 4).clamp(Duration::from_millis(200), Duration::from_secs(10)),
        );
    }
}

/// The program and its first words, as in `aws ec2 describe-volumes`.
fn name(command: &Command) -> String {
    let arguments = command
        .get_args()
        .map(|argument| argument.to_string_lossy());
    let words = arguments.filter(|word| !word.starts_with('-')).take(2);
    std::iter::once(command.get_program().to_string_lossy())
        .chain(words)
        .collect::<Vec<_>>()
        .join(" ")
}
