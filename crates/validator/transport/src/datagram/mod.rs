//! The carrier of every transport that runs in user space over UDP. An [`Engine`] makes it one or another.
//!
//! As in TCP, a dialler has a socket for each connection and a listener tells them apart by address. All
//! engines of a validator share one thread, which stands in for the kernel's part in TCP.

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

/// An engine's packet. With DTLS, UDP and IP it fits the 1,450 bytes that an overlay network leaves.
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

    /// The next bytes from the other end. An engine that is not asked for them pushes back, or drops them.
    fn take_received(&mut self) -> Option<Vec<u8>>;

    fn retransmissions(&self) -> u64;
}

type Opening = oneshot::Receiver<Connection>;

pub(crate) struct Datagrams<E> {
    /// Dropping it ends the thread.
    dials: mpsc::UnboundedSender<(usize, oneshot::Sender<Connection>)>,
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
        let (dials, mut requests) = mpsc::unbounded_channel::<(usize, _)>();
        let (opened, incoming) = mpsc::channel(4_096);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let serve = move || async move {
            let socket = Rc::new(UdpSocket::from_std(socket)?);
            let start = |path, ready| {
                _ = spawn_local(Association::<E>::run(
                    path,
                    settings.clone(),
                    identity.clone(),
                    ready,
                ))
            };
            let (mut accepted, mut datagram) = (Accepted::default(), [0; DATAGRAM_BYTES]);
            loop {
                tokio::select! {
                    request = requests.recv() => {
                        let Some((to, ready)) = request else { return io::Result::Ok(()) };
                        _ = connect(settings.peers[to].address).map(|socket| start(Path::Dialled(socket), ready));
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
        };
        std::thread::Builder::new()
            .name("datagrams".into())
            .spawn(move || LocalSet::new().block_on(&runtime, serve()))?;
        Ok(Self {
            dials,
            incoming: incoming.into(),
            engine: PhantomData,
        })
    }
}

fn connect(peer: SocketAddr) -> io::Result<UdpSocket> {
    let socket = bind(if peer.is_ipv4() {
        (Ipv4Addr::UNSPECIFIED, 0).into()
    } else {
        (Ipv6Addr::UNSPECIFIED, 0).into()
    })?;
    socket.connect(peer)?;
    UdpSocket::from_std(socket)
}

/// The datagram that opened each connection, and the way to it.
#[derive(Default)]
struct Accepted(HashMap<SocketAddr, (Vec<u8>, mpsc::Sender<Vec<u8>>)>);

impl Accepted {
    /// Passes a datagram on. If it opens a connection, gives that one's datagrams.
    fn route(
        &mut self,
        socket: &UdpSocket,
        from: SocketAddr,
        datagram: &[u8],
    ) -> Option<mpsc::Receiver<Vec<u8>>> {
        let is_opening = matches!(datagram, [OPEN, id @ ..] if id.len() == 8);
        match self
            .0
            .get(&from)
            .filter(|(opening, way)| !way.is_closed() && (!is_opening || opening == datagram))
        {
            Some((_, way)) => _ = way.try_send(datagram.into()),
            None if is_opening => {
                self.0.retain(|_, (_, way)| !way.is_closed());
                let (way, packets) = mpsc::channel(PACKETS_WAITING);
                _ = way.try_send(datagram.into());
                self.0.insert(from, (datagram.into(), way));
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
