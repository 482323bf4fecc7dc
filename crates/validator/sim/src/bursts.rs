//! A faster path for the batches of a large committee on a chain, which are nearly all of its
//! messages.
//!
//! Their arrivals are rounded to a tick. Those that reach a validator at one tick are a burst,
//! which is read, stored and given to the protocol as a whole. It costs the same CPU time as its
//! batches would one by one.

use std::{collections::VecDeque, rc::Rc, sync::Arc};

use quorumbench_consensus::{Batch, BatchRef, Event, Record};
use quorumbench_netmodel::{Priority, Shaping};
use quorumbench_spec::{Durability, Spec};

use crate::{
    Nanos, Simulation,
    agenda::{Agenda, SLICE},
    cores::Pool,
    events::SimEvent,
    jobs::Work,
    links::SentMessage,
    records::Hint,
};

/// Smaller committees are quick enough without bursts.
const LEAST_VALIDATORS: usize = 64;
/// A tick is this part of the mean one-way delay, so that rounding to it hardly moves a round.
const TICKS_PER_DELAY: Nanos = 10;
const LONGEST_TICK: Nanos = 4_000_000;
/// A shorter one would gather too few batches.
const SHORTEST_TICK: Nanos = 500_000;

pub(crate) type Burst = Vec<Rc<SentMessage>>;

/// What each recipient needs of a batch that travels in bursts.
pub(crate) struct BurstBatch {
    batch: Batch,
    reference: Arc<BatchRef>,
    /// What it costs a thread that is awake to store it.
    storing: Nanos,
    hint: Hint,
}

/// The bursts that are on their way.
pub(crate) struct Bursts {
    /// `None` if the run has no bursts.
    tick: Option<Nanos>,
    validators: usize,
    /// By tick from `first_tick` on, and then by recipient.
    coming: VecDeque<Vec<Burst>>,
    first_tick: u64,
    /// Emptied bursts, whose memory is still in the cache.
    spare: Vec<Burst>,
}

impl Bursts {
    pub fn new(spec: &Spec, shapings: &[Shaping]) -> Self {
        let size = spec.validators;
        let delays = shapings.iter().flat_map(|it| &it.delay_micros);
        let mean_delay = 1_000 * delays.sum::<u64>() / (size * size) as u64;
        let tick = LONGEST_TICK.min(mean_delay / TICKS_PER_DELAY);
        // Otherwise a validator may do more with a batch than to store it.
        let only_stores = spec.protocol.name.traits().has_chain()
            && !spec.protocol.batch_acks
            && spec.byzantine().is_empty();
        let is_worthwhile = size >= LEAST_VALIDATORS && tick >= SHORTEST_TICK;
        Self {
            tick: (only_stores && is_worthwhile).then_some(tick),
            validators: size,
            coming: VecDeque::new(),
            first_tick: 0,
            spare: Vec::new(),
        }
    }

    /// For a batch that its link brings at `time`.
    #[inline]
    pub fn add(
        &mut self,
        now: Nanos,
        time: Nanos,
        to: usize,
        sent: Rc<SentMessage>,
        agenda: &mut Agenda<SimEvent>,
    ) {
        let length = self.tick.unwrap_or(1);
        let mut tick = (time + length / 2) / length;
        // The agenda may have taken the recipient to the end of the present slice.
        if tick * length < time.min(now + SLICE) {
            tick += 1;
        }
        let place = (tick - self.first_tick) as usize;
        while self.coming.len() <= place {
            self.coming.push_back(vec![Burst::new(); self.validators]);
        }
        let burst = &mut self.coming[place][to];
        if burst.is_empty() {
            *burst = self.spare.pop().unwrap_or_default();
            agenda.push(tick * length, to, SimEvent::Burst);
        }
        burst.push(sent);
    }

    fn take(&mut self, now: Nanos, to: usize) -> Burst {
        let length = self.tick.unwrap_or(1);
        while self.first_tick * length + SLICE < now {
            self.coming.pop_front();
            self.first_tick += 1;
        }
        std::mem::take(&mut self.coming[(now / length - self.first_tick) as usize][to])
    }
}

fn batches(burst: &Burst) -> impl Iterator<Item = &BurstBatch> {
    burst.iter().filter_map(|sent| sent.in_bursts.as_ref())
}

fn payload_bytes(burst: &Burst) -> u64 {
    let lengths = batches(burst).map(|batch| batch.reference.handle.length);
    lengths.map(u64::from).sum()
}

