//! Probes the tunnel with bare packets. A transport would hide their loss, and add to their round trip.

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, SocketAddr},
    time::{Duration, Instant},
};

use tokio::{net::UdpSocket, time::timeout};

use super::Tunnel;
use crate::datagram;

const PORT: u16 = 7;
const PATIENCE: Duration = Duration::from_secs(25);
const ASK_EVERY: Duration = Duration::from_millis(2);
const PROBES_AT_ONCE: usize = 50;
/// With its headers, and room to spare.
const PROBE_BYTES: u64 = 64;

/// Counts empty datagrams, and answers any other with itself and its sender's count.
pub(super) fn serve(address: Ipv4Addr) -> io::Result<()> {
    let socket = datagram::bind((address, PORT).into())?;
    socket.set_nonblocking(false)?;
    let answer = move || {
        // By address, so that memory is bounded by the committee; a new port starts a new count.
        let (mut counts, mut question) = (HashMap::new(), [0; 8]);
        while let Ok((length, from)) = socket.recv_from(&mut question) {
            let (port, count) = counts.entry(from.ip()).or_insert((from.port(), 0u64));
            if length == 0 {
                *count = if std::mem::replace(port, from.port()) == from.port() {
                    *count + 1
                } else {
                    1
                };
            } else {
                let count = if *port == from.port() { *count } else { 0 };
                _ = socket.send_to([question, count.to_be_bytes()].as_flattened(), from);
            }
        }
    };
    std::thread::Builder::new()
        .name("echo".into())
        .spawn(answer)
        .map(drop)
}

impl Tunnel {
    /// The socket to a peer's echo, and how far apart probes must be to take half the upload.
    async fn dial_echo(&self, peer: usize) -> io::Result<(UdpSocket, Duration)> {
        let routes = self.routes.get().ok_or(io::ErrorKind::NotConnected)?;
        let socket = UdpSocket::bind(SocketAddr::new(self.address.ip(), 0)).await?;
        socket.connect((routes.peers[peer].ip(), PORT)).await?;
        Ok((socket, 2 * routes.line.lock().uplink.time_for(PROBE_BYTES)))
    }

    pub async fn round_trips(&self, peer: usize, count: usize) -> io::Result<Vec<Duration>> {
        let (socket, spacing) = self.dial_echo(peer).await?;
        // Other validators ask at the same time.
        Ok(ask(&socket, ASK_EVERY.max(8 * spacing), count)
            .await?
            .into_iter()
            .map(|(time, _)| time)
            .collect())
    }

    /// How many of `count` packets do not reach `peer`.
    pub async fn count_lost(&self, peer: usize, count: usize) -> io::Result<usize> {
        let (socket, spacing) = self.dial_echo(peer).await?;
        let burst = (ASK_EVERY.div_duration_f64(spacing) as usize).clamp(1, PROBES_AT_ONCE);
        for sent in 1..=count {
            socket.send(&[]).await?;
            if sent % burst == 0 {
                tokio::time::sleep(spacing * burst as u32 + Duration::from_micros(1)).await;
            }
        }
        let (_, arrived) = ask(&socket, ASK_EVERY.max(spacing), 1)
            .await?
            .pop()
            .ok_or(io::ErrorKind::TimedOut)?;
        Ok(count.saturating_sub(arrived as usize))
    }
}

/// Asks until `count` answers have come, and gives the round trip and the peer's count of each.
async fn ask(
    socket: &UdpSocket,
    spacing: Duration,
    count: usize,
) -> io::Result<Vec<(Duration, u64)>> {
    let (start, mut answers, mut answer) = (Instant::now(), Vec::new(), [[0; 8]; 2]);
    while answers.len() < count && start.elapsed() < PATIENCE {
        socket
            .send(&(start.elapsed().as_nanos() as u64).to_be_bytes())
            .await?;
        if timeout(spacing, socket.recv(answer.as_flattened_mut()))
            .await
            .ok()
            .transpose()?
            .is_some()
        {
            let [asked, arrived] = answer.map(u64::from_be_bytes);
            answers.push((
                start.elapsed().saturating_sub(Duration::from_nanos(asked)),
                arrived,
            ));
        }
    }
    Ok(answers)
}
