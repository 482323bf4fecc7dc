//! The copies of transactions that go to other validators when clients fail over.

use std::{ops::Range, time::Duration};

use super::Account;
use crate::id_set::overlap;

/// While transactions are overdue, copies leave in steps of this length.
const COPY_PERIOD: Duration = Duration::from_millis(5);

impl Account {
    /// When to call [`Self::backups_with_copies`] next. `None` if clients do not fail over.
    pub fn next_failover(&self, now: Duration) -> Option<Duration> {
        let oldest = self.outstanding.lowest().unwrap_or(self.next);
        let overdue_at = self.pace.due(oldest) + self.failover.as_ref()?.wait;
        Some(overdue_at.max(now + COPY_PERIOD))
    }

    /// The validators for which [`Self::take_copies`] has something now.
    pub fn backups_with_copies(&mut self, now: Duration) -> Vec<usize> {
        self.give_up(now);
        let tries = self.failover.iter_mut().flat_map(|it| it.tries());
        let with_copies = tries.filter(|(backup, age)| {
            let unsent = backup.next..self.pace.due_before(now.saturating_sub(*age));
            self.outstanding.first_within(&unsent).is_some()
        });
        with_copies.map(|(backup, _)| backup.validator).collect()
    }

    /// The next ids to send to another validator, at most `limit` of them.
    pub fn take_copies(
        &mut self,
        now: Duration,
        validator: usize,
        limit: u64,
    ) -> Option<Range<u64>> {
        self.give_up(now);
        let first_id = self.first_id();
        let failover = self.failover.as_mut().filter(|_| limit > 0)?;
        let (backup, age) = failover
            .tries()
            .find(|(backup, _)| backup.validator == validator)?;
        let unsent = backup.next..self.pace.due_before(now.saturating_sub(age));
        let run = self.outstanding.first_within(&unsent)?;
        let run = run.start..run.end.min(run.start + limit);
        backup.next = run.end;
        // Some of them may have gone to another backup before.
        failover.resent.take(&run);
        failover.resent.insert(run.clone());
        Some(first_id + run.start..first_id + run.end)
    }

    /// Clients pass over a validator that is down, and try the next one in its place.
    pub fn set_backup_up(&mut self, validator: usize, is_up: bool) {
        if let Some(failover) = &mut self.failover {
            failover.set_up(validator, is_up);
        }
    }

    /// How many of the announced `numbers` are copies whose transaction had committed before.
    /// `fresh` are those of them that have committed only now.
    pub(super) fn note_duplicates(&mut self, numbers: &Range<u64>, fresh: &[Range<u64>]) -> u64 {
        let Some(failover) = &mut self.failover else {
            return 0;
        };
        let mut duplicates = 0;
        let mut start = numbers.start;
        for run in fresh.iter().chain([&(numbers.end..numbers.end)]) {
            for repeated in failover.resent.within(&(start..run.start)) {
                duplicates += repeated.end - repeated.start;
                failover.duplicates += overlap(&repeated, &self.window);
            }
            start = run.end;
        }
        duplicates
    }
}
