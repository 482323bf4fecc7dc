//! Drives a committee in virtual time. The protocols, the batcher, the gate and the executor are
//! the real ones. Cores, links, TCP, disks, payloads and signatures are models, and
//! `docs/simulator.md` says what each leaves out.
//!
//! Time moves on from one [`SimEvent`] to the next. Most are the end of a [`Job`] on a core.

mod agenda;
mod batch_runs;
mod burst_jobs;
mod bursts;
mod clients;
mod cores;
mod cost_model;
mod driver;
mod events;
mod execution;
mod failover;
mod intake;
mod jobs;
mod links;
mod records;
mod store;
mod symbolic;
mod uplink;
mod validator;

use std::time::Duration;

use quorumbench_consensus::{Effects, Event, Setup};
use quorumbench_contract::{Conditions, OrderCheckpoint, ValidatorStatus};
use quorumbench_crypto::{Committee, Digest};
use quorumbench_intake::{Gate, StageClock};
use quorumbench_load::{Mark, Offer};
use quorumbench_machine::costs::Costs;
use quorumbench_netmodel::{Nanos, Shaping};
use quorumbench_results::tally::Tally;
use quorumbench_spec::{Episode, FaultKind, Spec, plan::PlannedRun, rotation::Rotation};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use crate::{
    agenda::{Agenda, Entry},
    bursts::Bursts,
    cores::Machines,
    cost_model::CostModel,
    events::SimEvent,
    jobs::Job,
    records::Records,
    store::Disk,
    validator::{Threads, Validator},
};

const CONGESTED_AFTER: Nanos = quorumbench_netmodel::CONGESTED_AFTER.as_nanos() as Nanos;

/// One committee under one rate of load. Its methods' times count from the start of load.
/// The same arguments and calls give the same results.
pub struct Simulation {
    spec: Spec,
    committee: Committee,
    rotation: Rotation,
    /// It seeds the coin, as a run's keys do.
    instance: Digest,
    costs: CostModel,
    now: Nanos,
    load_start: Nanos,
    agenda: Agenda<SimEvent>,
    bursts: Bursts,
    machines: Machines<Job>,
    records: Records,
    validators: Vec<Validator>,
    /// By validator. It is apart from them because every copy of a message asks.
    is_up: Vec<bool>,
    /// Whether any validator's download or disk has a limit.
    has_limited_receivers: bool,
}

impl Simulation {
    /// Starts the committee, and runs it up to the start of load. `costs` must cover the run.
    pub fn new(run: &PlannedRun, rate: u64, costs: &Costs) -> Self {
        let spec = &run.parameters;
        let seed = run.seed();
        let offer = Offer {
            spec,
            rate,
            seed,
            adds_distance: true,
        };
        let accounts = offer.accounts(|_| true);
        let size = spec.validators;
        let shared_cores = spec.simulation.shared_cores;
        let own_cores = |me| spec.simulated_cores(me);
        let mut machines = match shared_cores {
            Some(cores) => Machines::new([cores]),
            None => Machines::new((0..size).map(own_cores)),
        };
        let cost_model = CostModel::new(costs, spec);
        let shapings = Vec::from_iter((0..size).map(|me| Shaping::of(spec, me, seed)));
        let mut validators = Vec::new();
        for (me, account) in accounts.into_iter().enumerate() {
            let (machine, socket_threads) = match shared_cores {
                Some(cores) => (0, (cores.0 as usize / 1_000 / size).max(1)),
                None => (me, own_cores(me).0.div_ceil(1_000) as usize),
            };
            let crypto_threads = costs
                .crypto_threads
                .map_or(socket_threads, |most| socket_threads.min(most.into()));
            let threads = Threads::new(&mut machines, machine, socket_threads, crypto_threads);
            let disk = Disk::new(spec.topology().disk(me), cost_model.sync());
            let shaping = shapings[me].clone();
            validators.push(Validator::new(spec, threads, shaping, disk, account));
        }
        let is_limited = |it: &Validator| it.downlink.is_some() || it.disk.has_limit();
        // Shared cores, and clients that fail over, tie validators together without any delay.
        let are_apart = shared_cores.is_none() && spec.load.failover.is_none();

        let ends_a_crash =
            |it: &Episode| it.end.is_some() && spec.faults[it.fault].kind == FaultKind::Crash;
        let has_restarts = spec.episodes().iter().any(ends_a_crash);

        // Load meets an idle committee at some point of some leader's turn, as it does a real one.
        let timeout = spec.protocol.timeout.0.as_nanos() as Nanos;
        let load_start = StdRng::seed_from_u64(seed).random_range(0..timeout);
        let mut simulation = Self {
            spec: spec.clone(),
            committee: Committee::new(&spec.topology().stakes()),
            rotation: run.rotation(),
            instance: Digest::of(&seed.to_be_bytes()),
            costs: cost_model,
            now: 0,
            load_start,
            agenda: Agenda::new(are_apart),
            bursts: Bursts::new(spec, &shapings),
            is_up: vec![false; size],
            has_limited_receivers: validators.iter().any(is_limited),
            validators,
            machines,
            records: Records::new(size, spec.storage.retention.0, has_restarts),
        };
        for (me, shaping) in shapings.into_iter().enumerate() {
            simulation.reshape(me, shaping);
        }
        for me in 0..size {
            simulation.start(me);
        }
        simulation.run_until(Duration::ZERO);
        for me in 0..size {
            simulation.poll_clients(me);
            simulation.fail_over(me);
        }
        simulation
    }

