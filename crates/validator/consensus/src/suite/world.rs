//! A committee in virtual time, with real signatures and a seeded, unkind scheduler.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use quorumbench_crypto::{Committee, Digest, Scheme, schemes};
use quorumbench_spec::{FaultKind, Spec, rotation::Rotation, spelling};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{audit::Audit, rewind::Rewinder, stand_in::StandIn};
use crate::{
    core::{
        Action, Effects, Event, Handle, Key, Message, Observation, Payload, Protocol, Recipient,
        Record, Register, Setup, Task, TaskResult, Time, Wire,
    },
    create,
    parts::compute::Keyring,
};

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

type Filter = Box<dyn FnMut(usize, usize, &Message) -> bool>;
type Lag = Box<dyn FnMut(usize, usize, &Message) -> Duration>;

pub struct World {
    pub now: Time,
    pub rng: StdRng,
    pub spec: Spec,
    pub audit: Audit,
    pub delay: std::ops::RangeInclusive<Duration>,
    /// Stores, loads and tasks take up to this long.
    pub work: Duration,
    /// Messages to and from these take a thousand times as long.
    pub starved: Vec<usize>,
    pub loss: f64,
    pub duplication: f64,
    /// Says whether a message gets through. Like every index here, its two name instances: see
    /// [`World::add_twin`].
    pub filter: Filter,
    /// Says how much later than others a message arrives.
    pub lag: Lag,
    /// How many batches and blocks a store keeps.
    pub retention: usize,
    /// Validators whose signatures are for the wrong message.
    pub forgers: Vec<usize>,
    /// The chance that a message is damaged on its way, for those that `forgers` send.
    pub corruption: f64,
    /// Breaks the driver's contract: a restart loses the voting state.
    pub is_forgetful: bool,
    pub sent: BTreeMap<&'static str, u64>,
    pub operations: BTreeMap<&'static str, u64>,
    pub observations: Vec<(usize, Observation)>,
    pub rewinder: Option<Rewinder>,
    /// A check comes out the same at every validator, so it is done once.
    checked: HashMap<Task, TaskResult>,
    seed: u64,
    committee: Committee,
    rotation: Rotation,
    validators: Vec<Validator>,
    agenda: BTreeMap<(Time, u64), (usize, Option<u32>, Step)>,
    steps: u64,
}

struct Validator {
    identity: usize,
    running: Option<(Box<dyn Protocol>, Effects)>,
    life: u32,
    timer: Time,
    /// With `inlineBatches`, the payload that waits for its vertex.
    open_batch: Option<Handle>,
    /// Its view of the scheme, and of the coin.
    schemes: [Arc<dyn Scheme>; 2],
    registers: Vec<Record>,
    store: BTreeMap<Key, Record>,
    log: VecDeque<Key>,
    last_store: BTreeMap<Key, Time>,
}

impl Validator {
    fn new(identity: usize, schemes: [Arc<dyn Scheme>; 2]) -> Self {
        Self {
            identity,
            running: None,
            life: 0,
            timer: Time::ZERO,
            open_batch: None,
            schemes,
            registers: Vec::new(),
            store: BTreeMap::new(),
            log: VecDeque::new(),
            last_store: BTreeMap::new(),
        }
    }
}

enum Step {
    Event(Event),
    Store(Record),
    Load(Key),
}

impl World {
    pub fn new(spec: Spec, seed: u64) -> Self {
        let committee = Committee::new(&spec.topology().stakes());
        Self::with_committee(spec, seed, committee)
    }

    /// The same world, but broken: schemes and protocols alike take one vote less for a quorum.
    pub fn with_smaller_quorum(self) -> Self {
        let quorum = self.committee.quorum() - 1;
        Self::with_committee(self.spec, self.seed, self.committee.with_quorum(quorum))
    }

    /// The same world, but broken: schemes and protocols alike count heads, whatever the stake.
    pub fn counting_heads(self) -> Self {
        let heads = Committee::new(&vec![1; self.spec.validators]);
        Self::with_committee(self.spec, self.seed, heads)
    }

