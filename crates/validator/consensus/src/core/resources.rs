//! Adds up a validator's use of its links, disk and executor, for every driver alike.

use std::{collections::BTreeMap, time::Duration};

use quorumbench_contract::ValidatorStatus;

use super::Recipient;

#[derive(Default)]
pub struct ResourceCounts {
    /// What every peer was sent, and what each was sent besides.
    broadcast_bytes: u64,
    direct_bytes: Vec<u64>,
    stored_bytes: u64,
    log_time: Duration,
    vote_time: Duration,
    vote_writes: u64,
    execution_time: Duration,
    held: BTreeMap<&'static str, Duration>,
}

impl ResourceCounts {
    /// `bytes` is the size of one copy on a link.
    pub fn sent(&mut self, recipient: Recipient, bytes: u64) {
        let Recipient::One(peer) = recipient else {
            self.broadcast_bytes += bytes;
            return;
        };
        if peer >= self.direct_bytes.len() {
            self.direct_bytes.resize(peer + 1, 0);
        }
        self.direct_bytes[peer] += bytes;
    }

    /// `is_vote` tells the voting state from all else, which has a thread of its own.
    pub fn stored(&mut self, is_vote: bool, records: u64, bytes: u64) {
        self.stored_bytes += bytes;
        if is_vote {
            self.vote_writes += records;
        }
    }

    pub fn used_disk(&mut self, is_vote: bool, time: Duration) {
        if is_vote {
            self.vote_time += time;
        } else {
            self.log_time += time;
        }
    }

    pub fn executed(&mut self, time: Duration) {
        self.execution_time += time;
    }

    /// A closed batch has waited for `cause`.
    pub fn held(&mut self, cause: &'static str, time: Duration) {
        *self.held.entry(cause).or_default() += time;
    }

    pub(super) fn added_to(&self, status: ValidatorStatus) -> ValidatorStatus {
        let in_seconds = |(name, time): (&str, Duration)| (name.to_owned(), time.as_secs_f64());
        let most_direct_bytes = self.direct_bytes.iter().max().unwrap_or(&0);
        let disk = [("log", self.log_time), ("votes", self.vote_time)];
        let held = self.held.iter().map(|(cause, time)| (*cause, *time));
        ValidatorStatus {
            busiest_link_bytes: Some(self.broadcast_bytes + most_direct_bytes),
            stored_bytes: Some(self.stored_bytes),
            disk_seconds: disk.map(in_seconds).into(),
            vote_writes: Some(self.vote_writes),
            execution_seconds: Some(self.execution_time.as_secs_f64()),
            held_seconds: held.map(in_seconds).collect(),
            ..status
        }
    }
}
