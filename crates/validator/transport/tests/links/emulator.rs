//! The built-in emulator over real links.

use quorumbench_netmodel::Shaping;
use quorumbench_transport::emulate;

use super::*;

#[tokio::test]
async fn the_emulator_delays_and_lets_votes_overtake_batches() {
    let (a, mut b) = pair(&Default::default()).await;
    let delay_micros = vec![0, 50_000];
    let bits_per_second = Some(800_000);
    let shaping = Shaping {
        delay_micros,
        jitter_micros: 0,
        bits_per_second,
        link_bits_per_second: None,
        loss: 0,
        cut: Vec::new(),
        seed: 1,
    };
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

#[tokio::test]
async fn a_full_link_holds_its_own_frames_and_congests_no_other() {
    let (a, mut b) = pair(&Default::default()).await;
    let shaping = Shaping {
        link_bits_per_second: Some(800_000),
        ..Shaping::neutral(2, 0, 1)
    };
    let emulated = emulate(a.transport, shaping, usize::MAX).unwrap();
    let start = Instant::now();
    emulated.send(1, Priority::Bulk, frame("batch", 200_000));
    assert!(emulated.link(1).congested && !emulated.link(0).congested);
    assert_eq!(b.next().await.frame.head, "batch");
    assert!(start.elapsed() >= Duration::from_secs(2));
}
