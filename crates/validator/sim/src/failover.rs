//! Carries the copies of clients that fail over to other validators, and notices back to whichever
//! validator's clients they are for.

use std::collections::BTreeSet;

use quorumbench_load::{TimedBatch, validator_of};

use crate::{Nanos, Simulation, events::SimEvent, execution::Announcement};

impl Simulation {
    /// Sends the copies that `home`'s clients have, and schedules the next call. Clients outlive
    /// their validator's crash.
    pub(crate) fn fail_over(&mut self, home: usize) {
        let now = self.load_time();
        let account = &mut self.validators[home].clients.account;
        for backup in account.backups_with_copies(now) {
            loop {
                let space = self.validators[backup].clients.space_for_copies();
                let account = &mut self.validators[home].clients.account;
                let Some(ids) = account.take_copies(now, backup, space) else {
                    break;
                };
                self.validators[backup].clients.accept_copies(now, ids);
            }
            self.poll_clients(backup);
        }
        if let Some(next) = self.validators[home].clients.account.next_failover(now) {
            let due = self.load_start + next.as_nanos() as Nanos;
            self.agenda.push(due, home, SimEvent::FailOver);
        }
    }

    pub(crate) fn set_backup_up(&mut self, backup: usize, is_up: bool) {
        for validator in &mut self.validators {
            validator.clients.account.set_backup_up(backup, is_up);
        }
    }

    pub(crate) fn announce(&mut self, me: usize, notices: impl IntoIterator<Item = Announcement>) {
        let now = self.load_time();
        for Announcement { ids, committed } in notices {
            let batch = committed.map(|committed| TimedBatch {
                times: committed.announce(now),
                received: now,
            });
            for home in BTreeSet::from_iter(ids.iter().map(|run| validator_of(run.start))) {
                let account = &mut self.validators[home].clients.account;
                account.batch_committed(now, &ids, batch);
            }
        }
        // In a closed loop, a commit releases new transactions.
        if self.spec.load.outstanding.is_some() && self.now >= self.load_start {
            self.poll_clients(me);
        }
    }
}
