use std::sync::Arc;

use quorumbench_crypto::Certificate;
use quorumbench_spec::FaultKind;

use super::{
    core::Core,
    journal::Entry,
    lanes::{Lanes, Mode},
    ledger::Decision,
    tusk::Vertex,
    verifier::Letter,
};
use crate::{Effects, Outcome, Statement, TaskId};

/// What an ordering works with.
pub(crate) struct Parts<'a> {
    pub lanes: &'a mut Lanes,
    pub core: &'a mut Core,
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
    fn mode(&self) -> Mode;

    /// Comes first, and then after each commit. `journal` is what was stored before a restart, or nothing.
    fn follow(&mut self, last: &Decision, journal: &[Entry], parts: &mut Parts);

    /// The decision after `last`, if it is known.
    fn decide(&mut self, last: &Decision, parts: &mut Parts) -> Option<Decision>;

    fn on_message(&mut self, letter: Letter, parts: &mut Parts);

    fn on_formed(&mut self, statement: Statement, certificate: Certificate, parts: &mut Parts);

    /// These lanes have more settled slots.
    fn on_settled(&mut self, authors: &[usize], parts: &mut Parts);

    fn may_endorse(
        &self,
        author: usize,
        slot: u64,
        vertex: Option<&Vertex>,
        parts: &mut Parts,
    ) -> bool;

    fn opening(&self, lanes: &Lanes) -> Opening;

    /// What goes with the batch in this validator's next slot.
    fn vertex(&self) -> Option<Arc<Vertex>> {
        None
    }

    /// A letter that the verifier held.
    fn on_verified(&mut self, _letter: Letter, _parts: &mut Parts) {}

    fn on_computed(&mut self, _task: TaskId, _outcome: Outcome, _parts: &mut Parts) {}

    /// This validator has decided nothing for a while.
    fn on_stall(&mut self, _parts: &mut Parts) {}

    /// Says again what `peer` needs to get beyond `height`.
    fn repeat(&self, _peer: usize, _height: u64, _core: &mut Core) {}

    /// The entries that a restart would need.
    fn snapshot(&self) -> Vec<Entry> {
        Vec::new()
    }

    fn misbehave(&mut self, _kinds: &[FaultKind]) {}
}
