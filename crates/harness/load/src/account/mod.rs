//! Follows each of one validator's transactions from its due time until it commits or is given up.

mod copies;
mod offer;
mod phases;
mod stages;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::Duration,
};

use hdrhistogram::Histogram;
pub use offer::Offer;
use phases::Phases;
use quorumbench_metrics::load::Totals;
use quorumbench_results::{
    Failovers, StageTotals, Transactions,
    tally::{INTERVAL, SLOT, SLOTS, Tally, histogram},
};
use quorumbench_spec::trial::Timing;
use serde::{Deserialize, Serialize};
use stages::BatchSplit;
pub use stages::TimedBatch;

use crate::{
    Schedule,
    failover::Failover,
    id_set::{IdSet, overlap},
    pace::Pace,
};

/// A transaction that leaves this long after it could have is late.
const LATE_AFTER: Duration = Duration::from_millis(100);

/// An id has its validator above this many bits, and the transaction's number in them.
const NUMBER_BITS: u32 = 48;

/// The validator whose clients made the transaction.
pub fn validator_of(id: u64) -> usize {
    (id >> NUMBER_BITS) as usize
}

pub(crate) fn first_id_of(validator: usize) -> u64 {
    (validator as u64) << NUMBER_BITS
}

/// A histogram in the form that a tally holds.
fn buckets(latencies: &Histogram<u64>) -> BTreeMap<u64, u64> {
    let recorded = latencies.iter_recorded();
    recorded
        .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
        .collect()
}

/// The moment from which the recovery from a fault is timed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    /// The index of the fault's episode.
    pub number: usize,
    /// The validators that are down or cut off, of which no commit is expected.
    pub excused: BTreeSet<usize>,
}

/// The state of all the load for one validator. Each `now` is the time since the start of load, and
/// must never run backwards.
pub struct Account {
    validator: usize,
    pace: Pace,
    timing: Timing,
    /// The numbers of the transactions that are due in the window.
    window: Range<u64>,
    /// Every lower number was sent or given up.
    next: u64,
    link: Link,
    /// The validator is Byzantine, or will be cut off for good, so what it does not commit is lost,
    /// unless clients fail over.
    is_faulty: bool,
    /// The validator may go without load for long, because of the arrivals, the rate or its share.
    is_uneven: bool,
    failover: Option<Failover>,
    /// The number and time of each mark after which nothing has committed yet.
    open_marks: Vec<(usize, Duration)>,
    /// The transactions that were sent, or wait to fail over, and have not committed.
    outstanding: IdSet,
    /// The transactions that were outstanding when a connection broke. They count as lost unless
    /// they commit.
    in_doubt: IdSet,
    /// The transactions that were given up while the validator was down.
    unreachable: IdSet,
    /// The transactions that were given up while the validator was up.
    rejected: IdSet,
    latencies: Histogram<u64>,
    phases: Phases,
    tally: Tally,
    totals: Totals,
    stages_outside_window: StageTotals,
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// The validator takes all that it is given. Lateness after this time is the generator's own.
    Open(Duration),
    PushedBack,
    Down,
}

impl Account {
    pub fn new(validator: usize, schedule: Schedule, timing: Timing) -> Self {
        Self {
            window: schedule.due_before(timing.window.start)
                ..schedule.due_before(timing.window.end),
            validator,
            pace: Pace::Open(Box::new(schedule)),
            timing,
            next: 0,
            link: Link::Open(Duration::ZERO),
            is_faulty: false,
            is_uneven: false,
            failover: None,
            open_marks: Vec::new(),
            outstanding: IdSet::default(),
            in_doubt: IdSet::default(),
            unreachable: IdSet::default(),
            rejected: IdSet::default(),
            latencies: histogram(),
            phases: Phases::default(),
            tally: Tally::default(),
            totals: Totals::default(),
            stages_outside_window: StageTotals::default(),
        }
    }

    pub fn validator(&self) -> usize {
        self.validator
    }

