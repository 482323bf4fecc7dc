//! SCTP in user space, by dcsctp, with one ordered stream. Many kernels lack their own.

use std::{
    io,
    time::{Duration, Instant},
};

use bytes::Bytes;
use dcsctp::api::{
    DcSctpSocket, Message, Options, PpId, SendOptions, SocketEvent, SocketTime, StreamId,
};

use crate::{
    Settings,
    datagram::{Engine, PACKET_BYTES},
};

const STREAM: StreamId = StreamId(0);
/// Longer writes are cut up, so that the receiver's window bounds what it has to put together.
const MESSAGE_BYTES: usize = 64 << 10;
const WINDOW_BYTES: usize = 2 << 20;

pub(crate) struct Sctp {
    socket: Box<dyn DcSctpSocket>,
    epoch: Instant,
    unsent: Bytes,
}

impl Sctp {
    fn advance(&mut self, now: Instant) {
        self.socket
            .advance_time(SocketTime::zero() + (now - self.epoch));
    }
}

impl Engine for Sctp {
    fn new(settings: &Settings, is_dialler: bool, now: Instant) -> Self {
        let timers = &settings.transport;
        let [rto_initial, rto_min, rto_max, delayed_ack_max_timeout] = [
            timers.initial_rto,
            timers.min_rto,
            timers.max_rto,
            timers.ack_delay,
        ]
        .map(|time| time.unwrap_or_default().0);
        let options = Options {
            mtu: PACKET_BYTES,
            max_receiver_window_buffer_size: WINDOW_BYTES,
            rto_initial,
            rto_min,
            rto_max,
            max_timer_backoff_duration: Some(rto_max),
            delayed_ack_max_timeout,
            // dcsctp's defaults for these two suit WebRTC, and would mask the timers above.
            min_rtt_variance: Duration::from_millis(1),
            immediate_sack_under_cwnd_mtus: 0,
            // The association notices a peer that is gone.
            max_retransmissions: None,
            t1_init_timeout: Duration::from_millis(250),
            t1_cookie_timeout: Duration::from_millis(250),
            ..Options::default()
        };
        let mut socket = dcsctp::new_socket("link", &options);
        if is_dialler {
            socket.connect();
        }
        Self {
            socket,
            epoch: now,
            unsent: Bytes::new(),
        }
    }

    fn on_packet(&mut self, now: Instant, packet: &[u8]) {
        self.advance(now);
        self.socket.handle_input(packet);
    }

    fn poll_packet(&mut self, now: Instant) -> io::Result<Option<Vec<u8>>> {
        self.advance(now);
        while !self.unsent.is_empty() && self.socket.buffered_amount(STREAM) < 2 * MESSAGE_BYTES {
            let bytes = self.unsent.split_to(self.unsent.len().min(MESSAGE_BYTES));
            self.socket
                .send(
                    Message::new(STREAM, PpId(0), bytes.into()),
                    &SendOptions::default(),
                )
                .map_err(io::Error::other)?;
        }
        while let Some(event) = self.socket.poll_event() {
            match event {
                SocketEvent::SendPacket(packet) => return Ok(Some(packet)),
                SocketEvent::OnAborted(..)
                | SocketEvent::OnClosed()
                | SocketEvent::OnConnectionRestarted() => {
                    return Err(io::ErrorKind::ConnectionReset.into());
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn deadline(&self) -> Option<Instant> {
        self.epoch
            .checked_add(self.socket.poll_timeout() - SocketTime::zero())
    }

    fn has_room(&self) -> bool {
        self.unsent.is_empty()
    }

    fn on_message(&mut self, message: Vec<u8>) {
        self.unsent = message.into();
    }

    fn take_received(&mut self) -> Option<Vec<u8>> {
        self.socket
            .get_next_message()
            .map(|message| message.payload)
    }

    fn retransmissions(&self) -> u64 {
        self.socket
            .get_metrics()
            .map_or(0, |metrics| metrics.rtx_packets_count as u64)
    }
}
