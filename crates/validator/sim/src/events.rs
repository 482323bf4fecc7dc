//! What is scheduled for a later time and needs no core meanwhile.

use std::rc::Rc;

use quorumbench_consensus::Event;

use crate::{Simulation, jobs::Job, links::SentMessage};

/// Each number is the validator that the event is for.
pub(crate) enum SimEvent {
    Arrival(usize, Rc<SentMessage>),
    Timer(usize),
    PollClients(usize),
    FailOver(usize),
    /// The job has waited for something other than a core, such as the disk's sync.
    Waited(Box<Job>),
}

impl Simulation {
    pub(crate) fn dispatch(&mut self, event: SimEvent) {
        match event {
            SimEvent::Arrival(me, sent) => self.receive(me, sent),
            SimEvent::Timer(me) if self.validators[me].timer == self.now => {
                self.handle(me, Event::Timer)
            }
            SimEvent::PollClients(me) if self.validators[me].next_client_poll == self.now => {
                self.poll_clients(me)
            }
            // It was rescheduled, and the queue cannot remove an entry.
            SimEvent::Timer(_) | SimEvent::PollClients(_) => {}
            SimEvent::FailOver(home) => self.fail_over(home),
            SimEvent::Waited(job) => self.complete(*job),
        }
    }
}
