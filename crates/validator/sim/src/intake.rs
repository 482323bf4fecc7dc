//! Passes clients' batches to a protocol, unless it, the upload or too many peers are behind.

use std::time::Duration;

use quorumbench_consensus::{Event, Payload};
use quorumbench_netmodel::CONGESTED_AFTER;

use crate::{
    Nanos, Simulation,
    clients::Closed,
    driver::{Happening, Work},
};

const RECHECK: Duration = Duration::from_millis(2);

impl Simulation {
    pub(crate) fn look_at_clients(&mut self, me: usize) {
        let Some(protocol) = &self.validators[me].protocol else {
            return;
        };
        let now = self.load_time();
        let may_close = protocol.has_room()
            || self.spec.protocol.name.traits().batching
                == quorumbench_spec::Batching::ClosesWhenDue;
        let mut next = self.validators[me].clients.poll(now, may_close);
        if self.validators[me].clients.closed.is_some() && !self.may_submit(me) {
            next = now + RECHECK;
        } else if let Some(Closed { payload, writes }) = self.validators[me].clients.closed.take() {
            let bytes = payload.handle.length.into();
            let reading = self.prices.transfer(writes, bytes);
            let intake = self.validators[me].threads.intake;
            self.employ(me, intake, reading, Work::Nothing);
            if self.spec.simulation.shared_cores.is_some() {
                // The generator's end takes the same cores, but is no validator's work.
                self.employ(me, intake, reading, Work::Nothing);
                self.validators[me].usage.cpu -= reading;
            }
            self.employ(
                me,
                self.socket_thread(me, me),
                self.prices.hash(bytes),
                Work::Submit(payload),
            );
        }
        self.validators[me].clients_due = self.load_start + next.as_nanos() as Nanos;
        self.agenda
            .push(self.validators[me].clients_due, Happening::Clients(me));
    }

    pub(crate) fn submit(&mut self, me: usize, payload: Payload) {
        self.handle(me, Event::Payload(payload));
        let now = self.load_time();
        self.validators[me].clients.read_on(now);
        self.look_at_clients(me);
    }

    fn may_submit(&self, me: usize) -> bool {
        let validator = &self.validators[me];
        let peers_behind = || (0..self.validators.len()).filter(|peer| self.is_behind(*peer));
        validator
            .protocol
            .as_ref()
            .is_some_and(|protocol| protocol.has_room())
            && validator.uplink.backlog(Duration::from_nanos(self.now))
                + validator.uplink.time_for(validator.unsent)
                <= CONGESTED_AFTER
            && !self.is_behind(me)
            && self.committee.stake_of(peers_behind()) <= self.committee.tolerated()
    }

    /// Whether its cores do not keep up with the bytes that it sends, gets and stores.
    fn is_behind(&self, me: usize) -> bool {
        let threads = &self.validators[me].threads;
        let mut pools = threads
            .sockets
            .iter()
            .chain([&threads.store, &threads.intake]);
        pools.any(|pool| self.machines.backlog(*pool) > CONGESTED_AFTER.as_nanos() as Nanos)
    }
}
