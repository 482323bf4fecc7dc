//! A burst's path: the download, a socket thread, the store's thread, the disk and the protocol.
//! It costs the same time as its batches would one by one.

use quorumbench_consensus::{Event, Message, Record};
use quorumbench_netmodel::Priority;

use crate::{Nanos, Simulation, batch_runs::runs, bursts::Burst, cores::Pool, jobs::Work};

impl Simulation {
    pub(crate) fn receive_burst(&mut self, me: usize) {
        let Some(burst) = self.bursts.take(self.now, me) else {
            unreachable!("a burst is scheduled with its first batch");
        };
        let (count, bytes) = (burst.len(), burst.bytes);
        let steps = count * self.costs.event;
        let reading = burst.reading + steps;
        if !self.is_up[me] || self.longest_stage(me, &burst, reading) > self.bursts.tick / 2 {
            // Where batches queue, it matters which of them is done when.
            for sent in burst.batches() {
                self.download(me, sent.clone());
            }
            return;
        }
        let validator = &mut self.validators[me];
        let on_links = validator.uplink.on_arrival(self.now, bytes, burst.acks);
        if let Some(downlink) = &mut validator.downlink {
            validator.usage.received_bytes += bytes;
            downlink.pass(self.now, 0, Priority::Bulk, on_links);
        }
        validator.usage.protocol += steps;
        let thread = validator.threads.sockets[0];
        self.charge_waking(
            me,
            thread,
            reading,
            count * self.costs.wakes.socket.on_idle_core,
        );
        self.submit_job(me, thread, reading, Work::ReadBurst(burst));
    }

    /// The most time that the download, a thread or the disk needs for its queue and the burst.
    fn longest_stage(&self, me: usize, burst: &Burst, reading: Nanos) -> Nanos {
        let validator = &self.validators[me];
        let (threads, bytes) = (&validator.threads, burst.bytes);
        let sockets = threads.sockets.iter();
        let unread: Nanos = sockets.map(|pool| self.machines.backlog(*pool)).sum();
        let downlink = validator.downlink.as_ref();
        let stages = [
            downlink.map_or(0, |it| it.backlog(self.now) + it.time_for(bytes)),
            unread + reading,
            self.machines.backlog(threads.store) + self.storing(burst),
            validator.disk.time_for_all(self.now, bytes),
        ];
        stages.into_iter().fold(0, Nanos::max)
    }

    fn storing(&self, burst: &Burst) -> Nanos {
        burst.len() * self.costs.store(burst.bytes / burst.len())
    }

    /// Each batch would wake its thread, as long as a tick has the time for that. This happens only
    /// on an idle core, so it counts as CPU time but delays nothing.
    fn charge_waking(&mut self, me: usize, pool: Pool, work: Nanos, waking: Nanos) -> Nanos {
        let idle = self.bursts.tick.saturating_sub(work);
        let charged = waking.min(idle) * Nanos::from(self.machines.has_idle_core(pool));
        self.validators[me].usage.cpu += charged;
        charged
    }

    pub(crate) fn store_burst(&mut self, me: usize, burst: Burst) {
        let (count, bytes) = (burst.len(), burst.bytes);
        let pool = self.validators[me].threads.store;
        let steps = count * self.costs.event;
        let storing = self.storing(&burst);
        let waking = self.charge_waking(
            me,
            pool,
            storing,
            count * self.costs.wakes.store.on_idle_core,
        );
        let usage = &mut self.validators[me].usage;
        usage.counts.resources.stored(false, count, bytes);
        usage.protocol += steps;
        usage.store[0] += storing + waking;
        self.write(me, false, bytes, false);
        self.submit_job(me, pool, storing + steps, Work::StoreBurst(burst));
    }

    pub(crate) fn on_burst_stored(&mut self, me: usize, burst: Burst) {
        for sent in burst.batches() {
            if let Message::Batch(batch) = &sent.message {
                self.records
                    .put_hinted(me, &sent.hint, || Record::Batch(batch.clone()));
            }
        }
        let validator = &mut self.validators[me];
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
        let runs = runs(untold.iter().flat_map(Burst::runs), size);
        let last = untold.last().and_then(|burst| burst.batches().last());
        let cause = last.map(|sent| sent.cause);
        untold.clear();
        self.handle_caused(me, Event::StoredBatches(runs), cause);
    }
}
