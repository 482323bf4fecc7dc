//! Links between validators. A node sees only [`Transport`]; [`start`] maps a name to one.

mod carrier;
mod datagram;
mod delay_line;
mod emulator;
mod frame;
mod identity;
mod link;
mod quic;
mod rudp;
mod sctp;
mod seal;
mod send_queue;
mod tcp;
mod tls;
pub mod tunnel;
mod udp;

use std::{
    io,
    net::{SocketAddr, TcpListener, UdpSocket},
    sync::Arc,
};

use datagram::Datagrams;
pub use emulator::{Emulated, emulate};
pub use frame::{Body, Channel, Frame, Received};
use identity::Identity;
use link::Unstarted;
use quorumbench_netmodel::Priority;
use quorumbench_spec::{self as spec, TransportName};
pub use tcp::listen;
use tls::Tls;

/// One validator's links to all the others.
///
/// Frames to one peer at one priority keep their order. They may be lost while the peer is down or
/// far behind, and with `udp` at any time. The sender of a received frame is authenticated.
pub trait Transport: Send + Sync {
    /// Never blocks.
    fn send(&self, to: usize, priority: Priority, frame: Frame);

    fn link(&self, peer: usize) -> LinkState;

    /// The packets that were sent again so far, if the transport does that.
    fn retransmissions(&self) -> Option<u64>;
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
    /// With its defaults filled in.
    pub transport: spec::Transport,
    /// PKCS #8 in DER, for a secure transport.
    pub tls_key: Vec<u8>,
}

#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    /// Known to this validator and that peer alone.
    pub link_key: [u8; 32],
    /// A SubjectPublicKeyInfo in DER, for a secure transport.
    pub tls_public_key: Vec<u8>,
}

/// Called from the transport's tasks. A link is read no further while too many of its frames are alive.
pub type Deliver = Arc<dyn Fn(Received) + Send + Sync>;

/// One port in both protocols, held from before the transport is known.
pub struct Port {
    pub tcp: TcpListener,
    pub udp: UdpSocket,
}

impl Port {
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let attempt = || {
            let tcp = tcp::listen(address)?;
            Ok(Self {
                udp: datagram::bind(tcp.local_addr()?)?,
                tcp,
            })
        };
        // A port that is free for TCP may be taken for UDP.
        (0..20)
            .find_map(|_| attempt().ok())
            .map_or_else(attempt, Ok)
    }
}

/// The one place that maps a transport's name to its code. The links close when the result is dropped.
pub fn start(port: &Port, settings: Settings, deliver: Deliver) -> io::Result<Arc<dyn Transport>> {
    let identity = settings
        .transport
        .is_secure()
        .then(|| Identity::new(&settings))
        .transpose()?
        .map(Arc::new);
    let settings = Arc::new(settings);
    let udp = port.udp.try_clone()?;
    let links = Unstarted {
        settings: settings.clone(),
        deliver,
    };
    Ok(match settings.transport.name {
        TransportName::Tcp => links.over(Tls::if_any(
            tcp::Tcp::new(port.tcp.try_clone()?, settings)?,
            identity,
        )?),
        TransportName::Udp => links.over(Datagrams::<udp::Udp>::new(udp, settings, identity)?),
        TransportName::Rudp => links.over(Datagrams::<rudp::Rudp>::new(udp, settings, identity)?),
        TransportName::Sctp => links.over(Tls::if_any(
            Datagrams::<sctp::Sctp>::new(udp, settings, None)?,
            identity,
        )?),
        TransportName::Quic => links.over(quic::Quic::new(
            udp,
            settings,
            identity.ok_or(io::ErrorKind::InvalidInput)?,
        )?),
    })
}