    /// A world without real signatures, for a test that needs very many schedules.
    pub fn with_stand_ins(spec: Spec, seed: u64) -> Self {
        let committee = Committee::new(&spec.topology().stakes());
        let views = StandIn::members(&committee, seed);
        Self::with_schemes(spec, seed, committee, views.clone(), views)
    }

    fn with_committee(spec: Spec, seed: u64, committee: Committee) -> Self {
        let secret = Digest::of(&seed.to_be_bytes()).0;
        let certificates = schemes::members(&spec.signatures, &committee, &secret).unwrap();
        let coin = if spec.protocol.name.traits().has_coin {
            schemes::coin::members(&committee, &secret).unwrap()
        } else {
            certificates.clone()
        };
        Self::with_schemes(spec, seed, committee, certificates, coin)
    }

    fn with_schemes(
        spec: Spec,
        seed: u64,
        committee: Committee,
        certificates: Vec<Arc<dyn Scheme>>,
        coin: Vec<Arc<dyn Scheme>>,
    ) -> Self {
        let validators = std::iter::zip(certificates, coin)
            .enumerate()
            .map(|(me, views)| Validator::new(me, views.into()));
        let stakes = Vec::from_iter((0..spec.validators).map(|it| committee.stake(it)));
        let rotation = match spec.leader_seed(seed) {
            Some(seed) => Rotation::drawn(&stakes, seed),
            None => Rotation::listed(&stakes),
        };
        let label = format!(
            "SEED={seed} replays this: {}, {}",
            spelling(&spec.protocol),
            spelling(&spec.signatures)
        );
        let mut world = Self {
            now: Time::ZERO,
            rng: StdRng::seed_from_u64(seed),
            audit: Audit::new(spec.validators, label),
            delay: ms(20)..=ms(60),
            work: ms(5),
            starved: Vec::new(),
            loss: 0.0,
            duplication: 0.0,
            filter: Box::new(|_, _, _| true),
            lag: Box::new(|_, _, _| Duration::ZERO),
            retention: usize::MAX,
            forgers: Vec::new(),
            corruption: 0.0,
            is_forgetful: false,
            sent: BTreeMap::new(),
            operations: BTreeMap::new(),
            observations: Vec::new(),
            rewinder: None,
            checked: HashMap::new(),
            seed,
            committee,
            rotation,
            validators: validators.collect(),
            agenda: BTreeMap::new(),
            steps: 0,
            spec,
        };
        for validator in world.spec.byzantine() {
            world.audit.excuse(validator);
        }
        for validator in 0..world.spec.validators {
            world.start(validator);
        }
        world
    }

    /// Starts a second instance with a validator's keys, and gives its index. Together the two are
    /// one Byzantine validator that equivocates, votes twice and forgets its lock, though each runs
    /// the correct code.
    pub fn add_twin(&mut self, identity: usize) -> usize {
        let twin = self.validators.len();
        self.validators.push(Validator::new(
            identity,
            self.validators[identity].schemes.clone(),
        ));
        for instance in [identity, twin] {
            self.audit.excuse(instance);
        }
        self.start(twin);
        twin
    }

    pub fn is_up(&self, validator: usize) -> bool {
        self.validators[validator].running.is_some()
    }

    /// Loses the validator's memory and every store that had not finished.
    pub fn crash(&mut self, validator: usize) {
        self.validators[validator].running = None;
        self.validators[validator].open_batch = None;
        self.validators[validator].life += 1;
        self.audit.on_crash(validator);
    }

    pub fn start(&mut self, me: usize) {
        let validator = &mut self.validators[me];
        if self.is_forgetful {
            validator
                .registers
                .retain(|record| record.key() != Key::Register(Register::Voting));
        }
        let setup = Setup {
            committee: self.committee.clone(),
            rotation: self.rotation.clone(),
            ..Setup::new(validator.identity, &self.spec)
        };
        let protocol = create(setup, &validator.registers);
        validator.running = Some((protocol, Effects::default()));
        self.schedule(self.now, me, Step::Event(Event::Start));
    }

    pub fn misbehave(&mut self, validator: usize, kinds: Vec<FaultKind>) {
        self.schedule(self.now, validator, Step::Event(Event::Misbehave(kinds)));
    }

