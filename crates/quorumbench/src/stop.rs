//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Stop {
    interrupt: Signal,
    terminate: Signal,
}

impl Stop {
    /// From here on, neither signal ends the process by itself.
    pub fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    /// The result of `work`, or else the status to exit with after a signal.
    pub async fn unless_signalled<T>(&mut self, work: impl Future<Output = T>) -> Result<T, u8> {
        let signal = tokio::select! {
            result = work => return Ok(result),
            _ = self.interrupt.recv() => SignalKind::interrupt(),
            _ = self.terminate.recv() => SignalKind::terminate(),
        };
        // This is the shell's convention for a process that a signal has ended.
        Err(128 + signal.as_raw_value() as u8)
    }
}

/// Does `work`, and exits on a signal. A container's first process needs this, since it gets only
/// the signals that it listens for.
pub async fn until_signalled(
    work: impl Future<Output = crate::exit::CommandResult>,
) -> crate::exit::CommandResult {
    Stop::listen()?
        .unless_signalled(work)
        .await
        .unwrap_or_else(|status| std::process::exit(status.into()))
}
