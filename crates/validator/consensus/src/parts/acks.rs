//! With `protocol.batchAcks`, holds a validator's own batches back until a quorum has received
//! them. They go on in the order in which they were sent.
//!
//! No rule of safety rests on this, so nothing is sent twice. A batch whose acknowledgements are
//! lost goes on after [`patience`].

use std::{collections::VecDeque, time::Duration};

use crate::{
    core::{BatchRef, Setup, Time},
    parts::counting::{Quorums, Voters},
};

/// The longest that a batch waits for its acknowledgements.
pub(crate) fn patience(setup: &Setup) -> Duration {
    setup.spec.protocol.timeout.0 / 2
}

pub(crate) struct Acks {
    me: usize,
    quorums: Quorums,
    patience: Duration,
    pending: VecDeque<Pending>,
}

struct Pending {
    batch: BatchRef,
    receivers: Voters,
    stake: u128,
    until: Time,
}

impl Acks {
    /// `None` without `batchAcks`.
    pub fn new(setup: &Setup) -> Option<Self> {
        setup.spec.protocol.batch_acks.then(|| Self {
            me: setup.me,
            quorums: Quorums::of(&setup.committee),
            patience: patience(setup),
            pending: VecDeque::new(),
        })
    }

    pub fn on_sent(&mut self, batch: BatchRef, now: Time) {
        self.pending.push_back(Pending {
            batch,
            receivers: Voters::default(),
            stake: self.quorums.stake(self.me),
            until: now + self.patience,
        });
    }

    pub fn on_ack(&mut self, from: usize, batch: &BatchRef) {
        if let Some(pending) = self.pending.iter_mut().find(|it| it.batch == *batch)
            && pending.receivers.insert(from)
        {
            pending.stake += self.quorums.stake(from);
        }
    }

    /// Takes the oldest batch, if it may go on.
    pub fn release(&mut self, now: Time) -> Option<BatchRef> {
        let oldest = self.pending.front()?;
        if oldest.stake < self.quorums.quorum && now < oldest.until {
            return None;
        }
        self.pending.pop_front().map(|it| it.batch)
    }

    pub fn deadline(&self) -> Option<Time> {
        self.pending.front().map(|it| it.until)
    }
}

#[cfg(test)]
mod tests {
    use quorumbench_spec::Spec;

    use super::*;

    #[test]
    fn batches_go_on_in_order_with_a_quorum_of_stake_or_after_half_a_timeout() {
        let mut spec = Spec {
            stake: Some([1, 1, 4, 4].map(Into::into).into()),
            ..Spec::default()
        };
        spec.protocol.batch_acks = true;
        let mut acks = Acks::new(&Setup::new(0, &spec)).unwrap();
        let [first, second, third] = [0, 1, 2].map(|sequence| BatchRef {
            author: 0,
            sequence,
            handle: Default::default(),
        });
        for batch in [first, second, third] {
            acks.on_sent(batch, Time::ZERO);
        }
        for (from, batch) in [(1, first), (2, first), (2, first), (2, second), (3, second)] {
            acks.on_ack(from, &batch);
        }
        assert_eq!(acks.release(Time::ZERO), None);
        acks.on_ack(3, &first);
        let released = [(); 3].map(|()| acks.release(Time::ZERO));
        assert_eq!(released, [Some(first), Some(second), None]);
        assert_eq!(acks.release(Time::from_millis(2_500)), Some(third));
    }
}
