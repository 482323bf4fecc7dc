//! Keeps its links up and follows the protocol, but sends nothing.

use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::core::{Action, Effects, Event, Protocol};

pub(super) struct Silent;

impl Behaviour for Silent {
    const KIND: FaultKind = FaultKind::Silent;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        let actions = intercept(inner, event, fx);
        fx.actions.extend(
            actions
                .into_iter()
                .filter(|action| !(is_active && matches!(action, Action::Send(..)))),
        );
    }
}
