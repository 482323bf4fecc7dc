//! Backpressure: whether a closed batch may go to the protocol.
//!
//! A batch waits while the protocol has no room, while the disk or the executor is behind, or while
//! the links to more than f of the stake are congested. A few slow peers must not set the
//! committee's pace, so it does not wait for them, with one exception. TCP shares a full upload
//! unevenly, so after a wait for many links, the last few get some time to drain too.

use std::time::Duration;

use quorumbench_spec::Spec;

/// How soon the caller asks again after the gate has refused a batch.
pub const RECHECK_PERIOD: Duration = Duration::from_millis(2);
const MAX_UNSTORED_BYTES: usize = 32 << 20;
/// Each refusal for more than f congested peers allows this many for the last few of them.
const GRACE_PER_WAIT: u32 = 16;
/// Two seconds of rechecks.
const MAX_GRACE: u32 = 1_000;

/// The queues that may hold a batch back.
#[derive(Clone, Copy)]
pub struct Backlog {
    /// Whether the protocol would take a batch.
    pub has_room: bool,
    /// As [`crate::Executor::holds_clients`] says.
    pub is_executor_behind: bool,
    /// The bytes of batches that wait for the disk.
    pub unstored_bytes: usize,
    /// The stake of the peers whose links are congested.
    pub congested_stake: u128,
}

impl Backlog {
    /// What a batch that the gate has refused waits for.
    pub fn cause(self) -> &'static str {
        if self.is_executor_behind {
            "execution"
        } else if self.unstored_bytes >= MAX_UNSTORED_BYTES {
            "disk"
        } else if !self.has_room {
            "protocol"
        } else {
            "links"
        }
    }
}

pub struct Gate {
    tolerated_stake: u128,
    /// How many more times a batch may be held back for up to f congested peers.
    grace: u32,
}

impl Gate {
    pub fn new(spec: &Spec) -> Self {
        Self {
            tolerated_stake: spec.topology().tolerated_stake(),
            grace: 0,
        }
    }

    /// After a refusal, the caller waits for [`RECHECK_PERIOD`] before it asks again.
    pub fn admits(&mut self, backlog: Backlog) -> bool {
        if !backlog.has_room
            || backlog.is_executor_behind
            || backlog.unstored_bytes >= MAX_UNSTORED_BYTES
        {
            return false;
        }
        if backlog.congested_stake > self.tolerated_stake {
            self.grace = (self.grace + GRACE_PER_WAIT).min(MAX_GRACE);
            return false;
        }
        if backlog.congested_stake > 0 && self.grace > 0 {
            self.grace -= 1;
            return false;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAR: Backlog = Backlog {
        has_room: true,
        is_executor_behind: false,
        unstored_bytes: 0,
        congested_stake: 0,
    };

    /// Its f is a stake of 3.
    fn gate() -> Gate {
        Gate::new(&Spec {
            stake: Some([4, 3, 2, 1].map(Into::into).into()),
            ..Spec::default()
        })
    }

    fn congested(congested_stake: u128) -> Backlog {
        Backlog {
            congested_stake,
            ..CLEAR
        }
    }

    /// How long a batch is held while up to f peers stay congested.
    fn wait_for_few(gate: &mut Gate) -> Duration {
        let refusals = (0..10_000)
            .take_while(|_| !gate.admits(congested(3)))
            .count();
        RECHECK_PERIOD * refusals as u32
    }

    #[test]
    fn a_full_protocol_or_a_slow_disk_or_executor_holds_a_batch_back() {
        assert!(!gate().admits(Backlog {
            is_executor_behind: true,
            ..CLEAR
        }));
        assert!(gate().admits(CLEAR));
        assert!(!gate().admits(Backlog {
            has_room: false,
            ..CLEAR
        }));
        assert!(gate().admits(Backlog {
            unstored_bytes: 31 << 20,
            ..CLEAR
        }));
        assert!(!gate().admits(Backlog {
            unstored_bytes: 32 << 20,
            ..CLEAR
        }));
    }

    #[test]
    fn peers_with_up_to_f_of_the_stake_do_not_set_the_pace() {
        assert!(gate().admits(congested(3)));
        assert!(!gate().admits(congested(4)));
    }

    #[test]
    fn after_a_full_upload_the_last_links_get_two_seconds_at_most() {
        let mut gate = gate();
        gate.admits(congested(4));
        assert!(gate.admits(CLEAR));
        assert_eq!(wait_for_few(&mut gate), Duration::from_millis(32));
        for _ in 0..5_000 {
            gate.admits(congested(4));
        }
        assert_eq!(wait_for_few(&mut gate), Duration::from_secs(2));
        assert_eq!(wait_for_few(&mut gate), Duration::ZERO);
    }

    #[test]
    fn a_wait_for_the_protocol_earns_slow_peers_no_time() {
        let mut gate = gate();
        gate.admits(Backlog {
            has_room: false,
            ..congested(4)
        });
        assert_eq!(wait_for_few(&mut gate), Duration::ZERO);
    }
}
