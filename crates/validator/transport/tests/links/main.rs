//! What every transport promises, over real sockets.
#![allow(clippy::unwrap_used)]

mod conformance;
mod emulator;
mod tampering;

use quorumbench_netmodel::Priority;
use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use quorumbench_crypto::tls;
use quorumbench_spec as spec;
use quorumbench_transport::{
    Body, Channel, Frame, Peer, Port, Received, Settings, Transport, start,
};
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

const PATIENCE: Duration = Duration::from_secs(120);
const MAX_BODY: usize = 4 << 20;

struct End {
    transport: Arc<dyn Transport>,
    inbox: mpsc::UnboundedReceiver<Received>,
}

fn settings(transport: &spec::Transport, me: usize, addresses: [SocketAddr; 2]) -> Settings {
    let keys = |index: usize| tls::derive(&[index as u8 + 1; 32]).unwrap();
    let peer = |index: usize| Peer {
        address: addresses[index],
        link_key: [1; 32],
        tls_public_key: keys(index).public,
    };
    let peers = vec![peer(0), peer(1)];
    let tls_key = keys(me).private;
    Settings {
        me,
        peers,
        max_body_bytes: MAX_BODY,
        transport: transport.clone(),
        tls_key,
    }
}

impl End {
    fn new(port: &Port, settings: Settings) -> Self {
        let (sender, inbox) = mpsc::unbounded_channel();
        Self {
            transport: start(
                port,
                settings,
                Arc::new(move |received| _ = sender.send(received)),
            )
            .unwrap(),
            inbox,
        }
    }

    async fn next(&mut self) -> Received {
        timeout(PATIENCE, self.inbox.recv()).await.unwrap().unwrap()
    }

    async fn connected_to(&self, peer: usize) {
        until(|| self.transport.link(peer).connected).await;
    }
}

fn ports() -> ([Port; 2], [SocketAddr; 2]) {
    let ports = [(); 2].map(|()| Port::bind(([127, 0, 0, 1], 0).into()).unwrap());
    let addresses = ports.each_ref().map(|port| port.tcp.local_addr().unwrap());
    (ports, addresses)
}

async fn pair(transport: &spec::Transport) -> (End, End) {
    let (ports, addresses) = ports();
    let [a, b] = [0, 1].map(|me| End::new(&ports[me], settings(transport, me, addresses)));
    a.connected_to(1).await;
    (a, b)
}

async fn until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        assert!(Instant::now() < deadline);
        sleep(Duration::from_millis(5)).await;
    }
}

fn frame(head: &'static str, body: usize) -> Frame {
    let body =
        (body > 0).then(|| Body::new(Vec::from_iter((0..body).map(|at| (at % 251) as u8)).into()));
    Frame {
        channel: Channel::Protocol,
        trace: *b"a trace.",
        head: Bytes::from(head),
        body,
    }
}
