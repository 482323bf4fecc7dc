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

/// With eight random bytes, which tell a new connection from an old one on the same port.
pub(super) const OPEN: u8 = 1;
/// A dialler asks this all the time, and the listener answers it, and an `OPEN`, with the same.
const ALIVE: u8 = 2;
const DATA: u8 = 3;
pub(super) const RESET: u8 = 4;

const ASK_EVERY: Duration = Duration::from_millis(250);
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);
/// Packets in one go. Without news the next go is a millisecond later, which spares the other end's buffer.
const BURST: usize = 128;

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
        sent.map(drop).or_else(|error| {
            if error.kind() == io::ErrorKind::ConnectionRefused {
                Err(error)
            } else {
                Ok(())
            }
        })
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

    fn waiting(&mut self) -> Option<Vec<u8>> {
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
    /// What a dialler opens with, until it is answered.
    opening: Option<[u8; 8]>,
    ask_at: Instant,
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
        let opening = is_dialler.then(|| getrandom::u64().unwrap_or_default().to_be_bytes());
        let mut this = Self {
            path,
            engine: E::new(&settings, is_dialler, now),
            dtls,
            opening,
            ask_at: now,
            heard_at: now,
        };
        while this.opening.is_some() || this.dtls.as_ref().is_some_and(|dtls| dtls.peer().is_none())
        {
            let deadline = this.keep_time(Instant::now())?;
            tokio::select! {
                datagram = this.path.receive() => this.on_datagram(&datagram?)?,
                () = sleep_until(deadline.into()) => {}
                () = ready.closed() => return Ok(()),
            }
        }
        let (pipe, written, received) = Pipe::new();
        let count = Arc::new(AtomicU64::new(0));
        let certified = this.dtls.as_ref().and_then(Dtls::peer);
        let shared = count.clone();
        let meter = Box::new(move || Reading::of_retransmissions(shared.load(Ordering::Relaxed)));
        _ = ready.send(Connection {
            stream: Box::new(pipe),
            certified,
            meter,
        });
        this.carry(written, received, &count).await
    }

    async fn carry(
        &mut self,
        mut written: mpsc::Receiver<Vec<u8>>,
        received: mpsc::Sender<Vec<u8>>,
        count: &AtomicU64,
    ) -> io::Result<()> {
        let mut undelivered = None;
        loop {
            undelivered = undelivered.or_else(|| self.engine.take_received());
            let now = Instant::now();
            let deadline = self
                .transmit(now)?
                .into_iter()
                .fold(self.keep_time(now)?, Instant::min);
            count.store(self.engine.retransmissions(), Ordering::Relaxed);
            tokio::select! {
                datagram = self.path.receive() => {
                    self.on_datagram(&datagram?)?;
                    for _ in 0..BURST {
                        let Some(datagram) = self.path.waiting() else { break };
                        self.on_datagram(&datagram)?;
                    }
                }
                Ok(space) = received.reserve(), if undelivered.is_some() => space.send(undelivered.take().unwrap_or_default()),
                Some(message) = written.recv(), if self.engine.has_room() => self.engine.on_message(message),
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
                Some(dtls) => dtls.seal(&packet).and_then(|()| self.drain_dtls(now))?,
                None => self.path.send(DATA, &packet)?,
            }
        }
        Ok(Some(now + Duration::from_micros(500)))
    }

    /// Does what is due besides the engine's work, and says when to be called again.
    fn keep_time(&mut self, now: Instant) -> io::Result<Instant> {
        if now > self.heard_at + GIVE_UP_AFTER {
            return Err(io::ErrorKind::TimedOut.into());
        }
        if now >= self.ask_at {
            self.ask_at = now + ASK_EVERY;
            match (&self.opening, &self.path) {
                (Some(id), _) => self.path.send(OPEN, id)?,
                (None, Path::Dialled(_)) => self.path.send(ALIVE, &[])?,
                (None, Path::Accepted { .. }) => {}
            }
        }
        if self.opening.is_some() {
            return Ok(self.ask_at);
        }
        if self.dtls.as_ref().is_some_and(|dtls| now >= dtls.deadline) {
            self.drain_dtls(now)?;
        }
        Ok(self
            .dtls
            .iter()
            .map(|dtls| dtls.deadline)
            .fold(self.ask_at, Instant::min))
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
                dtls.on_record(record).and_then(|()| self.drain_dtls(now))?
            }
            _ => return Ok(()),
        }
        self.opening = None;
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
            |record| _ = path.send(DATA, record).map_err(|error| sent = Err(error)),
            |packet| engine.on_packet(now, packet),
        )?;
        sent
    }
}
