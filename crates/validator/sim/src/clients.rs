//! One validator's load: the generator, the socket between them, and the batch that is being filled.
//! Times count from the start of load.

use std::{collections::VecDeque, ops::Range, time::Duration};

use quorumbench_consensus::{Commit, Handle, Payload};
use quorumbench_crypto::Digest;
use quorumbench_load::Account;
use quorumbench_spec::{Spec, limits::LENGTH_PREFIX_BYTES};
use rustc_hash::FxHashMap;

/// What Linux lets a loopback socket hold before its writer is pushed back.
const SOCKET_BYTES: u64 = 4 << 20;
/// The generator's account is brought up to date at least this often, so that it is never late.
const OFFER_EVERY: Duration = Duration::from_millis(50);

pub(crate) struct Clients {
    pub account: Account,
    framed_bytes: u64,
    per_batch: u64,
    batch_delay: Duration,
    /// The ids that were sent and are in no batch yet, and how many they are.
    unread: VecDeque<Range<u64>>,
    unread_count: u64,
    /// The validator has been reading since then; nothing while a closed batch waits.
    reading_since: Option<Duration>,
    pub closed: Option<Closed>,
    batches: u64,
    uncommitted: FxHashMap<Handle, Vec<Range<u64>>>,
    announced_height: u64,
    /// Transactions that committed a second time.
    pub repeated: u64,
}

pub(crate) struct Closed {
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
            batch_delay: spec.protocol.batch_delay.0,
            unread: VecDeque::new(),
            unread_count: 0,
            reading_since: Some(Duration::ZERO),
            closed: None,
            batches: 0,
            uncommitted: FxHashMap::default(),
            announced_height: 0,
            repeated: 0,
        }
    }

    /// Sends what is due, closes a batch if it is time, and says when to be called again.
    /// Unless it `may_close`, one that is not full goes on filling.
    pub fn poll(&mut self, now: Duration, may_close: bool) -> Duration {
        self.offer(now);
        let Some(since) = self.reading_since else {
            return now + OFFER_EVERY;
        };
        let next = self.account.next_id();
        let first = self
            .account
            .due(self.unread.front().map_or(next, |ids| ids.start));
        let opened = first.max(since);
        let missing = self.per_batch.checked_sub(self.unread_count + 1);
        let closes = missing
            .map_or(now, |missing| self.account.due(next + missing))
            .min(opened + self.batch_delay);
        if closes <= now && self.unread_count > 0 {
            if !may_close && self.unread_count < self.per_batch {
                return now + OFFER_EVERY;
            }
            self.close(now - opened.min(now));
            return now + OFFER_EVERY;
        }
        closes
            .min(now.max(first) + OFFER_EVERY)
            .max(now + Duration::from_nanos(1))
    }

    /// The closed batch has gone to the protocol.
    pub fn read_on(&mut self, now: Duration) {
        self.reading_since = Some(now);
    }

    pub fn disconnect(&mut self, now: Duration) {
        self.offer(now);
        self.account.disconnected(now);
        (self.unread, self.unread_count, self.closed) = Default::default();
    }

    pub fn reconnect(&mut self, now: Duration) {
        self.account.opened(now);
        self.read_on(now);
    }

    pub fn announce(&mut self, now: Duration, commit: &Commit) {
        // A restart may repeat the last commits.
        if commit.height <= self.announced_height {
            return;
        }
        self.announced_height = commit.height;
        let me = self.account.validator();
        for batch in commit.batches.iter().filter(|batch| batch.author == me) {
            match self.uncommitted.remove(&batch.handle) {
                Some(runs) => runs.iter().for_each(|ids| self.account.committed(now, ids)),
                None => self.repeated += u64::from(batch.handle.count),
            }
        }
    }

    fn offer(&mut self, now: Duration) {
        let open_batch = if self.reading_since.is_some() {
            self.per_batch
        } else {
            0
        };
        let space =
            (SOCKET_BYTES / self.framed_bytes + open_batch).saturating_sub(self.unread_count);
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
            _ => self.unread.extend(Some(ids).filter(|ids| !ids.is_empty())),
        }
    }

    fn close(&mut self, open_for: Duration) {
        let count = self.unread_count.min(self.per_batch);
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
        self.batches += 1;
        let digest =
            Digest::of(&((self.account.validator() as u64) << 48 | self.batches).to_be_bytes());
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
        self.closed = Some(Closed { payload, writes });
        self.reading_since = None;
    }
}
