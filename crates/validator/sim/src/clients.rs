//! One validator's load: the generator, the socket between them, and the batch that is being filled.
//! Times count from the start of load.

use std::{collections::VecDeque, ops::Range, time::Duration};

use quorumbench_consensus::{BatchRef, Commit, Handle, Payload};
use quorumbench_crypto::Digest;
use quorumbench_intake::{BatchState, Batcher, Filling};
use quorumbench_load::{Account, Sizes, validator_of};
use quorumbench_results::tally::Tally;
use quorumbench_spec::Spec;
use rustc_hash::FxHashMap;

/// What Linux lets a loopback socket hold before its writer is pushed back.
const SOCKET_BYTES: u64 = 4 << 20;
/// The generator's account is brought up to date at least this often, so that it is never late.
const OFFER_PERIOD: Duration = Duration::from_millis(50);

pub(crate) struct Clients {
    pub account: Account,
    sizes: Sizes,
    /// The bytes of whole transactions that fill a batch.
    batch_bytes: u64,
    batcher: Batcher,
    /// The ids that were sent and are in no batch yet, in runs.
    unread: VecDeque<Range<u64>>,
    /// The ids in the open batch, and when the first of them was read.
    open: VecDeque<Range<u64>>,
    opened: Duration,
    last_read: Duration,
    /// The bytes of `unread` and `open` that came from this validator's clients, and from others'.
    own_bytes: u64,
    copied_bytes: u64,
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
    pub filling: Filling,
    /// How often the generator wrote to fill it: at most once a millisecond.
    pub writes: u64,
}

