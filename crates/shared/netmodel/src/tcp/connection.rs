//! Cuts one stream of messages into flights, and says when each message has arrived.

use std::{collections::VecDeque, ops::Range};

use super::{SEGMENT_BYTES, Schedule, Stream, losses::Losses, path::Path, sender::Sender};
use crate::{
    CONGESTED_BYTES, LINK_QUEUE_BYTES, NEGLIGIBLE_BYTES, Nanos, Transmission, UNSENT_SOCKET_BYTES,
};

pub(super) const CONGESTED_AFTER: Nanos = crate::CONGESTED_AFTER.as_nanos() as Nanos;
const PAIR_BYTES: u64 = 2 * SEGMENT_BYTES;

pub(super) struct Connection<T> {
    /// Most connections have none most of the time, and a committee may have two million.
    backlog: Option<Box<Backlog<T>>>,
    sender: Sender,
}

/// The messages whose arrival is not known yet. Places in the stream count from the first of them.
struct Backlog<T> {
    /// Those that wait for the socket, each with the time at which it came.
    queue: VecDeque<(Nanos, Transmission<T>)>,
    queued_bytes: usize,
    /// Those that the socket has taken, each with the place at which it ends.
    socket: VecDeque<(u64, T)>,
    /// How far the stream was written to the socket, and how far it was sent.
    written: u64,
    sent: u64,
    /// The end of the last segment that was not full.
    small_end: u64,
    /// Whether the window has held back bytes that are still unsent.
    is_held: bool,
    losses: Losses,
    wake_at: Option<Nanos>,
}

impl<T> Connection<T> {
    pub fn new() -> Self {
        Self {
            backlog: None,
            sender: Sender::new(),
        }
    }

    #[inline]
    pub fn send(
        &mut self,
        now: Nanos,
        message: Transmission<T>,
        path: &mut Path,
        schedule: &mut impl Schedule<T>,
    ) {
        let stream = Stream {
            to: message.to,
            priority: message.priority,
        };
        if self.backlog.is_none()
            && let Some(arrival) = self.send_whole(now, stream, message.bytes as u64, path)
        {
            return schedule.arrival(arrival, stream.to, message.contents);
        }
        let backlog = self.backlog.get_or_insert_with(|| Box::new(Backlog::new()));
        backlog.push(now, message);
        self.advance(now, stream, path, schedule);
    }

    /// The common case: nothing holds the message back, so it is one flight. Gives its arrival.
    #[inline]
    fn send_whole(
        &mut self,
        now: Nanos,
        stream: Stream,
        bytes: u64,
        path: &mut Path,
    ) -> Option<Nanos> {
        let sender = &mut self.sender;
        let least = path.round_trip(stream.to);
        while let Some((time, sample)) = sender.take_ack(now, least) {
            sender.window.grow(time, sample);
        }
        sender.resume(now, least);
        let segments = bytes.div_ceil(SEGMENT_BYTES);
        if segments > sender.room()
            || (path.uses_nagle && sender.small_acked_at > now)
            || !path.would_deliver(segments)
            || path.wires.is_cut(stream.to)
        {
            return None;
        }
        path.deliver(segments);
        let delivery = sender.launch(now, stream, bytes, false, path);
        if !bytes.is_multiple_of(SEGMENT_BYTES) {
            sender.small_acked_at = delivery.acked_at;
        }
        sender.validate_window(now, false, false);
        Some(delivery.arrival)
    }

