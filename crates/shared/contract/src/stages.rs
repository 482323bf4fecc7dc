//! What a validator with the capability [`crate::STAGES`] adds to each notice.

use std::time::Duration;

use nix::time::ClockId;

const HAS_STAGES: u8 = 1;
const HAS_SIGNATURES: u8 = 2;

/// The clock of [`BatchTimes`]. All processes of one machine read the same time from it.
pub fn machine_clock() -> Duration {
    ClockId::CLOCK_MONOTONIC
        .now()
        .map(Duration::from)
        .unwrap_or_default()
}

/// Where the time of a notice's one batch went. `opened` and `announced` are readings of the
/// validator's clock, and the rest are lengths of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BatchTimes {
    /// When the batch's first transaction was read.
    pub opened: Duration,
    /// From then until its last one was read.
    pub reading: Duration,
    /// This and the next four together reach from `opened` to `announced`.
    pub batching: Duration,
    /// How long backpressure held the closed batch.
    pub admission: Duration,
    pub inclusion: Duration,
    pub agreement: Duration,
    pub execution: Duration,
    pub announced: Duration,
    pub signatures: Option<SignatureWaits>,
}

/// The parts of [`BatchTimes::agreement`] in which the commit waited for work on signatures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SignatureWaits {
    pub signing: Duration,
    pub verifying: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignatureWork {
    Signing,
    /// Checking signatures and certificates, and forming certificates.
    Verifying,
}

impl BatchTimes {
    /// A byte of flags, and ten numbers of nanoseconds.
    pub const BYTES: usize = 1 + 10 * 8;

    /// `None` stands for a batch that was not timed.
    pub fn encode(times: Option<&Self>, output: &mut Vec<u8>) {
        output.push(match times {
            None => 0,
            Some(times) if times.signatures.is_none() => HAS_STAGES,
            Some(_) => HAS_STAGES | HAS_SIGNATURES,
        });
        let times = times.copied().unwrap_or_default();
        let signatures = times.signatures.unwrap_or_default();
        for time in [
            times.opened,
            times.reading,
            times.batching,
            times.admission,
            times.inclusion,
            times.agreement,
            times.execution,
            times.announced,
            signatures.signing,
            signatures.verifying,
        ] {
            output.extend((time.as_nanos() as u64).to_be_bytes());
        }
    }

    pub fn decode(input: &[u8; Self::BYTES]) -> Option<Self> {
        let [flags, numbers @ ..] = input;
        let (numbers, _) = numbers.as_chunks();
        let time = |place: usize| Duration::from_nanos(u64::from_be_bytes(numbers[place]));
        (flags & HAS_STAGES != 0).then(|| Self {
            opened: time(0),
            reading: time(1),
            batching: time(2),
            admission: time(3),
            inclusion: time(4),
            agreement: time(5),
            execution: time(6),
            announced: time(7),
            signatures: (flags & HAS_SIGNATURES != 0).then(|| SignatureWaits {
                signing: time(8),
                verifying: time(9),
            }),
        })
    }
}
