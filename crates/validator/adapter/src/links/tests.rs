use super::*;

/// Two adapters, and the port on which the second one's engine listens.
async fn pair(shaping: Shaping) -> ([Arc<Links>; 2], TcpListener) {
    let bind = async || TcpListener::bind("127.0.0.1:0").await.unwrap();
    let ports = [bind().await, bind().await];
    let engine = bind().await;
    let member = |port: &TcpListener| Member {
        address: port.local_addr().unwrap(),
        key: [7; 32],
        sent_bytes: AtomicU64::new(0),
    };
    let links = [0, 1].map(|me| {
        Arc::new(Links {
            me,
            members: ports.iter().map(member).collect(),
            engine: engine.local_addr().unwrap(),
            shaper: Some(Shaper::start(shaping.clone()).unwrap()),
        })
    });
    for (links, port) in std::iter::zip(&links, ports) {
        tokio::spawn(links.clone().accept(port));
    }
    (links, engine)
}

#[tokio::test]
async fn both_directions_are_delayed_and_limited_and_arrive_whole() {
    let shaping = Shaping {
        delay_micros: vec![50_000; 2],
        jitter_micros: 10_000,
        bits_per_second: Some(8_000_000),
        ..Shaping::neutral(2, 0, 1)
    };
    let ([first, _], engine) = pair(shaping).await;
    tokio::spawn(async move {
        let (mut stream, _) = engine.accept().await.unwrap();
        let mut all = Vec::new();
        stream.read_to_end(&mut all).await.unwrap();
        stream.write_all(&all).await.unwrap();
    });
    let sent: Vec<u8> = (0..100_000u32).map(|it| (it % 251) as u8).collect();
    let start = Instant::now();
    let mut stream = TcpStream::connect(first.relay_to(1).unwrap())
        .await
        .unwrap();
    stream.write_all(&sent).await.unwrap();
    stream.shutdown().await.unwrap();
    let mut echoed = Vec::new();
    stream.read_to_end(&mut echoed).await.unwrap();
    assert!(echoed == sent);
    // Each way, 100 ms of upload and a delay of at least 40 ms.
    assert!(start.elapsed() >= Duration::from_millis(280));
    assert_eq!(first.sent_bytes(), [0, 100_000]);
}

#[tokio::test]
async fn a_cut_holds_a_stream_back_and_loses_nothing() {
    let healthy = Shaping::neutral(2, 0, 1);
    let ([first, _], engine) = pair(Shaping {
        cut: vec![1],
        ..healthy.clone()
    })
    .await;
    let mut stream = TcpStream::connect(first.relay_to(1).unwrap())
        .await
        .unwrap();
    // More than the emulator would keep of messages.
    let size = quorumbench_netmodel::LINK_QUEUE_BYTES + 1_000_000;
    tokio::spawn(async move { stream.write_all(&vec![1; size]).await });
    let (mut arriving, _) = engine.accept().await.unwrap();
    assert!(
        timeout(Duration::from_millis(300), arriving.read_u8())
            .await
            .is_err()
    );
    first.reshape(healthy);
    let arrived = tokio::io::copy(&mut arriving, &mut tokio::io::sink()).await;
    assert_eq!(arrived.unwrap(), size as u64);
}

#[tokio::test]
async fn a_caller_without_the_key_never_reaches_the_engine() {
    let ([first, _], engine) = pair(Shaping::neutral(2, 0, 1)).await;
    for from in [0, 9] {
        let mut stream = TcpStream::connect(first.members[1].address).await.unwrap();
        stream
            .write_all(&[&[0, from, 0][..], &[0; 32]].concat())
            .await
            .unwrap();
        assert!(stream.read_u8().await.is_err());
    }
    assert!(
        timeout(Duration::from_millis(50), engine.accept())
            .await
            .is_err()
    );
}
