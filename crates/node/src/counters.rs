//! What a validator has done so far: the one source of `/v1/status`, `/v1/commits` and `/metrics`.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use parking_lot::Mutex;
use quorumbench_consensus::{Commit, Message, Observation, Task};
use quorumbench_crypto::Digest;
use quorumbench_experiment::contract::{Hex, OrderCheckpoint, Status};

use crate::usage;

const KEPT_COMMITS: usize = 65_536;

#[derive(Default)]
pub(crate) struct Counters(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    status: Status,
    work: BTreeMap<&'static str, (u64, Duration)>,
    sent: BTreeMap<&'static str, u64>,
    order: VecDeque<(u64, Digest)>,
}

impl Counters {
    /// Runs `work` and puts the CPU time of this thread down to `activity`.
    pub fn charge<T>(&self, activity: &'static str, work: impl FnOnce() -> T) -> T {
        let before = usage::thread_cpu();
        let result = work();
        let spent = usage::thread_cpu().saturating_sub(before);
        let mut counts = self.0.lock();
        let (times, total) = counts.work.entry(activity).or_default();
        (*times, *total) = (*times + 1, *total + spent);
        result
    }

    pub fn sent(&self, kind: &'static str, bytes: u64) {
        *self.0.lock().sent.entry(kind).or_default() += bytes;
    }

    pub fn committed(&self, commit: &Commit) {
        let mut counts = self.0.lock();
        counts.status.height = commit.height;
        counts.status.committed_transactions +=
            commit.batches.iter().map(|batch| u64::from(batch.handle.count)).sum::<u64>();
        if counts.order.len() == KEPT_COMMITS {
            counts.order.pop_front();
        }
        counts.order.push_back((commit.height, commit.hash));
    }

    pub fn observed(&self, observation: Observation) {
        let status = &mut self.0.lock().status;
        match observation {
            Observation::EnteredRound { round, after_timeout } => {
                status.round = round;
                status.timeouts += u64::from(after_timeout);
            }
            Observation::Certified { bytes } => {
                status.certificates += 1;
                status.certificate_bytes += bytes as u64;
            }
            Observation::Blocklisted(_) => status.blocklisted += 1,
            Observation::Rejoined { .. } => status.rejoins += 1,
        }
    }

    pub fn commits_after(&self, height: u64) -> Vec<OrderCheckpoint> {
        let order = &self.0.lock().order;
        let newer = order.range(order.partition_point(|(known, _)| *known <= height)..);
        newer.map(|(height, hash)| OrderCheckpoint { height: *height, hash: Hex(hash.0.into()) }).collect()
    }

    pub fn status(&self) -> Status {
        let (rss_bytes, peak_rss_bytes) = usage::memory();
        let core_wait_seconds = usage::core_wait().map(|wait| wait.as_secs_f64());
        let throttled_seconds = usage::throttled().map(|time| time.as_secs_f64());
        let counts = self.0.lock();
        let work = |activity: &str| counts.work.get(activity).copied().unwrap_or_default();
        let seconds = |activity: &str| work(activity).1.as_secs_f64();
        let cpu_seconds = usage::process_cpu().as_secs_f64();
        let timed = Task::OPERATIONS.into_iter().chain(["protocol", "store"]);
        let mut by_activity: BTreeMap<_, _> = timed.map(|activity| (activity.to_owned(), seconds(activity))).collect();
        // Sockets, hashing and the runtime.
        by_activity.insert("network".into(), (cpu_seconds - by_activity.values().sum::<f64>()).max(0.0));
        let sent = |kind: &str| counts.sent.get(kind).copied().unwrap_or(0);
        Status {
            certify_seconds: Task::CERTIFYING.into_iter().map(seconds).sum(),
            cpu_seconds,
            core_wait_seconds,
            throttled_seconds,
            cpu_seconds_by_activity: by_activity,
            operations: Task::OPERATIONS.map(|operation| (operation.to_owned(), work(operation).0)).into(),
            sent_bytes_by_kind: Message::KINDS.map(|kind| (kind.to_owned(), sent(kind))).into(),
            rss_bytes,
            peak_rss_bytes,
            ..counts.status.clone()
        }
    }
}
