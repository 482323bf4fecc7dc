//! The built-in link emulator: holds each frame until [`Uplink`] says that it arrives.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use quorumbench_experiment::network::{CONGESTED_AFTER, Parcel, Priority, Shaping, Uplink};

use crate::{Frame, LinkState, Transport};

/// Adds delay, jitter, partitions and an upload limit to `inner`. Frames beyond `link_bytes` on their way to one
/// peer are dropped.
pub fn emulate(inner: Arc<dyn Transport>, shaping: Shaping, link_bytes: usize) -> io::Result<Arc<Emulated>> {
    let line = Arc::new(DelayLine {
        inner,
        epoch: Instant::now(),
        changed: Condvar::new(),
        state: Mutex::new(State {
            held_bytes: vec![0; shaping.delay_micros.len()],
            uplink: Uplink::new(shaping),
            held: BTreeMap::new(),
            frames: 0,
            closed: false,
        }),
    });
    // A thread wakes within microseconds; the runtime's timers would add up to a millisecond a hop.
    let releasing = line.clone();
    std::thread::Builder::new().name("emulator".into()).spawn(move || releasing.release())?;
    Ok(Arc::new(Emulated { line, link_bytes }))
}

pub struct Emulated {
    line: Arc<DelayLine>,
    link_bytes: usize,
}

struct DelayLine {
    inner: Arc<dyn Transport>,
    epoch: Instant,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    uplink: Uplink<Frame>,
    /// By time of arrival, and then by order of sending.
    held: BTreeMap<(Duration, u64), (usize, Priority, Frame)>,
    held_bytes: Vec<usize>,
    frames: u64,
    closed: bool,
}

impl DelayLine {
    fn release(&self) {
        let mut state = self.state.lock();
        while !state.closed {
            match state.held.first_entry() {
                None => self.changed.wait(&mut state),
                Some(first) if first.key().0 > self.epoch.elapsed() => {
                    let arrival = self.epoch + first.key().0;
                    self.changed.wait_until(&mut state, arrival);
                }
                Some(first) => {
                    let (to, priority, frame) = first.remove();
                    state.held_bytes[to] -= frame.wire_size();
                    MutexGuard::unlocked(&mut state, || self.inner.send(to, priority, frame));
                }
            }
        }
    }
}

impl Emulated {
    pub fn reshape(&self, shaping: Shaping) {
        let mut state = self.line.state.lock();
        for parcel in state.uplink.reshape(shaping) {
            self.launch(&mut state, parcel);
        }
    }

    fn launch(&self, state: &mut State, mut parcel: Parcel<Frame>) {
        if state.held_bytes[parcel.to] > self.link_bytes {
            return;
        }
        // No real upload is spent on a peer that is down.
        if !self.line.inner.link(parcel.to).connected && !state.uplink.is_cut(parcel.to) {
            parcel.bytes = 0;
        }
        let Some((arrival, Parcel { to, priority, contents, .. })) =
            state.uplink.send(self.line.epoch.elapsed(), parcel)
        else {
            return;
        };
        state.held_bytes[to] += contents.wire_size();
        state.frames += 1;
        let key = (arrival, state.frames);
        state.held.insert(key, (to, priority, contents));
        if state.held.first_key_value().is_some_and(|(first, _)| *first == key) {
            self.line.changed.notify_one();
        }
    }
}

impl Transport for Emulated {
    fn send(&self, to: usize, priority: Priority, frame: Frame) {
        self.launch(&mut self.line.state.lock(), Parcel { to, priority, bytes: frame.wire_size(), contents: frame });
    }

    fn link(&self, peer: usize) -> LinkState {
        let mut link = self.line.inner.link(peer);
        let state = self.line.state.lock();
        link.congested |= state.uplink.backlog(self.line.epoch.elapsed()) > CONGESTED_AFTER;
        link.queued_bytes += state.held_bytes[peer];
        link
    }
}

impl Drop for Emulated {
    fn drop(&mut self) {
        self.line.state.lock().closed = true;
        self.line.changed.notify_one();
    }
}
