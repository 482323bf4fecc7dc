//! Finds how long commits waited for signatures, anywhere in the committee, without a common clock.
//!
//! A protocol acts when the last thing that it needs arrives. So each event has one cause, and the
//! chain of causes behind a commit is its critical path. Every message, task and store carries the
//! [`PathTime`] of the event that caused it, and a task on signatures adds the time that it took.
//! Work that nothing waited for is on no chain that leads to a commit, and never counts.

use std::time::Duration;

use quorumbench_contract::{SignatureWaits, SignatureWork};

/// The microseconds of work on signatures along one chain of causes. The counts wrap round, and only
/// their differences mean anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathTime {
    signing: u32,
    verifying: u32,
}

impl PathTime {
    /// The chain after a task that took `elapsed`, from when it was asked for.
    #[must_use]
    pub fn after(mut self, work: Option<SignatureWork>, elapsed: Duration) -> Self {
        let count = match work {
            Some(SignatureWork::Signing) => &mut self.signing,
            Some(SignatureWork::Verifying) => &mut self.verifying,
            None => return self,
        };
        let micros = (elapsed.as_nanos() + 500) / 1_000;
        *count = count.wrapping_add(micros as u32);
        self
    }

    /// What the chain has gained on `earlier`, which came `elapsed` before. That bounds the answer,
    /// whatever a faulty peer has claimed.
    pub(crate) fn since(self, earlier: Self, elapsed: Duration) -> SignatureWaits {
        let gain = |now: u32, before: u32| Duration::from_micros(lead(now, before).max(0) as u64);
        let total = gain(self.total(), earlier.total()).min(elapsed);
        let signing = gain(self.signing, earlier.signing).min(total);
        SignatureWaits {
            signing,
            verifying: total - signing,
        }
    }

    fn total(self) -> u32 {
        self.signing.wrapping_add(self.verifying)
    }

    pub fn to_bytes(self) -> [u8; 8] {
        ((u64::from(self.signing) << 32) | u64::from(self.verifying)).to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 8]) -> Self {
        let both = u64::from_be_bytes(bytes);
        Self {
            signing: (both >> 32) as u32,
            verifying: both as u32,
        }
    }
}

/// How far one wrapping count is ahead of another.
fn lead(count: u32, other: u32) -> i32 {
    count.wrapping_sub(other) as i32
}

/// The chain of the event that one validator is handling.
#[derive(Default)]
pub(crate) struct CriticalPath {
    pub current: PathTime,
    at_last_commit: Option<PathTime>,
}

impl CriticalPath {
    /// A timer or a client's batch has no cause, and continues the chain of the event before it.
    pub fn on_event(&mut self, cause: Option<PathTime>) {
        let chain = cause.unwrap_or(self.current);
        // A chain that has long been idle, or that began at a restart, must not undo what is counted.
        self.current = match self.at_last_commit {
            Some(floor) if lead(chain.total(), floor.total()) < 0 => floor,
            _ => chain,
        };
    }

    pub fn on_commit(&mut self) {
        self.at_last_commit = Some(self.current);
    }

    /// The chain since the last commit turned out to have time to spare.
    pub fn rewind(&mut self) {
        self.current = self.at_last_commit.unwrap_or(self.current);
    }
}

#[cfg(test)]
mod tests {
    use super::{SignatureWork::*, *};

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    #[test]
    fn differences_survive_the_wire_and_the_wrap_and_never_exceed_the_time_that_passed() {
        let start = PathTime::from_bytes([0xff; 8]);
        let end = start
            .after(Some(Signing), ms(2))
            .after(None, ms(50))
            .after(Some(Verifying), ms(7));
        let end = PathTime::from_bytes(end.to_bytes());
        let waits = |signing, verifying| SignatureWaits {
            signing: ms(signing),
            verifying: ms(verifying),
        };
        assert_eq!(end.since(start, ms(100)), waits(2, 7));
        assert_eq!(end.since(start, ms(5)), waits(2, 3));
        assert_eq!(start.since(end, ms(100)), waits(0, 0));
    }

    #[test]
    fn an_event_follows_its_cause_but_never_falls_behind_the_last_commit() {
        let chain = |millis| PathTime::default().after(Some(Verifying), ms(millis));
        let mut path = CriticalPath::default();
        path.on_event(Some(chain(5)));
        path.on_commit();
        for (cause, expected) in [(Some(9), 9), (None, 9), (Some(6), 6), (Some(1), 5)] {
            path.on_event(cause.map(chain));
            assert_eq!(path.current, chain(expected));
        }
    }
}
