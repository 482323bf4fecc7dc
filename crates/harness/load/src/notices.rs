//! Reads a validator's notices into an account.

use std::{io, time::Duration};

use parking_lot::Mutex;
use quorumbench_contract::{BatchTimes, Notice, machine_clock};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    time::Instant,
};

use crate::{Account, TimedBatch};

const MAX_NOTICE_BYTES: usize = 64 << 20;

/// `asked_for_stages` is when the hello that did so was sent, on this machine's clock.
pub(crate) async fn read_notices(
    mut reader: impl AsyncRead + Unpin,
    asked_for_stages: Option<Duration>,
    account: &Mutex<Account>,
    last_notice: &mut u64,
    start: Instant,
    on_notices: impl Fn(),
) -> io::Result<()> {
    let mut clock = None;
    if let Some(asked) = asked_for_stages {
        let reading = Duration::from_nanos(reader.read_u64().await?);
        clock = Some(ValidatorClock::new(asked, reading, machine_clock()));
    }
    let mut input = Vec::with_capacity(4 << 10);
    while input.len() < MAX_NOTICE_BYTES && reader.read_buf(&mut input).await? > 0 {
        let now = start.elapsed();
        let received = clock.map(|clock| clock.at(machine_clock()));
        let mut used = 0;
        let mut account = account.lock();
        while let Some((notice, batch, length)) = decode(&input[used..], received) {
            account.batch_committed(now, &notice.ids, batch);
            *last_notice = notice.number;
            used += length;
        }
        input.drain(..used);
        on_notices();
    }
    Ok(())
}

/// The first notice and its length, once all of it is there. With `received`, times follow it.
fn decode(input: &[u8], received: Option<Duration>) -> Option<(Notice, Option<TimedBatch>, usize)> {
    let (notice, length) = Notice::decode(input)?;
    let Some(received) = received else {
        return Some((notice, None, length));
    };
    let times = BatchTimes::decode(input[length..].first_chunk()?);
    let batch = times.map(|times| TimedBatch { times, received });
    Some((notice, batch, length + BatchTimes::BYTES))
}

/// The readings of two clocks at one moment.
#[derive(Clone, Copy)]
struct ValidatorClock {
    ours: Duration,
    theirs: Duration,
}

impl ValidatorClock {
    /// The validator took its `reading` between the times `asked` and `answered` of this machine.
    fn new(asked: Duration, reading: Duration, answered: Duration) -> Self {
        // Only a client that has failed over talks to another machine.
        let is_same_machine = (asked..=answered).contains(&reading);
        Self {
            ours: if is_same_machine {
                reading
            } else {
                (asked + answered) / 2
            },
            theirs: reading,
        }
    }

    fn at(self, ours: Duration) -> Duration {
        (self.theirs + ours).saturating_sub(self.ours)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machines_clock_is_set_by_half_the_round_trip_and_this_ones_is_exact() {
        let at = Duration::from_millis;
        for (reading, expected) in [(1_001, 2_000), (70_000, 70_960), (5, 965)] {
            let clock = ValidatorClock::new(at(1_000), at(reading), at(1_080));
            assert_eq!(clock.at(at(2_000)), at(expected));
        }
    }
}
