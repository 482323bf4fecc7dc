//! Byzantine behaviours. Each wraps a correct protocol and knows nothing of its rules. A family
//! says how its own messages are forged, and holds any behaviour that needs its rules.

mod bad_signatures;
mod equivocate;
mod flood;

mod silent;
mod withhold;

use bad_signatures::{BadSignatures, InTurn};
use equivocate::Equivocate;
use flood::Flood;
use quorumbench_spec::FaultKind;
use silent::Silent;
use withhold::Withhold;

use crate::{
    core::{Action, Effects, Event, Protocol, Record, Setup},
    protocols::create_correct,
};

/// Stands between a driver and a protocol. It sees every event even while it is not active, since
/// it may have work to prepare or to finish.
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

/// The protocol that `setup` names, ready for the Byzantine behaviours that the spec plans for
/// this validator. `registers` has the records in each register, oldest first, and is empty on a
/// first start.
pub fn create(setup: Setup, registers: &[Record]) -> Box<dyn Protocol> {
    let setup = &setup;
    let protocol = create_correct(setup, registers);
    let protocol = wrap_if_planned(protocol, setup, || Equivocate::new(setup, registers));
    let protocol = wrap_if_planned(protocol, setup, || Flood);
    let protocol = wrap_if_planned(protocol, setup, BadSignatures::default);
    let protocol = wrap_if_planned(protocol, setup, || InTurn::new(setup));
    let protocol = wrap_if_planned(protocol, setup, || Withhold::new(setup));
    wrap_if_planned(protocol, setup, || Silent)
}

fn wrap_if_planned<B: Behaviour>(
    inner: Box<dyn Protocol>,
    setup: &Setup,
    new: impl FnOnce() -> B,
) -> Box<dyn Protocol> {
    let faulty = setup.spec.victims_of(|fault| fault.kind == B::KIND);
    if !faulty.contains(&setup.me) {
        return inner;
    }
    Box::new(Misbehaving {
        inner,
        behaviour: new(),
        is_active: false,
    })
}

/// What `protocol` would do about `event`.
fn intercept(protocol: &mut dyn Protocol, event: Event, fx: &mut Effects) -> Vec<Action> {
    let earlier = fx.actions.len();
    protocol.handle(event, fx);
    fx.actions.split_off(earlier)
}
