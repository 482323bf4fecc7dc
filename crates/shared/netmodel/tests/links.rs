//! The model of an upload and its links.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_netmodel::{Priority, Shaping, Transmission, Uplink};
use quorumbench_spec::{Profile, Spec};

#[test]
fn each_direction_gets_half_the_round_trip() {
    let mut spec = Spec {
        validators: 8,
        ..Spec::default()
    };
    spec.network.profile = Profile::Aws4Regions;
    let spec = spec.resolved().unwrap();
    let from_0 = Shaping::of(&spec, 0, 1).delay_micros;
    let from_2 = Shaping::of(&spec, 2, 1).delay_micros;
    assert!(
        (from_0[2] + from_2[0]).abs_diff(200_000) < 2_000,
        "us-east-1 and ap-southeast-2"
    );
    assert!(
        from_0[4] < 5_000,
        "the fifth validator is in the first region again"
    );
}

fn shaping() -> Shaping {
    let delay_micros = vec![10_000; 3];
    Shaping {
        delay_micros,
        jitter_micros: 0,
        bits_per_second: Some(8_000_000),
        loss: 0,
        cut: Vec::new(),
        seed: 1,
    }
}

fn arrival(
    uplink: &mut Uplink<()>,
    ms: u64,
    (to, priority, bytes): (usize, Priority, usize),
) -> Option<u64> {
    let sent = uplink.send(
        Duration::from_millis(ms),
        Transmission {
            to,
            priority,
            bytes,
            contents: (),
        },
    );
    sent.map(|(arrival, _)| arrival.as_millis() as u64)
}

#[test]
fn the_upload_is_shared_by_all_links_and_jitter_keeps_the_order() {
    let mut uplink = Uplink::new(shaping());
    let sends = [
        (1, Priority::Bulk, 100_000),
        (2, Priority::Bulk, 100_000),
        (1, Priority::Urgent, 1_000),
    ];
    assert_eq!(
        sends.map(|send| arrival(&mut uplink, 0, send).unwrap()),
        [110, 210, 11]
    );

    let mut uplink = Uplink::new(Shaping {
        jitter_micros: 5_000,
        ..shaping()
    });
    let arrivals: Vec<_> = (0..500)
        .map(|ms| arrival(&mut uplink, ms, (1, Priority::Urgent, 0)).unwrap())
        .collect();
    let delays: Vec<_> = arrivals
        .iter()
        .zip(0..)
        .map(|(arrival, sent)| arrival - sent)
        .collect();
    assert!(arrivals.is_sorted() && delays.iter().all(|delay| (5..=15).contains(delay)));
    assert_ne!(delays.iter().min(), delays.iter().max());
}

#[test]
fn a_cut_link_keeps_its_newest_messages_until_it_heals() {
    let mut uplink = Uplink::new(Shaping {
        cut: vec![1],
        ..shaping()
    });
    assert_eq!(arrival(&mut uplink, 0, (1, Priority::Urgent, 5)), None);
    assert!(
        (0..40)
            .all(|extra| arrival(&mut uplink, 0, (1, Priority::Bulk, 1_000_000 + extra)).is_none())
    );
    assert_eq!(
        arrival(&mut uplink, 0, (2, Priority::Bulk, 1_000)),
        Some(11)
    );
    let freed: Vec<_> = uplink
        .reshape(shaping())
        .iter()
        .map(|transmission| transmission.bytes)
        .collect();
    assert_eq!(
        freed,
        [5].into_iter()
            .chain(1_000_007..1_000_040)
            .collect::<Vec<_>>()
    );
}