    /// Sends what has become possible by `now`, and asks to be woken when more may be.
    pub fn advance(
        &mut self,
        now: Nanos,
        stream: Stream,
        path: &mut Path,
        schedule: &mut impl Schedule<T>,
    ) {
        let Some(backlog) = &mut self.backlog else {
            return;
        };
        if path.wires.is_cut(stream.to) {
            return;
        }
        let mut turn = Turn {
            now,
            stream,
            backlog,
            sender: &mut self.sender,
            path,
            schedule,
        };
        turn.read_acks();
        turn.send_all();
        turn.ask_for_wake();
        if backlog.socket.is_empty() && backlog.losses.is_over() {
            self.backlog = None;
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.backlog.is_some()
    }

    pub fn is_overdue(&self, now: Nanos) -> bool {
        let oldest = self.backlog.as_ref().and_then(|it| it.queue.front());
        oldest.is_some_and(|(since, _)| now - since > CONGESTED_AFTER)
    }

    /// The rules of the transport's `SendQueue`, with a window each round trip as the rate.
    #[inline]
    pub fn is_congested(&self, now: Nanos) -> bool {
        let Some(backlog) = &self.backlog else {
            return false;
        };
        let waiting = backlog.queued_bytes as u64 + backlog.unsent();
        let window = u64::from(self.sender.window.segments()) * SEGMENT_BYTES;
        let is_slow = waiting > NEGLIGIBLE_BYTES as u64
            && waiting.saturating_mul(self.sender.round_trip) > window * CONGESTED_AFTER;
        let is_long = backlog.queue.len() > 1 && backlog.queued_bytes > CONGESTED_BYTES;
        is_slow || is_long || self.is_overdue(now)
    }
}

impl<T> Backlog<T> {
    fn new() -> Self {
        Self {
            queue: VecDeque::new(),
            queued_bytes: 0,
            socket: VecDeque::new(),
            written: 0,
            sent: 0,
            small_end: 0,
            is_held: false,
            losses: Losses::default(),
            wake_at: None,
        }
    }

    fn unsent(&self) -> u64 {
        self.written - self.sent
    }

    /// Makes room by dropping the oldest messages, as the transport does.
    fn push(&mut self, now: Nanos, message: Transmission<T>) {
        let capacity = LINK_QUEUE_BYTES.max(4 * message.bytes);
        self.queued_bytes += message.bytes;
        self.queue.push_back((now, message));
        while self.queued_bytes > capacity
            && let Some((_, dropped)) = self.queue.pop_front()
        {
            self.queued_bytes -= dropped.bytes;
        }
    }

    fn fill_socket(&mut self) {
        while self.unsent() < UNSENT_SOCKET_BYTES.into()
            && let Some((_, message)) = self.queue.pop_front()
        {
            self.queued_bytes -= message.bytes;
            self.written += message.bytes as u64;
            self.socket.push_back((self.written, message.contents));
        }
    }

    /// Where the message ends that holds the next byte to send.
    fn next_end(&self) -> Option<u64> {
        let next = self.socket.partition_point(|(end, _)| *end <= self.sent);
        self.socket.get(next).map(|(end, _)| *end)
    }

    fn is_small_segment_behind_gap(&self) -> bool {
        self.losses
            .first_gap()
            .is_some_and(|gap| gap < self.small_end)
    }
}

/// All that a connection with a backlog does at one moment.
struct Turn<'a, T, S> {
    now: Nanos,
    stream: Stream,
    backlog: &'a mut Backlog<T>,
    sender: &'a mut Sender,
    path: &'a mut Path,
    schedule: &'a mut S,
}

