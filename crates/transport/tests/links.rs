//! What every transport promises, over real sockets.
#![allow(clippy::unwrap_used)]

use std::{
    net::{SocketAddr, TcpListener},
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quorumbench_experiment::{
    network::{Priority, Shaping},
    spec::TransportName,
};
use quorumbench_transport::{Body, Channel, Frame, Peer, Received, Settings, Transport, emulate, start};
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::mpsc,
    time::{sleep, timeout},
};

const PATIENCE: Duration = Duration::from_secs(60);
const MAX_BODY: usize = 4 << 20;

struct End {
    transport: Arc<dyn Transport>,
    inbox: mpsc::UnboundedReceiver<Received>,
}

impl End {
    fn new(me: usize, listener: &TcpListener, addresses: [SocketAddr; 2], key: u8) -> Self {
        let (sender, inbox) = mpsc::unbounded_channel();
        let peers = addresses.map(|address| Peer { address, link_key: [key; 32] }).into();
        let settings = Settings { me, peers, max_body_bytes: MAX_BODY };
        let deliver = Arc::new(move |received| _ = sender.send(received));
        Self { transport: start(TransportName::Tcp, listener.try_clone().unwrap(), settings, deliver).unwrap(), inbox }
    }

    async fn next(&mut self) -> Received {
        timeout(PATIENCE, self.inbox.recv()).await.unwrap().unwrap()
    }

    async fn connected_to(&self, peer: usize) {
        until(|| self.transport.link(peer).connected).await;
    }
}

fn listeners() -> ([TcpListener; 2], [SocketAddr; 2]) {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
    (listeners, addresses)
}

async fn pair() -> (End, End, [SocketAddr; 2]) {
    let (listeners, addresses) = listeners();
    let (a, b) = (End::new(0, &listeners[0], addresses, 1), End::new(1, &listeners[1], addresses, 1));
    a.connected_to(1).await;
    (a, b, addresses)
}

async fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline);
        sleep(Duration::from_millis(5)).await;
    }
}

fn frame(head: &'static str, body: usize) -> Frame {
    let body = (body > 0).then(|| Body::new(vec![7; body].into()));
    Frame { channel: Channel::Protocol, head: Bytes::from(head), body }
}

#[tokio::test]
async fn frames_of_every_size_arrive_whole_and_in_order() {
    let (a, mut b, _) = pair().await;
    let mut frames = [0, 1, 8_191, 100_000, MAX_BODY, 0].map(|size| frame("head", size)).to_vec();
    frames.push(Frame { channel: Channel::Probe, head: Bytes::new(), body: Some(Body::new(Bytes::new())) });
    frames.iter().for_each(|frame| a.transport.send(1, Priority::Bulk, frame.clone()));
    for frame in frames {
        let received = b.next().await;
        assert!(received.from == 0 && received.frame == frame);
    }
}

#[tokio::test]
async fn a_slow_reader_pushes_back_within_bounded_memory_and_votes_still_pass() {
    let (a, mut b, _) = pair().await;
    let batch = frame("batch", 1 << 20);
    for _ in 0..300 {
        a.transport.send(1, Priority::Bulk, batch.clone());
        tokio::task::yield_now().await;
    }
    until(|| a.transport.link(1).congested).await;
    assert!(a.transport.link(1).queued_bytes <= 32 << 20);
    a.transport.send(1, Priority::Urgent, frame("vote", 0));
    let mut held = vec![b.next().await];
    while held.last().unwrap().frame.head != "vote" {
        held.push(b.next().await);
    }
    assert!(held.len() <= 17, "{} batches were read but not released", held.len());
    assert!(a.transport.link(1).congested);
    drop(held);
    while a.transport.link(1).queued_bytes > 0 {
        b.next().await;
    }
    assert!(!a.transport.link(1).congested);
}

#[tokio::test]
async fn a_restarted_peer_is_dialled_again() {
    let (listeners, addresses) = listeners();
    let a = End::new(0, &listeners[0], addresses, 1);
    for _ in 0..3 {
        let mut b = End::new(1, &listeners[1], addresses, 1);
        a.connected_to(1).await;
        a.transport.send(1, Priority::Urgent, frame("hello", 0));
        assert_eq!(b.next().await.frame.head, "hello");
        drop(b);
        until(|| !a.transport.link(1).connected).await;
    }
}

