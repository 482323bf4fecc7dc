//! Relays every connection between engines through both of their adapters.
//!
//! ```text
//! engine ─▶ a port for that peer ─▶ shaper ═══▶ the peer's adapter ─▶ its engine
//!        ◀───────────────────────────────── ◀═══ shaper ◀───────────
//! ```
//!
//! Each adapter shapes what its own engine sends, whichever side dialled. So any engine that speaks
//! TCP gets delay, bandwidth and partitions, and probes take the same path.

mod probe;
mod shaper;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use quorumbench_contract::Assignment;
use quorumbench_listener::accept_all;
use quorumbench_netmodel::Shaping;
use quorumbench_transport::listen;
use shaper::Shaper;
use socket2::SockRef;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::{Instant, sleep, timeout},
};

const BUFFER_BYTES: usize = 64 << 10;
/// For a peer to answer, to say who it is, and for our own engine to start listening.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(20);

/// What a connection between adapters carries.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Engine,
    Probe,
}

pub(crate) struct Links {
    me: u16,
    members: Vec<Member>,
    /// Where our own engine listens.
    engine: SocketAddr,
    shaper: Option<Shaper>,
}

struct Member {
    address: SocketAddr,
    key: [u8; blake3::KEY_LEN],
    sent_bytes: AtomicU64,
}

impl Links {
    pub fn new(
        assignment: &Assignment,
        shaping: Option<Shaping>,
        engine: SocketAddr,
    ) -> anyhow::Result<Arc<Self>> {
        let mut members = Vec::new();
        for (member, key) in std::iter::zip(&assignment.members, &assignment.link_keys) {
            members.push(Member {
                address: member.address,
                key: key.0.as_slice().try_into()?,
                sent_bytes: AtomicU64::new(0),
            });
        }
        Ok(Arc::new(Self {
            me: assignment.index.try_into()?,
            members,
            engine,
            shaper: shaping.map(Shaper::start).transpose()?,
        }))
    }

    pub fn reshape(&self, shaping: Shaping) {
        if let Some(shaper) = &self.shaper {
            shaper.reshape(shaping);
        }
    }

    /// To each member.
    pub fn sent_bytes(&self) -> Vec<u64> {
        self.members
            .iter()
            .map(|it| it.sent_bytes.load(Relaxed))
            .collect()
    }

    /// Opens the port at which the engine reaches `peer`.
    pub fn relay_to(self: &Arc<Self>, peer: usize) -> io::Result<SocketAddr> {
        let listener = TcpListener::from_std(listen((Ipv4Addr::LOCALHOST, 0).into())?)?;
        let address = listener.local_addr()?;
        let links = self.clone();
        tokio::spawn(accept_all(listener, move |engine, _| {
            let links = links.clone();
            async move {
                if let Ok(remote) = links.dial(peer, Purpose::Engine).await {
                    _ = links.carry_engine(engine, remote, peer).await;
                }
            }
        }));
        Ok(address)
    }

    /// Shows that `from` holds the key that it shares with `peer`. The engine secures the rest.
    fn proof(&self, peer: usize, from: u16, purpose: u8) -> Option<blake3::Hash> {
        let [high, low] = from.to_be_bytes();
        Some(blake3::keyed_hash(
            &self.members.get(peer)?.key,
            &[high, low, purpose],
        ))
    }

    async fn dial(&self, peer: usize, purpose: Purpose) -> io::Result<TcpStream> {
        let proof = self
            .proof(peer, self.me, purpose as u8)
            .ok_or(io::ErrorKind::NotFound)?;
        let connecting = TcpStream::connect(self.members[peer].address);
        let mut remote = timeout(CONNECT_TIMEOUT, connecting).await??;
        remote.set_nodelay(true)?;
        let greeting = [
            &self.me.to_be_bytes()[..],
            &[purpose as u8],
            proof.as_bytes(),
        ];
        remote.write_all(&greeting.concat()).await?;
        Ok(remote)
    }

    async fn read_greeting(&self, remote: &mut TcpStream) -> io::Result<(usize, Purpose)> {
        let from = remote.read_u16().await?;
        let purpose = remote.read_u8().await?;
        let mut proof = [0; blake3::OUT_LEN];
        remote.read_exact(&mut proof).await?;
        if self.proof(from.into(), from, purpose) != Some(proof.into()) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let is_probe = purpose == Purpose::Probe as u8;
        Ok((
            from.into(),
            if is_probe {
                Purpose::Probe
            } else {
                Purpose::Engine
            },
        ))
    }

    /// Serves the other adapters.
    pub async fn accept(self: Arc<Self>, listener: TcpListener) {
        accept_all(listener, |mut remote, _| {
            let links = self.clone();
            async move {
                let greeting = timeout(CONNECT_TIMEOUT, links.read_greeting(&mut remote)).await;
                if let Ok(Ok((peer, purpose))) = greeting {
                    // In a task of its own, a member's connection is never closed to make room.
                    tokio::spawn(async move { links.serve(remote, peer, purpose).await });
                }
            }
        })
        .await
    }

    async fn serve(&self, remote: TcpStream, peer: usize, purpose: Purpose) -> io::Result<()> {
        if purpose == Purpose::Probe {
            let (near, far) = tokio::io::duplex(BUFFER_BYTES);
            return tokio::join!(self.carry(near, remote, peer), probe::answer(far)).1;
        }
        // Engines start at different moments, and some wait for seconds before they dial again.
        let deadline = Instant::now() + CONNECT_TIMEOUT;
        let engine = loop {
            match TcpStream::connect(self.engine).await {
                Err(_) if Instant::now() < deadline => sleep(RETRY_DELAY).await,
                connected => break connected?,
            }
        };
        self.carry_engine(engine, remote, peer).await
    }

    async fn carry_engine(
        &self,
        engine: TcpStream,
        remote: TcpStream,
        peer: usize,
    ) -> io::Result<()> {
        engine.set_nodelay(true)?;
        if self.shaper.is_some() {
            // What waits for the upload should wait in the engine, which may have priorities.
            SockRef::from(&engine).set_recv_buffer_size(4 * BUFFER_BYTES)?;
        }
        self.carry(engine, remote, peer).await;
        Ok(())
    }

    /// Returns when both directions have ended.
    async fn carry(&self, local: impl AsyncRead + AsyncWrite, mut remote: TcpStream, peer: usize) {
        let (from_local, mut to_local) = tokio::io::split(local);
        let (from_remote, to_remote) = remote.split();
        let receiving = async {
            let mut from_remote = BufReader::with_capacity(BUFFER_BYTES, from_remote);
            _ = tokio::io::copy_buf(&mut from_remote, &mut to_local).await;
            to_local.shutdown().await
        };
        let sent = &self.members[peer].sent_bytes;
        let sending = async {
            match &self.shaper {
                Some(shaper) => shaper.send(from_local, to_remote, peer, sent).await,
                None => send_at_once(from_local, to_remote, sent).await,
            }
        };
        _ = tokio::join!(receiving, sending);
    }
}

async fn send_at_once(
    mut local: impl AsyncRead + Unpin,
    mut remote: impl AsyncWrite + Unpin,
    sent: &AtomicU64,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while let Ok(count @ 1..) = local.read_buf(&mut buffer).await {
        sent.fetch_add(count as u64, Relaxed);
        remote.write_all(&buffer).await?;
        buffer.clear();
    }
    remote.shutdown().await
}

#[cfg(test)]
mod tests;
