//! Reliable UDP, after von Seck et al.: a retransmission timer as in RFC 6298, negative
//! acknowledgements, and no congestion control. Unlike theirs it repeats single packets and not
//! whole messages, acknowledges explicitly, and has a fixed window, so that it carries megabytes
//! within bounded memory.

mod receiver;
mod sender;

use std::{io, time::Instant};

use receiver::Receiver;
use sender::Sender;

use crate::{Settings, datagram::Engine};

/// Packets that may be unread at the receiver.
const WINDOW: u64 = 1_024;

// A packet's first byte is one of these kinds.
/// Followed by the segment's number, and bytes of the stream.
const SEGMENT: u8 = 0;
/// Followed by the number of the first missing segment, the end of the window, and each missing
/// one's distance from the first.
const ACKNOWLEDGEMENT: u8 = 1;
/// Asks for an acknowledgement, in case the one that opened the window was lost.
const PROBE: u8 = 2;

pub(crate) struct Rudp {
    sender: Sender,
    receiver: Receiver,
}

fn split_number(bytes: &[u8]) -> Option<(u64, &[u8])> {
    bytes
        .split_first_chunk()
        .map(|(number, rest)| (u64::from_be_bytes(*number), rest))
}

impl Engine for Rudp {
    fn new(settings: &Settings, _: bool, _: Instant) -> Self {
        Self {
            sender: Sender::new(&settings.transport),
            receiver: Receiver::new(settings.transport.ack_delay.unwrap_or_default().0),
        }
    }

    fn on_packet(&mut self, now: Instant, packet: &[u8]) {
        let Some((&kind, rest)) = packet.split_first() else {
            return;
        };
        match kind {
            SEGMENT => {
                if let Some((number, bytes)) = split_number(rest) {
                    self.receiver.on_segment(now, number, bytes);
                }
            }
            ACKNOWLEDGEMENT => {
                if let Some((next, rest)) = split_number(rest)
                    && let Some((window_end, rest)) = split_number(rest)
                {
                    let (distances, _) = rest.as_chunks();
                    let missing = distances
                        .iter()
                        .map(|distance| u16::from_be_bytes(*distance).into());
                    self.sender.on_ack(now, next, window_end, missing);
                }
            }
            PROBE => self.receiver.ack_by(now),
            _ => {}
        }
    }

    fn poll_packet(&mut self, now: Instant) -> io::Result<Option<Vec<u8>>> {
        Ok(self
            .receiver
            .poll_packet(now)
            .or_else(|| self.sender.poll_packet(now)))
    }

    fn deadline(&self) -> Option<Instant> {
        [self.sender.expires_at, self.receiver.ack_at]
            .into_iter()
            .flatten()
            .min()
    }

    fn has_room(&self) -> bool {
        self.sender.unsent.is_empty()
    }

    fn on_message(&mut self, message: Vec<u8>) {
        self.sender.unsent = message.into();
    }

    fn take_received(&mut self) -> Option<Vec<u8>> {
        self.receiver.take()
    }

    fn retransmissions(&self) -> u64 {
        self.sender.retransmissions
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use quorumbench_spec::{Transport, quantity::Span};

    use super::*;

    fn sender(initial: u64, min: u64, max: u64) -> Sender {
        let [initial_rto, min_rto, max_rto] =
            [initial, min, max].map(|millis| Some(Span::millis(millis)));
        Sender::new(&Transport {
            initial_rto,
            min_rto,
            max_rto,
            ..Transport::default()
        })
    }

    /// The milliseconds at which a segment that is never answered goes out, from `start` on.
    fn attempts(sender: &mut Sender, start: Instant) -> Vec<u64> {
        sender.unsent = vec![1].into();
        (0..2_000)
            .filter(|ms| {
                sender
                    .poll_packet(start + Duration::from_millis(*ms))
                    .is_some()
            })
            .take(5)
            .collect()
    }

    #[test]
    fn the_timeout_follows_rfc_6298_within_its_bounds() {
        let start = Instant::now();
        assert_eq!(
            attempts(&mut sender(100, 10, 300), start),
            [0, 100, 300, 600, 900]
        );
        for (min, expected) in [(10, [0, 60, 180]), (200, [0, 200, 600])] {
            let mut sender = sender(1_000, min, 60_000);
            let answered = start + Duration::from_millis(20);
            sender.unsent = vec![1].into();
            sender.poll_packet(start).unwrap();
            sender.on_ack(answered, 1, WINDOW, std::iter::empty());
            assert_eq!(
                attempts(&mut sender, answered)[..3],
                expected,
                "a first sample of 20 ms gives 20 + 4 × 10"
            );
        }
    }

    #[test]
    fn a_gap_is_filled_without_waiting_for_the_timer() {
        let now = Instant::now();
        let mut receiver = Receiver::new(Duration::from_millis(200));
        let mut near = Rudp {
            sender: sender(1_000, 1_000, 1_000),
            receiver: Receiver::new(Duration::ZERO),
        };
        near.on_message((0..4_000).map(|at| at as u8).collect());
        let mut deliver = |packet: Vec<u8>| {
            let (number, bytes) = split_number(&packet[1..]).unwrap();
            receiver.on_segment(now, number, bytes);
            (receiver.poll_packet(now), receiver.take())
        };
        let [first, _lost, third] = [(); 3].map(|()| near.poll_packet(now).unwrap().unwrap());
        let (answer, mut stream) = deliver(first);
        assert_eq!(answer, None, "a lone segment's acknowledgement is delayed");
        near.on_packet(now, &deliver(third).0.unwrap());
        stream
            .as_mut()
            .unwrap()
            .extend(deliver(near.poll_packet(now).unwrap().unwrap()).1.unwrap());
        assert!(
            stream
                .unwrap()
                .into_iter()
                .eq((0..4_000).map(|at| at as u8))
                && near.retransmissions() == 1
        );
    }
}
