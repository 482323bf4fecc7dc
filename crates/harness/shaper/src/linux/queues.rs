//! A pod's queueing disciplines.

use std::{io, ops::Range};

use netlink_packet_core::{DefaultNla, Nla};
use netlink_packet_route::{
    RouteNetlinkMessage::{GetQueueDiscipline, NewQueueDiscipline},
    tc::{TcAttribute, TcHandle, TcHeader, TcMessage, TcStats},
};
use netlink_sys::{Socket, protocols::NETLINK_ROUTE};
use nix::{
    libc::{RTNLGRP_TC, TCA_OPTIONS},
    sys::{
        socket::{setsockopt, sockopt::ReceiveTimeout},
        time::TimeVal,
    },
};

use super::netlink;
use crate::Egress;

const NETEM: &str = "netem";
/// Where `limit` is in `struct tc_netem_qopt`, with which netem's options begin.
const LIMIT: Range<usize> = 4..8;

#[derive(Default)]
struct Queue {
    header: TcHeader,
    kind: String,
    options: Vec<u8>,
    counts: TcStats,
}

impl Queue {
    fn all() -> io::Result<Vec<Self>> {
        let answers = netlink::dump(GetQueueDiscipline(TcMessage::default()))?.into_iter();
        let queues = answers.filter_map(|answer| match answer {
            NewQueueDiscipline(message) => Some(Self::from(message)),
            _ => None,
        });
        Ok(queues.collect())
    }

    fn netem_limit(&self) -> Option<u32> {
        if self.kind != NETEM {
            return None;
        }
        let bytes = self.options.get(LIMIT)?;
        Some(u32::from_ne_bytes(bytes.try_into().ok()?))
    }

    /// The kernel takes all of netem's options at once, so the others go back as they came.
    fn set_netem_limit(mut self, packets: u32) -> io::Result<()> {
        self.options[LIMIT].copy_from_slice(&packets.to_ne_bytes());
        let options = TcAttribute::Other(DefaultNla::new(TCA_OPTIONS, self.options));
        let message =
            TcMessage::from_parts(self.header, vec![TcAttribute::Kind(self.kind), options]);
        netlink::change(NewQueueDiscipline(message), 0)
    }
}

impl From<TcMessage> for Queue {
    fn from(message: TcMessage) -> Self {
        let mut queue = Self {
            header: message.header,
            ..Self::default()
        };
        for attribute in message.attributes {
            match attribute {
                TcAttribute::Kind(kind) => queue.kind = kind,
                TcAttribute::Stats(counts) => queue.counts = counts,
                TcAttribute::Options(options) if queue.kind == NETEM => {
                    for whole in options {
                        queue.options.resize(whole.value_len(), 0);
                        whole.emit_value(&mut queue.options);
                    }
                }
                _ => {}
            }
        }
        queue
    }
}

/// Makes every netem queue hold at least `packets`.
pub fn raise_limits(packets: u32) -> io::Result<()> {
    for queue in Queue::all()? {
        if queue.netem_limit().is_some_and(|limit| limit < packets)
            && let Err(error) = queue.set_netem_limit(packets)
        {
            // Chaos Mesh may have removed it since. The runner checks the limits itself.
            tracing::warn!("a queue kept its limit: {error}");
        }
    }
    Ok(())
}

/// The kernel's notices that a queue was added, changed or removed.
pub struct Changes(Socket);

impl Changes {
    pub fn subscribe() -> io::Result<Self> {
        let mut socket = Socket::new(NETLINK_ROUTE)?;
        socket.bind_auto()?;
        socket.add_membership(RTNLGRP_TC)?;
        setsockopt(&socket, ReceiveTimeout, &TimeVal::new(1, 0))?;
        Ok(Self(socket))
    }

    /// Blocks until the next notice, or for at most a second.
    pub fn wait(&self) {
        _ = self.0.recv_from_full();
    }
}

impl Egress {
    /// Reads the calling thread's namespace. `None` when the kernel does not answer.
    pub fn read() -> Option<Self> {
        let queues = Queue::all().ok()?;
        // A root queue counts those below it.
        let roots: Vec<_> = queues
            .iter()
            .filter(|queue| queue.header.parent == TcHandle::ROOT)
            .collect();
        let netems: Vec<_> = queues.iter().filter(|queue| queue.kind == NETEM).collect();
        // Only packets to other validators meet netem, and each meets it once.
        let counted = if netems.is_empty() { &roots } else { &netems };
        Some(Self {
            packets: counted
                .iter()
                .map(|queue| u64::from(queue.counts.packets))
                .sum(),
            drops: roots
                .iter()
                .map(|queue| u64::from(queue.counts.drops))
                .sum(),
            delayed_packets: netems.iter().map(|queue| queue.counts.qlen).max(),
            queue_packets: netems.iter().filter_map(|queue| queue.netem_limit()).min(),
        })
    }
}
