//! The state of one simulated validator.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use quorumbench_consensus::{Counts, Effects, Message, Protocol};
use quorumbench_contract::{OrderCheckpoint, ValidatorStatus};
use quorumbench_netmodel::Uplink;
use quorumbench_spec::FaultKind;

use crate::{Nanos, clients::Clients, cores::Pool};

/// A message with its size on a link, shared by all its recipients.
pub(crate) struct Letter {
    pub from: usize,
    pub message: Message,
    pub bytes: u64,
}

pub(crate) struct Validator {
    /// Nothing while it is down.
    pub protocol: Option<Box<dyn Protocol>>,
    pub effects: Effects,
    /// Counts its crashes. What an earlier life began comes to nothing.
    pub life: u32,
    pub timer: Nanos,
    pub behaviours: Vec<FaultKind>,
    pub threads: Threads,
    pub uplink: Uplink<Rc<Letter>>,
    /// The bytes that its socket threads have yet to hand to the upload.
    pub unsent: u64,
    /// What peers still keep for it while it is down.
    pub missed: VecDeque<(Nanos, Rc<Letter>)>,
    pub clients: Clients,
    /// When its clients are next looked at.
    pub clients_due: Nanos,
    pub usage: Usage,
    pub order: Vec<OrderCheckpoint>,
}

pub(crate) struct Threads {
    /// One each, for some of the links, so that a link keeps its order. They run the protocol too.
    pub sockets: Vec<Pool>,
    pub crypto: Pool,
    pub store: Pool,
    pub voting_store: Pool,
    /// Reads from the generator.
    pub intake: Pool,
}

impl Threads {
    pub fn all(&self) -> impl Iterator<Item = Pool> {
        self.sockets.iter().copied().chain([
            self.crypto,
            self.store,
            self.voting_store,
            self.intake,
        ])
    }
}

/// Over all its lives.
#[derive(Default)]
pub(crate) struct Usage {
    pub counts: Counts,
    pub cpu: Nanos,
    /// The parts of `cpu` that are charged too often to go through `counts` each time.
    pub protocol: Nanos,
    pub store: Nanos,
}

impl Usage {
    pub fn status(&mut self) -> ValidatorStatus {
        for (activity, spent) in [("protocol", &mut self.protocol), ("store", &mut self.store)] {
            self.counts
                .worked(activity, Duration::from_nanos(std::mem::take(spent)));
        }
        self.counts.status(Duration::from_nanos(self.cpu))
    }
}