impl Clients {
    pub fn new(spec: &Spec, account: Account) -> Self {
        let sizes = Sizes::of(&spec.load);
        let batcher = Batcher::new(spec);
        Self {
            account,
            batch_bytes: batcher.missing_bytes().next_multiple_of(sizes.mean()),
            sizes,
            batcher,
            unread: VecDeque::new(),
            open: VecDeque::new(),
            opened: Duration::ZERO,
            last_read: Duration::ZERO,
            own_bytes: 0,
            copied_bytes: 0,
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
        self.read(now, reading_since);
        let (state_changes_at, offer_from) = match self.batcher.state(now, has_room) {
            BatchState::Ready => {
                self.close(now);
                return now + OFFER_PERIOD;
            }
            // The driver calls again as soon as there is room.
            BatchState::AwaitsRoom => (Duration::MAX, now),
            BatchState::FillsUntil(due) => (due, now),
            BatchState::Empty => (self.account.next_due(), self.account.next_due().max(now)),
        };
        let next_id = self.account.next_id();
        let full_at = self.account.due(next_id + self.count_to_fill(next_id) - 1);
        let next = state_changes_at.min(full_at).min(offer_from + OFFER_PERIOD);
        next.max(now + Duration::from_nanos(1))
    }

    /// The closed batch has gone to the protocol.
    pub fn resume_reading(&mut self, now: Duration) {
        self.reading_since = Some(now);
    }

    /// How many more transactions the clients of other validators may send. They share one socket.
    pub fn space_for_copies(&self) -> u64 {
        (SOCKET_BYTES + self.batch_bytes).saturating_sub(self.copied_bytes) / self.sizes.mean()
    }

    /// The caller must poll at once.
    pub fn accept_copies(&mut self, now: Duration, ids: Range<u64>) {
        self.offer(now);
        self.copied_bytes += self.sizes.bytes(&ids);
        append(&mut self.unread, ids);
    }

    pub fn disconnect(&mut self, now: Duration) {
        self.offer(now);
        self.account.disconnected(now);
        self.unread.clear();
        self.open.clear();
        self.own_bytes = 0;
        self.copied_bytes = 0;
        self.batcher.close();
        self.closed = None;
    }

    pub fn reconnect(&mut self, now: Duration) {
        self.account.opened(now);
        self.resume_reading(now);
    }

    /// The ids that this validator has to announce, with their batch's place in the commit.
    pub fn on_commit(&mut self, commit: &Commit) -> Vec<(usize, Vec<Range<u64>>)> {
        // A restart may repeat the last commits.
        if commit.height <= self.committed_height {
            return Vec::new();
        }
        self.committed_height = commit.height;
        let me = self.account.validator();
        let ids = |(place, batch): (usize, &BatchRef)| {
            let ids = self.uncommitted.remove(&batch.handle);
            if ids.is_none() {
                self.repeated += u64::from(batch.handle.count);
            }
            Some((place, ids?))
        };
        let batches = commit.batches.iter().enumerate();
        let own = batches.filter(|(_, batch)| batch.author == me);
        own.filter_map(ids).collect()
    }

    pub fn tally(&mut self, now: Duration) -> Tally {
        let mut tally = self.account.tally(now);
        tally.spurious += self.repeated;
        tally
    }

    fn is_own(&self, ids: &Range<u64>) -> bool {
        validator_of(ids.start) == self.account.validator()
    }

    /// Writes the transactions that are due to the socket, as far as it has space.
    fn offer(&mut self, now: Duration) {
        let open_batch = self.reading_since.map_or(0, |_| self.batch_bytes);
        let free_bytes = (SOCKET_BYTES + open_batch).saturating_sub(self.own_bytes);
        let space = self.sizes.count_within(self.account.next_id(), free_bytes);
        if space > 0 {
            self.account.opened(now);
        }
        let ids = self.account.take_due(now, space);
        if self.account.next_due() <= now {
            self.account.pushed_back();
        }
        self.own_bytes += self.sizes.bytes(&ids);
        append(&mut self.unread, ids);
    }

    /// Moves unread transactions to the open batch, until it is full.
    fn read(&mut self, now: Duration, reading_since: Duration) {
        while self.batcher.missing_bytes() > 0
            && let Some(ids) = self.unread.pop_front()
        {
            if self.open.is_empty() {
                self.opened = self.sent_at(ids.start, now).max(reading_since);
                self.last_read = self.opened;
            }
            let taken = ids.start..ids.end.min(ids.start + self.count_to_fill(ids.start));
            if taken.end < ids.end {
                self.unread.push_front(taken.end..ids.end);
            }
            self.last_read = self.last_read.max(self.sent_at(taken.end - 1, now));
            let bytes = self.sizes.bytes(&taken);
            self.batcher
                .add(self.opened, taken.end - taken.start, bytes);
            append(&mut self.open, taken);
        }
    }

    /// Transactions are not simulated one by one, so this works out when one came.
    fn sent_at(&self, id: u64, now: Duration) -> Duration {
        if validator_of(id) == self.account.validator() {
            self.account.due(id)
        } else {
            now
        }
    }

    /// How many transactions from `first_id` on would fill the open batch, which must not be full.
    fn count_to_fill(&self, first_id: u64) -> u64 {
        let by_size = self
            .sizes
            .count_to_fill(first_id, self.batcher.missing_bytes());
        by_size.min(self.batcher.missing_transactions())
    }

    fn close(&mut self, now: Duration) {
        let open_for = now.saturating_sub(self.opened);
        let filling = Filling {
            last_read: self.last_read,
            ..self.batcher.filling(now)
        };
        let length = self.batcher.close();
        let runs = Vec::from(std::mem::take(&mut self.open));
        let count: u64 = runs.iter().map(|ids| ids.end - ids.start).sum();
        let own_runs = runs.iter().filter(|ids| self.is_own(ids));
        let own_bytes: u64 = own_runs.map(|ids| self.sizes.bytes(ids)).sum();
        self.own_bytes -= own_bytes;
        self.copied_bytes -= length - own_bytes;
        self.batches += 1;
        // There are no bytes to hash, so the digest is of a number that no other batch has.
        let batch_id = ((self.account.validator() as u64) << 48) | self.batches;
        let digest = Digest::of(&batch_id.to_be_bytes());
        let handle = Handle {
            digest,
            length: length as u32,
            count: count as u32,
        };
        self.uncommitted.insert(handle, runs);
        let payload = Payload {
            handle,
            ..Payload::default()
        };
        let writes = count.min(open_for.as_millis() as u64 + 1);
        self.closed = Some(ClosedBatch {
            payload,
            filling,
            writes,
        });
        self.reading_since = None;
    }
}

fn append(runs: &mut VecDeque<Range<u64>>, ids: Range<u64>) {
    match runs.back_mut() {
        Some(last) if last.end == ids.start => last.end = ids.end,
        _ if ids.is_empty() => {}
        _ => runs.push_back(ids),
    }
}
