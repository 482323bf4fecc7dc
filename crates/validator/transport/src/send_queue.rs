//! The frames that wait for one link.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quorumbench_netmodel::{
    CONGESTED_AFTER, CONGESTED_BYTES, LINK_QUEUE_BYTES, NEGLIGIBLE_BYTES, STALE_AFTER,
};
use tokio::sync::Notify;

use crate::{Frame, LinkState, carrier::Meter};

pub(crate) struct SendQueue {
    state: Mutex<State>,
    filled: Notify,
    capacity: usize,
}

#[derive(Default)]
struct State {
    /// Each with the time at which it was queued.
    frames: VecDeque<(Instant, Frame)>,
    bytes: usize,
    /// `None` while the link is down.
    connection: Option<Meter>,
    /// The total of the connections that have closed.
    earlier_retransmissions: u64,
}

impl SendQueue {
    pub fn new(max_body_bytes: usize) -> Self {
        Self {
            state: Mutex::default(),
            filled: Notify::new(),
            capacity: LINK_QUEUE_BYTES.max(4 * max_body_bytes),
        }
    }

    /// Makes room by dropping the oldest frames, so that a stuck peer costs bounded memory.
    pub fn push(&self, frame: Frame) {
        let mut state = self.state.lock();
        let now = Instant::now();
        state.bytes += frame.wire_size();
        state.frames.push_back((now, frame));
        while state.bytes > self.capacity
            || (state.connection.is_none() && state.oldest_age(now) > STALE_AFTER)
        {
            state.pop();
        }
        drop(state);
        self.filled.notify_one();
    }

    /// Waits for frames, and takes them until they add up to `bytes`.
    pub async fn take(&self, bytes: usize) -> Vec<Frame> {
        loop {
            let frames = self.state.lock().take(bytes);
            if !frames.is_empty() {
                return frames;
            }
            self.filled.notified().await;
        }
    }

    pub fn set_connection(&self, connection: Option<Meter>) {
        let mut state = self.state.lock();
        if let Some(meter) = state.connection.take() {
            state.earlier_retransmissions += meter().retransmissions;
        }
        state.connection = connection;
    }

    pub fn retransmissions(&self) -> u64 {
        let state = self.state.lock();
        state.earlier_retransmissions
            + state
                .connection
                .as_ref()
                .map_or(0, |meter| meter().retransmissions)
    }

    pub fn state(&self) -> LinkState {
        let state = self.state.lock();
        let overdue = state.oldest_age(Instant::now()) > CONGESTED_AFTER;
        // Age alone comes too late: clients' backlog can fill the queue within a millisecond.
        let behind =
            overdue || (state.frames.len() > 1 && state.bytes > CONGESTED_BYTES) || state.is_slow();
        LinkState {
            connected: state.connection.is_some(),
            congested: state.connection.is_some() && behind,
            overdue,
            queued_bytes: state.bytes,
        }
    }
}

impl State {
    fn oldest_age(&self, now: Instant) -> Duration {
        self.frames
            .front()
            .map_or(Duration::ZERO, |(queued, _)| now - *queued)
    }

    /// Whether all that waits, also in the kernel, would take too long. On a slow link, the fixed
    /// limits in bytes would allow seconds of backlog.
    fn is_slow(&self) -> bool {
        let Some(reading) = self.connection.as_ref().map(|meter| meter()) else {
            return false;
        };
        let waiting = self.bytes + reading.unsent_bytes;
        let takes_too_long =
            |rate: u64| waiting as f64 > rate as f64 * CONGESTED_AFTER.as_secs_f64();
        waiting > NEGLIGIBLE_BYTES && reading.bytes_per_second.is_some_and(takes_too_long)
    }

    fn pop(&mut self) -> Option<Frame> {
        let (_, frame) = self.frames.pop_front()?;
        self.bytes -= frame.wire_size();
        Some(frame)
    }

    fn take(&mut self, bytes: usize) -> Vec<Frame> {
        let rest = self.bytes.saturating_sub(bytes);
        let mut frames = Vec::new();
        while self.bytes > rest
            && let Some(frame) = self.pop()
        {
            frames.push(frame);
        }
        frames
    }
}

#[cfg(test)]
mod tests {
    use super::SendQueue;
    use crate::carrier::Reading;

    #[test]
    fn what_waits_in_the_kernel_congests_a_slow_link_and_not_a_fast_one() {
        let is_congested = |unsent_bytes, bytes_per_second| {
            let queue = SendQueue::new(0);
            queue.set_connection(Some(Box::new(move || Reading {
                retransmissions: 0,
                unsent_bytes,
                bytes_per_second,
            })));
            queue.state().congested
        };
        assert!(is_congested(20_000, Some(40_000)));
        assert!(
            !is_congested(20_000, Some(1_000_000))
                && !is_congested(2_000, Some(100))
                && !is_congested(20_000, None)
        );
    }
}
