//! Links between validators. A node sees only [`Transport`]; [`start`] maps a name to one.

mod emulator;
mod frame;
mod seal;
mod send_queue;
mod tcp;

use std::{io, net::SocketAddr, sync::Arc};

pub use emulator::{Emulated, emulate};
pub use frame::{Body, Channel, Frame, Received};
use quorumbench_experiment::{network::Priority, spec::TransportName};

/// One validator's links to all the others.
///
/// Frames to one peer at one priority keep their order. They may be lost while the peer is down or
/// far behind. The sender of a received frame is authenticated.
pub trait Transport: Send + Sync {
    /// Never blocks.
    fn send(&self, to: usize, priority: Priority, frame: Frame);

    fn link(&self, peer: usize) -> LinkState;
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkState {
    pub connected: bool,
    /// The link is up, and does not keep pace with its bulk frames.
    pub congested: bool,
    /// It has had a bulk frame waiting for a while.
    pub overdue: bool,
    pub queued_bytes: usize,
}

pub struct Settings {
    pub me: usize,
    pub peers: Vec<Peer>,
    /// A peer that announces a longer body is disconnected.
    pub max_body_bytes: usize,
}

#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// Known to this validator and that peer alone.
    pub link_key: [u8; 32],
}

/// Called from the transport's tasks. A link is read no further while too many of its frames are alive.
pub type Deliver = Arc<dyn Fn(Received) + Send + Sync>;

/// The one place that maps a transport's name to its code. The links close when the result is dropped.
pub fn start(
    name: TransportName,
    listener: std::net::TcpListener,
    settings: Settings,
    deliver: Deliver,
) -> io::Result<Arc<dyn Transport>> {
    match name {
        TransportName::Tcp => Ok(Arc::new(tcp::Tcp::start(listener, settings, deliver)?)),
    }
}
