//! What is scheduled for a later time.

use std::rc::Rc;

use quorumbench_consensus::Event;
use quorumbench_netmodel::tcp::Stream;

use crate::{Simulation, jobs::Job, links::SentMessage};

pub(crate) enum SimEvent {
    /// A machine is done with a job, unless its forecast has changed since.
    Finish,
    /// The link has brought the message, which has yet to pass the download.
    Arrival(Rc<SentMessage>),
    Downloaded(Rc<SentMessage>),
    /// The batches of one tick arrive.
    Burst,
    /// A connection can go on sending.
    Wake(Stream),
    Timer,
    PollClients,
    FailOver,
    /// The job has waited for something other than a core, such as the disk's sync.
    Waited(Box<Job>),
}

impl Simulation {
    /// `me` is the validator that the event is for, or the machine.
    pub(crate) fn dispatch(&mut self, me: usize, event: SimEvent) {
        match event {
            SimEvent::Finish => self.finish_job(me),
            SimEvent::Arrival(sent) => self.download(me, sent),
            SimEvent::Downloaded(sent) => self.receive(me, sent),
            SimEvent::Burst => self.receive_burst(me),
            SimEvent::Wake(stream) => {
                let (uplink, mut outbox) = self.uplink(me);
                uplink.wake(stream, &mut outbox);
            }
            SimEvent::Timer if self.validators[me].timer == self.now => {
                self.handle(me, Event::Timer)
            }
            SimEvent::PollClients if self.validators[me].next_client_poll == self.now => {
                self.poll_clients(me)
            }
            // It was rescheduled, and the agenda cannot remove an entry.
            SimEvent::Timer | SimEvent::PollClients => {}
            SimEvent::FailOver => self.fail_over(me),
            SimEvent::Waited(job) => self.complete(*job),
        }
    }
}
