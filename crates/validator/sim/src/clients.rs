//! One validator's load: the generator, the socket between them, and the batch that is being filled.
//! Times count from the start of load.

use std::{collections::VecDeque, ops::Range, time::Duration};

use quorumbench_consensus::{Commit, Handle, Payload};
use quorumbench_crypto::Digest;
use quorumbench_intake::{BatchState, Batcher};
use quorumbench_load::Account;
use quorumbench_results::tally::Tally;
use quorumbench_spec::{Spec, limits::LENGTH_PREFIX_BYTES};
use rustc_hash::FxHashMap;

/// What Linux lets a loopback socket hold before its writer is pushed back.
const SOCKET_BYTES: u64 = 4 << 20;
/// The generator's account is brought up to date at least this often, so that it is never late.
const OFFER_PERIOD: Duration = Duration::from_millis(50);

pub(crate) struct Clients {
    pub account: Account,
    /// A transaction's size with its length prefix.
    framed_bytes: u64,
    /// How many transactions fill a batch.
    per_batch: u64,
    batcher: Batcher,
    /// The ids that were sent and are in no batch yet, and how many they are.
    unread: VecDeque<Range<u64>>,
    unread_count: u64,
    /// When the validator last began to read. `None` while a closed batch waits.
    reading_since: Option<Duration>,
    /// The batch that waits for the gate.
    pub closed: Option<ClosedBatch>,
    batches: u64,
    /// The ids in each closed batch, in runs.
    uncommitted: FxHashMap<Handle, Vec<Range<u64>>>,
    committed_height: u64,
    /// Transactions that committed a second time.
    repeated: u64,
}

pub(crate) struct ClosedBatch {
    pub payload: Payload,
    /// How often the generator wrote to fill it: at most once a millisecond.
    pub writes: u64,
}

impl Clients {
    pub fn new(spec: &Spec, account: Account) -> Self {
        let framed_bytes = LENGTH_PREFIX_BYTES as u64 + spec.load.transaction_size.0;
        Self {
            account,
            framed_bytes,
            per_batch: spec.batch_bytes().div_ceil(framed_bytes),
            batcher: Batcher::new(spec),
            unread: VecDeque::new(),
            unread_count: 0,
            reading_since: Some(Duration::ZERO),
            closed: None,
            batches: 0,
            uncommitted: FxHashMap::default(),
            committed_height: 0,
            repeated: 0,
        }
    }

    /// Sends what is due, closes the batch if it is ready, and says when to be called again.
    pub fn poll(&mut self, now: Duration, has_room: bool) -> Duration {
        self.offer(now);
        let Some(reading_since) = self.reading_since else {
            return now + OFFER_PERIOD;
        };
        let next_id = self.account.next_id();
        let first_id = self.unread.front().map_or(next_id, |ids| ids.start);
        let first_due = self.account.due(first_id);
        // Transactions are not simulated one by one, so this works out when the first was read.
        let opened = first_due.max(reading_since);
        let read_bytes = self.unread_count.min(self.per_batch) * self.framed_bytes;
        if read_bytes > self.batcher.bytes() {
            self.batcher.add(opened, read_bytes - self.batcher.bytes());
        }

        let state_changes_at = match self.batcher.state(now, has_room) {
            BatchState::Ready => {
                self.close(now.saturating_sub(opened));
                return now + OFFER_PERIOD;
            }
            // The driver calls again as soon as there is room.
            BatchState::AwaitsRoom => Duration::MAX,
            BatchState::FillsUntil(due) => due,
            BatchState::Empty => first_due,
        };
        let last_id = next_id + self.per_batch - self.unread_count - 1;
        let full_at = self.account.due(last_id);
        let offer_at = now.max(first_due) + OFFER_PERIOD;
        let next = state_changes_at.min(full_at).min(offer_at);
        next.max(now + Duration::from_nanos(1))
    }

    /// The closed batch has gone to the protocol.
    pub fn resume_reading(&mut self, now: Duration) {
        self.reading_since = Some(now);
    }

    pub fn disconnect(&mut self, now: Duration) {
        self.offer(now);
        self.account.disconnected(now);
        self.unread.clear();
        self.unread_count = 0;
        self.batcher.close();
        self.closed = None;
    }

    pub fn reconnect(&mut self, now: Duration) {
        self.account.opened(now);
        self.resume_reading(now);
    }

    pub fn on_commit(&mut self, now: Duration, commit: &Commit) {
        // A restart may repeat the last commits.
        if commit.height <= self.committed_height {
            return;
        }
        self.committed_height = commit.height;
        let me = self.account.validator();
        for batch in commit.batches.iter().filter(|batch| batch.author == me) {
            match self.uncommitted.remove(&batch.handle) {
                Some(runs) => {
                    for ids in &runs {
                        self.account.committed(now, ids);
                    }
                }
                None => self.repeated += u64::from(batch.handle.count),
            }
        }
    }

    pub fn tally(&mut self, now: Duration) -> Tally {
        let mut tally = self.account.tally(now);
        tally.spurious += self.repeated;
        tally
    }

    /// Writes the transactions that are due to the socket, as far as it has space.
    fn offer(&mut self, now: Duration) {
        let open_batch = if self.reading_since.is_some() {
            self.per_batch
        } else {
            0
        };
        let capacity = SOCKET_BYTES / self.framed_bytes + open_batch;
        let space = capacity.saturating_sub(self.unread_count);
        if space > 0 {
            self.account.opened(now);
        }
        let ids = self.account.take_due(now, space);
        if self.account.next_due() <= now {
            self.account.pushed_back();
        }
        self.unread_count += ids.end - ids.start;
        match self.unread.back_mut() {
            Some(last) if last.end == ids.start => last.end = ids.end,
            _ if ids.is_empty() => {}
            _ => self.unread.push_back(ids),
        }
    }

    /// Removes the oldest `count` unread ids, and gives them in runs.
    fn take_unread(&mut self, count: u64) -> Vec<Range<u64>> {
        let mut runs = Vec::new();
        let mut left = count;
        while left > 0
            && let Some(ids) = self.unread.pop_front()
        {
            let end = ids.end.min(ids.start + left);
            if end < ids.end {
                self.unread.push_front(end..ids.end);
            }
            left -= end - ids.start;
            runs.push(ids.start..end);
        }
        self.unread_count -= count;
        runs
    }

    fn close(&mut self, open_for: Duration) {
        let count = self.batcher.close() / self.framed_bytes;
        let runs = self.take_unread(count);
        self.batches += 1;
        // There are no bytes to hash, so the digest is of a number that no other batch has.
        let batch_id = ((self.account.validator() as u64) << 48) | self.batches;
        let digest = Digest::of(&batch_id.to_be_bytes());
        let handle = Handle {
            digest,
            length: (count * self.framed_bytes) as u32,
            count: count as u32,
        };
        self.uncommitted.insert(handle, runs);
        let payload = Payload {
            handle,
            ..Payload::default()
        };
        let writes = count.min(open_for.as_millis() as u64 + 1);
        self.closed = Some(ClosedBatch { payload, writes });
        self.reading_since = None;
    }
}
