//! Probes the tunnel with bare packets. A transport would hide their loss, and add to their round
//! trip.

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
const PROBE_TIMEOUT: Duration = Duration::from_secs(25);
const PING_INTERVAL: Duration = Duration::from_millis(2);
const PROBES_AT_ONCE: usize = 50;
/// A probe's size with its headers, rounded up.
const PROBE_BYTES: u64 = 64;

/// Counts empty datagrams, and answers any other with itself and its sender's count.
pub(super) fn serve(address: Ipv4Addr) -> io::Result<()> {
    let socket = datagram::bind((address, PORT).into())?;
    socket.set_nonblocking(false)?;
    std::thread::Builder::new()
        .name("echo".into())
        .spawn(move || answer_probes(&socket))?;
    Ok(())
}

fn answer_probes(socket: &std::net::UdpSocket) {
    // By address, so that memory is bounded by the committee; a new port starts a new count.
    let mut counts = HashMap::new();
    let mut request = [0; 8];
    while let Ok((length, from)) = socket.recv_from(&mut request) {
        let (port, count) = counts.entry(from.ip()).or_insert((from.port(), 0u64));
        let is_same_port = *port == from.port();
        if length == 0 {
            *count = if is_same_port { *count + 1 } else { 1 };
            *port = from.port();
        } else {
            let count = if is_same_port { *count } else { 0 };
            _ = socket.send_to([request, count.to_be_bytes()].as_flattened(), from);
        }
    }
}

impl Tunnel {
    /// The socket to a peer's echo, and how far apart probes must be to take half of what
    /// can be sent there.
    async fn dial_echo(&self, peer: usize) -> io::Result<(UdpSocket, Duration)> {
        let routes = self.routes.get().ok_or(io::ErrorKind::NotConnected)?;
        let socket = UdpSocket::bind(SocketAddr::new(self.address.ip(), 0)).await?;
        socket.connect((routes.peers[peer].ip(), PORT)).await?;
        let uplink = &routes.line.lock().uplink;
        let sending = uplink
            .time_for(PROBE_BYTES)
            .max(uplink.link_time_for(PROBE_BYTES));
        Ok((socket, 2 * sending))
    }

    pub async fn round_trips(&self, peer: usize, count: usize) -> io::Result<Vec<Duration>> {
        let (socket, spacing) = self.dial_echo(peer).await?;
        // Other validators ask at the same time.
        let answers = ping(&socket, PING_INTERVAL.max(8 * spacing), count).await?;
        Ok(answers.into_iter().map(|(time, _)| time).collect())
    }

    /// How many of `count` packets do not reach `peer`.
    pub async fn count_lost(&self, peer: usize, count: usize) -> io::Result<usize> {
        let (socket, spacing) = self.dial_echo(peer).await?;
        let burst = (PING_INTERVAL.div_duration_f64(spacing) as usize).clamp(1, PROBES_AT_ONCE);
        for sent in 1..=count {
            socket.send(&[]).await?;
            if sent % burst == 0 {
                tokio::time::sleep(spacing * burst as u32 + Duration::from_micros(1)).await;
            }
        }
        let (_, arrived) = ping(&socket, PING_INTERVAL.max(spacing), 1)
            .await?
            .pop()
            .ok_or(io::ErrorKind::TimedOut)?;
        Ok(count.saturating_sub(arrived as usize))
    }
}

/// Asks until `count` answers have come, and gives the round trip and the peer's count of each.
async fn ping(
    socket: &UdpSocket,
    spacing: Duration,
    count: usize,
) -> io::Result<Vec<(Duration, u64)>> {
    let start = Instant::now();
    let mut answers = Vec::new();
    let mut answer = [[0; 8]; 2];
    while answers.len() < count && start.elapsed() < PROBE_TIMEOUT {
        socket
            .send(&(start.elapsed().as_nanos() as u64).to_be_bytes())
            .await?;
        let Ok(received) = timeout(spacing, socket.recv(answer.as_flattened_mut())).await else {
            continue;
        };
        received?;
        let [sent_nanos, arrived] = answer.map(u64::from_be_bytes);
        let round_trip = start
            .elapsed()
            .saturating_sub(Duration::from_nanos(sent_nanos));
        answers.push((round_trip, arrived));
    }
    Ok(answers)
}
