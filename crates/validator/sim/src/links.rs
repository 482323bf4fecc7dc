//! A message's path: the sender's socket thread, its upload, the delay, and the receiver's socket thread.

use std::{ops::Range, rc::Rc, time::Duration};

use quorumbench_consensus::{Message, Recipient, Wire};
use quorumbench_intake::PathTime;
use quorumbench_netmodel::{FRAME_HEADER_BYTES, STALE_AFTER, Transmission};

use crate::{Nanos, Simulation, cores::Pool, events::SimEvent, jobs::Work};

/// A message with its size on a link, shared by all its recipients.
pub(crate) struct SentMessage {
    pub from: usize,
    pub message: Message,
    pub bytes: u64,
    pub cause: PathTime,
}

impl Simulation {
    /// The thread of `me` that serves its link to `peer`.
    pub(crate) fn socket_thread(&self, me: usize, peer: usize) -> Pool {
        let validator = &self.validators[me];
        let sockets = &validator.threads.sockets;
        sockets[peer / validator.peers_per_job % sockets.len()]
    }

    pub(crate) fn send(&mut self, me: usize, recipient: Recipient, message: Message) {
        let size = self.validators.len();
        let bytes = (FRAME_HEADER_BYTES + message.wire_size()) as u64;
        let payload_bytes = message.payload().map_or(0, |payload| payload.handle.length);
        // A link's tag covers the head, and the payload through the digest that it has already.
        let tagging = self.costs.hash(bytes - u64::from(payload_bytes));
        let sent = Rc::new(SentMessage {
            from: me,
            message,
            bytes,
            cause: self.validators[me].clock.path(),
        });
        let peers = match recipient {
            Recipient::One(to) => to..to + 1,
            Recipient::Others => 0..size,
        };
        let mut copies = 0;
        let peers_per_job = self.validators[me].peers_per_job;
        for first in peers.clone().step_by(peers_per_job) {
            let group = first..peers.end.min(first + peers_per_job);
            copies += group.len() as u64 - u64::from(group.contains(&me));
            // A copy for a peer that is down counts as sent, but costs no time.
            let writes = group
                .clone()
                .filter(|to| *to != me && self.validators[*to].is_up())
                .count() as u64;
            let cost = self.costs.transfer(writes, writes * bytes)
                + writes * (tagging + self.costs.emulation());
            let thread = self.socket_thread(me, first);
            self.submit_job(me, thread, cost, Work::Send(sent.clone(), group));
        }
        let validator = &mut self.validators[me];
        validator
            .usage
            .counts
            .sent(&sent.message, bytes, copies, self.committee.erasure_code());
        if copies > 0 {
            validator.usage.counts.resources.sent(recipient, bytes);
        }
        validator.unsent_bytes += copies * bytes;
    }

    pub(crate) fn on_written(&mut self, sent: &Rc<SentMessage>, peers: Range<usize>) {
        for to in peers.filter(|to| *to != sent.from) {
            self.validators[sent.from].unsent_bytes -= sent.bytes;
            self.transmit(to, sent);
        }
    }

    /// Puts one copy on the sender's upload, and schedules its arrival unless the link is cut.
    pub(crate) fn transmit(&mut self, to: usize, sent: &Rc<SentMessage>) {
        let is_up = self.validators[to].is_up();
        let uplink = &mut self.validators[sent.from].uplink;
        // No upload is spent on a peer that is down.
        let bytes = if is_up || uplink.is_cut(to) {
            sent.bytes as usize
        } else {
            0
        };
        let transmission = Transmission {
            to,
            priority: sent.message.priority(),
            bytes,
            contents: sent.clone(),
        };
        let now = Duration::from_nanos(self.now);
        if let Some((arrival, transmission)) = uplink.send(now, transmission) {
            let event = SimEvent::Arrival(to, transmission.contents);
            self.events.push(arrival.as_nanos() as Nanos, event);
        }
    }

    pub(crate) fn receive(&mut self, me: usize, sent: Rc<SentMessage>) {
        if !self.validators[me].is_up() {
            self.drop_stale(me);
            self.validators[me].undelivered.push_back((self.now, sent));
            return;
        }
        let cost = self.costs.transfer(1, sent.bytes) + self.costs.hash(sent.bytes);
        let thread = self.socket_thread(me, sent.from);
        self.submit_job(me, thread, cost, Work::Receive(sent));
    }

    /// Gives a restarted validator what its peers would still have queued for it.
    pub(crate) fn redeliver(&mut self, me: usize) {
        self.drop_stale(me);
        for (_, sent) in std::mem::take(&mut self.validators[me].undelivered) {
            self.receive(me, sent);
        }
    }

    fn drop_stale(&mut self, me: usize) {
        let max_age = STALE_AFTER.as_nanos() as Nanos;
        let undelivered = &mut self.validators[me].undelivered;
        while undelivered
            .front()
            .is_some_and(|(time, _)| self.now - time > max_age)
        {
            undelivered.pop_front();
        }
    }
}
