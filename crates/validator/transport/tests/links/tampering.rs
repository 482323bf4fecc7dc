//! Greetings and tags are the same on every transport, and plain TCP is where a relay can read
//! them.

use std::net::TcpListener;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

/// Relays the first two connections to `to` through `alter`, and returns what the listener said on
/// each.
async fn relay(listener: TcpListener, to: SocketAddr, alter: fn(usize, u8) -> u8) -> Vec<Vec<u8>> {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    let mut relays = tokio::task::JoinSet::new();
    for _ in 0..2 {
        let (mut from_dialler, mut to_dialler) = listener.accept().await.unwrap().0.into_split();
        let (mut from_listener, mut to_listener) =
            TcpStream::connect(to).await.unwrap().into_split();
        tokio::spawn(async move {
            for position in 0.. {
                let Ok(byte) = from_dialler.read_u8().await else {
                    return;
                };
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
    let ([middle, port], [through, address]) = ports();
    let b = End::new(&port, settings(&Default::default(), 1, [address; 2]));
    let mut wrong = settings(&Default::default(), 0, [through; 2]);
    wrong.peers[1].link_key = [2; 32];
    let _stranger = End::new(&ports().0[0], wrong);
    for said in relay(middle.tcp, address, |_, byte| byte).await {
        assert_eq!(said.len(), 32, "the nonce and nothing more");
    }
    assert!(b.inbox.is_empty());
}

#[tokio::test]
async fn an_altered_or_oversized_frame_closes_the_link_unread() {
    const GREETING: usize = 37;
    let alterations: [fn(usize, u8) -> u8; 6] = [
        |position, byte| byte ^ u8::from(position == GREETING),
        |position, byte| if position == GREETING + 5 { 0xff } else { byte },
        // The trace, and the end of the tag.
        |position, byte| byte ^ u8::from(position == GREETING + 9),
        |position, byte| byte ^ u8::from(position == GREETING + 40),
        |position, byte| byte ^ u8::from(position == GREETING + 42),
        |position, byte| byte ^ u8::from(position == GREETING + 50),
    ];
    for alter in alterations {
        let ([middle, port], [through, address]) = ports();
        let b = End::new(&port, settings(&Default::default(), 1, [address; 2]));
        let a = End::new(
            &ports().0[0],
            settings(&Default::default(), 0, [through; 2]),
        );
        let relayed = tokio::spawn(relay(middle.tcp, address, alter));
        a.connected_to(1).await;
        a.transport.send(1, Priority::Urgent, frame("vote", 20));
        a.transport.send(1, Priority::Bulk, frame("bulk", 20));
        assert!(relayed.await.unwrap().iter().all(|said| said.len() == 33));
        assert!(b.inbox.is_empty());
    }
}
