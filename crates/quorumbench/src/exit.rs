//! How a command ends.

use std::{
    io::{ErrorKind, Write},
    process::ExitCode,
};

pub enum Failure {
    /// The work could not be done.
    Failed(anyhow::Error),
    /// The manifest or the call is wrong, and nothing was started.
    BadCall(anyhow::Error),
    /// The status to exit with; the reasons are printed already.
    Explained(u8),
}

pub type CommandResult<T = ()> = Result<T, Failure>;

pub const FAILED: u8 = 1;
pub const BAD_CALL: u8 = 2;
/// The results do not show what was asked: a run missed a requirement, or a comparison could not
/// tell.
pub const NOT_SHOWN: u8 = 3;

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// Prints the error, if there is one, and returns the exit status.
pub fn code(outcome: CommandResult) -> ExitCode {
    let (status, error) = match outcome {
        Ok(()) => (0, None),
        Err(Failure::Failed(error)) => (FAILED, Some(error)),
        Err(Failure::BadCall(error)) => (BAD_CALL, Some(error)),
        Err(Failure::Explained(status)) => (status, None),
    };
    if let Some(error) = error {
        let error = quorumbench_backend_kubernetes::simplify_error(error);
        note(&format!("error: {error:#}"));
    }
    ExitCode::from(status)
}

/// Writes a line of results. Unlike `println!`, it lets a reader such as `head` leave early.
/// Any other failure ends the process, since a script must not take lost output for success.
pub fn say(line: &str) {
    if let Err(error) = writeln!(std::io::stdout(), "{line}")
        && error.kind() != ErrorKind::BrokenPipe
    {
        note(&format!("error: writing to standard output: {error}"));
        std::process::exit(FAILED.into());
    }
}

/// Writes a line of progress or a complaint.
pub fn note(line: &str) {
    _ = writeln!(
        std::io::stderr(),
        "{}",
        line.replace(|c: char| c.is_control() && c != '\n', " ")
    );
}
