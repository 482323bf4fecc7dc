//! Opens slot after slot as fast as the others endorse them, to crowd theirs out of each decision.
//! The batches are empty, so that its upload never slows it.

use quorumbench_spec::FaultKind;

use super::Behaviour;
use crate::core::{Effects, Event, Payload, Protocol};

pub(super) struct Flood;

impl Behaviour for Flood {
    const KIND: FaultKind = FaultKind::Flood;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        inner.handle(event, fx);
        if is_active && inner.has_room() {
            inner.handle(Event::Payload(Payload::empty()), fx);
        }
    }
}
