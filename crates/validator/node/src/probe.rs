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
const PATIENCE: Duration = Duration::from_secs(25);
const UPLOAD_PIECES: usize = 32;

/// A frame on the probe channel, and when it came.
pub(crate) type Arrival = (Received, Instant);

struct Answer {
    came: Instant,
    /// When the ping reached the peer, on the peer's clock.
    peer_nanos: u64,
}

type Echo = oneshot::Receiver<Answer>;

#[derive(Default)]
struct Waiting {
    pings: u64,
    echoes: HashMap<(usize, u64), oneshot::Sender<Answer>>,
}

pub(crate) struct Prober {
    transport: Arc<dyn Transport>,
    tunnel: Option<Arc<Tunnel>>,
    waiting: Arc<Mutex<Waiting>>,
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
            waiting: Arc::default(),
        };
        let waiting = prober.waiting.clone();
        let epoch = Instant::now();
        tokio::spawn(async move {
            while let Some((Received { from, frame, .. }, came)) = inbox.recv().await {
                let ([kind, number, time], []) = frame.head.as_chunks() else {
                    continue;
                };
                let [kind, number, peer_nanos] = [*kind, *number, *time].map(u64::from_be_bytes);
                if kind == PING {
                    let nanos = (came - epoch).as_nanos() as u64;
                    transport.send(
                        from,
                        Priority::Urgent,
                        probe_frame([PONG, number, nanos], None),
                    );
                } else if let Some(echo) = waiting.lock().echoes.remove(&(from, number)) {
                    _ = echo.send(Answer { came, peer_nanos });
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
            if let Some(peer) = request.peers.first().filter(|_| request.packets > 0) {
                lost_packets = tunnel.count_lost(*peer, request.packets).await.ok();
            }
        } else {
            rtt_ms = self.time_round_trips(request).await;
        }
        let upload_bits_per_second = match request.peers.first() {
            Some(peer) if request.upload_bytes > 0 => {
                self.time_upload(*peer, request.upload_bytes).await
            }
            _ => None,
        };
        self.waiting
            .lock()
            .echoes
            .retain(|_, echo| !echo.is_closed());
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
                pings.push((
                    position,
                    Instant::now(),
                    self.ping(*peer, Priority::Urgent, None),
                ));
            }
            sleep(PING_SPACING).await;
        }
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut rtt_ms = vec![Vec::new(); request.peers.len()];
        for (position, sent, echo) in pings {
            if let Ok(Ok(answer)) = timeout_at(deadline, echo).await {
                rtt_ms[position].push((answer.came - sent).as_secs_f64() * 1e3);
            }
        }
        rtt_ms
    }

    /// Times the arrival of the later pieces of a train, which leaves out the delay and any first burst.
    async fn time_upload(&self, peer: usize, bytes: usize) -> Option<f64> {
        let piece = Body::new(vec![0; bytes.div_ceil(UPLOAD_PIECES)].into());
        let piece_bits = 8 * probe_frame([PING, 0, 0], Some(piece.clone())).wire_size();
        let echoes: Vec<_> = (0..UPLOAD_PIECES)
            .map(|_| self.ping(peer, Priority::Bulk, Some(piece.clone())))
            .collect();
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut answers = Vec::new();
        for echo in echoes {
            answers.push(timeout_at(deadline, echo).await.ok()?.ok()?.peer_nanos);
        }
        let timed = &answers[UPLOAD_PIECES / 4..];
        let seconds = timed.last()?.checked_sub(*timed.first()?)? as f64 / 1e9;
        (seconds > 0.0).then(|| ((timed.len() - 1) * piece_bits) as f64 / seconds)
    }

    fn ping(&self, peer: usize, priority: Priority, body: Option<Body>) -> Echo {
        let (sender, echo) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        waiting.pings += 1;
        let number = waiting.pings;
        waiting.echoes.insert((peer, number), sender);
        self.transport
            .send(peer, priority, probe_frame([PING, number, 0], body));
        echo
    }
}

fn probe_frame(words: [u64; 3], body: Option<Body>) -> Frame {
    Frame {
        channel: Channel::Probe,
        head: words.map(u64::to_be_bytes).concat().into(),
        body,
    }
}
