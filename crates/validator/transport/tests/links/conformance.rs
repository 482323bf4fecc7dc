//! One suite over every transport, plain and secure.

use quorumbench_netmodel::Shaping;
use quorumbench_spec::{
    TransportName::{self, Quic, Rudp, Sctp, Tcp, Udp},
    quantity::Span,
};
use quorumbench_transport::tunnel::Tunnel;
use rand::{Rng, RngExt, SeedableRng, rngs::StdRng};
use tokio::{
    io::AsyncWriteExt,
    net::{TcpStream, UdpSocket},
    runtime::{Builder, Runtime},
};

use super::*;

fn variants() -> impl Iterator<Item = spec::Transport> {
    let all = [Tcp, Udp, Rudp, Sctp]
        .into_iter()
        .flat_map(|name| [(name, false), (name, true)])
        .chain([(Quic, true)]);
    all.map(|(name, secure): (TransportName, bool)| {
        println!("{name:?}, secure: {secure}");
        let timer = |millis| name.has_all_timers().then_some(Span::millis(millis));
        let [initial_rto, min_rto, max_rto, ack_delay] = [50, 50, 200, 5].map(timer);
        spec::Transport {
            name,
            secure: Some(secure),
            initial_rto,
            min_rto,
            max_rto,
            ack_delay,
            ..Default::default()
        }
    })
}

/// Plain UDP may lose a frame on a busy machine, so there it is sent until it arrives.
async fn assert_carries(transport: &spec::Transport, a: &End, b: &mut End, frame: Frame) {
    let deadline = Instant::now() + PATIENCE;
    let is_lossy = transport.name == Udp;
    while Instant::now() < deadline {
        a.transport.send(1, Priority::Bulk, frame.clone());
        while let Ok(received) = timeout(
            if is_lossy {
                Duration::from_secs(2)
            } else {
                PATIENCE
            },
            b.next(),
        )
        .await
        {
            if received.from == 0 && received.frame == frame {
                return;
            }
            assert!(is_lossy, "another frame arrived");
        }
    }
    panic!("a frame of {} bytes never arrived", frame.wire_size());
}

#[tokio::test]
async fn frames_of_every_size_arrive_whole() {
    for transport in variants() {
        let (a, mut b) = pair(&transport).await;
        // Without retransmission, more than a socket's buffer holds arrives only by luck.
        let largest = if transport.name == Udp {
            100_000
        } else {
            MAX_BODY
        };
        for size in [0, 1, 8_191, 70_000, largest] {
            assert_carries(&transport, &a, &mut b, frame("head", size)).await;
        }
        let empty = Frame {
            channel: Channel::Probe,
            trace: [0; 8],
            head: Bytes::new(),
            body: Some(Body::new(Bytes::new())),
        };
        assert_carries(&transport, &a, &mut b, empty).await;
    }
}

#[tokio::test]
async fn a_slow_reader_costs_bounded_memory_and_votes_still_pass() {
    for transport in variants() {
        let (a, mut b) = pair(&transport).await;
        let batch = frame("batch", 1 << 20);
        let is_reliable = transport.name != Udp;
        for _ in 0..300 {
            a.transport.send(1, Priority::Bulk, batch.clone());
            tokio::task::yield_now().await;
        }
        until(|| a.transport.link(1).congested || !is_reliable).await;
        assert!(a.transport.link(1).queued_bytes <= 32 << 20);
        let mut held: Vec<Received> = Vec::new();
        until(|| {
            a.transport.send(1, Priority::Urgent, frame("vote", 0));
            held.extend(std::iter::from_fn(|| b.inbox.try_recv().ok()));
            held.iter().any(|it| it.frame.head == "vote")
        })
        .await;
        let batches = held.iter().filter(|it| it.frame.head == "batch").count();
        assert!(
            batches <= 16,
            "{batches} batches were read but not released"
        );
        assert!(a.transport.link(1).congested || !is_reliable);
        drop(held);
        until(|| {
            std::iter::from_fn(|| b.inbox.try_recv().ok()).for_each(drop);
            a.transport.link(1).queued_bytes == 0
        })
        .await;
        assert!(!a.transport.link(1).congested);
    }
}

#[tokio::test]
async fn a_restarted_peer_is_dialled_again() {
    for transport in variants() {
        let (ports, addresses) = ports();
        let a = End::new(&ports[0], settings(&transport, 0, addresses));
        for life in ["first", "second", "third"] {
            let mut b = End::new(&ports[1], settings(&transport, 1, addresses));
            // What is sent before the old connection is known to be gone may be lost.
            until(|| {
                a.transport.send(1, Priority::Urgent, frame(life, 0));
                b.inbox
                    .try_recv()
                    .is_ok_and(|received| received.frame.head == life)
            })
            .await;
        }
    }
}

