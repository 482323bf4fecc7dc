//! Drives a committee in virtual time. The protocols are the real ones; cores, links, disks, payloads
//! and signatures are models. `docs/simulator.md` says what each leaves out.

mod agenda;
mod clients;
mod cores;
mod disks;
mod driver;
mod intake;
mod links;
mod prices;
mod symbolic;
mod validator;

use std::time::Duration;

use agenda::Calendar;
use clients::Clients;
use cores::Machines;
use disks::Disks;
use driver::{Happening, Job};
use prices::Prices;
use quorumbench_consensus::{Effects, Event, Setup};
use quorumbench_contract::{Conditions, OrderCheckpoint, ValidatorStatus};
use quorumbench_crypto::{Committee, Digest};
use quorumbench_load::{Account, Mark};
use quorumbench_machine::costs::Costs;
use quorumbench_netmodel::{Shaping, Uplink};
use quorumbench_results::tally::Tally;
use quorumbench_spec::{Spec, plan::PlannedRun, quantity::Cores};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use validator::{Threads, Validator};

/// Virtual time, or a length of it.
type Nanos = u64;

/// The machines of the EdDSA and BLS study have two.
const DEFAULT_CORES: Cores = Cores(2_000);

/// One committee under one rate of load. Its methods' times count from the start of load.
/// The same arguments and calls give the same results.
pub struct Simulation {
    spec: Spec,
    committee: Committee,
    leader_order: Vec<usize>,
    /// It seeds the coin, as a run's keys do.
    instance: Digest,
    prices: Prices,
    now: Nanos,
    load_start: Nanos,
    agenda: Calendar<Happening>,
    machines: Machines<Job>,
    disks: Disks,
    validators: Vec<Validator>,
    /// How many peers in a row one socket thread serves.
    peers_at_once: usize,
}

impl Simulation {
    /// Starts the committee, and runs it up to the start of load. `costs` must cover the run.
    pub fn new(run: &PlannedRun, rate: u64, costs: &Costs) -> Self {
        let spec = &run.parameters;
        let seed = run.seed();
        let size = spec.validators;
        let shared = spec.simulation.shared_cores;
        let cores = shared
            .or(spec.topology().most_cores())
            .unwrap_or(DEFAULT_CORES);
        let threads = match shared {
            Some(cores) => (cores.0 as usize / 1_000 / size).max(1),
            None => cores.0.div_ceil(1_000) as usize,
        };
        let crypto_threads = costs
            .crypto_threads
            .map_or(threads, |most| threads.min(most.into()));
        let mut machines = Machines::new(if shared.is_some() { 1 } else { size }, cores);
        let validators = Account::for_each(spec, rate, 0..size)
            .enumerate()
            .map(|(me, account)| {
                let mut pool =
                    |threads| machines.add_pool(if shared.is_some() { 0 } else { me }, threads);
                let sockets = (0..threads).map(|_| pool(1)).collect();
                let crypto = pool(crypto_threads);
                Validator {
                    protocol: None,
                    effects: Effects::default(),
                    life: 0,
                    timer: 0,
                    behaviours: Vec::new(),
                    threads: Threads {
                        sockets,
                        crypto,
                        store: pool(1),
                        voting_store: pool(1),
                        intake: pool(1),
                    },
                    uplink: Uplink::new(Shaping::of(spec, me, seed)),
                    unsent: 0,
                    missed: Default::default(),
                    clients: Clients::new(spec, account),
                    clients_due: 0,
                    usage: Default::default(),
                    order: Vec::new(),
                }
            });
        // Load meets an idle committee at some point of some leader's turn, as it does a real one.
        let mut simulation = Self {
            spec: spec.clone(),
            committee: Committee::new(&spec.topology().stakes()),
            leader_order: run.leader_order(),
            instance: Digest::of(&seed.to_be_bytes()),
            prices: Prices::new(costs, spec),
            now: 0,
            load_start: StdRng::seed_from_u64(seed)
                .random_range(0..spec.protocol.timeout.0.as_nanos() as Nanos),
            agenda: Calendar::default(),
            validators: validators.collect(),
            machines,
            disks: Disks::new(size, spec.storage.retention.0),
            peers_at_once: (size / (2 * threads)).clamp(1, 8),
        };
        (0..size).for_each(|me| simulation.start(me));
        simulation.run_until(Duration::ZERO);
        (0..size).for_each(|me| simulation.look_at_clients(me));
        simulation
    }

    pub fn run_until(&mut self, time: Duration) {
        let end = self.load_start + time.as_nanos() as Nanos;
        loop {
            let finish = self.machines.next_finish().unwrap_or(Nanos::MAX);
            let planned = self.agenda.next_time().unwrap_or(Nanos::MAX);
            if finish.min(planned) > end {
                break;
            }
            self.now = finish.min(planned);
            if finish <= planned {
                self.machines
                    .finish()
                    .into_iter()
                    .for_each(|job| self.complete(job));
            } else if let Some(happening) = self.agenda.pop() {
                self.undergo(happening);
            }
        }
        self.now = self.now.max(end);
    }

    /// Loses the validator's memory, and every store that had not finished.
    pub fn crash(&mut self, me: usize) {
        let now = self.load_time();
        let validator = &mut self.validators[me];
        validator.protocol = None;
        validator.life += 1;
        validator.unsent = 0;
        validator
            .threads
            .all()
            .for_each(|pool| self.machines.clear(pool));
        validator.clients.disconnect(now);
    }

    pub fn restart(&mut self, me: usize) {
        self.start(me);
        let now = self.load_time();
        let validator = &mut self.validators[me];
        validator.clients.reconnect(now);
        self.look_at_clients(me);
        self.deliver_missed(me);
    }

    pub fn set_conditions(
        &mut self,
        me: usize,
        Conditions {
            emulation,
            behaviours,
        }: Conditions,
    ) {
        let freed = emulation.map(|shaping| self.validators[me].uplink.reshape(shaping));
        freed
            .into_iter()
            .flatten()
            .for_each(|transmission| self.launch(transmission.to, &transmission.contents));
        self.validators[me].behaviours.clone_from(&behaviours);
        self.handle(me, Event::Misbehave(behaviours));
    }

    pub fn mark(&mut self, mark: &Mark) {
        let now = self.load_time();
        self.validators
            .iter_mut()
            .for_each(|validator| validator.clients.account.mark(now, mark));
    }

    pub fn statuses(&mut self) -> Vec<ValidatorStatus> {
        self.validators
            .iter_mut()
            .map(|validator| validator.usage.status())
            .collect()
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
        let tally_of = |Validator { clients, .. }: &mut Validator| {
            let tally = clients.account.tally(now);
            Tally {
                spurious: tally.spurious + clients.repeated,
                ..tally
            }
        };
        self.validators.iter_mut().map(tally_of).collect()
    }

    fn load_time(&self) -> Duration {
        Duration::from_nanos(self.now.saturating_sub(self.load_start))
    }

    fn start(&mut self, me: usize) {
        let setup = Setup {
            me,
            committee: self.committee.clone(),
            spec: self.spec.clone(),
            leader_order: self.leader_order.clone(),
        };
        let validator = &mut self.validators[me];
        validator.protocol = Some(quorumbench_consensus::create(
            setup,
            &self.disks.registers(me),
        ));
        validator.effects = Effects::default();
        let behaviours = validator.behaviours.clone();
        self.handle(me, Event::Start);
        self.handle(me, Event::Misbehave(behaviours));
    }
}
