//! Passes clients' batches to a protocol. The real validator's gate decides when, from the state
//! of the simulated links, cores and disk.

use quorumbench_consensus::Event;
use quorumbench_intake::{Backlog, RECHECK_PERIOD};

use crate::{
    CONGESTED_AFTER, Nanos, Simulation, clients::ClosedBatch, events::SimEvent, jobs::Work,
};

impl Simulation {
    /// Passes a batch on if one is ready and the gate admits it, and schedules the next call.
    pub(crate) fn poll_clients(&mut self, me: usize) {
        let Some(protocol) = &self.validators[me].protocol else {
            return;
        };
        let has_room = protocol.has_room();
        let now = self.load_time();
        let mut next = self.validators[me].clients.poll(now, has_room);
        if self.validators[me].clients.closed.is_some() && !self.try_admit(me, has_room) {
            next = self.validators[me].gate_recheck;
        } else if let Some(batch) = self.validators[me].clients.closed.take() {
            if let Some(execution) = &mut self.validators[me].execution {
                execution.executor.admitted(now, batch.payload.handle.count);
            }
            self.read_batch(me, batch);
        }
        let due = self.load_start + next.as_nanos() as Nanos;
        self.validators[me].next_client_poll = due;
        self.agenda.push(due, me, SimEvent::PollClients);
    }

    /// Charges for reading the batch from the socket and hashing it. Then the protocol gets it.
    fn read_batch(&mut self, me: usize, batch: ClosedBatch) {
        let bytes = u64::from(batch.payload.handle.length);
        let intake = self.validators[me].threads.intake;
        // Each end of the socket bears half of waking the reader.
        let waking = batch.writes * self.waking(intake, self.costs.wakes.socket) / 2;
        let reading = self.costs.transfer(batch.writes, bytes) + waking;
        self.submit_job(me, intake, reading, Work::Nothing);
        if self.spec.simulation.shared_cores.is_some() {
            // The generator's end takes the same cores, but is no validator's work.
            self.submit_job(me, intake, reading, Work::Nothing);
            self.validators[me].usage.cpu -= reading;
        }
        let thread = self.socket_thread(me, me);
        let hashing = self.costs.hash(bytes);
        self.submit_job(me, thread, hashing, Work::Submit(Box::new(batch)));
    }

    pub(crate) fn submit_batch(&mut self, me: usize, batch: ClosedBatch) {
        let now = self.load_time();
        let clock = &mut self.validators[me].clock;
        clock.on_admitted(now, batch.payload.handle, batch.filling);
        self.handle(me, Event::Payload(batch.payload));
        self.validators[me].clients.resume_reading(now);
        self.poll_clients(me);
    }

    /// A real validator sleeps after a refusal, whatever happens meanwhile. The gate measures its
    /// grace in refusals, so asking it sooner would also change how long slow peers are waited for.
    fn try_admit(&mut self, me: usize, has_room: bool) -> bool {
        let now = self.load_time();
        if now < self.validators[me].gate_recheck {
            return false;
        }
        let is_admitted = self.admits(me, has_room);
        if !is_admitted {
            self.validators[me].gate_recheck = now + RECHECK_PERIOD;
        }
        is_admitted
    }

    fn admits(&mut self, me: usize, has_room: bool) -> bool {
        // A real validator could not have read the batch yet.
        if self
            .machines
            .is_overloaded(self.validators[me].threads.intake)
        {
            return false;
        }
        let execution = self.validators[me].execution.as_ref();
        let backlog = Backlog {
            has_room,
            is_executor_behind: execution
                .is_some_and(|it| it.executor.holds_clients(self.load_time())),
            unstored_bytes: self.validators[me].unstored_bytes,
            // Without room the gate refuses anyway, and a look at every link is costly.
            congested_stake: if has_room {
                self.congested_stake(me)
            } else {
                0
            },
        };
        let validator = &mut self.validators[me];
        let is_admitted = validator.gate.admits(backlog);
        if !is_admitted {
            let resources = &mut validator.usage.counts.resources;
            resources.held(backlog.cause(), RECHECK_PERIOD);
        }
        is_admitted
    }

    /// The stake of the running peers whose links are congested. A full upload congests them all.
    fn congested_stake(&self, me: usize) -> u128 {
        let uplink = &self.validators[me].uplink;
        let is_upload_full = uplink.is_full(self.now, self.validators[me].unsent_bytes);
        // A look at every peer is costly, and mostly there is nothing to find.
        let may_wait = self.has_limited_receivers || self.machines.is_any_overloaded();
        if !is_upload_full && !may_wait && uplink.is_clear(self.now) {
            return 0;
        }
        let is_congested = |peer: &usize| {
            is_upload_full
                || uplink.is_congested(self.now, *peer)
                || (may_wait && self.link_waits_for_its_ends(me, *peer))
        };
        let running = (0..self.validators.len()).filter(|peer| *peer != me && self.is_up[*peer]);
        self.committee.stake_of(running.filter(is_congested))
    }

    fn link_waits_for_its_ends(&self, from: usize, to: usize) -> bool {
        let receiver = &self.validators[to];
        let download = receiver.downlink.as_ref().map(|it| it.backlog(self.now));
        // A real validator stops reading a link while it has not stored what came over it.
        self.machines.is_overloaded(self.socket_thread(from, to))
            || self.machines.is_overloaded(self.socket_thread(to, from))
            || self.machines.is_overloaded(receiver.threads.store)
            || receiver.disk.backlog(self.now) > CONGESTED_AFTER
            || download.is_some_and(|backlog| backlog > CONGESTED_AFTER)
    }
}
