//! A burst's path: the download, the socket threads, the store's thread, the disk and the protocol.
//! It costs the same time as its batches would one by one.

use std::sync::Arc;

use quorumbench_consensus::{Batch, Event, Message, Record};
use quorumbench_netmodel::Priority;
use quorumbench_spec::Durability;

use crate::{
    Nanos, Simulation,
    bursts::{Burst, BurstBatch},
    cores::Pool,
    events::SimEvent,
    jobs::Work,
    records::Hint,
};

/// A thread reads a burst alone if that takes no more than this part of a tick.
const READS_PER_TICK: Nanos = 8;

impl Simulation {
    /// For a batch that its author sends to all. `None` if the run has no bursts.
    pub(crate) fn for_bursts(&self, batch: &Batch) -> Option<BurstBatch> {
        self.bursts.are_used.then(|| BurstBatch {
            reference: Arc::new(batch.reference()),
            storing: self.costs.store(batch.payload.handle.length.into()),
            hint: Hint::default(),
        })
    }

    pub(crate) fn download_burst(&mut self, me: usize) {
        let burst = Box::new(self.bursts.take(self.now, me));
        if !self.is_up[me] {
            return self.read_burst(me, burst);
        }
        let validator = &mut self.validators[me];
        let bytes = validator
            .uplink
            .on_arrival(self.now, burst.bytes, burst.acks);
        if let Some(downlink) = &mut validator.downlink {
            let earliest = burst.batches.first().map_or(0, |sent| sent.sent_at);
            let done = downlink.pass(self.now, earliest, Priority::Bulk, bytes);
            if done > self.now {
                return self.agenda.push(done, me, SimEvent::BurstDownloaded(burst));
            }
        }
        self.read_burst(me, burst);
    }

    /// The socket threads share the work. The first takes the burst on, which keeps the order.
    pub(crate) fn read_burst(&mut self, me: usize, burst: Box<Burst>) {
        if !self.is_up[me] {
            for sent in burst.batches {
                self.receive(me, sent);
            }
            return;
        }
        let count = burst.batches.len() as u64;
        let steps = count * self.costs.event;
        let reading = burst.reading + steps;
        let sockets = &self.validators[me].threads.sockets;
        let (first, most) = (sockets[0], count.min(sockets.len() as u64));
        let each = self.with_waking(
            first,
            reading / most,
            count * self.costs.wakes.socket / most,
        );
        let threads = (READS_PER_TICK * each * most)
            .div_ceil(self.bursts.tick)
            .clamp(1, most);
        let cost = each * most / threads;
        self.validators[me].usage.protocol += steps;
        self.submit_job(me, first, cost, Work::ReadBurst(burst));
        for thread in 1..threads as usize {
            let thread = self.validators[me].threads.sockets[thread];
            self.submit_job(me, thread, cost, Work::Nothing);
        }
    }

    /// Each batch would find its thread asleep as often as that thread is idle during a tick.
    fn with_waking(&self, pool: Pool, work: Nanos, waking: Nanos) -> Nanos {
        let tick = self.bursts.tick;
        let idle_share = tick.saturating_sub(work) as f64 / (tick + waking) as f64;
        work + self.waking(pool, (idle_share * waking as f64) as Nanos)
    }

    pub(crate) fn store_burst(&mut self, me: usize, burst: Box<Burst>) {
        let count = burst.batches.len() as u64;
        let pool = self.validators[me].threads.store;
        let steps = count * self.costs.event;
        let cost = self.with_waking(pool, burst.storing + steps, count * self.costs.wakes.store);
        let validator = &mut self.validators[me];
        validator.unstored_bytes += burst.bytes as usize;
        validator
            .usage
            .counts
            .resources
            .stored(false, count, burst.bytes);
        validator.usage.protocol += steps;
        validator.usage.store[0] += cost - steps;
        self.submit_job(me, pool, cost, Work::WriteBurst(burst));
    }

    pub(crate) fn write_burst(&mut self, me: usize, burst: Box<Burst>) {
        let is_synced = self.spec.storage.sync == Durability::All;
        let done = self.write(me, false, burst.bytes, is_synced);
        if done <= self.now {
            return self.on_burst_stored(me, *burst);
        }
        self.complete_at(done, self.job(me, Work::StoreBurst(burst)));
    }

    pub(crate) fn on_burst_stored(&mut self, me: usize, mut burst: Burst) {
        let validator = &mut self.validators[me];
        validator.unstored_bytes -= burst.bytes as usize;
        validator.untold.append(&mut burst.batches);
        self.bursts.spare.push(burst.batches);
        if validator
            .protocol
            .as_ref()
            .is_some_and(|it| it.awaits_batches())
        {
            self.tell_of_batches(me);
        }
    }

    /// Gives the protocol the batches that were stored while it had no use for them. Taking a
    /// round's batches at once spares most misses of the CPU's cache.
    pub(crate) fn tell_of_batches(&mut self, me: usize) {
        let untold = &mut self.validators[me].untold;
        let cause = untold.last().map(|sent| sent.cause);
        let mut references = Vec::with_capacity(untold.len());
        for sent in &*untold {
            if let (Some(shared), Message::Batch(batch)) = (&sent.in_bursts, &sent.message) {
                let record = || Record::Batch(batch.clone());
                self.records.put_hinted(me, &shared.hint, record);
            }
        }
        for sent in untold.drain(..) {
            references.extend(sent.in_bursts.as_ref().map(|it| it.reference.clone()));
        }
        self.handle_caused(me, Event::StoredBatches(references), cause);
    }
}
