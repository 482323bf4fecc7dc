//! The trait that a protocol on lanes implements.

use quorumbench_crypto::Certificate;
use quorumbench_spec::FaultKind;

use super::{
    committer::Decision,
    dag::Vertex,
    journal::Entry,
    lanes::{Lanes, Mode},
    services::Services,
    verifier::Received,
};
use crate::core::{Effects, Statement, TaskId, TaskResult, Time};

/// What an ordering works with.
pub(crate) struct Context<'a> {
    pub lanes: &'a mut Lanes,
    pub services: &'a mut Services,
    pub fx: &'a mut Effects,
}

/// Whether this validator may open its next slot.
#[derive(Clone, Copy)]
pub(crate) enum Opening {
    NotYet,
    /// `is_needed` when the order cannot go on without it, so that an empty batch has to do.
    Now {
        is_needed: bool,
    },
    /// Correct peers are there already, so it must not wait for batches.
    Late,
}

impl Opening {
    pub fn is_needed(self) -> bool {
        matches!(self, Self::Now { is_needed: true } | Self::Late)
    }
}

/// Decides how far each lane goes into the next step of the order.
pub(crate) trait Ordering: Send {
    /// How the lanes settle a slot.
    fn mode(&self) -> Mode;

    /// Called at the start, and after each commit. `journal` is what was stored before a restart,
    /// and is empty after a commit.
    fn advance_to(&mut self, last: &Decision, journal: &[Entry], context: &mut Context);

    /// The decision after `last`, if it is known.
    fn decide(&mut self, last: &Decision, context: &mut Context) -> Option<Decision>;

    /// Called with each message that is not about lanes or catching up.
    fn on_message(&mut self, received: Received, context: &mut Context);

    fn opening(&mut self, lanes: &Lanes, now: Time) -> Opening;

    /// On a DAG: the slot of this validator's next vertex.
    fn next_slot(&self, lanes: &Lanes) -> u64 {
        lanes.next_slot()
    }

    /// On a DAG: makes that vertex, with the worker's batches.
    fn open_vertex(&mut self, _context: &mut Context) {}

    /// Called after every event, before [`Self::decide`].
    fn poll(&mut self, _context: &mut Context) {}

    /// When a timer of its own needs an event.
    fn deadline(&self, _now: Time) -> Option<Time> {
        None
    }

    /// Called with each certificate that is not for a slot.
    fn on_formed(
        &mut self,
        _statement: Statement,
        _certificate: Certificate,
        _context: &mut Context,
    ) {
    }

    /// Called when the lanes of `authors` have more settled slots.
    fn on_settled(&mut self, _authors: &[usize], _context: &mut Context) {}

    /// Whether this validator may sign or echo a slot. If not, it is asked again later.
    fn may_endorse(
        &self,
        _author: usize,
        _slot: u64,
        _vertex: Option<&Vertex>,
        _context: &mut Context,
    ) -> bool {
        true
    }

    /// Called with a message that the verifier held, once a certificate in it has proved valid.
    fn on_verified(&mut self, _letter: Received, _parts: &mut Context) {}

    fn on_computed(&mut self, _task: TaskId, _outcome: TaskResult, _parts: &mut Context) {}

    /// Called when this validator has decided nothing for a timeout.
    fn on_stall(&mut self, _parts: &mut Context) {}

    /// Sends again what `peer` needs to get beyond `height`.
    fn repeat(&self, _peer: usize, _height: u64, _core: &mut Services) {}

    /// Sends what this validator's last decisions rest on, since too few can vouch for them.
    fn justify(&self, _peer: usize, _core: &mut Services) {}

    /// The entries that a restart would need.
    fn snapshot(&self) -> Vec<Entry> {
        Vec::new()
    }

    fn misbehave(&mut self, _kinds: &[FaultKind]) {}
}
