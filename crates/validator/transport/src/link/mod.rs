//! Links over any carrier: every validator dials each peer once for each priority, and only writes
//! on what it dialled.

mod inbound;
mod outbound;
mod wire;

use std::sync::Arc;

use quorumbench_netmodel::Priority;
use tokio::task::JoinSet;

use crate::{
    Deliver, Frame, LinkState, Settings, Transport, carrier::Carrier, send_queue::SendQueue,
};

const PRIORITIES: [Priority; 2] = [Priority::Urgent, Priority::Bulk];

pub(crate) struct LinksBuilder {
    pub settings: Arc<Settings>,
    pub deliver: Deliver,
}

struct Links {
    /// By peer, and then by priority.
    queues: Vec<[Arc<SendQueue>; 2]>,
    retransmits: bool,
    _tasks: JoinSet<()>,
}

impl LinksBuilder {
    /// Starts the tasks that accept and dial over `carrier`.
    pub fn over<C: Carrier>(self, carrier: C) -> Arc<dyn Transport> {
        let Self { settings, deliver } = self;
        let carrier = Arc::new(carrier);
        let mut tasks = JoinSet::new();
        tasks.spawn(inbound::accept(carrier.clone(), settings.clone(), deliver));
        let queues = (0..settings.peers.len()).map(|to| {
            PRIORITIES.map(|priority| {
                let queue = Arc::new(SendQueue::new(settings.max_body_bytes));
                if to != settings.me {
                    tasks.spawn(outbound::keep_sending(
                        carrier.clone(),
                        settings.clone(),
                        to,
                        priority,
                        queue.clone(),
                    ));
                }
                queue
            })
        });
        Arc::new(Links {
            queues: queues.collect(),
            retransmits: !C::IS_LOSSY,
            _tasks: tasks,
        })
    }
}

impl Transport for Links {
    fn send(&self, to: usize, priority: Priority, frame: Frame) {
        self.queues[to][priority as usize].push(frame);
    }

    fn link(&self, peer: usize) -> LinkState {
        let [urgent, bulk] = self.queues[peer].each_ref().map(|queue| queue.state());
        LinkState {
            connected: urgent.connected && bulk.connected,
            queued_bytes: urgent.queued_bytes + bulk.queued_bytes,
            ..bulk
        }
    }

    fn retransmissions(&self) -> Option<u64> {
        self.retransmits.then(|| {
            self.queues
                .iter()
                .flatten()
                .map(|queue| queue.retransmissions())
                .sum()
        })
    }
}
