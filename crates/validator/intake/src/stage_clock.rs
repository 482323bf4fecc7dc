//! Times each of a validator's own batches, from its first transaction to its notice.
//! `docs/stages.md` defines the stages.

use std::{hash::Hash, time::Duration};

use quorumbench_contract::BatchTimes;
use rustc_hash::FxHashMap;

use crate::{Filling, PathTime, critical_path::CriticalPath};

/// Several times what a protocol holds at once. Only batches whose commits were skipped pile up.
const MAX_BATCHES: usize = 8_192;

/// `K` names a batch. The driver calls [`Self::on_event`] before each of the protocol's events, and
/// the other methods for what that event brings.
pub struct StageClock<K> {
    batches: FxHashMap<K, Submitted>,
    path: CriticalPath,
    restarted_at: Option<Duration>,
}

#[derive(Clone, Copy)]
struct Submitted {
    filling: Filling,
    admitted: Duration,
    included: Option<(Duration, PathTime)>,
}

/// A committed batch that waits for its notice.
#[derive(Clone, Copy, Debug)]
pub struct Committed {
    at: Duration,
    times: BatchTimes,
}

impl<K: Eq + Hash> StageClock<K> {
    /// A batch from before a restart begins its stages again at `restarted_at`.
    pub fn new(restarted_at: Option<Duration>) -> Self {
        Self {
            batches: FxHashMap::default(),
            path: CriticalPath::default(),
            restarted_at,
        }
    }

    /// `cause` came with the message, or with the task, store or load that has finished.
    pub fn on_event(&mut self, cause: Option<PathTime>) {
        self.path.on_event(cause);
    }

    /// What the present event's messages, tasks, stores and loads must carry.
    pub fn path(&self) -> PathTime {
        self.path.current
    }

    /// The protocol gets the batch.
    pub fn on_admitted(&mut self, now: Duration, batch: K, filling: Filling) {
        if self.batches.len() >= MAX_BATCHES {
            self.forget_older_half();
        }
        let submitted = Submitted {
            filling,
            admitted: now,
            included: None,
        };
        self.batches.insert(batch, submitted);
    }

    /// The last call counts, since a proposal may fail and another take its place.
    pub fn on_included(&mut self, now: Duration, batch: K) {
        if let Some(mut submitted) = self.take(&batch) {
            submitted.included = Some((now, self.path.current));
            self.batches.insert(batch, submitted);
        }
    }

    /// The protocol was idle for want of a batch, so its last signatures delayed nothing.
    pub fn on_waited_for_clients(&mut self) {
        self.path.rewind();
    }

    /// Call it for every commit, with or without batches of this validator.
    pub fn on_commit(&mut self) {
        self.path.on_commit();
    }

    /// One of this validator's batches is in the commit. `None` if the batch is unknown.
    pub fn on_committed(&mut self, now: Duration, batch: &K) -> Option<Committed> {
        let Submitted {
            filling,
            admitted,
            included,
        } = self.take(batch)?;
        // A validator that is catching up sees no proposal before the commit.
        let (included, path_then) = included.unwrap_or((now, self.path.current));
        let agreement = now.saturating_sub(included);
        let awaiting_room = filling.closed.saturating_sub(filling.ready);
        let times = BatchTimes {
            opened: filling.opened,
            reading: filling.last_read.saturating_sub(filling.opened),
            batching: filling.ready.saturating_sub(filling.opened),
            admission: admitted.saturating_sub(filling.closed),
            inclusion: awaiting_room + included.saturating_sub(admitted),
            agreement,
            signatures: Some(self.path.current.since(path_then, agreement)),
            ..BatchTimes::default()
        };
        Some(Committed { at: now, times })
    }

    fn take(&mut self, batch: &K) -> Option<Submitted> {
        let from_before_restart = self.restarted_at.map(|time| Submitted {
            filling: Filling {
                opened: time,
                last_read: time,
                ready: time,
                closed: time,
            },
            admitted: time,
            included: None,
        });
        self.batches.remove(batch).or(from_before_restart)
    }

    fn forget_older_half(&mut self) {
        let mut times = Vec::from_iter(self.batches.values().map(|batch| batch.admitted));
        times.sort_unstable();
        let median = times[times.len() / 2];
        self.batches.retain(|_, batch| batch.admitted > median);
        // An unknown batch may now be one of these, which the restart says nothing about.
        self.restarted_at = None;
    }
}

impl Committed {
    pub fn announce(self, now: Duration) -> BatchTimes {
        BatchTimes {
            execution: now.saturating_sub(self.at),
            announced: now,
            ..self.times
        }
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_contract::{SignatureWaits, SignatureWork};

    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn filling() -> Filling {
        Filling {
            opened: ms(100),
            last_read: ms(152),
            ready: ms(150),
            closed: ms(153),
        }
    }

    #[test]
    fn agreement_and_its_signatures_run_from_the_last_proposal() {
        let verify = |clock: &mut StageClock<char>, millis| {
            let work = Some(SignatureWork::Verifying);
            clock.on_event(Some(clock.path().after(work, ms(millis))));
        };
        let mut clock = StageClock::new(None);
        clock.on_admitted(ms(160), 'a', filling());
        clock.on_included(ms(170), 'a');
        verify(&mut clock, 30);
        clock.on_included(ms(300), 'a');
        verify(&mut clock, 4);
        let committed = clock.on_committed(ms(500), &'a').unwrap();
        let expected = BatchTimes {
            opened: ms(100),
            reading: ms(52),
            batching: ms(50),
            admission: ms(7),
            inclusion: ms(3 + 140),
            agreement: ms(200),
            execution: ms(11),
            announced: ms(511),
            signatures: Some(SignatureWaits {
                signing: ms(0),
                verifying: ms(4),
            }),
        };
        assert_eq!(committed.announce(ms(511)), expected);
        assert!(clock.on_committed(ms(600), &'a').is_none());
    }

    #[test]
    fn a_batch_from_before_a_restart_begins_again() {
        let mut clock = StageClock::new(Some(ms(1_000)));
        clock.on_included(ms(1_200), 'a');
        let committed = clock.on_committed(ms(1_500), &'a').unwrap();
        let times = committed.announce(ms(1_500));
        assert_eq!(
            [times.opened, times.inclusion, times.agreement],
            [1_000, 200, 300].map(ms)
        );
    }

    #[test]
    fn batches_that_never_commit_are_forgotten_and_then_get_no_times() {
        let mut clock = StageClock::new(Some(ms(0)));
        for batch in 0..20_000 {
            clock.on_admitted(ms(batch), batch, filling());
        }
        assert!(clock.batches.len() <= MAX_BATCHES);
        assert!(clock.on_committed(ms(20_000), &0).is_none());
        assert!(clock.on_committed(ms(20_000), &17_000).is_some());
    }
}
