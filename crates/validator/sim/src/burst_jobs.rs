//! A burst's path: the download, the socket threads, the store's thread, the disk and the protocol.
//! It costs the same time as its batches would one by one.

use quorumbench_consensus::{Event, Message, Record};
use quorumbench_netmodel::{Priority, tcp};
use quorumbench_spec::Durability;

use crate::{
    Nanos, Simulation,
    bursts::{Burst, by_author},
    cores::Pool,
    events::SimEvent,
    jobs::Work,
};

/// A thread reads a burst alone if that takes no more than this part of a tick.
const READS_PER_TICK: Nanos = 8;

impl Simulation {
    pub(crate) fn download_burst(&mut self, me: usize) {
        let Some(burst) = self.bursts.take(self.now, me) else {
            unreachable!("a burst is scheduled with its first batch");
        };
        if !self.is_up[me] {
            return self.read_burst(me, burst);
        }
        let validator = &mut self.validators[me];
        let acks = burst.batches().map(|sent| tcp::acks(sent.bytes)).sum();
        let bytes = validator.uplink.on_arrival(self.now, bytes(&burst), acks);
        if let Some(downlink) = &mut validator.downlink {
            let earliest = burst.batches().next().map_or(0, |sent| sent.sent_at);
            let done = downlink.pass(self.now, earliest, Priority::Bulk, bytes);
            if done > self.now {
                return self
                    .agenda
                    .push(done, me, SimEvent::BurstDownloaded(Box::new(burst)));
            }
        }
        self.read_burst(me, burst);
    }

    /// The socket threads share the work. The first takes the burst on, which keeps the order.
    pub(crate) fn read_burst(&mut self, me: usize, burst: Burst) {
        if !self.is_up[me] {
            for sent in burst.batches() {
                self.receive(me, sent.clone());
            }
            return;
        }
        let count = burst.len();
        let steps = count * self.costs.event;
        let reading = burst.batches().map(|sent| sent.reading).sum::<Nanos>() + steps;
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

    pub(crate) fn store_burst(&mut self, me: usize, burst: Burst) {
        let count = burst.len();
        let pool = self.validators[me].threads.store;
        let steps = count * self.costs.event;
        let bytes = bytes(&burst);
        let storing = count * self.costs.store(bytes / count);
        let cost = self.with_waking(pool, storing + steps, count * self.costs.wakes.store);
        let validator = &mut self.validators[me];
        validator.unstored_bytes += bytes as usize;
        validator.usage.counts.resources.stored(false, count, bytes);
        validator.usage.protocol += steps;
        validator.usage.store[0] += cost - steps;
        self.submit_job(me, pool, cost, Work::WriteBurst(burst));
    }

    pub(crate) fn write_burst(&mut self, me: usize, burst: Burst) {
        let is_synced = self.spec.storage.sync == Durability::All;
        let done = self.write(me, false, bytes(&burst), is_synced);
        if done <= self.now {
            return self.on_burst_stored(me, burst);
        }
        self.complete_at(done, self.job(me, Work::StoreBurst(burst)));
    }

    pub(crate) fn on_burst_stored(&mut self, me: usize, burst: Burst) {
        for sent in burst.batches() {
            if let Message::Batch(batch) = &sent.message {
                self.records
                    .put_hinted(me, &sent.hint, || Record::Batch(batch.clone()));
            }
        }
        let validator = &mut self.validators[me];
        validator.unstored_bytes -= bytes(&burst) as usize;
        validator.untold.push(burst);
        let protocol = validator.protocol.as_ref();
        if protocol.is_some_and(|protocol| protocol.awaits_batches()) {
            self.tell_of_batches(me);
        }
    }

    /// Gives the protocol the batches that were stored while it had no use for them. It takes a
    /// round's batches far faster than it would take each.
    pub(crate) fn tell_of_batches(&mut self, me: usize) {
        let size = self.validators.len();
        let untold = &mut self.validators[me].untold;
        let batches = by_author(untold, size);
        let last = untold.last().and_then(|burst| burst.batches().last());
        let cause = last.map(|sent| sent.cause);
        untold.clear();
        self.handle_caused(me, Event::StoredBatches(batches), cause);
    }
}

fn bytes(burst: &Burst) -> u64 {
    burst.batches().map(|sent| sent.bytes).sum()
}
