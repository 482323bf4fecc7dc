//! Decides when a batch closes. The caller holds the transactions, and this counts their bytes.

use std::time::Duration;

use quorumbench_spec::{Batching, Spec};

#[derive(Clone)]
pub struct Batcher {
    full_bytes: u64,
    delay: Duration,
    batching: Batching,
    bytes: u64,
    /// When the open batch got its first transaction.
    opened: Option<Duration>,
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
        Self {
            full_bytes: spec.batch_bytes(),
            delay: spec.protocol.batch_delay.0,
            batching: spec.protocol.name.traits().batching,
            bytes: 0,
            opened: None,
        }
    }

    /// The bytes in the open batch, with their length prefixes.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// A batch takes transactions until this is 0, so its last one may run over its size.
    pub fn missing_bytes(&self) -> u64 {
        self.full_bytes.saturating_sub(self.bytes)
    }

    /// Adds whole transactions, of which the first was read at `now`.
    pub fn add(&mut self, now: Duration, bytes: u64) {
        self.opened.get_or_insert(now);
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

    /// Starts the next batch, and gives the bytes of the one that has closed.
    pub fn close(&mut self) -> u64 {
        self.opened = None;
        std::mem::take(&mut self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::{
        ProtocolName,
        quantity::{Size, Span},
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
        batcher.add(ms(1_000), 100);
        batcher.add(ms(1_040), 100);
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
        batcher.add(ms(0), 999);
        assert_eq!(batcher.missing_bytes(), 1);
        batcher.add(ms(1), 500);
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
    fn a_protocol_that_takes_one_batch_at_a_time_lets_it_fill_while_it_has_no_room() {
        let mut batcher = Batcher::new(&spec(ProtocolName::Tusk));
        batcher.add(ms(0), 100);
        assert_eq!(batcher.state(ms(60), false), BatchState::AwaitsRoom);
        assert_eq!(batcher.state(ms(60), true), BatchState::Ready);
        batcher.add(ms(70), 900);
        assert_eq!(batcher.state(ms(70), false), BatchState::Ready);
    }
}
