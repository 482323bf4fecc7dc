//! Plain UDP. A frame goes out once, in numbered fragments, and is lost if any of them is.

use std::{
    collections::{BTreeMap, VecDeque},
    io,
    time::{Duration, Instant},
};

use crate::{
    Settings,
    datagram::{Engine, PACKET_BYTES},
    frame::{HEADER_BYTES, MAX_HEAD_BYTES},
};

/// A packet starts with the message's number (8 bytes), the fragment's index (2) and the count of
/// fragments (2).
const PREFIX_BYTES: usize = 12;
const FRAGMENT_BYTES: usize = PACKET_BYTES - PREFIX_BYTES;
/// The most bytes of whole frames that wait for a slow reader. Further frames are dropped.
const UNREAD_BYTES: usize = 4 << 20;
/// A link's greeting takes two messages from the listener, and the dialler's second follows them.
/// Until an end has received its peer's second message, it repeats its own last one.
const GREETINGS: u64 = 2;
const GREET_EVERY: Duration = Duration::from_millis(100);

pub(crate) struct Udp {
    /// The last message that was given, its number, and how many of its fragments have gone.
    message: Vec<u8>,
    sent: u64,
    fragments_sent: usize,
    greet_at: Instant,
    is_dialler: bool,
    /// Only the newest message is put together, which bounds the memory at one frame.
    newest: u64,
    fragments: BTreeMap<u16, Vec<u8>>,
    max_fragments: usize,
    /// The number of the last message that arrived in full.
    last_whole: u64,
    unread: VecDeque<Vec<u8>>,
    unread_bytes: usize,
}

impl Udp {
    fn fragment_count(&self) -> usize {
        self.message.len().div_ceil(FRAGMENT_BYTES)
    }

    fn is_greeting(&self) -> bool {
        self.last_whole < GREETINGS && self.sent > 0
    }
}

impl Engine for Udp {
    const IS_LOSSY: bool = true;

    fn new(settings: &Settings, is_dialler: bool, now: Instant) -> Self {
        let max_fragments =
            (HEADER_BYTES + MAX_HEAD_BYTES + settings.max_body_bytes).div_ceil(FRAGMENT_BYTES);
        Self {
            message: Vec::new(),
            sent: 0,
            fragments_sent: 0,
            greet_at: now,
            is_dialler,
            newest: 0,
            fragments: BTreeMap::new(),
            max_fragments,
            last_whole: 0,
            unread: VecDeque::new(),
            unread_bytes: 0,
        }
    }

    fn on_packet(&mut self, _: Instant, packet: &[u8]) {
        let Some((&[number @ .., i0, i1, c0, c1], bytes)) =
            packet.split_first_chunk::<PREFIX_BYTES>()
        else {
            return;
        };
        let number = u64::from_be_bytes(number);
        let index = u16::from_be_bytes([i0, i1]);
        let count = u16::from_be_bytes([c0, c1]);
        // A stranger gets to send one small message, and so cannot fill the memory.
        let is_admitted = self.is_dialler || self.sent >= GREETINGS;
        let fragment_limit = if is_admitted {
            self.max_fragments
        } else {
            usize::from(number == 1)
        };
        if number <= self.last_whole
            || number < self.newest
            || index >= count
            || usize::from(count) > fragment_limit
        {
            return;
        }
        if number > self.newest {
            self.newest = number;
            self.fragments.clear();
        }
        self.fragments.insert(index, bytes.into());
        if self.fragments.len() == usize::from(count) {
            let whole = std::mem::take(&mut self.fragments)
                .into_values()
                .collect::<Vec<_>>()
                .concat();
            self.last_whole = number;
            if self.unread_bytes < UNREAD_BYTES {
                self.unread_bytes += whole.len();
                self.unread.push_back(whole);
            }
        }
    }

    fn poll_packet(&mut self, now: Instant) -> io::Result<Option<Vec<u8>>> {
        if self.is_greeting() && now >= self.greet_at {
            self.fragments_sent = 0;
            self.greet_at = now + GREET_EVERY;
        }
        let Some(bytes) = self.message.chunks(FRAGMENT_BYTES).nth(self.fragments_sent) else {
            return Ok(None);
        };
        let [index, count] = [self.fragments_sent, self.fragment_count()]
            .map(|number| (number as u16).to_be_bytes());
        self.fragments_sent += 1;
        Ok(Some(
            [&self.sent.to_be_bytes()[..], &index, &count, bytes].concat(),
        ))
    }

    fn deadline(&self) -> Option<Instant> {
        self.is_greeting().then_some(self.greet_at)
    }

    fn has_room(&self) -> bool {
        self.fragments_sent == self.fragment_count()
    }

    fn on_message(&mut self, message: Vec<u8>) {
        self.message = message;
        self.sent += 1;
        self.fragments_sent = 0;
    }

    fn take_received(&mut self) -> Option<Vec<u8>> {
        let whole = self.unread.pop_front()?;
        self.unread_bytes -= whole.len();
        Some(whole)
    }

    fn retransmissions(&self) -> u64 {
        0
    }
}
