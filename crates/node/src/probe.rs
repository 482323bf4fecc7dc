//! Times round trips and the upload over the protocol's own links.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use quorumbench_experiment::{
    contract::{ProbeReport, ProbeRequest},
    network::Priority,
};
use quorumbench_transport::{Body, Channel, Frame, Received, Transport};
use tokio::{
    sync::{mpsc, oneshot},
    time::{sleep, timeout_at},
};

const PING: u8 = 0;
const PONG: u8 = 1;
const PING_SPACING: Duration = Duration::from_millis(2);
/// Longer than any round trip that a manifest allows, with its jitter.
const PATIENCE: Duration = Duration::from_secs(25);
const UPLOAD_PIECES: usize = 32;

/// Resolves to the time at which a ping's answer came.
type Echo = oneshot::Receiver<Instant>;

#[derive(Default)]
struct Waiting {
    pings: u64,
    echoes: HashMap<(usize, u64), oneshot::Sender<Instant>>,
}

pub(crate) struct Prober {
    transport: Arc<dyn Transport>,
    waiting: Arc<Mutex<Waiting>>,
}

impl Prober {
    pub fn start(transport: Arc<dyn Transport>, mut inbox: mpsc::UnboundedReceiver<Received>) -> Self {
        let prober = Self { transport: transport.clone(), waiting: Arc::default() };
        let waiting = prober.waiting.clone();
        tokio::spawn(async move {
            while let Some(Received { from, frame, .. }) = inbox.recv().await {
                let Ok([kind, number @ ..]) = <[u8; 9]>::try_from(&frame.head[..]) else { continue };
                let number = u64::from_be_bytes(number);
                if kind == PING {
                    transport.send(from, Priority::Urgent, probe_frame(PONG, number, None));
                } else if let Some(echo) = waiting.lock().echoes.remove(&(from, number)) {
                    _ = echo.send(Instant::now());
                }
            }
        });
        prober
    }

    pub async fn probe(&self, request: &ProbeRequest) -> ProbeReport {
        let mut pings = Vec::new();
        for _ in 0..request.pings {
            for (position, peer) in request.peers.iter().enumerate() {
                pings.push((position, Instant::now(), self.ping(*peer, Priority::Urgent, None)));
            }
            sleep(PING_SPACING).await;
        }
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut rtt_ms = vec![Vec::new(); request.peers.len()];
        for (position, sent, echo) in pings {
            if let Ok(Ok(answered)) = timeout_at(deadline, echo).await {
                rtt_ms[position].push((answered - sent).as_secs_f64() * 1e3);
            }
        }
        let upload_bits_per_second = match request.peers.first() {
            Some(peer) if request.upload_bytes > 0 => self.time_upload(*peer, request.upload_bytes).await,
            _ => None,
        };
        self.waiting.lock().echoes.retain(|_, echo| !echo.is_closed());
        ProbeReport { rtt_ms, upload_bits_per_second }
    }

    /// Times the later answers to a train of pieces, which leaves out the delay and any first burst.
    async fn time_upload(&self, peer: usize, bytes: usize) -> Option<f64> {
        let piece = Body::new(vec![0; bytes.div_ceil(UPLOAD_PIECES)].into());
        let piece_bits = 8 * probe_frame(PING, 0, Some(piece.clone())).wire_size();
        let echoes: Vec<_> = (0..UPLOAD_PIECES).map(|_| self.ping(peer, Priority::Bulk, Some(piece.clone()))).collect();
        let deadline = tokio::time::Instant::now() + PATIENCE;
        let mut answers = Vec::new();
        for echo in echoes {
            answers.push(timeout_at(deadline, echo).await.ok()?.ok()?);
        }
        let timed = &answers[UPLOAD_PIECES / 4..];
        let seconds = (*timed.last()? - *timed.first()?).as_secs_f64();
        (seconds > 0.0).then(|| ((timed.len() - 1) * piece_bits) as f64 / seconds)
    }

    fn ping(&self, peer: usize, priority: Priority, body: Option<Body>) -> Echo {
        let (sender, echo) = oneshot::channel();
        let mut waiting = self.waiting.lock();
        waiting.pings += 1;
        let number = waiting.pings;
        waiting.echoes.insert((peer, number), sender);
        self.transport.send(peer, priority, probe_frame(PING, number, body));
        echo
    }
}

fn probe_frame(kind: u8, number: u64, body: Option<Body>) -> Frame {
    Frame { channel: Channel::Probe, head: [&[kind][..], &number.to_be_bytes()].concat().into(), body }
}
