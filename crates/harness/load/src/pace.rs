//! When one validator's transactions fall due: on a schedule, or as earlier ones commit.

use std::{collections::VecDeque, time::Duration};

use crate::Schedule;

/// The due time of a transaction that a closed loop has not released yet, or whose validator
/// gets no load.
pub(crate) const NEVER: Duration = Duration::from_secs(u32::MAX as u64);

pub(crate) enum Pace {
    Open(Box<Schedule>),
    Closed(ClosedLoop),
}

pub(crate) struct ClosedLoop {
    /// How many transactions are outstanding at once.
    pub quota: u64,
    /// The end of each run of numbers that fell due together, with that time.
    runs: VecDeque<(u64, Duration)>,
    /// Lower numbers are forgotten.
    floor: u64,
}

impl ClosedLoop {
    pub fn new(quota: u64) -> Self {
        Self {
            quota,
            runs: VecDeque::new(),
            floor: 0,
        }
    }

    /// Makes `count` more transactions fall due, and returns how many have in all.
    pub fn release(&mut self, now: Duration, count: u64) -> u64 {
        let end = self.runs.back().map_or(self.floor, |(end, _)| *end) + count;
        self.runs.push_back((end, now));
        end
    }

    pub fn forget_below(&mut self, number: u64) {
        while let Some((end, _)) = self.runs.front().filter(|(end, _)| *end <= number) {
            self.floor = *end;
            self.runs.pop_front();
        }
    }
}

impl Pace {
    pub fn due(&self, number: u64) -> Duration {
        match self {
            Self::Open(schedule) => schedule.due(number),
            Self::Closed(ClosedLoop { runs, .. }) => runs
                .get(runs.partition_point(|(end, _)| *end <= number))
                .map_or(NEVER, |(_, time)| *time),
        }
    }

    /// How many transactions are due before `time`.
    pub fn due_before(&self, time: Duration) -> u64 {
        match self {
            Self::Open(schedule) => schedule.due_before(time),
            Self::Closed(ClosedLoop { runs, floor, .. }) => {
                match runs.partition_point(|(_, due)| *due < time) {
                    0 => *floor,
                    count => runs[count - 1].0,
                }
            }
        }
    }
}
