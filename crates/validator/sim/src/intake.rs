//! Passes clients' batches to a protocol. The real validator's gate decides when, from the state
//! of the simulated links, cores and disk.

use std::time::Duration;

use quorumbench_consensus::Event;
use quorumbench_intake::{Backlog, RECHECK_PERIOD};
use quorumbench_netmodel::CONGESTED_AFTER;

use crate::{Nanos, Simulation, clients::ClosedBatch, cores::Pool, events::SimEvent, jobs::Work};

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
        self.events.push(due, SimEvent::PollClients(me));
    }

    /// Charges for reading the batch from the socket and hashing it. Then the protocol gets it.
    fn read_batch(&mut self, me: usize, batch: ClosedBatch) {
        let bytes = u64::from(batch.payload.handle.length);
        let reading = self.costs.transfer(batch.writes, bytes);
        let intake = self.validators[me].threads.intake;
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
        if self.is_overloaded(self.validators[me].threads.intake) {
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
        let validator = &self.validators[me];
        let now = Duration::from_nanos(self.now);
        let queued =
            validator.uplink.backlog(now) + validator.uplink.time_for(validator.unsent_bytes);
        let is_upload_full = queued > CONGESTED_AFTER;
        let is_full =
            |peer| is_upload_full || validator.uplink.backlog_to(now, peer) > CONGESTED_AFTER;
        let congested = (0..self.validators.len())
            .filter(|peer| *peer != me && self.validators[*peer].is_up())
            .filter(|peer| is_full(*peer) || self.link_waits_for_cores(me, *peer));
        self.committee.stake_of(congested)
    }

    fn link_waits_for_cores(&self, sender: usize, receiver: usize) -> bool {
        // A real validator stops reading a link while it has not stored what came over it.
        self.is_overloaded(self.socket_thread(sender, receiver))
            || self.is_overloaded(self.socket_thread(receiver, sender))
            || self.is_overloaded(self.validators[receiver].threads.store)
    }

    fn is_overloaded(&self, pool: Pool) -> bool {
        self.machines.backlog(pool) > CONGESTED_AFTER.as_nanos() as Nanos
    }
}