    /// Gives a validator a new payload, if it has room.
    pub fn submit(&mut self, validator: usize, length: u32) -> Option<Handle> {
        self.run_for(Duration::ZERO);
        let (protocol, _) = self.validators[validator].running.as_ref()?;
        let handle = Handle {
            digest: Digest(self.rng.random()),
            length,
            count: 1,
        };
        let may_wait =
            self.spec.protocol.inline_batches && self.validators[validator].open_batch.is_none();
        (protocol.has_room() || may_wait).then(|| {
            self.audit.on_submit(validator, handle, self.now);
            self.validators[validator].open_batch = Some(handle);
            self.pass_open_batch(validator);
            handle
        })
    }

    fn pass_open_batch(&mut self, me: usize) {
        let validator = &mut self.validators[me];
        let (protocol, _) = validator.running.as_ref().unwrap();
        if let Some(handle) = validator.open_batch.take_if(|_| protocol.has_room()) {
            let payload = Payload {
                handle,
                ..Payload::default()
            };
            self.handle(me, Event::Payload(payload));
        }
    }

    /// Runs with a payload for a random validator every 100 ms.
    pub fn run_loaded(&mut self, span: Duration) {
        for _ in 0..span.as_millis() / 100 {
            let validator = self.rng.random_range(0..self.spec.validators);
            self.submit(validator, 1_000);
            self.run_for(ms(100));
        }
    }

    pub fn run_for(&mut self, span: Duration) {
        let end = self.now + span;
        while let Some(entry) = self
            .agenda
            .first_entry()
            .filter(|entry| entry.key().0 <= end)
        {
            let ((time, _), (validator, life, step)) = entry.remove_entry();
            self.now = time;
            if self.is_up(validator)
                && life.is_none_or(|life| life == self.validators[validator].life)
            {
                self.take(validator, step);
            }
        }
        self.now = end;
    }

    /// Mends the network, and checks that what live, correct validators hold or get now commits at
    /// all of them.
    pub fn assert_recovers(&mut self) {
        self.loss = 0.0;
        self.corruption = 0.0;
        self.delay = ms(20)..=ms(60);
        self.filter = Box::new(|_, _, _| true);
        self.lag = Box::new(|_, _, _| Duration::ZERO);
        let live: Vec<_> = (0..self.spec.validators)
            .filter(|it| self.is_up(*it) && self.audit.is_correct(*it))
            .collect();
        let mut unserved = live.clone();
        for _ in 0..120 {
            unserved.retain(|validator| self.submit(*validator, 1_000).is_none());
            self.run_for(ms(500));
            if unserved.is_empty() && self.audit.is_settled(&live) {
                return;
            }
        }
        panic!(
            "no progress, unserved {unserved:?}: {}",
            self.audit.describe()
        );
    }

    pub fn observed(&self, wanted: impl Fn(&Observation) -> bool) -> Vec<(usize, Observation)> {
        self.observations
            .iter()
            .copied()
            .filter(|(_, observation)| wanted(observation))
            .collect()
    }

    fn take(&mut self, me: usize, step: Step) {
        let validator = &mut self.validators[me];
        let event = match step {
            Step::Event(Event::Timer) if validator.timer != self.now => return,
            Step::Event(event) => event,
            Step::Load(key) => Event::Loaded(key, validator.store.get(&key).cloned()),
            Step::Store(record) => {
                let key = record.key();
                let record = Record::decode(&record.head(), record.payload().cloned()).unwrap();
                if let Key::Register(_) = key {
                    record.file_into(&mut validator.registers);
                } else if validator.store.insert(key, record).is_none() {
                    validator.log.push_back(key);
                }
                while validator.log.len() > self.retention {
                    validator.store.remove(&validator.log.pop_front().unwrap());
                }
                self.audit.on_store(me, key);
                Event::Stored(key)
            }
        };
        self.handle(me, event);
        self.pass_open_batch(me);
    }

