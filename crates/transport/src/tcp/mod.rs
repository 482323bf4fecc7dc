//! TCP: every validator dials each peer once for each priority, and only writes on what it dialled.

mod inbound;
mod outbound;
mod wire;

use std::{io, sync::Arc};

use quorumbench_experiment::network::Priority;
use tokio::task::JoinSet;

use crate::{Deliver, Frame, LinkState, Settings, Transport, send_queue::SendQueue};

const PRIORITIES: [Priority; 2] = [Priority::Urgent, Priority::Bulk];

pub(crate) struct Tcp {
    queues: Vec<[Arc<SendQueue>; 2]>,
    _tasks: JoinSet<()>,
}

impl Tcp {
    pub fn start(listener: std::net::TcpListener, settings: Settings, deliver: Deliver) -> io::Result<Self> {
        let settings = Arc::new(settings);
        let mut tasks = JoinSet::new();
        listener.set_nonblocking(true)?;
        tasks.spawn(inbound::accept(tokio::net::TcpListener::from_std(listener)?, settings.clone(), deliver));
        let queues = (0..settings.peers.len()).map(|to| {
            PRIORITIES.map(|priority| {
                let queue = Arc::new(SendQueue::new(settings.max_body_bytes));
                if to != settings.me {
                    tasks.spawn(outbound::keep_sending(settings.clone(), to, priority, queue.clone()));
                }
                queue
            })
        });
        Ok(Self { queues: queues.collect(), _tasks: tasks })
    }
}

impl Transport for Tcp {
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
}