#[tokio::test]
async fn garbage_and_silent_strangers_disturb_nothing() {
    let (listeners, addresses) = listeners();
    let mut b = End::new(1, &listeners[1], addresses, 1);
    let mut rng = StdRng::seed_from_u64(1);
    let mut strangers = Vec::new();
    for _ in 0..150 {
        let mut stream = TcpStream::connect(addresses[1]).await.unwrap();
        let mut garbage = vec![0; rng.random_range(0..80)];
        // The first bytes stay zero, and so claim to be validator 0.
        rng.fill_bytes(garbage.get_mut(5..).unwrap_or_default());
        stream.write_all(&garbage).await.unwrap();
        strangers.push(stream);
    }
    let a = End::new(0, &listeners[0], addresses, 1);
    a.connected_to(1).await;
    a.transport.send(1, Priority::Urgent, frame("genuine", 0));
    assert_eq!(b.next().await.frame.head, "genuine");
}

/// Relays the first two connections to `to` through `alter`, and returns what the listener said on each.
async fn relay(listener: TcpListener, to: SocketAddr, alter: fn(usize, u8) -> u8) -> Vec<Vec<u8>> {
    listener.set_nonblocking(true).unwrap();
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let mut relays = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let (mut from_dialler, mut to_dialler) = listener.accept().await.unwrap().0.into_split();
        let (mut from_listener, mut to_listener) = TcpStream::connect(to).await.unwrap().into_split();
        tokio::spawn(async move {
            for position in 0.. {
                let Ok(byte) = from_dialler.read_u8().await else { return };
                _ = to_listener.write_u8(alter(position, byte)).await;
            }
        });
        relays.spawn(async move {
            let mut said = Vec::new();
            while let Ok(byte) = from_listener.read_u8().await {
                said.push(byte);
                _ = to_dialler.write_u8(byte).await;
            }
            said
        });
    }
    timeout(PATIENCE, relays.join_all()).await.unwrap()
}

#[tokio::test]
async fn a_dialler_without_the_link_key_is_never_accepted() {
    let ([middle, listener], [through, address]) = listeners();
    let b = End::new(1, &listener, [address; 2], 1);
    let _stranger = End::new(0, &listeners().0[0], [through; 2], 2);
    for said in relay(middle, address, |_, byte| byte).await {
        assert_eq!(said.len(), 32, "the nonce and nothing more");
    }
    assert!(b.inbox.is_empty());
}

#[tokio::test]
async fn an_altered_or_oversized_frame_closes_the_link_unread() {
    const GREETING: usize = 37;
    let alterations: [fn(usize, u8) -> u8; 4] = [
        |position, byte| byte ^ u8::from(position == GREETING),
        |position, byte| if position == GREETING + 5 { 0xff } else { byte },
        |position, byte| byte ^ u8::from(position == GREETING + 42),
        |position, byte| byte ^ u8::from(position == GREETING + 50),
    ];
    for alter in alterations {
        let ([middle, listener], [through, address]) = listeners();
        let b = End::new(1, &listener, [address; 2], 1);
        let a = End::new(0, &listeners().0[0], [through; 2], 1);
        let relayed = tokio::spawn(relay(middle, address, alter));
        a.connected_to(1).await;
        a.transport.send(1, Priority::Urgent, frame("vote", 20));
        a.transport.send(1, Priority::Bulk, frame("bulk", 20));
        assert!(relayed.await.unwrap().iter().all(|said| said.len() == 33));
        assert!(b.inbox.is_empty());
    }
}

#[tokio::test]
async fn the_emulator_delays_and_lets_votes_overtake_batches() {
    let (a, mut b, _) = pair().await;
    while !a.transport.link(1).connected {
        tokio::task::yield_now().await;
    }
    let (delay_micros, bits_per_second) = (vec![0, 50_000], Some(800_000));
    let shaping = Shaping { delay_micros, jitter_micros: 0, bits_per_second, cut: Vec::new(), seed: 1 };
    let emulated = emulate(a.transport, shaping, usize::MAX).unwrap();
    let start = Instant::now();
    emulated.send(1, Priority::Bulk, frame("batch", 300_000));
    emulated.send(1, Priority::Urgent, frame("vote", 0));
    assert!(emulated.link(1).congested);
    assert_eq!(b.next().await.frame.head, "vote");
    assert!(start.elapsed() >= Duration::from_millis(50));
    assert_eq!(b.next().await.frame.head, "batch");
    assert!(start.elapsed() >= Duration::from_millis(3_050));
}
