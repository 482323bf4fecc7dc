//! The model of TCP, against what follows from its rules by hand. `make validate-tcp` compares it
//! with the kernel.
#![allow(clippy::unwrap_used)]

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap},
};

use quorumbench_netmodel::{
    Downlink, Nanos, Priority, Shaping, Transmission,
    tcp::{SEGMENT_BYTES, Schedule, Stream, TcpUplink},
};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const MS: Nanos = 1_000_000;
const SEGMENT: usize = SEGMENT_BYTES as usize;
const STREAM: Stream = Stream {
    to: 1,
    priority: Priority::Bulk,
};

#[derive(Default)]
struct Future {
    /// Each message's number, with its time.
    arrivals: Vec<(usize, Nanos)>,
    wakes: BinaryHeap<Reverse<Nanos>>,
    woken: usize,
}

impl Schedule<usize> for Future {
    fn arrival(&mut self, time: Nanos, _: usize, number: usize) {
        self.arrivals.push((number, time));
    }

    fn wake(&mut self, time: Nanos, _: Stream) {
        self.wakes.push(Reverse(time));
    }
}

struct Link {
    uplink: TcpUplink<usize>,
    future: Future,
    sent: usize,
}

/// A round trip of 100 ms.
fn shaping() -> Shaping {
    Shaping {
        delay_micros: vec![50_000; 2],
        ..Shaping::neutral(2, 0, 1)
    }
}

impl Link {
    fn new(shaping: &Shaping, uses_nagle: bool) -> Self {
        Self {
            uplink: TcpUplink::new(shaping, uses_nagle),
            future: Future::default(),
            sent: 0,
        }
    }

    fn run_until(&mut self, end: Nanos) {
        while self.future.wakes.peek().is_some_and(|it| it.0 <= end) {
            let Reverse(time) = self.future.wakes.pop().unwrap();
            self.future.woken += 1;
            self.uplink.wake(time, STREAM, &mut self.future);
        }
    }

    fn send(&mut self, ms: u64, bytes: usize) {
        self.run_until(ms * MS);
        let message = Transmission {
            to: STREAM.to,
            priority: STREAM.priority,
            bytes,
            contents: self.sent,
        };
        self.sent += 1;
        self.uplink.send(ms * MS, message, &mut self.future);
    }

    /// Takes the time and the size of each message, and gives the times of arrival, all in ms.
    fn carry(&mut self, messages: &[(u64, usize)]) -> Vec<u64> {
        for (ms, bytes) in messages {
            self.send(*ms, *bytes);
        }
        self.run_until(Nanos::MAX);
        self.future.arrivals.iter().map(|it| it.1 / MS).collect()
    }

    /// The bytes a second that a sender gets through who writes whenever the link is not congested.
    fn rate(&mut self, bytes: usize) -> f64 {
        for ms in 0..120_000 {
            self.run_until(ms * MS);
            if !self.uplink.is_congested(ms * MS, STREAM.to) {
                self.send(ms, bytes);
            }
        }
        let window = 20_000 * MS..120_000 * MS;
        let arrivals = self.future.arrivals.iter();
        (bytes * arrivals.filter(|it| window.contains(&it.1)).count()) as f64 / 100.0
    }
}

fn arrivals(messages: &[(u64, usize)]) -> Vec<u64> {
    Link::new(&shaping(), false).carry(messages)
}

#[test]
fn the_window_starts_at_ten_segments_and_doubles_in_each_round_trip() {
    for (segments, arrival) in [(10, 50), (11, 150), (30, 150), (31, 250), (150, 350)] {
        assert_eq!(arrivals(&[(0, segments * SEGMENT)]), [arrival]);
    }
}

#[test]
fn an_idle_connection_halves_its_window_for_each_timeout() {
    // The first message leaves a window of 160 at 400 ms, and its last flight goes at 300 ms.
    let second =
        |ms, segments: usize| arrivals(&[(0, 150 * SEGMENT), (ms, segments * SEGMENT)])[1] - ms;
    assert_eq!([second(500, 160), second(500, 161)], [50, 150]);
    assert_eq!([second(700, 80), second(700, 81)], [50, 150]);
    assert_eq!([second(9_000, 10), second(9_000, 150)], [50, 350]);
}

#[test]
fn a_window_that_goes_unused_decays_though_the_connection_is_never_idle() {
    let mut messages = vec![(0, 150 * SEGMENT)];
    messages.extend((5..50).map(|tenths| (100 * tenths, 100)));
    messages.push((5_000, 150 * SEGMENT));
    assert_eq!(arrivals(&messages).last(), Some(&5_350));
}

#[test]
fn a_stream_that_fits_its_window_needs_no_event() {
    let mut link = Link::new(&shaping(), false);
    let messages = Vec::from_iter((0..100).map(|number| (50 * number, 4 * SEGMENT)));
    let expected = Vec::from_iter(messages.iter().map(|(ms, _)| ms + 50));
    assert_eq!(link.carry(&messages), expected);
    assert_eq!(link.future.woken, 0);
}

#[test]
fn nagle_holds_a_small_segment_until_the_last_is_acknowledged_or_it_fills() {
    let with_nagle = |messages: &[_]| Link::new(&shaping(), true).carry(messages);
    let votes = [(0, 100), (10, 100), (20, 100), (300, 100)];
    assert_eq!(arrivals(&votes), [50, 60, 70, 350]);
    assert_eq!(with_nagle(&votes), [50, 150, 150, 350]);
    let batches = [(0, 2_000), (10, 2_000), (20, 2_000)];
    assert_eq!(with_nagle(&batches), [50, 70, 150]);
}