    /// A transaction's id is its number plus this, so ids differ across validators.
    fn first_id(&self) -> u64 {
        first_id_of(self.validator)
    }

    /// When the transaction with this id is due, which must not have committed.
    pub fn due(&self, id: u64) -> Duration {
        self.pace.due(id - self.first_id())
    }

    pub fn next_id(&self) -> u64 {
        self.first_id() + self.next
    }

    /// Starts to time the recovery from a fault.
    pub fn mark(&mut self, now: Duration, mark: &Mark) {
        if self.is_faulty || mark.excused.contains(&self.validator) {
            self.open_marks.clear();
        } else if let Some(since) = self.recovery_start(now) {
            self.open_marks.push((mark.number, since));
        }
    }

    /// The wait for a transaction to fall due is no part of a recovery. `None` if none does in time
    /// to commit.
    fn recovery_start(&self, now: Duration) -> Option<Duration> {
        match &self.pace {
            Pace::Closed(closed) => (closed.quota > 0).then_some(now),
            Pace::Open(_) if !self.is_uneven => Some(now),
            Pace::Open(schedule) => {
                let drain = self.timing.drain_end - self.timing.window.end;
                let latest = now.max(self.timing.window.end) + drain / 2;
                Some(schedule.due(schedule.due_before(now))).filter(|due| *due < latest)
            }
        }
    }

    pub fn next_due(&self) -> Duration {
        self.pace.due(self.next)
    }

    /// The ids to send now, at most `limit` of them.
    pub fn take_due(&mut self, now: Duration, limit: u64) -> Range<u64> {
        self.give_up(now);
        let due = self.pace.due_before(now + Duration::from_nanos(1));
        let taken = self.next..due.clamp(self.next, self.next + limit);
        let overdue = self.overdue(now, LATE_AFTER).min(taken.end);
        if self.is_generator_at_fault(now) {
            self.tally.late += overlap(&(taken.start..overdue), &self.window);
        }
        if let Link::Open(excused_until) = &mut self.link
            && taken.end >= due
        {
            *excused_until = now.min(*excused_until);
        }
        self.next = taken.end;
        self.outstanding.insert(taken.clone());
        self.first_id() + taken.start..self.first_id() + taken.end
    }

    /// The validator's socket is full.
    pub fn pushed_back(&mut self) {
        self.link = Link::PushedBack;
    }

    /// The validator takes bytes again, after pushing back or being down.
    pub fn opened(&mut self, now: Duration) {
        self.give_up(now);
        if let (Link::Down, Pace::Closed(closed)) = (self.link, &self.pace) {
            self.release(now, closed.quota);
        }
        if !matches!(self.link, Link::Open(_)) {
            // The backlog is the validator's doing, until it is sent or has run out of patience.
            self.link = Link::Open(now + self.timing.patience);
        }
    }

    pub fn disconnected(&mut self, now: Duration) {
        self.give_up(now);
        self.link = Link::Down;
        if self.failover.is_some() {
            return;
        }
        for run in self.outstanding.take(&(0..u64::MAX)) {
            self.in_doubt.insert(run);
        }
    }

    /// Records a validator's notice that `ids` have committed.
    pub fn committed(&mut self, now: Duration, ids: &Range<u64>) {
        self.resolve(now, ids, None);
    }

    /// Records a whole notice. If it has times, `ids` are one batch, in the order of their reading.
    pub fn batch_committed(
        &mut self,
        now: Duration,
        ids: &[Range<u64>],
        batch: Option<TimedBatch>,
    ) {
        let sent = self.first_id()..self.next_id();
        let mut last_ids = ids.iter().rev().map(|run| run.end.saturating_sub(1));
        let last = last_ids.find(|id| sent.contains(id));
        let mut split = batch
            .zip(last)
            .map(|(batch, last)| BatchSplit::new(batch, now.saturating_sub(self.due(last))));
        for run in ids {
            self.resolve(now, run, split.as_mut());
        }
        if let Some(split) = split {
            self.tally.stages += split.in_window();
            self.stages_outside_window += split.outside_window();
        }
    }

