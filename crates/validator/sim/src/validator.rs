//! The state of one simulated validator.

use std::{collections::VecDeque, rc::Rc, time::Duration};

use quorumbench_consensus::{Counts, Effects, Handle, Protocol};
use quorumbench_contract::{OrderCheckpoint, ValidatorStatus};
use quorumbench_intake::{Gate, StageClock};
use quorumbench_load::Account;
use quorumbench_netmodel::{Downlink, Shaping};
use quorumbench_spec::{FaultKind, Spec};

use crate::{
    Nanos,
    bursts::Burst,
    clients::Clients,
    cores::{Machines, Pool},
    execution::Execution,
    jobs::Job,
    links::SentMessage,
    store::Disk,
    uplink::Uplink,
};

pub(crate) struct Validator {
    /// `None` while it is down.
    pub protocol: Option<Box<dyn Protocol>>,
    pub effects: Effects,
    /// Its times count from the start of load.
    pub clock: StageClock<Handle>,
    /// Rises with each crash, so that jobs from before the crash are dropped.
    pub incarnation: u32,
    /// When the protocol's timer is due.
    pub timer: Nanos,
    pub behaviours: Vec<FaultKind>,
    pub threads: Threads,
    /// A broadcast is split into jobs for this many peers each, which the socket threads share.
    pub peers_per_job: usize,
    pub uplink: Uplink,
    /// `None` if its download has no limit.
    pub downlink: Option<Downlink>,
    pub disk: Disk,
    /// The bytes that its socket threads have yet to hand to the upload.
    pub unsent_bytes: u64,
    /// The messages that arrived while it was down, and when. Real peers would send them again.
    pub undelivered: VecDeque<(Nanos, Rc<SentMessage>)>,
    /// The stored bursts that the protocol has yet to hear of.
    pub untold: Vec<Burst>,
    pub clients: Clients,
    pub gate: Gate,
    /// After a refusal, the gate is not asked again before this time since the start of load.
    pub gate_recheck: Duration,
    /// The bytes of batches that wait for its disk.
    pub unstored_bytes: usize,
    pub next_client_poll: Nanos,
    /// `None` while it is down, or if execution takes no time.
    pub execution: Option<Execution>,
    pub usage: Usage,
    /// The commits that the caller has not taken yet.
    pub order: Vec<OrderCheckpoint>,
}

impl Validator {
    /// It is down until it is given a protocol.
    pub fn new(
        spec: &Spec,
        threads: Threads,
        shaping: Shaping,
        disk: Disk,
        account: Account,
    ) -> Self {
        let me = account.validator();
        Self {
            protocol: None,
            effects: Effects::default(),
            clock: StageClock::new(None),
            incarnation: 0,
            timer: 0,
            behaviours: Vec::new(),
            peers_per_job: (spec.validators / (2 * threads.sockets.len())).clamp(1, 32),
            threads,
            uplink: Uplink::new(spec, shaping),
            downlink: spec.topology().download(me).map(|it| Downlink::new(it.0)),
            disk,
            unsent_bytes: 0,
            undelivered: VecDeque::new(),
            untold: Vec::new(),
            clients: Clients::new(spec, account),
            gate: Gate::new(spec),
            gate_recheck: Duration::ZERO,
            unstored_bytes: 0,
            next_client_poll: 0,
            execution: None,
            usage: Usage::default(),
            order: Vec::new(),
        }
    }

    pub fn status(&mut self) -> ValidatorStatus {
        ValidatorStatus {
            retransmissions: self.uplink.retransmissions(),
            received_bytes: Some(self.usage.received_bytes),
            ..self.usage.status()
        }
    }
}

pub(crate) struct Threads {
    /// Pools of one thread each. A link always uses the same one, so that it keeps its order.
    /// They run the protocol too.
    pub sockets: Vec<Pool>,
    pub crypto: Pool,
    pub store: Pool,
    pub voting_store: Pool,
    /// Reads from the generator.
    pub intake: Pool,
}

impl Threads {
    pub fn new(
        machines: &mut Machines<Job>,
        machine: usize,
        socket_threads: usize,
        crypto_threads: usize,
    ) -> Self {
        let mut pool = |threads| machines.add_pool(machine, threads);
        Self {
            sockets: (0..socket_threads).map(|_| pool(1)).collect(),
            crypto: pool(crypto_threads),
            store: pool(1),
            voting_store: pool(1),
            intake: pool(1),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = Pool> {
        let others = [self.crypto, self.store, self.voting_store, self.intake];
        self.sockets.iter().copied().chain(others)
    }
}

/// What a validator has used and done. A crash does not reset it.
#[derive(Default)]
pub(crate) struct Usage {
    pub counts: Counts,
    pub cpu: Nanos,
    /// The parts of `cpu` that are charged too often to go through `counts` each time.
    pub protocol: Nanos,
    /// For the log, and for the voting state.
    pub store: [Nanos; 2],
    /// It is counted only behind a limited download.
    pub received_bytes: u64,
}

impl Usage {
    fn status(&mut self) -> ValidatorStatus {
        let protocol = Duration::from_nanos(std::mem::take(&mut self.protocol));
        self.counts.worked("protocol", protocol);
        let [log, votes] = std::mem::take(&mut self.store).map(Duration::from_nanos);
        self.counts.worked("store", log + votes);
        self.counts.resources.used_disk(false, log);
        self.counts.resources.used_disk(true, votes);
        self.counts.status(Duration::from_nanos(self.cpu))
    }
}
