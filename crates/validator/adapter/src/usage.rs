//! What the engine has used of the machine, apart from what the adapter has.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use procfs::process::Process;
use quorumbench_contract::ValidatorStatus;

pub(crate) struct Meter {
    engine: i32,
    /// The runner takes a fall in CPU time for a restart, and a reading misses a process that ends
    /// meanwhile.
    most_ticks: AtomicU64,
}

impl Meter {
    pub fn new(engine: u32) -> Self {
        Self {
            engine: engine as i32,
            most_ticks: AtomicU64::new(0),
        }
    }

    pub fn add_to(&self, status: &mut ValidatorStatus) {
        let seconds = |ticks: u64| ticks as f64 / procfs::ticks_per_second() as f64;
        let family = with_descendants(self.engine);
        let stats = family.iter().filter_map(|process| process.stat().ok());
        let ticks = stats
            .map(|it| it.utime + it.stime + (it.cutime + it.cstime) as u64)
            .sum();
        status.cpu_seconds = seconds(self.most_ticks.fetch_max(ticks, Relaxed).max(ticks));

        let threads = family.iter().flat_map(Process::tasks).flatten().flatten();
        let waits =
            threads.filter_map(|thread| Some(thread.schedstat().ok()?.run_delay as f64 / 1e9));
        status.core_wait_seconds = waits.reduce(|a, b| a + b);

        // The kernel counts memory in KiB.
        let memory: Vec<_> = family.iter().flat_map(Process::status).collect();
        status.rss_bytes = Some(memory.iter().filter_map(|it| it.vmrss).sum::<u64>() << 10);
        status.peak_rss_bytes = memory.iter().filter_map(|it| it.vmhwm).sum::<u64>() << 10;

        let adapter = Process::myself().ok();
        let stat = adapter.as_ref().and_then(|it| it.stat().ok());
        status.adapter_cpu_seconds = stat.map(|it| seconds(it.utime + it.stime));
        status.adapter_peak_rss_bytes = adapter.and_then(|it| Some(it.status().ok()?.vmhwm? << 10));
    }
}

/// An engine may be a script that starts the real program.
fn with_descendants(id: i32) -> Vec<Process> {
    let Ok(process) = Process::new(id) else {
        return Vec::new();
    };
    let threads = process.tasks().into_iter().flatten().flatten();
    let children = threads.flat_map(|thread| thread.children().unwrap_or_default());
    let mut family: Vec<_> = children
        .flat_map(|child| with_descendants(child as i32))
        .collect();
    family.push(process);
    family
}

#[cfg(test)]
mod tests {
    use std::{
        io::Read,
        process::{Command, Stdio},
    };

    use super::*;

    #[test]
    fn the_work_of_a_scripts_children_counts_as_the_engines() {
        let script =
            "sh -c 'i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done; echo; read x'; true";
        let mut command = Command::new("sh");
        command
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut engine = command.spawn().unwrap();
        engine
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .unwrap();
        let mut status = ValidatorStatus::default();
        Meter::new(engine.id()).add_to(&mut status);
        engine.wait().unwrap();
        assert!(
            status.cpu_seconds >= 0.03 && status.peak_rss_bytes > 0,
            "{status:?}"
        );
    }
}
