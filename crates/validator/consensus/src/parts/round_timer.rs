//! The timer that ends the wait for a leader. With `timeoutBackoff` it grows after each round that
//! times out, and the next commit takes it back to `timeout`.

use std::time::Duration;

use quorumbench_spec::Protocol;

use crate::core::{Round, Setup, Time};

pub(crate) struct RoundTimer {
    settings: Protocol,
    /// How many rounds have timed out since the last commit, and the last of them.
    expiries: u32,
    last_expired: Round,
    decided: Round,
    pub expires_at: Time,
    /// When an idle leader proposes anyway.
    heartbeat_at: Time,
}

impl RoundTimer {
    pub fn new(setup: &Setup) -> Self {
        Self {
            settings: setup.spec.protocol.clone(),
            expiries: 0,
            last_expired: 0,
            decided: 0,
            expires_at: Time::ZERO,
            heartbeat_at: Time::ZERO,
        }
    }

    pub fn length(&self) -> Duration {
        self.settings.timeout_after(self.expiries)
    }

    /// A round begins.
    pub fn start(&mut self, now: Time) {
        self.heartbeat_at = now + self.settings.timeout.0 / 4;
        self.repeat(now);
    }

    /// Sets the timer again within a round.
    pub fn repeat(&mut self, now: Time) {
        self.expires_at = now + self.length();
    }

    pub fn is_overdue(&self, now: Time) -> bool {
        now >= self.expires_at
    }

    /// Lengthens the timer, once for each round.
    pub fn on_timed_out(&mut self, round: Round) {
        if round > self.last_expired {
            self.last_expired = round;
            self.expiries = self.expiries.saturating_add(1);
        }
    }

    /// `decided` is the round of the last commit, which need not be new.
    pub fn on_decided(&mut self, decided: Round) {
        if decided > self.decided {
            self.decided = decided;
            self.expiries = 0;
        }
    }

    /// For a protocol in which all validators agree on how many rounds have timed out.
    pub fn set_expiries(&mut self, expiries: u32) {
        self.expiries = expiries;
    }

    /// Whether a leader with nothing to order may still hold its proposal back.
    pub fn may_idle(&self, now: Time) -> bool {
        now < self.heartbeat_at
    }

    /// When the next timer event is needed.
    pub fn deadline(&self, now: Time, has_yet_to_propose: bool) -> Time {
        if has_yet_to_propose && self.may_idle(now) {
            self.heartbeat_at.min(self.expires_at)
        } else {
            self.expires_at
        }
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::Spec;

    use super::*;

    #[test]
    fn it_grows_once_for_each_round_up_to_a_limit_and_until_the_next_commit() {
        let mut spec = Spec::default();
        spec.protocol.timeout_backoff = Some(2.0);
        let mut timer = RoundTimer::new(&Setup::new(0, &spec));
        timer.on_decided(1);
        let seconds = [2, 2, 3, 4, 5, 6, 7].map(|round| {
            timer.on_timed_out(round);
            timer.on_decided(1);
            timer.length().as_secs()
        });
        assert_eq!(seconds, [10, 10, 20, 40, 80, 160, 160]);
        timer.on_decided(8);
        assert_eq!(timer.length(), spec.protocol.timeout.0);
    }
}
