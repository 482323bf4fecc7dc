//! A message's path: the sender's socket thread, its upload, the link, the receiver's download, and
//! the receiver's socket thread.

use std::{ops::Range, rc::Rc};

use quorumbench_consensus::{BatchRun, Message, Recipient, Wire};
use quorumbench_intake::PathTime;
use quorumbench_netmodel::{FRAME_HEADER_BYTES, Priority, STALE_AFTER, Shaping, Transmission, tcp};

use crate::{
    Nanos, Simulation, agenda,
    cores::Pool,
    events::SimEvent,
    jobs::Work,
    records::Hint,
    uplink::{Outbox, Uplink},
};

/// A message, shared by all its recipients.
pub(crate) struct SentMessage {
    pub from: usize,
    pub message: Message,
    pub cause: PathTime,
    sent_at: Nanos,
    priority: Priority,
    /// Its size on a link.
    pub bytes: u64,
    /// What it costs a thread that is awake to read and check it.
    pub reading: Nanos,
    /// Only a batch that goes in bursts has one.
    pub run: Option<BatchRun>,
    pub hint: Hint,
}

impl Simulation {
    /// The thread of `me` that serves its link to `peer`.
    pub(crate) fn socket_thread(&self, me: usize, peer: usize) -> Pool {
        let validator = &self.validators[me];
        let sockets = &validator.threads.sockets;
        sockets[peer / validator.peers_per_job % sockets.len()]
    }

    pub(crate) fn send(&mut self, me: usize, recipient: Recipient, message: Message) {
        // As in a real validator, an answer to a fetch is dropped on a link that is behind.
        if let Recipient::One(to) = recipient
            && matches!(message, Message::Batch(_))
            && self.validators[me].uplink.is_overdue(self.now, to)
        {
            return;
        }
        let size = self.validators.len();
        let bytes = (FRAME_HEADER_BYTES + message.wire_size()) as u64;
        let payload_bytes = message.payload().map_or(0, |payload| payload.handle.length);
        let transfer = self.costs.transfer(1, bytes);
        // A link's tag covers the head, and the payload through the digest that it has already.
        let tagging = self.costs.hash(bytes - u64::from(payload_bytes));
        let writing = transfer + tagging + self.costs.emulation();
        let run = match (&message, recipient) {
            (Message::Batch(batch), Recipient::Others) => self.bursts.run(batch),
            _ => None,
        };
        let sent = Rc::new(SentMessage {
            from: me,
            cause: self.validators[me].clock.path(),
            sent_at: self.now,
            priority: message.priority(),
            bytes,
            reading: transfer + self.costs.hash(bytes) + self.costs.proof(&message),
            run,
            hint: Hint::default(),
            message,
        });
        let peers = match recipient {
            Recipient::One(to) => to..to + 1,
            Recipient::Others => 0..size,
        };
        let mut copies = 0;
        let peers_per_job = self.validators[me].peers_per_job;
        // The emulator's thread is woken once for all the copies.
        let own_thread = self.socket_thread(me, me);
        let mut waking = self
            .costs
            .wakes
            .emulation
            .cost(self.machines.has_idle_core(own_thread));
        for first in peers.clone().step_by(peers_per_job) {
            let group = first..peers.end.min(first + peers_per_job);
            copies += group.len() as u64 - u64::from(group.contains(&me));
            // A copy for a peer that is down counts as sent, but costs no time.
            let writes = group.clone().filter(|to| *to != me && self.is_up[*to]);
            let cost = writes.count() as u64 * writing + std::mem::take(&mut waking);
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
        let copies = peers.len() - usize::from(peers.contains(&sent.from));
        self.validators[sent.from].unsent_bytes -= copies as u64 * sent.bytes;
        let (uplink, mut outbox) = self.uplink(sent.from);
        for to in peers.filter(|to| *to != sent.from) {
            let copy = Transmission {
                to,
                priority: sent.priority,
                bytes: sent.bytes as usize,
                contents: sent.clone(),
            };
            uplink.send(copy, &mut outbox);
        }
    }

    pub(crate) fn uplink(&mut self, me: usize) -> (&mut Uplink, Outbox<'_>) {
        let outbox = Outbox {
            me,
            now: self.now,
            is_up: &self.is_up,
            agenda: &mut self.agenda,
            bursts: &mut self.bursts,
        };
        (&mut self.validators[me].uplink, outbox)
    }

    pub(crate) fn reshape(&mut self, me: usize, shaping: Shaping) {
        let peers = (0..self.validators.len()).filter(|peer| *peer != me);
        for peer in peers {
            let delay = 1_000 * shaping.delay_micros[peer];
            self.validators[peer].uplink.set_return_delay(me, delay);
            if delay < agenda::SLICE + 1_000 * shaping.jitter_micros {
                self.agenda.keep_strict_order();
            }
        }
        let (uplink, mut outbox) = self.uplink(me);
        uplink.reshape(shaping, &mut outbox);
    }

    /// Ends every connection from and to a validator.
    pub(crate) fn disconnect(&mut self, me: usize) {
        for peer in 0..self.validators.len() {
            self.validators[me].uplink.reconnect(peer);
            self.validators[peer].uplink.reconnect(me);
        }
    }

    pub(crate) fn download(&mut self, me: usize, sent: Rc<SentMessage>) {
        if !self.is_up[me] {
            return self.receive(me, sent);
        }
        let bytes =
            self.validators[me]
                .uplink
                .on_arrival(self.now, sent.bytes, tcp::acks(sent.bytes));
        let Ok([receiver, sender]) = self.validators.get_disjoint_mut([me, sent.from]) else {
            return;
        };
        if let Some(downlink) = &mut receiver.downlink {
            receiver.usage.received_bytes += sent.bytes;
            let earliest = sent.sent_at + sender.uplink.delay(me);
            let done = downlink.pass(self.now, earliest, sent.priority, bytes);
            if done > self.now {
                return self.agenda.push(done, me, SimEvent::Downloaded(sent));
            }
        }
        self.receive(me, sent);
    }

    pub(crate) fn receive(&mut self, me: usize, sent: Rc<SentMessage>) {
        if !self.is_up[me] {
            self.drop_stale(me);
            self.validators[me].undelivered.push_back((self.now, sent));
            return;
        }
        let thread = self.socket_thread(me, sent.from);
        let waking = self.waking(thread, self.costs.wakes.socket);
        self.submit_job(me, thread, sent.reading + waking, Work::Receive(sent));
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
