//! The model of an upload and its links.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use quorumbench_netmodel::{Priority, Shaping, Transmission, Uplink};
use quorumbench_spec::{Profile, Spec, plan::Plan};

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
        link_bits_per_second: None,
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

#[test]
fn each_validator_has_its_own_upload_and_each_direction_its_own_delay() {
    let manifest = r#"
apiVersion: quorumbench.io/v1alpha1
kind: Experiment
metadata: {name: test}
spec:
  committee: {members: [{site: a, bandwidth: 5Mbit}, {site: b, count: 3}]}
  network: {roundTrips: ",a,b\na,1,40\nb,100,2\n", bandwidth: 1Gbit, linkBandwidth: 60Mbit}
"#;
    let plan = Plan::from_yaml(manifest, &[]).unwrap();
    let [a, b] = [0, 1].map(|sender| Shaping::of(&plan.cells[0], sender, 1));
    assert_eq!(a.delay_micros[1..], [20_000; 3]);
    assert_eq!([b.delay_micros[0], b.delay_micros[2]], [50_000, 1_000]);
    assert_eq!(a.bits_per_second, Some(5_000_000));
    assert_eq!(b.bits_per_second, Some(1_000_000_000));
    assert_eq!(b.link_bits_per_second, Some(60_000_000));
}

#[test]
fn a_link_bounds_one_pair_beside_the_shared_upload() {
    let with_links_of = |bits| {
        Uplink::new(Shaping {
            link_bits_per_second: Some(bits),
            ..shaping()
        })
    };
    let sends = [
        (1, Priority::Bulk, 100_000),
        (1, Priority::Bulk, 100_000),
        (2, Priority::Bulk, 100_000),
        (1, Priority::Urgent, 1_000),
    ];
    let arrivals = |uplink: &mut _| sends.map(|send| arrival(uplink, 0, send).unwrap());

    // A batch takes 100 ms on the upload, and 400 ms on a link.
    let mut narrow = with_links_of(2_000_000);
    assert_eq!(arrivals(&mut narrow), [410, 810, 610, 14]);
    let backlogs = [0, 1, 2].map(|to| narrow.backlog_to(Duration::ZERO, to).as_millis());
    assert_eq!(backlogs, [301, 804, 600]);

    let unbounded = arrivals(&mut Uplink::new(shaping()));
    assert_eq!(arrivals(&mut with_links_of(80_000_000)), unbounded);
}
