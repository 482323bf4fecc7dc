//! Adds up what a protocol does, for every driver alike.

use std::{collections::BTreeMap, time::Duration};

use quorumbench_contract::ValidatorStatus;
use quorumbench_spec::weights::ErasureCode;

use super::{ByteCounts, Commit, Message, Observation, Task, resources::ResourceCounts};

const CONTENTS: [&str; 4] = ["payload", "authenticators", "coding", "other"];

#[derive(Default)]
pub struct Counts {
    pub resources: ResourceCounts,
    status: ValidatorStatus,
    work: BTreeMap<&'static str, (u64, Duration)>,
    sent: BTreeMap<&'static str, u64>,
    /// In the order of [`CONTENTS`].
    sent_by_content: [u64; 4],
}

impl Counts {
    /// `activity` is `protocol`, `store`, `execution` or one of [`Task::OPERATIONS`].
    pub fn worked(&mut self, activity: &'static str, spent: Duration) {
        let (times, total) = self.work.entry(activity).or_default();
        *times += 1;
        *total += spent;
    }

    /// `bytes` is the size of one copy on a link.
    pub fn sent(&mut self, message: &Message, bytes: u64, copies: u64, code: ErasureCode) {
        *self.sent.entry(message.kind()).or_default() += copies * bytes;
        let ByteCounts {
            payload,
            authenticators,
            coding,
        } = message.byte_counts(code);
        let other = bytes as usize - payload - authenticators - coding;
        for (total, part) in
            self.sent_by_content
                .iter_mut()
                .zip([payload, authenticators, coding, other])
        {
            *total += copies * part as u64;
        }
    }

    pub fn committed(&mut self, commit: &Commit) {
        self.status.height = commit.height;
        self.status.committed_transactions += commit
            .batches
            .iter()
            .map(|batch| u64::from(batch.handle.count))
            .sum::<u64>();
    }

    pub fn observed(&mut self, observation: Observation) {
        let status = &mut self.status;
        match observation {
            Observation::EnteredRound {
                round,
                after_timeout,
            } => {
                status.round = round;
                status.timeouts += u64::from(after_timeout);
            }
            Observation::Certified { bytes } => {
                status.certificates += 1;
                status.certificate_bytes += bytes as u64;
            }
            Observation::Ordered { slots, correct } => {
                let share = correct as f64 / slots.max(1) as f64;
                status.least_correct_share = Some(
                    status
                        .least_correct_share
                        .map_or(share, |least| least.min(share)),
                );
            }
            Observation::Included(_) | Observation::WaitedForClients => {}
            Observation::Blocklisted(signer) => {
                status.blocklisted += u64::from(status.blocklist.insert(signer));
            }
            Observation::Rejoined { .. } => status.rejoins += 1,
        }
    }

    /// `cpu` is all the time that the validator has used.
    pub fn status(&self, cpu: Duration) -> ValidatorStatus {
        let work = |activity: &str| self.work.get(activity).copied().unwrap_or_default();
        let seconds = |activity: &str| work(activity).1.as_secs_f64();
        let execution = self.work.contains_key("execution").then_some("execution");
        let timed = Task::OPERATIONS
            .into_iter()
            .chain(["protocol", "store"])
            .chain(execution);
        let mut by_activity: BTreeMap<_, _> = timed
            .map(|activity| (activity.to_owned(), seconds(activity)))
            .collect();
        // Sockets, hashing and the runtime.
        by_activity.insert(
            "network".into(),
            (cpu.as_secs_f64() - by_activity.values().sum::<f64>()).max(0.0),
        );
        let sent = |kind: &str| self.sent.get(kind).copied().unwrap_or(0);
        ValidatorStatus {
            certify_seconds: Task::CERTIFYING.into_iter().map(seconds).sum(),
            cpu_seconds: cpu.as_secs_f64(),
            cpu_seconds_by_activity: by_activity,
            operations: Task::OPERATIONS
                .map(|operation| (operation.to_owned(), work(operation).0))
                .into(),
            sent_bytes_by_kind: Message::KINDS
                .map(|kind| (kind.to_owned(), sent(kind)))
                .into(),
            sent_bytes_by_content: CONTENTS
                .map(String::from)
                .into_iter()
                .zip(self.sent_by_content)
                .collect(),
            ..self.resources.added_to(self.status.clone())
        }
    }
}
