//! A record's path: the store's thread, the page cache, the disk, and the sync.

use std::time::Duration;

use quorumbench_consensus::{Event, Key, Record, Register, Wire};
use quorumbench_intake::PathTime;
use quorumbench_spec::{self as spec, Durability};

use crate::{Nanos, Simulation, jobs::Work};

/// How far the disk may be behind before a write waits for it. That is the longest pause that Linux
/// gives a writer, and stands for a long run, in which the page cache has filled.
const WRITE_BEHIND: Nanos = 200_000_000;

/// Its arrays have the log first, and then the voting state, which has a thread and a file of its
/// own.
pub(crate) struct Disk {
    nanos_per_byte: f64,
    sync: Nanos,
    /// When it has written all that it was given, and when it has also synced that.
    written_at: [Nanos; 2],
    idle_at: [Nanos; 2],
}

impl Disk {
    /// `sync` is the costs' time for one.
    pub fn new(disk: spec::Disk, sync: Nanos) -> Self {
        Self {
            nanos_per_byte: disk.speed.map_or(0.0, |speed| 1e9 / speed.0 as f64),
            sync: disk.sync.map_or(sync, |time| time.0.as_nanos() as Nanos),
            written_at: [0; 2],
            idle_at: [0; 2],
        }
    }

    pub fn has_limit(&self) -> bool {
        self.nanos_per_byte > 0.0
    }

    /// How long a new batch would wait.
    pub fn backlog(&self, now: Nanos) -> Nanos {
        self.written_at[0].saturating_sub(now + WRITE_BEHIND)
    }

    /// How long the log needs for all that it was given, and for `more_bytes`.
    pub fn time_for_all(&self, now: Nanos, more_bytes: u64) -> Nanos {
        self.written_at[0].saturating_sub(now) + (more_bytes as f64 * self.nanos_per_byte) as Nanos
    }

    /// Gives the time at which the writer may go on, and how much longer the disk is now busy.
    fn write(&mut self, now: Nanos, is_vote: bool, bytes: u64, is_synced: bool) -> (Nanos, Nanos) {
        let file = usize::from(is_vote);
        let writing = (bytes as f64 * self.nanos_per_byte) as Nanos;
        let written = self.written_at[file].max(now) + writing;
        self.written_at[file] = written;
        let (done, idle) = if is_synced {
            (written + self.sync, written + self.sync)
        } else {
            (written.saturating_sub(WRITE_BEHIND), written)
        };
        // Syncs that overlap keep the disk busy only once.
        let earlier = std::mem::replace(&mut self.idle_at[file], idle);
        (done, idle - earlier.max(now))
    }
}

impl Simulation {
    pub(crate) fn load(&mut self, me: usize, key: Key) {
        let record = self.records.get(me, key);
        let bytes = record.as_ref().map_or(0, Record::wire_size) as u64;
        let cost = self.costs.store(bytes) + self.costs.hash(bytes);
        let work = Work::Load(Box::new((key, record)));
        self.submit_store_job(me, is_vote(&key), cost, work);
    }

    pub(crate) fn store(&mut self, me: usize, record: Record) {
        let (bytes, is_vote) = match record.payload() {
            Some(payload) => (payload.handle.length, false),
            None => (record.wire_size() as u32, is_vote(&record.key())),
        };
        let is_synced = match self.spec.storage.sync {
            Durability::None => false,
            Durability::Votes => is_vote,
            Durability::All => true,
        };
        let validator = &mut self.validators[me];
        validator.unstored_bytes += batch_bytes(&record);
        let resources = &mut validator.usage.counts.resources;
        resources.stored(is_vote, 1, bytes.into());
        let work = if is_synced || validator.disk.has_limit() {
            Work::Write {
                record,
                bytes,
                is_synced,
            }
        } else {
            Work::Store(record)
        };
        self.submit_store_job(me, is_vote, self.costs.store(bytes.into()), work);
    }

    /// Hands bytes to the disk, and says when they count as stored.
    pub(crate) fn write(&mut self, me: usize, is_vote: bool, bytes: u64, is_synced: bool) -> Nanos {
        let validator = &mut self.validators[me];
        let (done, busy) = validator.disk.write(self.now, is_vote, bytes, is_synced);
        let resources = &mut validator.usage.counts.resources;
        resources.used_disk(is_vote, Duration::from_nanos(busy));
        done
    }

    pub(crate) fn on_stored(&mut self, me: usize, record: Record, cause: PathTime) {
        let key = record.key();
        self.validators[me].unstored_bytes -= batch_bytes(&record);
        self.records.put(me, &key, record);
        self.handle_caused(me, Event::Stored(key), Some(cause));
    }

    fn submit_store_job(&mut self, me: usize, is_vote: bool, mut cost: Nanos, work: Work) {
        let threads = &self.validators[me].threads;
        let pool = if is_vote {
            threads.voting_store
        } else {
            threads.store
        };
        cost += self.waking(pool, self.costs.wakes.store);
        self.validators[me].usage.store[usize::from(is_vote)] += cost;
        self.submit_job(me, pool, cost, work);
    }
}

pub(crate) fn is_vote(key: &Key) -> bool {
    matches!(key, Key::Register(Register::Voting))
}

fn batch_bytes(record: &Record) -> usize {
    record
        .payload()
        .map_or(0, |payload| payload.handle.length as usize)
}
