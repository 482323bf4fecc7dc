//! The built-in link emulator, which acts on whole frames above any transport.

use std::{io, sync::Arc};

use quorumbench_netmodel::{CONGESTED_AFTER, Priority, Shaping, Transmission};

use crate::{
    Frame, LinkState, Transport,
    delay_line::{DelayLine, State},
};

/// Adds delay, jitter, partitions and limits on the upload and on each link to `inner`. Frames
/// beyond `link_bytes` on their way to one peer are dropped.
pub fn emulate(
    inner: Arc<dyn Transport>,
    shaping: Shaping,
    link_bytes: usize,
) -> io::Result<Arc<Emulated>> {
    let below = inner.clone();
    let line = DelayLine::start(shaping, move |arrived: Transmission<Frame>| {
        below.send(arrived.to, arrived.priority, arrived.contents);
    })?;
    Ok(Arc::new(Emulated {
        inner,
        line,
        link_bytes,
    }))
}

/// A transport behind the built-in emulator; see [`emulate`].
pub struct Emulated {
    inner: Arc<dyn Transport>,
    line: DelayLine<Frame>,
    link_bytes: usize,
}

impl Emulated {
    pub fn reshape(&self, shaping: Shaping) {
        let mut state = self.line.lock();
        for transmission in state.uplink.reshape(shaping) {
            self.enqueue(&mut state, transmission);
        }
    }

    fn enqueue(&self, state: &mut State<Frame>, mut transmission: Transmission<Frame>) {
        let memory = transmission.bytes;
        // No real upload is spent on a peer that is down.
        if !self.inner.link(transmission.to).connected && !state.uplink.is_cut(transmission.to) {
            transmission.bytes = 0;
        }
        if state.held_bytes[transmission.to] <= self.link_bytes {
            self.line.send(state, transmission, memory);
        }
    }
}

impl Transport for Emulated {
    fn send(&self, to: usize, priority: Priority, frame: Frame) {
        let transmission = Transmission {
            to,
            priority,
            bytes: frame.wire_size(),
            contents: frame,
        };
        self.enqueue(&mut self.line.lock(), transmission);
    }

    fn link(&self, peer: usize) -> LinkState {
        let mut link = self.inner.link(peer);
        let state = self.line.lock();
        link.congested |= self.line.backlog(&state, peer) > CONGESTED_AFTER;
        link.queued_bytes += state.held_bytes[peer];
        link
    }

    fn retransmissions(&self) -> Option<u64> {
        self.inner.retransmissions()
    }
}
