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

/// How long this process's threads have been ready to run while others had the cores.
pub(crate) fn core_wait() -> Option<Duration> {
    let waits = std::fs::read_dir("/proc/self/task").ok()?.filter_map(|thread| {
        let counts = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        counts.split_whitespace().nth(1)?.parse().ok().map(Duration::from_nanos)
    });
    waits.reduce(|a, b| a + b)
}

/// How long the CPU limit of this process's container has held it back.
pub(crate) fn throttled() -> Option<Duration> {
    let read = |file: &str, field: &str| {
        let counts = std::fs::read_to_string(file).ok()?;
        counts.lines().find_map(|line| line.strip_prefix(field)?.parse().ok())
    };
    let cgroup_v2 = read("/sys/fs/cgroup/cpu.stat", "throttled_usec ").map(Duration::from_micros);
    cgroup_v2.or_else(|| read("/sys/fs/cgroup/cpu/cpu.stat", "throttled_time ").map(Duration::from_nanos))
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