#[test]
fn nagle_holds_a_small_segment_until_the_probe_if_the_acknowledgement_is_lost() {
    let second_votes = (0..200).filter_map(|seed| {
        let lossy = Shaping {
            loss: 100_000,
            seed,
            ..shaping()
        };
        let mut link = Link::new(&lossy, true);
        let arrivals = link.carry(&[(0, 100), (10, 100)]);
        (link.uplink.retransmissions() == 0).then_some(arrivals[1])
    });
    assert_eq!(
        Vec::from_iter(BTreeSet::from_iter(second_votes)),
        [150, 350]
    );
}

#[test]
fn a_full_segment_that_comes_alone_is_acknowledged_late() {
    // One segment leaves at 30 ms, and 18 at 100 ms. The last two wait for the one.
    assert_eq!(arrivals(&[(0, 9 * SEGMENT), (30, 21 * SEGMENT)]), [50, 220]);
}

#[test]
fn on_a_lossy_link_the_odd_segment_of_a_flight_is_acknowledged_late() {
    let barely_lossy = Shaping {
        loss: 1,
        ..shaping()
    };
    let second_arrival = |first_segments| {
        let rest = 30 - first_segments;
        let messages = [(0, first_segments * SEGMENT), (0, rest * SEGMENT)];
        Link::new(&barely_lossy, false).carry(&messages)[1]
    };
    assert_eq!(second_arrival(2), 150);
    // The window leaves room for nine, and the last two segments wait for the ninth.
    assert_eq!(second_arrival(1), 190);
}

#[test]
fn headers_and_the_send_buffer_bound_the_rate() {
    let narrow = Shaping {
        bits_per_second: Some(12_000_000),
        ..shaping()
    };
    let of_upload = Link::new(&narrow, false).rate(100 * SEGMENT) / 1_448e3;
    assert!((0.99..1.01).contains(&of_upload), "{of_upload}");
    let of_buffer = Link::new(&shaping(), false).rate(500_000) / (10 * (4 << 20)) as f64;
    assert!((0.9..1.01).contains(&of_buffer), "{of_buffer}");
}

#[test]
fn under_loss_the_rate_is_near_that_of_mathis_et_al() {
    for loss in [0.005, 0.02] {
        let lossy = Shaping {
            loss: (1e6 * loss) as u32,
            ..shaping()
        };
        // A window of 1.22 / √p segments in each round trip, which CUBIC is made to match.
        let expected = 1.22 / f64::sqrt(loss) * SEGMENT as f64 / 0.1;
        let ratio = Link::new(&lossy, false).rate(10_000) / expected;
        assert!((0.75..1.25).contains(&ratio), "{loss}: {ratio}");
    }
}

#[test]
fn whatever_the_link_every_message_arrives_once_and_in_order() {
    for seed in 0..300 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut pick = |values: [u64; 3]| values[random.random_range(0..3)];
        let delay = pick([0, 1_000, 150_000]);
        let shaping = Shaping {
            delay_micros: vec![delay; 2],
            jitter_micros: pick([0, 0, delay]),
            bits_per_second: Some(pick([0, 100_000, 50_000_000])).filter(|it| *it > 0),
            loss: pick([0, 20_000, 500_000]) as u32,
            ..Shaping::neutral(2, 0, seed)
        };
        let mut ms = 0;
        let messages = Vec::from_iter((0..100).map(|_| {
            ms += pick([0, 7, 900]);
            (ms, pick([60, SEGMENT_BYTES, 70_000]) as usize)
        }));
        let mut link = Link::new(&shaping, seed % 2 == 0);
        let times = link.carry(&messages);
        let numbers = link.future.arrivals.iter().map(|it| it.0);
        assert!(numbers.eq(0..100) && times.is_sorted(), "{shaping:?}");
        assert!(std::iter::zip(times, messages).all(|(arrival, (sent, _))| arrival >= sent));
        assert_eq!(link.uplink.retransmissions() > 0, shaping.loss > 0);
    }
}

#[test]
fn a_cut_link_is_congested_and_keeps_its_newest_messages_until_it_heals() {
    let cut = Shaping {
        cut: vec![1],
        ..shaping()
    };
    let mut link = Link::new(&cut, false);
    for _ in 0..40 {
        link.send(0, 1_000_000);
    }
    assert!(link.carry(&[]).is_empty() && link.uplink.is_congested(0, 1));
    link.uplink
        .reshape(1_000 * MS, &shaping(), &mut link.future);
    assert!(link.carry(&[])[0] > 1_000);
    assert!(link.future.arrivals.iter().map(|it| it.0).eq(7..40));
}

#[test]
fn all_links_share_a_download_and_votes_pass_batches() {
    // 100 KB take 100 ms.
    let mut downlink = Downlink::new(8_000_000);
    let mut pass = |now, earliest, priority, bytes| {
        downlink.pass(now * MS, earliest * MS, priority, bytes) / MS
    };
    assert_eq!(pass(50, 50, Priority::Bulk, 100_000), 150);
    assert_eq!(pass(50, 50, Priority::Bulk, 100_000), 250);
    assert_eq!(pass(60, 60, Priority::Urgent, 1_000), 61);
    // Its link was slower than the download.
    assert_eq!(pass(900, 500, Priority::Bulk, 100_000), 900);
}