impl<T, S: Schedule<T>> Turn<'_, T, S> {
    fn read_acks(&mut self) {
        let least = self.path.round_trip(self.stream.to);
        let Backlog { losses, sent, .. } = self.backlog;
        loop {
            let next = self.sender.next_ack().unwrap_or(Nanos::MAX);
            losses.detect(next.min(self.now), *sent, self.sender);
            let Some((time, sample)) = self.sender.take_ack(self.now, least) else {
                break;
            };
            losses.on_ack(time, sample, self.sender);
        }
    }

    /// `tcp_xmit_retransmit_queue`, and then `tcp_write_xmit`.
    fn send_all(&mut self) {
        let unsent = self.backlog.sent..self.backlog.written;
        if let Some(probe) = self.backlog.losses.on_timer(self.now, unsent, self.sender) {
            self.transmit(probe);
        }
        while self.sender.room() > 0
            && let Some(lost) = self.backlog.losses.take_repair()
        {
            self.transmit(lost);
        }
        // A sender that waited for its window was not idle, even if one acknowledgement emptied it.
        if !self.backlog.is_held {
            let least = self.path.round_trip(self.stream.to);
            self.sender.resume(self.now, least);
        }
        let before = self.backlog.sent;
        while let Some(bytes) = self.next_flight() {
            self.transmit(self.backlog.sent..self.backlog.sent + bytes);
        }
        let is_held = self.sender.room() == 0 && self.backlog.unsent() > 0;
        let was_held = std::mem::replace(&mut self.backlog.is_held, is_held);
        if self.backlog.sent > before || is_held {
            let is_recovering = self.backlog.losses.is_recovering();
            self.sender
                .validate_window(self.now, was_held, is_recovering);
        }
    }

    /// How many new bytes may leave now. A flight stops with the segment in which a message ends,
    /// so that this message's arrival is known.
    fn next_flight(&mut self) -> Option<u64> {
        let backlog = &mut *self.backlog;
        backlog.fill_socket();
        let segments = (backlog.next_end()? - backlog.sent).div_ceil(SEGMENT_BYTES);
        let mut bytes = backlog
            .unsent()
            .min(segments.min(self.sender.room()) * SEGMENT_BYTES);
        // `tcp_nagle_check`, with Minshall's change: only an earlier small segment holds one back.
        if self.path.uses_nagle
            && (self.sender.small_acked_at > self.now || backlog.is_small_segment_behind_gap())
        {
            bytes -= bytes % SEGMENT_BYTES;
        }
        // `tcp_tso_autosize` sends a small window in pairs, so an odd segment comes alone and is
        // acknowledged late. Only loss keeps a window small enough for that to count.
        if self.path.is_lossy() && bytes > SEGMENT_BYTES && bytes % PAIR_BYTES == SEGMENT_BYTES {
            bytes -= SEGMENT_BYTES;
        }
        (bytes > 0).then_some(bytes)
    }

    /// Sends as many of these segments as share their fate: those before a loss, or a lost one.
    fn transmit(&mut self, bytes: Range<u64>) {
        let backlog = &mut *self.backlog;
        self.path.retransmissions += u64::from(bytes.start < backlog.sent);
        let is_in_order = bytes.start == backlog.sent && backlog.losses.first_gap().is_none();
        let segments = (bytes.end - bytes.start).div_ceil(SEGMENT_BYTES);
        let delivered = self.path.deliver(segments);
        let end = bytes
            .end
            .min(bytes.start + delivered.max(1) * SEGMENT_BYTES);
        let length = end - bytes.start;
        let may_delay_ack = is_in_order && end < backlog.written;
        backlog.sent = backlog.sent.max(end);
        if !length.is_multiple_of(SEGMENT_BYTES) {
            backlog.small_end = backlog.small_end.max(end);
        }
        if delivered == 0 {
            self.sender.waste(self.now, self.stream, length, self.path);
            return backlog.losses.on_lost(self.now, bytes.start..end);
        }

        let delivery = self
            .sender
            .launch(self.now, self.stream, length, may_delay_ack, self.path);
        if bytes.start < backlog.small_end {
            self.sender.small_acked_at = delivery.acked_at;
        }
        let least = self.path.round_trip(self.stream.to);
        let acked_at = self.sender.last_acked_at.max(self.now);
        backlog
            .losses
            .on_delivered(self.now, delivered, acked_at, least);
        let complete = backlog.losses.first_gap().unwrap_or(backlog.sent);
        while backlog.socket.front().is_some_and(|it| it.0 <= complete)
            && let Some((_, contents)) = backlog.socket.pop_front()
        {
            self.schedule
                .arrival(delivery.arrival, self.stream.to, contents);
        }
    }

    fn ask_for_wake(&mut self) {
        let backlog = &mut *self.backlog;
        let may_send_at = if backlog.is_held {
            self.sender.next_ack()
        } else {
            Some(self.sender.small_acked_at).filter(|time| *time > self.now && backlog.unsent() > 0)
        };
        let news = backlog.losses.next_news(self.sender);
        let Some(time) = may_send_at.into_iter().chain(news).min() else {
            return;
        };
        let pending = backlog.wake_at.filter(|pending| *pending > self.now);
        if pending.is_none_or(|pending| time < pending) {
            backlog.wake_at = Some(time);
            self.schedule.wake(time.max(self.now), self.stream);
        }
    }
}
