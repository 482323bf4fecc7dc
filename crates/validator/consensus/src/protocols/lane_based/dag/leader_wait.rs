//! How long a validator that has a quorum of a round's vertices waits for the leaders'.

use crate::{
    core::{Round, Setup, Time},
    parts::round_timer::RoundTimer,
};

pub(super) struct LeaderWait {
    timer: RoundTimer,
    /// The round that the timer was last started for.
    round: Round,
}

impl LeaderWait {
    pub fn new(setup: &Setup) -> Self {
        Self {
            timer: RoundTimer::new(setup),
            round: 0,
        }
    }

    /// Starts the round's timer, unless it is running.
    pub fn start(&mut self, round: Round, now: Time) {
        if round != self.round {
            self.round = round;
            self.timer.start(now);
        }
    }

    /// Starts the round's timer too, if need be.
    pub fn is_over(&mut self, round: Round, now: Time) -> bool {
        self.start(round, now);
        let is_over = self.timer.is_overdue(now);
        if is_over {
            self.timer.on_timed_out(round);
        }
        is_over
    }

    pub fn on_committed(&mut self, round: Round) {
        self.timer.on_decided(round);
    }

    pub fn deadline(&self, now: Time) -> Option<Time> {
        Some(self.timer.expires_at).filter(|time| *time > now)
    }
}
