//! Links between validators. A node sees only [`Transport`]; [`start`] maps a name to one.

mod carrier;
mod datagram;
pub mod delay_line;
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
use link::LinksBuilder;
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
    /// A bulk frame has waited longer than [`quorumbench_netmodel::CONGESTED_AFTER`].
    pub overdue: bool,
    pub queued_bytes: usize,
}

/// What one validator needs to set up its links.
pub struct Settings {
    /// This validator's index in `peers`.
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

/// Called from the transport's tasks. A link is not read while the frames that it delivered, and
/// that are not yet dropped, exceed its budget.
pub type Deliver = Arc<dyn Fn(Received) + Send + Sync>;

/// One port number, bound for both TCP and UDP before the assignment says which transport to use.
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
        for _ in 0..20 {
            if let Ok(port) = attempt() {
                return Ok(port);
            }
        }
        attempt()
    }
}

/// The one place that maps a transport's name to its code. The links close when the result is
/// dropped.
pub fn start(port: &Port, settings: Settings, deliver: Deliver) -> io::Result<Arc<dyn Transport>> {
    let identity = if settings.transport.is_secure() {
        Some(Arc::new(Identity::new(&settings)?))
    } else {
        None
    };
    let settings = Arc::new(settings);
    let udp = port.udp.try_clone()?;
    let links = LinksBuilder {
        settings: settings.clone(),
        deliver,
    };
    Ok(match settings.transport.name {
        TransportName::Tcp => {
            let tcp = tcp::Tcp::new(port.tcp.try_clone()?, settings)?;
            links.over(Tls::optional(tcp, identity)?)
        }
        TransportName::Udp => links.over(Datagrams::<udp::Udp>::new(udp, settings, identity)?),
        TransportName::Rudp => links.over(Datagrams::<rudp::Rudp>::new(udp, settings, identity)?),
        TransportName::Sctp => {
            // SCTP is reliable, so it is secured by TLS above it and not by DTLS below.
            let sctp = Datagrams::<sctp::Sctp>::new(udp, settings, None)?;
            links.over(Tls::optional(sctp, identity)?)
        }
        TransportName::Quic => {
            let identity = identity.ok_or(io::ErrorKind::InvalidInput)?;
            links.over(quic::Quic::new(udp, settings, identity)?)
        }
    })
}