    fn handle(&mut self, me: usize, event: Event) {
        let (protocol, effects) = self.validators[me].running.as_mut().unwrap();
        effects.now = self.now;
        protocol.handle(event, effects);
        for action in std::mem::take(&mut effects.actions) {
            let done = self.now + self.rng.random_range(Duration::ZERO..=self.work);
            match action {
                Action::Send(recipient, mut message) => {
                    if let Some(rewinder) = &mut self.rewinder {
                        rewinder.tamper(me, &mut message, &*self.validators[me].schemes[0]);
                    }
                    let own = self.validators[me].identity;
                    assert_ne!(recipient, Recipient::One(own));
                    for to in 0..self.validators.len() {
                        let identity = self.validators[to].identity;
                        if recipient == Recipient::One(identity)
                            || (recipient == Recipient::Others && identity != own)
                        {
                            self.send(me, to, &message);
                        }
                    }
                }
                Action::SetTimer(time) => {
                    self.validators[me].timer = time;
                    self.schedule(time, me, Step::Event(Event::Timer));
                }
                Action::Store(record) => {
                    let last = self.validators[me]
                        .last_store
                        .entry(record.key())
                        .or_default();
                    *last = done.max(*last);
                    let done = *last;
                    self.schedule(done, me, Step::Store(record));
                }
                Action::Load(key) => self.schedule(done, me, Step::Load(key)),
                Action::Compute(id, task) => {
                    let result = self.compute(me, &task);
                    self.schedule(done, me, Step::Event(Event::Computed(id, result)));
                }
                Action::Commit(commit) => self.audit.on_commit(me, commit, self.now),
                Action::Observe(observation) => {
                    if let Observation::Rejoined { height } = observation {
                        self.audit.on_rejoin(me, height);
                    }
                    self.observations.push((me, observation));
                }
            }
        }
    }

    fn compute(&mut self, me: usize, task: &Task) -> TaskResult {
        *self.operations.entry(task.operation()).or_default() += 1;
        let forged =
            self.forgers.contains(&me) && matches!(task, Task::Sign(_)) && self.corruption == 0.0;
        let [scheme, coin] = &self.validators[me].schemes;
        let run = || {
            task.run(&Keyring {
                scheme: &**scheme,
                coin: &**coin,
                instance: Digest([u8::from(forged); 32]),
            })
        };
        if matches!(task, Task::Sign(_)) {
            run()
        } else {
            self.checked.entry(task.clone()).or_insert_with(run).clone()
        }
    }

    fn send(&mut self, from: usize, to: usize, message: &Message) {
        self.audit.on_send(from, to, message);
        *self.sent.entry(message.kind()).or_default() += 1;
        if !(self.filter)(from, to, message) || self.rng.random_bool(self.loss) {
            return;
        }
        let mut head = message.head();
        let length = message
            .payload()
            .map_or(0, |payload| payload.handle.length as usize);
        assert_eq!(message.wire_size(), head.len() + length);
        for copy in 0..=u8::from(self.rng.random_bool(self.duplication)) {
            let damaged = self.forgers.contains(&from)
                && message.payload().is_none()
                && self.rng.random_bool(self.corruption);
            if damaged {
                let reach = if copy == 0 {
                    head.len().min(48)
                } else {
                    head.len()
                };
                let at = self.rng.random_range(0..reach);
                if self.rng.random_bool(0.5) {
                    head[at] = self.rng.random();
                } else {
                    // The largest number that the encoding can hold.
                    head.splice(at..=at, [0xff; 9].into_iter().chain([1]));
                }
            }
            let Some(message) = Message::decode(&head, message.payload().cloned()) else {
                assert!(self.forgers.contains(&from));
                continue;
            };
            let is_starved = self.starved.contains(&from) || self.starved.contains(&to);
            let arrival = self.now
                + (self.lag)(from, to, &message)
                + self.rng.random_range(self.delay.clone()) * if is_starved { 1_000 } else { 1 };
            let from = self.validators[from].identity;
            self.steps += 1;
            self.agenda.insert(
                (arrival, self.steps),
                (to, None, Step::Event(Event::Message { from, message })),
            );
        }
    }

    fn schedule(&mut self, time: Time, validator: usize, step: Step) {
        self.steps += 1;
        self.agenda.insert(
            (time, self.steps),
            (validator, Some(self.validators[validator].life), step),
        );
    }
}
