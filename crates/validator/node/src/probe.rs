//! Times round trips and the upload over the protocol's own links.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quorumbench_contract::{ProbeReport, ProbeRequest};
use quorumbench_netmodel::Priority;
use quorumbench_transport::{Body, Channel, Frame, Received, Transport, tunnel::Tunnel};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout_at},
};

const PING: u64 = 0;
const PONG: u64 = 1;
const PING_SPACING: Duration = Duration::from_millis(2);
/// Longer than any round trip that a manifest allows, with its jitter.
const TIMEOUT: Duration = Duration::from_secs(25);
const UPLOAD_PIECES: usize = 32;

/// A frame on the probe channel, and when it arrived.
pub(crate) type Arrival = (Received, Instant);

struct Pong {
    arrived: Instant,
    /// When the ping reached the peer, on the peer's clock.
    peer_nanos: u64,
}

type PendingPong = oneshot::Receiver<Pong>;

#[derive(Default)]
struct Pings {
    sent: u64,
    /// By the peer and the number of the ping.
    pending: HashMap<(usize, u64), oneshot::Sender<Pong>>,
}

pub(crate) struct Prober {
    transport: Arc<dyn Transport>,
    tunnel: Option<Arc<Tunnel>>,
    pings: Arc<Mutex<Pings>>,
}

impl Prober {
    pub fn start(
        transport: Arc<dyn Transport>,
        tunnel: Option<Arc<Tunnel>>,
        mut inbox: mpsc::UnboundedReceiver<Arrival>,
    ) -> Self {
        let prober = Self {
            transport: transport.clone(),
            tunnel,
            pings: Arc::default(),
        };
        let pings = prober.pings.clone();
        let epoch = Instant::now();
        tokio::spawn(async move {
            while let Some((Received { from, frame, .. }, arrived)) = inbox.recv().await {
                let ([kind, number, time], []) = frame.head.as_chunks() else {
                    continue;
                };
                let [kind, number, peer_nanos] = [*kind, *number, *time].map(u64::from_be_bytes);
                if kind == PING {
                    let nanos = (arrived - epoch).as_nanos() as u64;
                    transport.send(
                        from,
                        Priority::Urgent,
                        probe_frame([PONG, number, nanos], None),
                    );
                } else if let Some(reply) = pings.lock().pending.remove(&(from, number)) {
                    _ = reply.send(Pong {
                        arrived,
                        peer_nanos,
                    });
                }
            }
        });
        prober
    }

    pub async fn probe(&self, request: &ProbeRequest) -> ProbeReport {
        let mut rtt_ms = Vec::new();
        let mut lost_packets = None;
        if let Some(tunnel) = &self.tunnel {
            for peer in &request.peers {
                let times = tunnel
                    .round_trips(*peer, request.pings)
                    .await
                    .unwrap_or_default();
                rtt_ms.push(times.iter().map(|time| time.as_secs_f64() * 1e3).collect());
            }
            if request.packets > 0
                && let Some(peer) = request.peers.first()
            {
                lost_packets = tunnel.count_lost(*peer, request.packets).await.ok();
            }
        } else {
            rtt_ms = self.time_round_trips(request).await;
        }
        let receivers = request.receivers();
        let mut upload_bits_per_second = None;
        if request.upload_bytes > 0 && !receivers.is_empty() {
            upload_bits_per_second = self.time_upload(receivers, request.upload_bytes).await;
        }
        self.pings
            .lock()
            .pending
            .retain(|_, reply| !reply.is_closed());
        ProbeReport {
            rtt_ms,
            upload_bits_per_second,
            lost_packets,
        }
    }

    async fn time_round_trips(&self, request: &ProbeRequest) -> Vec<Vec<f64>> {
        let mut pings = Vec::new();
        for _ in 0..request.pings {
            for (position, peer) in request.peers.iter().enumerate() {
                let sent = Instant::now();
                let reply = self.ping(*peer, Priority::Urgent, None);
                pings.push((position, sent, reply));
            }
            sleep(PING_SPACING).await;
        }
        let deadline = tokio::time::Instant::now() + TIMEOUT;
        let mut rtt_ms = vec![Vec::new(); request.peers.len()];
        for (position, sent, reply) in pings {
            if let Ok(Ok(pong)) = timeout_at(deadline, reply).await {
                rtt_ms[position].push((pong.arrived - sent).as_secs_f64() * 1e3);
            }
        }
        rtt_ms
    }

    /// Sends `bytes` in pieces, to the `peers` in turn, and adds up the rates at which they arrive.
    async fn time_upload(&self, peers: &[usize], bytes: usize) -> Option<f64> {
        let piece = Body::new(vec![0; bytes.div_ceil(UPLOAD_PIECES * peers.len())].into());
        let piece_bits = 8 * probe_frame([PING, 0, 0], Some(piece.clone())).wire_size();
        let mut pending: Vec<_> = peers.iter().map(|_| Vec::new()).collect();
        for _ in 0..UPLOAD_PIECES {
            for (peer, replies) in peers.iter().zip(&mut pending) {
                replies.push(self.ping(*peer, Priority::Bulk, Some(piece.clone())));
            }
        }
        let deadline = tokio::time::Instant::now() + TIMEOUT;
        let mut pieces_per_second = 0.0;
        for replies in pending {
            pieces_per_second += timeout_at(deadline, arrival_rate(replies)).await.ok()??;
        }
        Some(pieces_per_second * piece_bits as f64)
    }

    fn ping(&self, peer: usize, priority: Priority, body: Option<Body>) -> PendingPong {
        let (sender, reply) = oneshot::channel();
        let mut pings = self.pings.lock();
        pings.sent += 1;
        let number = pings.sent;
        pings.pending.insert((peer, number), sender);
        self.transport
            .send(peer, priority, probe_frame([PING, number, 0], body));
        reply
    }
}

/// How many pings reach one peer in a second. Only the last three quarters count, which leaves out
/// the delay, and any burst that a shaper allows at first.
async fn arrival_rate(replies: Vec<PendingPong>) -> Option<f64> {
    let mut arrivals = Vec::new();
    for reply in replies {
        arrivals.push(reply.await.ok()?.peer_nanos);
    }
    let timed = &arrivals[arrivals.len() / 4..];
    let seconds = timed.last()?.checked_sub(*timed.first()?)? as f64 / 1e9;
    (seconds > 0.0).then(|| (timed.len() - 1) as f64 / seconds)
}

/// The words are `PING` or `PONG`, the ping's number, and in a pong [`Pong::peer_nanos`].
fn probe_frame(words: [u64; 3], body: Option<Body>) -> Frame {
    Frame {
        channel: Channel::Probe,
        trace: [0; 8],
        head: words.map(u64::to_be_bytes).concat().into(),
        body,
    }
}