impl Simulation {
    /// For a batch that its author sends to all. `None` if the run has no bursts.
    pub(crate) fn for_bursts(&self, batch: &Batch) -> Option<BurstBatch> {
        self.bursts.tick.map(|_| BurstBatch {
            batch: batch.clone(),
            reference: Arc::new(batch.reference()),
            storing: self.costs.store(batch.payload.handle.length.into()),
            hint: Hint::default(),
        })
    }

    pub(crate) fn download_burst(&mut self, me: usize) {
        let burst = self.bursts.take(self.now, me);
        if !self.is_up[me] {
            return self.read_burst(me, burst);
        }
        let validator = &mut self.validators[me];
        let on_link = |sent: &Rc<SentMessage>| validator.uplink.on_arrival(self.now, sent.bytes);
        let bytes = burst.iter().map(on_link).sum();
        if let Some(downlink) = &mut validator.downlink {
            let earliest = burst.iter().map(|sent| sent.sent_at).min().unwrap_or(0);
            let done = downlink.pass(self.now, earliest, Priority::Bulk, bytes);
            if done > self.now {
                let event = SimEvent::BurstDownloaded(Box::new(burst));
                return self.agenda.push(done, me, event);
            }
        }
        self.read_burst(me, burst);
    }

    /// The socket threads share the work. The first takes the burst on, which keeps the order.
    pub(crate) fn read_burst(&mut self, me: usize, burst: Burst) {
        if !self.is_up[me] {
            return burst.into_iter().for_each(|sent| self.receive(me, sent));
        }
        let sockets = &self.validators[me].threads.sockets;
        let (first, threads) = (sockets[0], sockets.len().min(burst.len()));
        let steps = burst.len() as u64 * self.costs.event;
        let reading = burst.iter().map(|sent| sent.reading).sum::<Nanos>() + steps;
        let waking = burst.len() as u64 * self.costs.wakes.socket;
        let [reading, waking] = [reading, waking].map(|cost| cost / threads as u64);
        let cost = self.with_waking(first, reading, waking);
        self.validators[me].usage.protocol += steps;
        self.submit_job(me, first, cost, Work::ReadBurst(burst));
        for thread in 1..threads {
            let thread = self.validators[me].threads.sockets[thread];
            self.submit_job(me, thread, cost, Work::Nothing);
        }
    }

    /// Each batch would find its thread asleep as often as that thread is idle during a tick.
    fn with_waking(&self, pool: Pool, work: Nanos, waking: Nanos) -> Nanos {
        let tick = self.bursts.tick.unwrap_or(1);
        let idle_share = tick.saturating_sub(work) as f64 / (tick + waking) as f64;
        work + self.waking(pool, (idle_share * waking as f64) as Nanos)
    }

    pub(crate) fn store_burst(&mut self, me: usize, burst: Burst) {
        let count = burst.len() as u64;
        let pool = self.validators[me].threads.store;
        let steps = count * self.costs.event;
        let storing = batches(&burst).map(|batch| batch.storing).sum::<Nanos>();
        let cost = self.with_waking(pool, storing + steps, count * self.costs.wakes.store);
        let bytes = payload_bytes(&burst);
        let validator = &mut self.validators[me];
        validator.unstored_bytes += bytes as usize;
        validator.usage.counts.resources.stored(false, count, bytes);
        validator.usage.protocol += steps;
        validator.usage.store[0] += cost - steps;
        self.submit_job(me, pool, cost, Work::WriteBurst(burst));
    }

    pub(crate) fn write_burst(&mut self, me: usize, burst: Burst) {
        let is_synced = self.spec.storage.sync == Durability::All;
        let done = self.write(me, false, payload_bytes(&burst), is_synced);
        if done <= self.now {
            return self.on_burst_stored(me, burst);
        }
        self.complete_at(done, self.job(me, Work::StoreBurst(burst)));
    }

    pub(crate) fn on_burst_stored(&mut self, me: usize, mut burst: Burst) {
        self.validators[me].unstored_bytes -= payload_bytes(&burst) as usize;
        let mut references = Vec::with_capacity(burst.len());
        references.extend(batches(&burst).map(|batch| batch.reference.clone()));
        for batch in batches(&burst) {
            let record = || Record::Batch(batch.batch.clone());
            self.records.put_hinted(me, &batch.hint, record);
        }
        let cause = burst.last().map(|sent| sent.cause);
        burst.clear();
        self.bursts.spare.push(burst);
        self.handle_caused(me, Event::StoredBatches(references), cause);
    }
}