    pub fn run_until(&mut self, time: Duration) {
        let end = self.load_start + time.as_nanos() as Nanos;
        while let Some(Entry { time, owner, item }) = self.agenda.pop(end) {
            self.now = time;
            self.dispatch(owner, item);
        }
        self.now = self.now.max(end);
    }

    /// Loses the validator's memory, and every store that had not finished.
    pub fn crash(&mut self, me: usize) {
        let now = self.load_time();
        let validator = &mut self.validators[me];
        validator.protocol = None;
        validator.untold.clear();
        validator.incarnation += 1;
        validator.unsent_bytes = 0;
        validator.unstored_bytes = 0;
        validator.gate = Gate::new(&self.spec);
        for pool in validator.threads.all() {
            self.machines.clear(pool);
        }
        validator.clients.disconnect(now);
        self.is_up[me] = false;
        self.disconnect(me);
        self.stop_execution(me);
        self.set_backup_up(me, false);
    }

    /// Only a crash of the spec that has an end may call for this.
    pub fn restart(&mut self, me: usize) {
        self.start(me);
        let now = self.load_time();
        self.validators[me].clients.reconnect(now);
        self.set_backup_up(me, true);
        self.poll_clients(me);
        self.redeliver(me);
    }

    pub fn set_conditions(&mut self, me: usize, conditions: Conditions) {
        if let Some(shaping) = conditions.emulation {
            self.reshape(me, shaping);
        }
        self.validators[me]
            .behaviours
            .clone_from(&conditions.behaviours);
        self.handle(me, Event::Misbehave(conditions.behaviours));
    }

    /// Starts to time the recovery from a fault.
    pub fn mark(&mut self, mark: &Mark) {
        let now = self.load_time();
        for validator in &mut self.validators {
            validator.clients.account.mark(now, mark);
        }
    }

    pub fn statuses(&mut self) -> Vec<ValidatorStatus> {
        self.validators.iter_mut().map(Validator::status).collect()
    }

    /// What the validator has committed since the last call.
    pub fn take_order(&mut self, me: usize) -> Vec<OrderCheckpoint> {
        std::mem::take(&mut self.validators[me].order)
    }

    /// Whether nothing that was due in the window, and no recovery, is still waited for.
    pub fn is_resolved(&mut self) -> bool {
        let now = self.load_time();
        self.validators
            .iter_mut()
            .all(|validator| validator.clients.account.is_resolved(now))
    }

    /// What has become of each validator's load so far.
    pub fn tallies(&mut self) -> Vec<Tally> {
        let now = self.load_time();
        self.validators
            .iter_mut()
            .map(|validator| validator.clients.tally(now))
            .collect()
    }

    /// The time since the start of load, which is 0 until then.
    fn load_time(&self) -> Duration {
        Duration::from_nanos(self.now.saturating_sub(self.load_start))
    }

    fn start(&mut self, me: usize) {
        let setup = Setup {
            me,
            committee: self.committee.clone(),
            spec: self.spec.clone(),
            rotation: self.rotation.clone(),
        };
        self.start_execution(me);
        self.is_up[me] = true;
        let registers = self.records.registers(me);
        let restarted_at = (!registers.is_empty()).then(|| self.load_time());
        let validator = &mut self.validators[me];
        validator.clock = StageClock::new(restarted_at);
        validator.protocol = Some(quorumbench_consensus::create(setup, &registers));
        validator.effects = Effects::default();
        let behaviours = validator.behaviours.clone();
        self.handle(me, Event::Start);
        self.handle(me, Event::Misbehave(behaviours));
    }
}
