//! What this process has used of the machine.

use std::time::Duration;

use nix::time::ClockId;
use procfs::process::Process;

pub(crate) fn thread_cpu() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID
        .now()
        .map(Duration::from)
        .unwrap_or_default()
}

pub(crate) fn process_cpu() -> Duration {
    ClockId::CLOCK_PROCESS_CPUTIME_ID
        .now()
        .map(Duration::from)
        .unwrap_or_default()
}

/// How long this process's threads have been ready to run while others had the cores.
pub(crate) fn core_wait() -> Option<Duration> {
    // A thread may end while the others are read.
    let threads = Process::myself().ok()?.tasks().ok()?.flatten();
    let waits =
        threads.filter_map(|thread| Some(Duration::from_nanos(thread.schedstat().ok()?.run_delay)));
    waits.reduce(|a, b| a + b)
}

/// How long the CPU limit of this process's container has held it back.
pub(crate) fn throttled() -> Option<Duration> {
    let read = |file: &str, field: &str| {
        let counts = std::fs::read_to_string(file).ok()?;
        counts
            .lines()
            .find_map(|line| line.strip_prefix(field)?.parse().ok())
    };
    let cgroup_v2 = read("/sys/fs/cgroup/cpu.stat", "throttled_usec ").map(Duration::from_micros);
    cgroup_v2.or_else(|| {
        read("/sys/fs/cgroup/cpu/cpu.stat", "throttled_time ").map(Duration::from_nanos)
    })
}

pub(crate) struct Memory {
    pub resident_bytes: u64,
    pub peak_bytes: u64,
}

/// `getrusage` would also count the parent's memory from before the `exec`.
pub(crate) fn memory() -> Option<Memory> {
    let status = Process::myself().ok()?.status().ok()?;
    // The kernel counts in KiB.
    Some(Memory {
        resident_bytes: status.vmrss? << 10,
        peak_bytes: status.vmhwm? << 10,
    })
}
