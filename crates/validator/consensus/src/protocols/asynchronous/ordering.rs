//! The trait that an asynchronous protocol implements.

use std::sync::Arc;

use quorumbench_crypto::Certificate;
use quorumbench_spec::FaultKind;

use super::{
    committer::Decision,
    journal::Entry,
    lanes::{Lanes, Mode},
    services::Services,
    tusk::Vertex,
    verifier::Received,
};
use crate::core::{Effects, Statement, TaskId, TaskResult};

/// What an ordering works with.
pub(crate) struct Context<'a> {
    pub lanes: &'a mut Lanes,
    pub services: &'a mut Services,
    pub fx: &'a mut Effects,
}

/// Whether this validator may open its next slot.
pub(crate) enum Opening {
    NotYet,
    /// `is_needed` when the order cannot go on without it, so that an empty batch has to do.
    Now {
        is_needed: bool,
    },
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

    /// Called with each certificate that is not for a slot.
    fn on_formed(&mut self, statement: Statement, certificate: Certificate, context: &mut Context);

    /// Called when the lanes of `authors` have more settled slots.
    fn on_settled(&mut self, authors: &[usize], context: &mut Context);

    /// Whether this validator may sign or echo a slot. If not, it is asked again later.
    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        vertex: Option<&Vertex>,
        context: &mut Context,
    ) -> bool;

    fn opening(&self, lanes: &Lanes) -> Opening;

    /// What goes with the batch in this validator's next slot.
    fn vertex(&self) -> Option<Arc<Vertex>> {
        None
    }

    /// Called with a message that the verifier held, once a certificate in it has proved valid.
    fn on_verified(&mut self, _letter: Received, _parts: &mut Context) {}

    fn on_computed(&mut self, _task: TaskId, _outcome: TaskResult, _parts: &mut Context) {}

    /// Called when this validator has decided nothing for a timeout.
    fn on_stall(&mut self, _parts: &mut Context) {}

    /// Sends again what `peer` needs to get beyond `height`.
    fn repeat(&self, _peer: usize, _height: u64, _core: &mut Services) {}

    /// The entries that a restart would need.
    fn snapshot(&self) -> Vec<Entry> {
        Vec::new()
    }

    fn misbehave(&mut self, _kinds: &[FaultKind]) {}
}
