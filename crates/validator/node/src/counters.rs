//! What a validator has done so far: the one source of `/v1/status`, `/v1/commits` and `/metrics`.

use std::time::Instant;

use parking_lot::Mutex;
use quorumbench_consensus::{Commit, Counts};
use quorumbench_contract::{OrderCheckpoint, Recent, ValidatorStatus, machine_clock};

use crate::usage;

#[derive(Default)]
pub(crate) struct Counters {
    pub counts: Mutex<Counts>,
    /// The commit order's running hash at each recent height.
    order: Mutex<Recent<OrderCheckpoint>>,
}

impl Counters {
    /// Runs `work` and adds the CPU time that it takes on this thread to `activity`.
    pub fn charge<T>(&self, activity: &'static str, work: impl FnOnce() -> T) -> T {
        let before = usage::thread_cpu();
        let result = work();
        let spent = usage::thread_cpu().saturating_sub(before);
        self.counts.lock().worked(activity, spent);
        result
    }

    pub fn committed(&self, me: usize, commit: &Commit) {
        let checkpoint = commit.checkpoint(me, machine_clock());
        self.order
            .lock()
            .push(Instant::now(), commit.height, checkpoint);
        self.counts.lock().committed(commit);
    }

    pub fn commits_after(&self, height: u64) -> Vec<OrderCheckpoint> {
        self.order
            .lock()
            .after(height)
            .map(|(_, checkpoint)| checkpoint.clone())
            .collect()
    }

    pub fn status(&self) -> ValidatorStatus {
        let memory = usage::memory();
        let rss_bytes = memory.as_ref().map(|memory| memory.resident_bytes);
        let peak_rss_bytes = memory.map_or(0, |memory| memory.peak_bytes);
        let core_wait_seconds = usage::core_wait().map(|wait| wait.as_secs_f64());
        let throttled_seconds = usage::throttled().map(|time| time.as_secs_f64());
        let counted = self.counts.lock().status(usage::process_cpu());
        ValidatorStatus {
            core_wait_seconds,
            throttled_seconds,
            rss_bytes,
            peak_rss_bytes,
            ..counted
        }
    }
}
