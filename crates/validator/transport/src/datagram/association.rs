//! Drives one end of one connection: opens it, notices when the other end is gone, and moves
//! packets and messages through its engine. Every datagram starts with one of the kinds below.

use std::{
    io,
    net::SocketAddr,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::{
    net::UdpSocket,
    sync::{mpsc, oneshot},
    time::sleep_until,
};

use super::{DATAGRAM_BYTES, Engine, dtls::Dtls, pipe::Pipe};
use crate::{
    Settings,
    carrier::{Connection, Reading},
    identity::Identity,
};

/// Opens a connection. Eight random bytes follow, which tell it from an older one on the same port.
pub(super) const OPEN: u8 = 1;
/// The keep-alive that a dialler sends. The listener answers both it and `OPEN` with an `ALIVE`.
const ALIVE: u8 = 2;
const DATA: u8 = 3;
pub(super) const RESET: u8 = 4;

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(250);
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The most packets that are sent or read in a row. Unless an event comes first, the next burst is
/// about a millisecond later, which spares the other end's buffer.
const BURST: usize = 128;

/// The way to the other end. A dialler has its own socket; an accepted connection shares the
/// listener's, which passes its datagrams on.
pub(super) enum Path {
    Dialled(UdpSocket),
    Accepted {
        socket: Rc<UdpSocket>,
        peer: SocketAddr,
        packets: mpsc::Receiver<Vec<u8>>,
    },
}

impl Path {
    /// A datagram that the kernel has no room for is lost like any other.
    fn send(&self, kind: u8, bytes: &[u8]) -> io::Result<()> {
        let datagram = [&[kind], bytes].concat();
        let sent = match self {
            Self::Dialled(socket) => socket2::SockRef::from(socket).send(&datagram),
            Self::Accepted { socket, peer, .. } => {
                socket2::SockRef::from(&**socket).send_to(&datagram, &(*peer).into())
            }
        };
        match sent {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Err(error),
            _ => Ok(()),
        }
    }

    async fn receive(&mut self) -> io::Result<Vec<u8>> {
        match self {
            Self::Dialled(socket) => {
                let mut datagram = Vec::with_capacity(DATAGRAM_BYTES);
                socket.recv_buf(&mut datagram).await.map(|_| datagram)
            }
            Self::Accepted { packets, .. } => packets
                .recv()
                .await
                .ok_or(io::ErrorKind::ConnectionReset.into()),
        }
    }

    fn try_receive(&mut self) -> Option<Vec<u8>> {
        let Self::Accepted { packets, .. } = self else {
            return None;
        };
        packets.try_recv().ok()
    }
}

impl Drop for Path {
    fn drop(&mut self) {
        _ = self.send(RESET, &[]);
    }
}

pub(super) struct Association<E> {
    path: Path,
    engine: E,
    dtls: Option<Dtls>,
    /// The random bytes of a dialler's `OPEN`; `None` once that is answered.
    open_id: Option<[u8; 8]>,
    keep_alive_at: Instant,
    heard_at: Instant,
}

impl<E: Engine> Association<E> {
    /// Hands the connection to `ready` once it is open, and runs until either end drops it.
    pub async fn run(
        path: Path,
        settings: Arc<Settings>,
        identity: Option<Arc<Identity>>,
        mut ready: oneshot::Sender<Connection>,
    ) -> io::Result<()> {
        let is_dialler = matches!(path, Path::Dialled(_));
        let now = Instant::now();
        let dtls = identity
            .map(|identity| Dtls::new(identity, is_dialler, now))
            .transpose()?;
        let open_id = is_dialler.then(|| getrandom::u64().unwrap_or_default().to_be_bytes());
        let mut this = Self {
            path,
            engine: E::new(&settings, is_dialler, now),
            dtls,
            open_id,
            keep_alive_at: now,
            heard_at: now,
        };
        while this.is_handshaking() {
            let deadline = this.run_timers(Instant::now())?;
            tokio::select! {
                datagram = this.path.receive() => this.on_datagram(&datagram?)?,
                () = sleep_until(deadline.into()) => {}
                () = ready.closed() => return Ok(()),
            }
        }
        let (pipe, written, received) = Pipe::new();
        let retransmissions = Arc::new(AtomicU64::new(0));
        let certified = this.dtls.as_ref().and_then(Dtls::peer);
        let shared = retransmissions.clone();
        let meter = Box::new(move || Reading::of_retransmissions(shared.load(Ordering::Relaxed)));
        _ = ready.send(Connection {
            stream: Box::new(pipe),
            certified,
            meter,
        });
        this.carry(written, received, &retransmissions).await
    }

    fn is_handshaking(&self) -> bool {
        self.open_id.is_some() || self.dtls.as_ref().is_some_and(|dtls| dtls.peer().is_none())
    }

    /// Moves messages between the pipe and the engine, and packets between the engine and the path.
    async fn carry(
        &mut self,
        mut written: mpsc::Receiver<Vec<u8>>,
        received: mpsc::Sender<Vec<u8>>,
        retransmissions: &AtomicU64,
    ) -> io::Result<()> {
        let mut undelivered = None;
        loop {
            undelivered = undelivered.or_else(|| self.engine.take_received());
            let now = Instant::now();
            let transmit_at = self.transmit(now)?;
            let timers_at = self.run_timers(now)?;
            let deadline = transmit_at.map_or(timers_at, |time| time.min(timers_at));
            retransmissions.store(self.engine.retransmissions(), Ordering::Relaxed);
            tokio::select! {
                datagram = self.path.receive() => {
                    self.on_datagram(&datagram?)?;
                    for _ in 0..BURST {
                        let Some(datagram) = self.path.try_receive() else { break };
                        self.on_datagram(&datagram)?;
                    }
                }
                Ok(space) = received.reserve(), if undelivered.is_some() => {
                    space.send(undelivered.take().unwrap_or_default());
                }
                Some(message) = written.recv(), if self.engine.has_room() => {
                    self.engine.on_message(message);
                }
                () = sleep_until(deadline.into()) => {}
                () = received.closed() => return Ok(()),
            }
        }
    }

    /// Sends what the engine has, and says when it may have more.
    fn transmit(&mut self, now: Instant) -> io::Result<Option<Instant>> {
        for _ in 0..BURST {
            let Some(packet) = self.engine.poll_packet(now)? else {
                return Ok(self.engine.deadline());
            };
            match &mut self.dtls {
                Some(dtls) => {
                    dtls.seal(&packet)?;
                    self.drain_dtls(now)?;
                }
                None => self.path.send(DATA, &packet)?,
            }
        }
        Ok(Some(now + Duration::from_micros(500)))
    }

    /// Runs the idle timeout, the keep-alive and the timer of DTLS, and returns their next
    /// deadline.
    fn run_timers(&mut self, now: Instant) -> io::Result<Instant> {
        if now > self.heard_at + IDLE_TIMEOUT {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if now >= self.keep_alive_at {
            self.keep_alive_at = now + KEEP_ALIVE_INTERVAL;
            match (&self.open_id, &self.path) {
                (Some(id), _) => self.path.send(OPEN, id)?,
                (None, Path::Dialled(_)) => self.path.send(ALIVE, &[])?,
                (None, Path::Accepted { .. }) => {}
            }
        }
        if self.open_id.is_some() {
            return Ok(self.keep_alive_at);
        }
        if self.dtls.as_ref().is_some_and(|dtls| now >= dtls.deadline) {
            self.drain_dtls(now)?;
        }
        Ok(match &self.dtls {
            Some(dtls) => dtls.deadline.min(self.keep_alive_at),
            None => self.keep_alive_at,
        })
    }

    fn on_datagram(&mut self, datagram: &[u8]) -> io::Result<()> {
        let now = Instant::now();
        match (datagram, &mut self.dtls) {
            ([RESET], _) => return Err(io::ErrorKind::ConnectionReset.into()),
            ([OPEN, ..] | [ALIVE], _) if matches!(self.path, Path::Accepted { .. }) => {
                self.path.send(ALIVE, &[])?
            }
            ([ALIVE], _) => {}
            ([DATA, packet @ ..], None) => self.engine.on_packet(now, packet),
            ([DATA, record @ ..], Some(dtls)) => {
                dtls.on_record(record)?;
                self.drain_dtls(now)?;
            }
            _ => return Ok(()),
        }
        self.open_id = None;
        self.heard_at = now;
        Ok(())
    }

    fn drain_dtls(&mut self, now: Instant) -> io::Result<()> {
        let Self {
            path,
            engine,
            dtls: Some(dtls),
            ..
        } = self
        else {
            return Ok(());
        };
        let mut sent = Ok(());
        dtls.drain(
            now,
            |record| {
                if let Err(error) = path.send(DATA, record) {
                    sent = Err(error);
                }
            },
            |packet| engine.on_packet(now, packet),
        )?;
        sent
    }
}
