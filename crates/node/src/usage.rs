//! What this process has used of the machine.

use std::time::Duration;

use nix::{
    sys::resource::{UsageWho, getrusage},
    time::ClockId,
};

pub(crate) fn thread_cpu() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

pub(crate) fn process_cpu() -> Duration {
    ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from).unwrap_or_default()
}

/// The resident bytes now, where the system tells, and at their peak.
pub(crate) fn memory() -> (Option<u64>, u64) {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = |name: &str| {
        let line = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(line.trim().trim_end_matches(" kB").parse::<u64>().ok()? << 10)
    };
    // On Linux `getrusage` also counts the parent's memory from before the `exec`. On macOS it gives bytes.
    let portable = || getrusage(UsageWho::RUSAGE_SELF).map_or(0, |usage| usage.max_rss() as u64);
    (field("VmRSS:"), field("VmHWM:").unwrap_or_else(portable))
}
