//! A message's way: the sender's socket thread, its upload, the delay, and the receiver's socket thread.

use std::{ops::Range, rc::Rc, time::Duration};

use quorumbench_consensus::{Message, Recipient, Wire};
use quorumbench_netmodel::{FRAME_HEADER_BYTES, STALE_AFTER, Transmission};

use crate::{
    Nanos, Simulation,
    cores::Pool,
    driver::{Happening, Work},
    validator::Letter,
};

impl Simulation {
    pub(crate) fn socket_thread(&self, me: usize, peer: usize) -> Pool {
        let sockets = &self.validators[me].threads.sockets;
        sockets[peer / self.peers_at_once % sockets.len()]
    }

    pub(crate) fn send(&mut self, me: usize, recipient: Recipient, message: Message) {
        let size = self.validators.len();
        let bytes = (FRAME_HEADER_BYTES + message.wire_size()) as u64;
        // A link's tag covers the head, and the payload through the digest that it has already.
        let tagging = self.prices.hash(
            bytes
                - message
                    .payload()
                    .map_or(0, |payload| payload.handle.length.into()),
        );
        let letter = Rc::new(Letter {
            from: me,
            message,
            bytes,
        });
        let peers = match recipient {
            Recipient::One(to) => to..to + 1,
            Recipient::Others => 0..size,
        };
        let mut all_copies = 0;
        for first in peers.clone().step_by(self.peers_at_once) {
            let some = first..peers.end.min(first + self.peers_at_once);
            let copies = some
                .clone()
                .filter(|to| *to != me && self.validators[*to].protocol.is_some())
                .count() as u64;
            let cost = self.prices.transfer(copies, copies * bytes)
                + copies * (tagging + self.prices.emulation());
            all_copies += some.len() as u64 - u64::from(some.contains(&me));
            self.employ(
                me,
                self.socket_thread(me, first),
                cost,
                Work::Send(letter.clone(), some),
            );
        }
        self.validators[me]
            .usage
            .counts
            .sent(&letter.message, bytes, all_copies, size);
        self.validators[me].unsent += all_copies * bytes;
    }

    pub(crate) fn on_written(&mut self, letter: &Rc<Letter>, peers: Range<usize>) {
        for to in peers.filter(|to| *to != letter.from) {
            self.validators[letter.from].unsent -= letter.bytes;
            self.launch(to, letter);
        }
    }

    pub(crate) fn launch(&mut self, to: usize, letter: &Rc<Letter>) {
        let is_up = self.validators[to].protocol.is_some();
        let uplink = &mut self.validators[letter.from].uplink;
        // No upload is spent on a peer that is down.
        let bytes = if is_up || uplink.is_cut(to) {
            letter.bytes as usize
        } else {
            0
        };
        let transmission = Transmission {
            to,
            priority: letter.message.priority(),
            bytes,
            contents: letter.clone(),
        };
        if let Some((arrival, transmission)) =
            uplink.send(Duration::from_nanos(self.now), transmission)
        {
            self.agenda.push(
                arrival.as_nanos() as Nanos,
                Happening::Arrival(to, transmission.contents),
            );
        }
    }

    pub(crate) fn receive(&mut self, me: usize, letter: Rc<Letter>) {
        if self.validators[me].protocol.is_none() {
            self.forget_stale(me);
            return self.validators[me].missed.push_back((self.now, letter));
        }
        let cost = self.prices.transfer(1, letter.bytes) + self.prices.hash(letter.bytes);
        self.employ(
            me,
            self.socket_thread(me, letter.from),
            cost,
            Work::Receive(letter),
        );
    }

    pub(crate) fn deliver_missed(&mut self, me: usize) {
        self.forget_stale(me);
        std::mem::take(&mut self.validators[me].missed)
            .into_iter()
            .for_each(|(_, letter)| self.receive(me, letter));
    }

    fn forget_stale(&mut self, me: usize) {
        let missed = &mut self.validators[me].missed;
        while missed
            .front()
            .is_some_and(|(time, _)| self.now - time > STALE_AFTER.as_nanos() as Nanos)
        {
            missed.pop_front();
        }
    }
}
