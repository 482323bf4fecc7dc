//! Byzantine behaviours. All but one wrap a correct protocol and know nothing of its rules.

mod bad_signatures;
mod equivocate;
mod flood;
pub(crate) mod minimal_inputs;
mod silent;
mod withhold;

use bad_signatures::{BadSignatures, InTurn};
use equivocate::Equivocate;
use flood::Flood;
use quorumbench_spec::FaultKind;
use silent::Silent;
use withhold::Withhold;

use crate::{Action, Effects, Event, Protocol, Record, Setup};

/// Stands between a driver and a protocol. It sees every event, since it may have to prepare or to finish.
trait Behaviour: Send + 'static {
    const KIND: FaultKind;

    fn handle(&mut self, is_active: bool, inner: &mut dyn Protocol, event: Event, fx: &mut Effects);
}

struct Misbehaving<B> {
    inner: Box<dyn Protocol>,
    behaviour: B,
    is_active: bool,
}

impl<B: Behaviour> Protocol for Misbehaving<B> {
    fn handle(&mut self, event: Event, fx: &mut Effects) {
        if let Event::Misbehave(kinds) = &event {
            self.is_active = kinds.contains(&B::KIND);
        }
        self.behaviour
            .handle(self.is_active, &mut *self.inner, event, fx);
    }

    fn has_room(&self) -> bool {
        self.inner.has_room()
    }
}

/// Readies `correct` for the behaviours that the spec plans for this validator.
pub(crate) fn wrap(
    correct: Box<dyn Protocol>,
    setup: &Setup,
    registers: &[Record],
) -> Box<dyn Protocol> {
    fn with<B: Behaviour>(
        inner: Box<dyn Protocol>,
        setup: &Setup,
        new: impl FnOnce() -> B,
    ) -> Box<dyn Protocol> {
        match setup
            .spec
            .victims_of(|fault| fault.kind == B::KIND)
            .contains(&setup.me)
        {
            true => Box::new(Misbehaving {
                inner,
                behaviour: new(),
                is_active: false,
            }),
            false => inner,
        }
    }
    let protocol = with(correct, setup, || Equivocate::new(setup, registers));
    let protocol = with(protocol, setup, || Flood);
    let protocol = with(protocol, setup, BadSignatures::default);
    let protocol = with(protocol, setup, || InTurn::new(setup));
    let protocol = with(protocol, setup, || Withhold::new(setup));
    with(protocol, setup, || Silent)
}

/// What `protocol` would do about `event`.
fn intercept(protocol: &mut dyn Protocol, event: Event, fx: &mut Effects) -> Vec<Action> {
    let earlier = fx.actions.len();
    protocol.handle(event, fx);
    fx.actions.split_off(earlier)
}
