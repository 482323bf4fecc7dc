//! Linux's TCP with its default settings, as a validator uses it: one connection to each peer for
//! each priority, on which only the dialler writes.
//!
//! There is no event for a packet. Segments that leave together are a flight, and the sender knows
//! at once when a flight arrives and when its acknowledgement is back. A connection reads those
//! acknowledgements when it next sends. It asks to be woken only while bytes wait for the window,
//! for Nagle's algorithm, or to be sent again.
//!
//! ```text
//! message ─▶ queue ─▶ socket ─▶ flights ─▶ upload, link, delay ─▶ arrival, in order
//!                       ▲          │
//!                       └─ window ◀┘ acknowledgements and losses
//! ```
//!
//! Comments name the functions of Linux's `net/ipv4` that each rule follows. Deviations from it:
//!
//! - A flight is acknowledged as a whole when its first segment would be. The upload then spaces
//!   out the next flight, as the later acknowledgements would have.
//! - Acknowledgements never queue, and a lost one delays only what Nagle's algorithm holds.
//! - A full queue drops nothing.
//! - The receiver's window is never the limit. Linux grows it ahead of slow start.
//! - HyStart looks only at the delay, and not at trains of acknowledgements.
//! - A healed link carries on at once, where Linux would wait for its next timeout.

mod connection;
mod losses;
mod path;
mod sender;
mod window;

use self::{connection::Connection, path::Path};
use crate::{Nanos, Priority, Shaping, Transmission};

/// The payload of a full segment, in a packet of 1,500 bytes.
pub const SEGMENT_BYTES: u64 = 1_448;
/// IPv4's header and TCP's, with its timestamps.
pub const HEADER_BYTES: u64 = 52;

const MILLISECOND: Nanos = 1_000_000;

/// What `bytes` of a stream take on a link.
#[inline]
pub fn wire_bytes(bytes: u64) -> u64 {
    bytes + HEADER_BYTES * bytes.div_ceil(SEGMENT_BYTES)
}

/// How many packets acknowledge a message: one for every two segments.
#[inline]
pub fn acks(bytes: u64) -> u64 {
    bytes.div_ceil(2 * SEGMENT_BYTES)
}

/// Names one of a validator's connections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub to: usize,
    pub priority: Priority,
}

/// Takes what a [`TcpUplink`] has worked out about the future.
pub trait Schedule<T> {
    /// The peer has the whole message at this time, and all before it in its stream.
    fn arrival(&mut self, time: Nanos, to: usize, contents: T);

    /// [`TcpUplink::wake`] must be called at this time.
    fn wake(&mut self, time: Nanos, stream: Stream);
}

/// All of one validator's outgoing connections. The times of its calls must never fall.
pub struct TcpUplink<T> {
    path: Path,
    /// By priority, and then by peer.
    connections: [Vec<Connection<T>>; 2],
    /// By peer, whether batches wait. Every batch asks this of all peers, so it is kept compact.
    has_waiting_batches: Vec<bool>,
}

impl<T> TcpUplink<T> {
    /// The way back from each peer is as long as the way there, until [`Self::set_return_delay`].
    pub fn new(shaping: &Shaping, uses_nagle: bool) -> Self {
        let peers = shaping.delay_micros.iter();
        Self {
            path: Path::new(shaping, uses_nagle),
            has_waiting_batches: vec![false; peers.len()],
            connections: [(); 2].map(|()| peers.clone().map(|_| Connection::new()).collect()),
        }
    }

    pub fn set_return_delay(&mut self, peer: usize, delay: Nanos) {
        self.path.return_delays[peer] = delay;
    }

    /// What waited at links that are now healed goes out.
    pub fn reshape(&mut self, now: Nanos, shaping: &Shaping, schedule: &mut impl Schedule<T>) {
        self.path.reshape(shaping);
        for to in 0..shaping.delay_micros.len() {
            for priority in [Priority::Urgent, Priority::Bulk] {
                self.wake(now, Stream { to, priority }, schedule);
            }
        }
    }

    #[inline]
    pub fn send(&mut self, now: Nanos, message: Transmission<T>, schedule: &mut impl Schedule<T>) {
        let Transmission { to, priority, .. } = message;
        self.connections[priority as usize][to].send(now, message, &mut self.path, schedule);
        self.note_backlog(Stream { to, priority });
    }

    #[inline]
    fn note_backlog(&mut self, Stream { to, priority }: Stream) {
        if priority == Priority::Bulk {
            self.has_waiting_batches[to] = self.connections[priority as usize][to].has_backlog();
        }
    }

    /// A call that was not asked for does no harm.
    pub fn wake(&mut self, now: Nanos, stream: Stream, schedule: &mut impl Schedule<T>) {
        let connection = &mut self.connections[stream.priority as usize][stream.to];
        connection.advance(now, stream, &mut self.path, schedule);
        self.note_backlog(stream);
    }

    /// When a message would reach a peer that is down, on which no upload is spent. `None` if the
    /// link is cut.
    pub fn skip(&mut self, now: Nanos, Stream { to, priority }: Stream) -> Option<Nanos> {
        let wires = &mut self.path.wires;
        (!wires.is_cut(to)).then(|| wires.carry(now, to, priority, 0).last)
    }

    /// One end has crashed. What had not left is lost, and the next connections start slowly.
    pub fn reconnect(&mut self, peer: usize) {
        for connections in &mut self.connections {
            connections[peer] = Connection::new();
        }
    }

    /// Spends upload on the [`acks`] of messages from peers.
    #[inline]
    pub fn acknowledge(&mut self, now: Nanos, packets: u64) {
        self.path.wires.use_upload(now, packets * HEADER_BYTES);
    }

    /// One way, without jitter.
    pub fn delay(&self, to: usize) -> Nanos {
        self.path.wires.delay(to)
    }

    /// How long the upload needs for what it has already taken, and for `more_bytes`.
    pub fn backlog(&self, now: Nanos, more_bytes: u64) -> Nanos {
        let wires = &self.path.wires;
        wires.backlog(now) + wires.upload_rate.time_for(more_bytes)
    }

    /// Whether it is plain that no link is congested, which spares a look at each.
    pub fn is_clear(&self, now: Nanos) -> bool {
        let wires = &self.path.wires;
        !wires.has_link_limit()
            && wires.backlog(now) <= connection::CONGESTED_AFTER
            && !self.has_waiting_batches.contains(&true)
    }

    /// Whether the link to a peer does not keep pace with its batches, by the transport's rules.
    #[inline]
    pub fn is_congested(&self, now: Nanos, to: usize) -> bool {
        let wires = &self.path.wires;
        wires.backlog_to(now, to) > connection::CONGESTED_AFTER
            || (self.has_waiting_batches[to]
                && self.connections[Priority::Bulk as usize][to].is_congested(now))
    }

    /// Whether a batch for a peer has waited longer than [`crate::CONGESTED_AFTER`] for its socket.
    pub fn is_overdue(&self, now: Nanos, to: usize) -> bool {
        self.connections[Priority::Bulk as usize][to].is_overdue(now)
    }

    /// The segments that were sent again so far.
    pub fn retransmissions(&self) -> u64 {
        self.path.retransmissions
    }
}
