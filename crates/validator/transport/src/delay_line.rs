//! Holds what an emulator is given until [`Uplink`] says that it arrives.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use quorumbench_netmodel::{Shaping, Transmission, Uplink};

/// Its thread ends when it is dropped.
pub struct DelayLine<T>(Arc<Shared<T>>);

struct Shared<T> {
    epoch: Instant,
    state: Mutex<State<T>>,
    changed: Condvar,
}

pub struct State<T> {
    pub uplink: Uplink<T>,
    /// The bytes on their way to each validator.
    pub held_bytes: Vec<usize>,
    /// By time of arrival, and then by order of sending, each with what it counts for in
    /// `held_bytes`.
    held: BTreeMap<(Duration, u64), (usize, Transmission<T>)>,
    /// Counts transmissions, to order those that arrive at the same time.
    sequence: u64,
    closed: bool,
}

impl<T: Send + 'static> DelayLine<T> {
    pub fn start(
        shaping: Shaping,
        arrive: impl Fn(Transmission<T>) + Send + 'static,
    ) -> io::Result<Self> {
        let held_bytes = vec![0; shaping.delay_micros.len()];
        let state = State {
            uplink: Uplink::new(shaping),
            held_bytes,
            held: BTreeMap::new(),
            sequence: 0,
            closed: false,
        };
        let shared = Arc::new(Shared {
            epoch: Instant::now(),
            state: state.into(),
            changed: Condvar::new(),
        });
        // A thread wakes within microseconds; the runtime's timers would add up to a millisecond a
        // hop.
        let releasing = shared.clone();
        std::thread::Builder::new()
            .name("emulator".into())
            .spawn(move || releasing.release(arrive))?;
        Ok(Self(shared))
    }

    pub fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.0.state.lock()
    }

    /// How long the upload and the link to `peer` need for what they have already taken.
    pub fn backlog(&self, state: &State<T>, peer: usize) -> Duration {
        state.uplink.backlog_to(self.0.epoch.elapsed(), peer)
    }

    /// `memory` is the bytes that the transmission counts for in `held_bytes`.
    pub fn send(&self, state: &mut State<T>, transmission: Transmission<T>, memory: usize) {
        let Some((arrival, transmission)) = state.uplink.send(self.0.epoch.elapsed(), transmission)
        else {
            return;
        };
        state.held_bytes[transmission.to] += memory;
        state.sequence += 1;
        let key = (arrival, state.sequence);
        state.held.insert(key, (memory, transmission));
        let is_earliest = state
            .held
            .first_key_value()
            .is_some_and(|(first, _)| *first == key);
        if is_earliest {
            self.0.changed.notify_one();
        }
    }
}

impl<T> Shared<T> {
    /// Calls `arrive` for each transmission at its time, until the line is dropped.
    fn release(&self, arrive: impl Fn(Transmission<T>)) {
        let mut state = self.state.lock();
        while !state.closed {
            match state.held.first_entry() {
                None => self.changed.wait(&mut state),
                Some(first) if first.key().0 > self.epoch.elapsed() => {
                    let arrival = self.epoch + first.key().0;
                    self.changed.wait_until(&mut state, arrival);
                }
                Some(first) => {
                    let (memory, transmission) = first.remove();
                    state.held_bytes[transmission.to] -= memory;
                    MutexGuard::unlocked(&mut state, || arrive(transmission));
                }
            }
        }
    }
}

impl<T> Drop for DelayLine<T> {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.changed.notify_one();
    }
}