#[tokio::test]
async fn garbage_and_silent_strangers_disturb_nothing() {
    for transport in variants() {
        let (ports, addresses) = ports();
        let mut b = End::new(&ports[1], settings(&transport, 1, addresses));
        let mut rng = StdRng::seed_from_u64(1);
        let mut strangers = Vec::new();
        for _ in 0..100 {
            let mut garbage = vec![0; rng.random_range(0..1_400)];
            // The first bytes stay zero, and so claim to be validator 0.
            rng.fill_bytes(garbage.get_mut(5..).unwrap_or_default());
            let mut stream = TcpStream::connect(addresses[1]).await.unwrap();
            let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
            _ = stream.write_all(&garbage).await;
            // Bare, and then as the data of a connection that it opens.
            for datagram in [garbage.clone(), vec![1; 9], [&[3], &garbage[..]].concat()] {
                socket.send_to(&datagram, addresses[1]).await.unwrap();
            }
            strangers.push((stream, socket));
        }
        let a = End::new(&ports[0], settings(&transport, 0, addresses));
        a.connected_to(1).await;
        assert_carries(&transport, &a, &mut b, frame("genuine", 0)).await;
    }
}

/// The impostor has the link key, so only its certificate gives it away: a stranger's, or another
/// member's.
#[tokio::test]
async fn a_wrong_certificate_is_refused_in_both_directions() {
    for transport in variants().filter(spec::Transport::is_secure) {
        let (ports, addresses) = ports();
        let mut b = End::new(&ports[1], settings(&transport, 1, addresses));
        for seed in [9, 2] {
            let tls_key = tls::derive(&[seed; 32]).unwrap().private;
            let impostor = End::new(
                &ports[0],
                Settings {
                    tls_key,
                    ..settings(&transport, 0, addresses)
                },
            );
            for _ in 0..100 {
                impostor
                    .transport
                    .send(1, Priority::Bulk, frame("forged", 0));
                sleep(Duration::from_millis(10)).await;
                assert!(
                    !impostor.transport.link(1).connected
                        && !b.transport.link(0).connected
                        && b.inbox.is_empty()
                );
            }
        }
        let a = End::new(&ports[0], settings(&transport, 0, addresses));
        a.connected_to(1).await;
        assert_carries(&transport, &a, &mut b, frame("genuine", 0)).await;
    }
}

/// A namespace belongs to a thread and those that it starts, so each end gets a thread of its own.
fn behind_tunnel(
    me: usize,
    transport: &spec::Transport,
    addresses: &std::sync::Mutex<[SocketAddr; 2]>,
    both: &std::sync::Barrier,
) -> std::io::Result<(End, Runtime)> {
    let tunnel = Tunnel::enter(([127, 0, 0, 1], 0).into());
    tunnel
        .iter()
        .for_each(|tunnel| addresses.lock().unwrap()[me] = tunnel.address);
    both.wait();
    let tunnel = tunnel?;
    let addresses = *addresses.lock().unwrap();
    let shaping = Shaping {
        delay_micros: vec![1_000; 2],
        jitter_micros: 0,
        bits_per_second: None,
        link_bits_per_second: None,
        loss: 50_000,
        cut: Vec::new(),
        seed: me as u64,
    };
    tunnel.connect(addresses.into(), shaping)?;
    let runtime = Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()?;
    let end = runtime.block_on(async {
        End::new(
            &Port::bind(tunnel.address).unwrap(),
            settings(transport, me, addresses),
        )
    });
    Ok((end, runtime))
}

#[test]
#[cfg_attr(
    not(built_as_root),
    ignore = "a thread needs root for a network namespace"
)]
fn at_five_percent_loss_reliable_ones_deliver_everything_in_order_and_udp_some() {
    for transport in variants() {
        let addresses = std::sync::Mutex::new(ports().1);
        let both = std::sync::Barrier::new(2);
        let ends = std::thread::scope(|scope| {
            let transport = &transport;
            let addresses = &addresses;
            let both = &both;
            [0, 1]
                .map(|me| scope.spawn(move || behind_tunnel(me, transport, addresses, both)))
                .map(|it| it.join().unwrap())
        });
        let [Ok((a, runtime)), Ok((mut b, _theirs))] = ends else {
            panic!("no network namespace: {:?}", ends.map(Result::err));
        };
        runtime.block_on(async {
            a.connected_to(1).await;
            let numbered = |number: usize| Frame {
                head: number.to_string().into(),
                ..frame("", number % 7 * 700)
            };
            (0..300).for_each(|number| a.transport.send(1, Priority::Bulk, numbered(number)));
            if transport.name != Udp {
                for number in 0..300 {
                    assert!(b.next().await.frame == numbered(number));
                }
                return assert!(a.transport.retransmissions() > Some(0));
            }
            let mut arrived = 0;
            until(|| {
                a.transport.send(1, Priority::Bulk, frame("last", 0));
                std::iter::from_fn(|| b.inbox.try_recv().ok()).any(|Received { frame, .. }| {
                    arrived += usize::from((0..300).any(|number| {
                        frame.head == number.to_string() && frame == numbered(number)
                    }));
                    frame.head == "last"
                })
            })
            .await;
            assert!(
                (1..300).contains(&arrived) && a.transport.retransmissions().is_none(),
                "{arrived}"
            );
        });
    }
}
