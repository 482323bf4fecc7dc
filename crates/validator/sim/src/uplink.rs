//! One validator's outgoing links, under whichever model the manifest's emulator asks for.

use std::{rc::Rc, time::Duration};

use quorumbench_netmodel::{
    self as netmodel, Shaping, Transmission,
    tcp::{self, Schedule, Stream, TcpUplink},
};
use quorumbench_spec::{Emulator, Spec};

use crate::{
    CONGESTED_AFTER, Nanos, agenda::Agenda, bursts::Bursts, events::SimEvent, links::SentMessage,
};

pub(crate) struct Uplink {
    model: Model,
}

enum Model {
    Tcp(TcpUplink<Rc<SentMessage>>),
    /// Whole messages, as the built-in emulator moves them.
    Messages(netmodel::Uplink<Rc<SentMessage>>),
}

/// The rest of the simulation, as one validator's links see it.
pub(crate) struct Outbox<'a> {
    pub me: usize,
    pub now: Nanos,
    /// By validator.
    pub is_up: &'a [bool],
    pub agenda: &'a mut Agenda<SimEvent>,
    pub bursts: &'a mut Bursts,
}

impl Schedule<Rc<SentMessage>> for Outbox<'_> {
    #[inline]
    fn arrival(&mut self, time: Nanos, to: usize, sent: Rc<SentMessage>) {
        if let Some(run) = &sent.run {
            self.bursts.add(self.now, time, to, &sent, run, self.agenda);
        } else {
            self.agenda.push(time, to, SimEvent::Arrival(sent));
        }
    }

    fn wake(&mut self, time: Nanos, stream: Stream) {
        self.agenda.push(time, self.me, SimEvent::Wake(stream));
    }
}

impl Uplink {
    pub fn new(spec: &Spec, shaping: Shaping) -> Self {
        let model = if spec.network.emulator == Emulator::Builtin && !spec.transport.uses_nagle() {
            Model::Messages(netmodel::Uplink::new(shaping))
        } else {
            Model::Tcp(TcpUplink::new(&shaping, spec.transport.uses_nagle()))
        };
        Self { model }
    }

    /// Schedules the arrival of one copy, now or once that is known. No upload is spent on a peer
    /// that is down.
    #[inline]
    pub fn send(&mut self, mut copy: Transmission<Rc<SentMessage>>, outbox: &mut Outbox) {
        let Transmission { to, priority, .. } = copy;
        let (now, is_up) = (outbox.now, outbox.is_up[to]);
        match &mut self.model {
            Model::Tcp(tcp) => {
                if !is_up && let Some(time) = tcp.skip(now, Stream { to, priority }) {
                    outbox.arrival(time, to, copy.contents);
                } else {
                    tcp.send(now, copy, outbox);
                }
            }
            Model::Messages(uplink) => {
                if !is_up && !uplink.is_cut(to) {
                    copy.bytes = 0;
                }
                if let Some((time, copy)) = uplink.send(Duration::from_nanos(now), copy) {
                    outbox.arrival(time.as_nanos() as Nanos, to, copy.contents);
                }
            }
        }
    }

    pub fn wake(&mut self, stream: Stream, outbox: &mut Outbox) {
        if let Model::Tcp(tcp) = &mut self.model {
            tcp.wake(outbox.now, stream, outbox);
        }
    }

    /// What a partition held back goes out.
    pub fn reshape(&mut self, shaping: Shaping, outbox: &mut Outbox) {
        match &mut self.model {
            Model::Tcp(tcp) => tcp.reshape(outbox.now, &shaping, outbox),
            Model::Messages(uplink) => {
                for copy in uplink.reshape(shaping) {
                    self.send(copy, outbox);
                }
            }
        }
    }

    pub fn set_return_delay(&mut self, peer: usize, delay: Nanos) {
        if let Model::Tcp(tcp) = &mut self.model {
            tcp.set_return_delay(peer, delay);
        }
    }

    pub fn reconnect(&mut self, peer: usize) {
        if let Model::Tcp(tcp) = &mut self.model {
            tcp.reconnect(peer);
        }
    }

    /// Acknowledges bytes from peers with so many packets, and gives what the bytes took on their links.
    pub fn on_arrival(&mut self, now: Nanos, bytes: u64, acks: u64) -> u64 {
        let Model::Tcp(tcp) = &mut self.model else {
            return bytes;
        };
        tcp.acknowledge(now, acks);
        tcp::wire_bytes(bytes)
    }

    /// One way, without jitter.
    pub fn delay(&self, to: usize) -> Nanos {
        match &self.model {
            Model::Tcp(tcp) => tcp.delay(to),
            Model::Messages(uplink) => uplink.delay(to).as_nanos() as Nanos,
        }
    }

    /// Whether the upload is behind, with `more_bytes` on their way to it.
    pub fn is_full(&self, now: Nanos, more_bytes: u64) -> bool {
        match &self.model {
            Model::Tcp(tcp) => tcp.backlog(now, more_bytes) > CONGESTED_AFTER,
            Model::Messages(uplink) => {
                let queued =
                    uplink.backlog(Duration::from_nanos(now)) + uplink.time_for(more_bytes);
                queued > netmodel::CONGESTED_AFTER
            }
        }
    }

    /// Whether it is plain that no link is congested.
    pub fn is_clear(&self, now: Nanos) -> bool {
        matches!(&self.model, Model::Tcp(tcp) if tcp.is_clear(now))
    }

    pub fn is_congested(&self, now: Nanos, to: usize) -> bool {
        match &self.model {
            Model::Tcp(tcp) => tcp.is_congested(now, to),
            Model::Messages(uplink) => {
                uplink.backlog_to(Duration::from_nanos(now), to) > netmodel::CONGESTED_AFTER
            }
        }
    }

    /// As the transport's `LinkState::overdue`, which does not see the built-in emulator's queue.
    pub fn is_overdue(&self, now: Nanos, to: usize) -> bool {
        matches!(&self.model, Model::Tcp(tcp) if tcp.is_overdue(now, to))
    }

    pub fn retransmissions(&self) -> Option<u64> {
        match &self.model {
            Model::Tcp(tcp) => Some(tcp.retransmissions()),
            Model::Messages(_) => None,
        }
    }
}
