//! Gives batches to f others only, whoever asks. They get proposed, and most validators must fetch
//! them.

use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::core::{Action, Effects, Event, Protocol, Setup, Wire};

pub(super) struct Withhold {
    favoured: Vec<usize>,
}

impl Withhold {
    pub fn new(setup: &Setup) -> Self {
        let size = setup.committee.size();
        let others = (0..size).filter(|validator| *validator != setup.me);
        Self {
            favoured: others.take((size - 1) / 3).collect(),
        }
    }
}

impl Behaviour for Withhold {
    const KIND: FaultKind = FaultKind::Withhold;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        for action in intercept(inner, event, fx) {
            match action {
                Action::Send(recipient, message) if is_active && message.payload().is_some() => {
                    for to in self.favoured.iter().filter(|to| recipient.includes(**to)) {
                        fx.send(*to, message.clone());
                    }
                }
                other => fx.actions.push(other),
            }
        }
    }
}