    fn resolve(&mut self, now: Duration, ids: &Range<u64>, mut split: Option<&mut BatchSplit>) {
        // A validator tells all its clients of every commit, also of other clients' copies.
        if self.failover.is_some() && validator_of(ids.start) != self.validator {
            return;
        }
        let first = self.first_id();
        let numbers = ids.start.saturating_sub(first)..ids.end.saturating_sub(first);
        let mut count = 0;
        let awaited = self.outstanding.take(&numbers);
        let duplicates = self.note_duplicates(&numbers, &awaited);
        // In a closed loop each commit releases a new transaction, but one that was in doubt has
        // been replaced already.
        let freed = awaited.iter().map(|run| run.end - run.start).sum();
        for run in [awaited, self.in_doubt.take(&numbers)].concat() {
            count += run.end - run.start;
            let newest = self.pace.due(run.end - 1);
            for (mark, since) in self
                .open_marks
                .extract_if(.., |(_, since)| *since <= newest)
            {
                self.tally.recoveries.insert(mark, now - since);
            }
            self.tally.transactions.committed += overlap(&run, &self.window);
            for number in run {
                let due = self.pace.due(number);
                let micros = now.saturating_sub(due).as_micros() as u64;
                let interval = self.tally.interval(due);
                interval.resolved += 1;
                interval.latency_micros += micros;
                self.totals.record_commit(micros);
                let is_in_window = self.window.contains(&number);
                if let Some(split) = &mut split {
                    split.add(micros, is_in_window);
                }
                if is_in_window {
                    // The histogram grows to fit, so this cannot fail.
                    _ = self.latencies.record(micros);
                    self.phases.record(number, micros);
                }
            }
        }
        self.tally.spurious = self
            .tally
            .spurious
            .saturating_add(ids.end.saturating_sub(ids.start) - count - duplicates);
        self.release(now, freed);
        if count > 0 {
            let interval = self.tally.interval(now);
            interval.commits += count;
            interval.busy_slots |= 1 << (now.as_millis() / SLOT.as_millis() % SLOTS);
        }
    }

