//! The carrier of every transport that runs in user space over UDP. Each such transport is an
//! [`Engine`].
//!
//! As in TCP, a dialler has a socket for each connection and a listener tells them apart by
//! address. All engines of a validator share one thread, which stands in for the kernel's part in
//! TCP.

mod association;
mod dtls;
mod pipe;

use std::{
    collections::HashMap,
    io,
    marker::PhantomData,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    rc::Rc,
    sync::Arc,
    time::Instant,
};

use association::{Association, OPEN, Path, RESET};
use socket2::{Domain, Socket, Type};
use tokio::{
    net::UdpSocket,
    sync::{Mutex, mpsc, oneshot},
    task::{LocalSet, spawn_local},
};

use crate::{
    Settings,
    carrier::{Carrier, Connection},
    identity::Identity,
};

/// The most bytes in an engine's packet. With DTLS, UDP and IP it fits the 1,450 bytes that an
/// overlay network leaves.
pub(crate) const PACKET_BYTES: usize = 1_350;
const DATAGRAM_BYTES: usize = 1_500;
/// The kernel lowers these to `net.core.rmem_max` and `wmem_max`.
const SOCKET_BYTES: usize = 4 << 20;
const PACKETS_WAITING: usize = 2_048;

/// One end of a connection, as a state machine. Time is an argument.
pub(crate) trait Engine: 'static {
    const IS_LOSSY: bool = false;

    fn new(settings: &Settings, is_dialler: bool, now: Instant) -> Self;

    fn on_packet(&mut self, now: Instant, packet: &[u8]);

    /// The next packet to send. It also runs the timers, and fails once the connection has.
    fn poll_packet(&mut self, now: Instant) -> io::Result<Option<Vec<u8>>>;

    fn deadline(&self) -> Option<Instant>;

    /// Whether it takes another message.
    fn has_room(&self) -> bool;

    fn on_message(&mut self, message: Vec<u8>);

    /// The next bytes from the other end. An engine that is not asked for them pushes back, or
    /// drops them.
    fn take_received(&mut self) -> Option<Vec<u8>>;

    fn retransmissions(&self) -> u64;
}

/// Yields a connection once its handshake is over.
type Opening = oneshot::Receiver<Connection>;

/// The validator to dial, and where to send the connection.
type Dial = (usize, oneshot::Sender<Connection>);

pub(crate) struct Datagrams<E> {
    /// Dropping it ends the thread.
    dials: mpsc::UnboundedSender<Dial>,
    incoming: Mutex<mpsc::Receiver<Opening>>,
    engine: PhantomData<fn() -> E>,
}

pub(crate) fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    socket.set_recv_buffer_size(SOCKET_BYTES)?;
    socket.set_send_buffer_size(SOCKET_BYTES)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}

impl<E: Engine> Datagrams<E> {
    /// With an identity, packets go through DTLS.
    pub fn new(
        socket: std::net::UdpSocket,
        settings: Arc<Settings>,
        identity: Option<Arc<Identity>>,
    ) -> io::Result<Self> {
        let (dials, requests) = mpsc::unbounded_channel();
        let (opened, incoming) = mpsc::channel(4_096);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let serve_here = move || {
            LocalSet::new().block_on(
                &runtime,
                serve::<E>(socket, settings, identity, requests, opened),
            )
        };
        std::thread::Builder::new()
            .name("datagrams".into())
            .spawn(serve_here)?;
        Ok(Self {
            dials,
            incoming: incoming.into(),
            engine: PhantomData,
        })
    }
}

/// The engines' thread: starts an association for each connection that is dialled or accepted.
async fn serve<E: Engine>(
    socket: std::net::UdpSocket,
    settings: Arc<Settings>,
    identity: Option<Arc<Identity>>,
    mut dials: mpsc::UnboundedReceiver<Dial>,
    opened: mpsc::Sender<Opening>,
) -> io::Result<()> {
    let socket = Rc::new(UdpSocket::from_std(socket)?);
    let start = |path, ready| {
        spawn_local(Association::<E>::run(
            path,
            settings.clone(),
            identity.clone(),
            ready,
        ));
    };
    let mut accepted = Accepted::default();
    let mut datagram = [0; DATAGRAM_BYTES];
    loop {
        tokio::select! {
            dial = dials.recv() => {
                let Some((to, ready)) = dial else { return Ok(()) };
                // On failure `ready` is dropped, which tells the dialler.
                if let Ok(socket) = connect(settings.peers[to].address) {
                    start(Path::Dialled(socket), ready);
                }
            }
            Ok((length, from)) = socket.recv_from(&mut datagram) => {
                if let Some(packets) = accepted.route(&socket, from, &datagram[..length]) {
                    let (ready, opening) = oneshot::channel();
                    _ = opened.try_send(opening);
                    start(Path::Accepted { socket: socket.clone(), peer: from, packets }, ready);
                }
            }
        }
    }
}

fn connect(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any_port: SocketAddr = if peer.is_ipv4() {
        (Ipv4Addr::UNSPECIFIED, 0).into()
    } else {
        (Ipv6Addr::UNSPECIFIED, 0).into()
    };
    let socket = bind(any_port)?;
    socket.connect(peer)?;
    UdpSocket::from_std(socket)
}

/// By the dialler's address: the datagram that opened a connection, and the channel to its
/// association.
#[derive(Default)]
struct Accepted(HashMap<SocketAddr, (Vec<u8>, mpsc::Sender<Vec<u8>>)>);

impl Accepted {
    /// Passes a datagram to its association. If it opens a new connection, returns the channel of
    /// that connection's datagrams.
    fn route(
        &mut self,
        socket: &UdpSocket,
        from: SocketAddr,
        datagram: &[u8],
    ) -> Option<mpsc::Receiver<Vec<u8>>> {
        let is_opening = matches!(datagram, [OPEN, id @ ..] if id.len() == 8);
        // An `OPEN` with another id replaces the connection from this address.
        let existing = self.0.get(&from).filter(|(opening, sender)| {
            !sender.is_closed() && (!is_opening || opening == datagram)
        });
        match existing {
            Some((_, sender)) => _ = sender.try_send(datagram.into()),
            None if is_opening => {
                self.0.retain(|_, (_, sender)| !sender.is_closed());
                let (sender, packets) = mpsc::channel(PACKETS_WAITING);
                _ = sender.try_send(datagram.into());
                self.0.insert(from, (datagram.into(), sender));
                return Some(packets);
            }
            None if datagram.first().is_some_and(|kind| *kind != RESET) => {
                _ = socket.try_send_to(&[RESET], from)
            }
            None => {}
        }
        None
    }
}

impl<E: Engine> Carrier for Datagrams<E> {
    const IS_LOSSY: bool = E::IS_LOSSY;

    type Incoming = Opening;

    async fn dial(&self, to: usize) -> io::Result<Connection> {
        let (ready, opening) = oneshot::channel();
        _ = self.dials.send((to, ready));
        self.establish(opening).await
    }

    async fn accept(&self) -> io::Result<Opening> {
        self.incoming
            .lock()
            .await
            .recv()
            .await
            .ok_or(io::ErrorKind::NotConnected.into())
    }

    async fn establish(&self, opening: Opening) -> io::Result<Connection> {
        opening
            .await
            .map_err(|_| io::ErrorKind::ConnectionRefused.into())
    }
}
