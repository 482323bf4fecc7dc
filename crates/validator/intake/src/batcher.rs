//! Decides when a batch closes. The caller holds the transactions, and this counts them and their bytes.

use std::time::Duration;

use quorumbench_spec::{Batching, Spec};

/// Like a block's gas limit, this keeps one batch from holding up the executor for long.
const LONGEST_EXECUTION: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Batcher {
    full_bytes: u64,
    full_transactions: u64,
    delay: Duration,
    batching: Batching,
    bytes: u64,
    transactions: u64,
    /// When the open batch got its first transaction.
    opened: Option<Duration>,
    last_read: Duration,
}

/// The moments in the filling of one batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Filling {
    pub opened: Duration,
    pub last_read: Duration,
    /// Before `closed` only if the batch went on filling because the protocol had no room.
    pub ready: Duration,
    pub closed: Duration,
}

/// What the open batch waits for. More transactions may fill it in any of these states.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BatchState {
    Empty,
    FillsUntil(Duration),
    /// Its time is up, but it goes on filling until the protocol can take it.
    AwaitsRoom,
    /// The caller must close it now.
    Ready,
}

impl Batcher {
    pub fn new(spec: &Spec) -> Self {
        let execution = spec.execution;
        let executable = (LONGEST_EXECUTION * execution.threads as u32)
            .as_micros()
            .checked_div(execution.per_transaction.0.as_micros());
        let limits = [
            spec.protocol.batch_transactions,
            executable.map(|count| count as u64),
        ];
        Self {
            // Only with one size does a count of transactions say how many bytes to read.
            full_bytes: if spec.load.sizes.is_empty() {
                spec.batch_bytes()
            } else {
                spec.protocol.batch_size.0
            },
            full_transactions: limits.into_iter().flatten().fold(u64::MAX, u64::min),
            delay: spec.protocol.batch_delay.0,
            batching: spec.protocol.batching(),
            bytes: 0,
            transactions: 0,
            opened: None,
            last_read: Duration::ZERO,
        }
    }

    /// The bytes in the open batch, with their length prefixes.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// A batch takes transactions until this is 0, so its last one may run over its size.
    pub fn missing_bytes(&self) -> u64 {
        match self.missing_transactions() {
            0 => 0,
            _ => self.full_bytes.saturating_sub(self.bytes),
        }
    }

    /// How many more it takes at most, whatever their size.
    pub fn missing_transactions(&self) -> u64 {
        self.full_transactions.saturating_sub(self.transactions)
    }

    /// Adds whole transactions, which were read at `now`.
    pub fn add(&mut self, now: Duration, transactions: u64, bytes: u64) {
        self.opened.get_or_insert(now);
        self.last_read = self.last_read.max(now);
        self.transactions += transactions;
        self.bytes += bytes;
    }

    /// `has_room` is whether the protocol would take a batch now.
    pub fn state(&self, now: Duration, has_room: bool) -> BatchState {
        let Some(opened) = self.opened else {
            return BatchState::Empty;
        };
        let due = opened + self.delay;
        if self.missing_bytes() == 0 {
            BatchState::Ready
        } else if now < due {
            BatchState::FillsUntil(due)
        } else if self.batching == Batching::FillsUntilTaken && !has_room {
            BatchState::AwaitsRoom
        } else {
            BatchState::Ready
        }
    }

    /// The open batch's filling, if it closes `now`.
    pub fn filling(&self, now: Duration) -> Filling {
        let opened = self.opened.unwrap_or(now);
        Filling {
            opened,
            last_read: self.last_read,
            ready: match self.batching {
                Batching::ClosesWhenDue => now,
                Batching::FillsUntilTaken => now.min(opened + self.delay),
            },
            closed: now,
        }
    }

    /// Starts the next batch, and gives the bytes of the one that has closed.
    pub fn close(&mut self) -> u64 {
        self.opened = None;
        self.transactions = 0;
        std::mem::take(&mut self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::{
        ProtocolName, SizeShare,
        quantity::{Percent, Size, Span},
    };

    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    /// For batches of 1,000 bytes and 50 ms.
    fn spec(name: ProtocolName) -> Spec {
        let mut spec = Spec::default();
        spec.protocol.name = name;
        spec.protocol.batch_size = Size(1_000);
        spec.protocol.batch_delay = Span::millis(50);
        spec
    }

    #[test]
    fn the_delay_runs_from_the_first_transaction_and_an_empty_batch_never_closes() {
        let mut batcher = Batcher::new(&spec(ProtocolName::Jolteon));
        assert_eq!(batcher.state(ms(900), true), BatchState::Empty);
        batcher.add(ms(1_000), 1, 100);
        batcher.add(ms(1_040), 1, 100);
        assert_eq!(
            batcher.state(ms(1_049), true),
            BatchState::FillsUntil(ms(1_050))
        );
        assert_eq!(batcher.state(ms(1_050), false), BatchState::Ready);
        assert_eq!(batcher.close(), 200);
        assert_eq!(batcher.state(ms(2_000), true), BatchState::Empty);
    }

    #[test]
    fn a_full_batch_closes_at_once_with_all_of_its_last_transaction() {
        let mut batcher = Batcher::new(&spec(ProtocolName::Jolteon));
        batcher.add(ms(0), 1, 999);
        assert_eq!(batcher.missing_bytes(), 1);
        batcher.add(ms(1), 1, 500);
        assert_eq!(batcher.state(ms(1), true), BatchState::Ready);
        assert_eq!(batcher.close(), 1_499);
    }

    #[test]
    fn a_limit_on_transactions_closes_it_sooner() {
        let mut spec = spec(ProtocolName::Jolteon);
        spec.protocol.batch_transactions = Some(3);
        spec.load.transaction_size = Size(96);
        assert_eq!(Batcher::new(&spec).missing_bytes(), 300);
    }

    #[test]
    fn with_mixed_sizes_or_slow_execution_it_counts_transactions() {
        let mut mixed = spec(ProtocolName::Jolteon);
        mixed.protocol.batch_transactions = Some(3);
        let half = |size| SizeShare {
            size: Size(size),
            share: Percent(500_000),
        };
        mixed.load.sizes = vec![half(8), half(400)];
        let mut slow = spec(ProtocolName::Jolteon);
        slow.execution.per_transaction = Span::millis(300);
        for spec in [mixed, slow] {
            let mut batcher = Batcher::new(&spec);
            batcher.add(ms(0), 2, 808);
            assert_eq!(batcher.state(ms(0), true), BatchState::FillsUntil(ms(50)));
            batcher.add(ms(0), 1, 12);
            assert_eq!(batcher.state(ms(0), true), BatchState::Ready);
        }
    }

    #[test]
    fn a_protocol_that_takes_one_batch_at_a_time_lets_it_fill_while_it_has_no_room() {
        let mut batcher = Batcher::new(&spec(ProtocolName::DumboNg));
        batcher.add(ms(0), 1, 100);
        assert_eq!(batcher.state(ms(60), false), BatchState::AwaitsRoom);
        assert_eq!(batcher.state(ms(60), true), BatchState::Ready);
        batcher.add(ms(70), 1, 900);
        assert_eq!(batcher.state(ms(70), false), BatchState::Ready);
        let filling = batcher.filling(ms(71));
        assert_eq!([filling.ready, filling.last_read], [ms(50), ms(70)]);
    }
}