    /// The counters since the start of load, for Prometheus.
    pub fn totals(&mut self, now: Duration) -> Totals {
        self.give_up(now);
        let mut totals = self.totals.clone();
        totals.offered = self.pace.due_before(now).max(self.next);
        totals.pending = self.outstanding.count_within(&(0..u64::MAX)) + totals.offered - self.next;
        let mut stages = self.stages_outside_window;
        stages += self.tally.stages;
        let in_seconds = |(name, ms): (&'static str, f64)| (name, ms / 1e3);
        if stages.timed > 0 {
            totals.stage_seconds = stages.stages_ms.named().map(in_seconds).into();
        }
        if stages.with_signatures > 0 {
            totals.signature_seconds = stages.signatures_ms.named().map(in_seconds).into();
        }
        totals
    }

    /// Whether nothing that was due in the window, and no recovery, is still waited for.
    pub fn is_resolved(&mut self, now: Duration) -> bool {
        self.give_up(now);
        now >= self.timing.window.end
            && (self.is_written_off() || self.pending(&self.window) == 0)
            && self.open_marks.is_empty()
    }

    pub fn tally(&mut self, now: Duration) -> Tally {
        self.give_up(now);
        let mut tally = Tally {
            transactions: Transactions {
                committed: self.tally.transactions.committed,
                ..self.uncommitted(&self.window)
            },
            latencies: buckets(&self.latencies),
            phases: self.phases.tallies(|numbers| self.uncommitted(numbers)),
            failovers: self.failover.as_ref().map(|failover| Failovers {
                resent: failover.resent.count_within(&self.window),
                duplicates: failover.duplicates,
            }),
            ..self.tally.clone()
        };
        tally.recoveries.extend(
            self.open_marks
                .iter()
                .map(|(mark, _)| (*mark, Duration::MAX)),
        );
        if !self.is_written_off()
            && let Pace::Open(schedule) = &self.pace
        {
            self.add_backlog(&mut tally, schedule, now);
        }
        tally
    }

    /// What became of the transactions with these numbers. It leaves `committed` at 0.
    fn uncommitted(&self, numbers: &Range<u64>) -> Transactions {
        let mut counts = Transactions {
            offered: numbers.end - numbers.start,
            committed: 0,
            pending: self.pending(numbers),
            rejected: self.rejected.count_within(numbers),
            unreachable: self.unreachable.count_within(numbers),
            lost: self.in_doubt.count_within(numbers),
        };
        if self.is_written_off() {
            counts.lost += counts.missing();
            counts.pending = 0;
            counts.rejected = 0;
        }
        counts
    }

    fn is_written_off(&self) -> bool {
        self.is_faulty && self.failover.is_none()
    }

    /// Fills in the counts of each interval from which the analysis derives the backlog.
    fn add_backlog(&self, tally: &mut Tally, schedule: &Schedule, now: Duration) {
        let mut due = 0..0;
        for start in (0..)
            .map(|index| INTERVAL * index)
            .take_while(|start| *start <= now)
        {
            due = due.end..schedule.due_before(start + INTERVAL);
            let excused = self.unreachable.count_within(&due) + self.in_doubt.count_within(&due);
            let interval = tally.interval(start);
            interval.owed = due.end - due.start - excused;
            interval.rejected = self.rejected.count_within(&due);
            interval.paid = interval.commits;
        }
    }

    /// In a closed loop, makes `count` more transactions fall due.
    fn release(&mut self, now: Duration, count: u64) {
        let Pace::Closed(closed) = &mut self.pace else {
            return;
        };
        let unresolved = [self.outstanding.lowest(), self.in_doubt.lowest()];
        let oldest = unresolved.into_iter().flatten().fold(self.next, u64::min);
        closed.forget_below(oldest);
        let end = closed.release(now, count);
        self.phases.released(now, end);
        if now < self.timing.window.start {
            self.window = end..end;
        } else if now < self.timing.window.end {
            self.window.end = end;
        }
    }

    fn pending(&self, numbers: &Range<u64>) -> u64 {
        self.outstanding.count_within(numbers) + overlap(&(self.next..u64::MAX), numbers)
    }

    /// How many transactions were due more than `by` ago.
    fn overdue(&self, now: Duration, by: Duration) -> u64 {
        self.pace.due_before(now.saturating_sub(by))
    }

    fn is_generator_at_fault(&self, now: Duration) -> bool {
        matches!(self.link, Link::Open(excused_until) if now > excused_until + LATE_AFTER)
    }

    /// Gives up the unsent transactions that have waited too long, or whose validator is down.
    /// Clients that fail over give up only on this validator.
    fn give_up(&mut self, now: Duration) {
        let patience = match (&self.pace, &self.failover) {
            _ if self.link == Link::Down => Duration::ZERO,
            (_, Some(failover)) => failover.wait,
            (Pace::Open(_), None) => self.timing.patience,
            (Pace::Closed(_), None) => return,
        };
        let abandoned = self.next..self.overdue(now, patience).max(self.next);
        let count = overlap(&abandoned, &self.window);
        self.next = abandoned.end;
        if self.is_generator_at_fault(now) {
            self.tally.late += count;
        }
        if self.failover.is_some() {
            self.outstanding.insert(abandoned);
            return;
        }
        let (set, total) = match self.link {
            Link::Down => (&mut self.unreachable, &mut self.totals.unreachable),
            _ => (&mut self.rejected, &mut self.totals.rejected),
        };
        *total += abandoned.end - abandoned.start;
        set.insert(abandoned);
    }
}
