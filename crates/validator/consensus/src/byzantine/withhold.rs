//! Gives batches only to others with at most f of the stake, whoever asks. They get proposed, and
//! the rest must fetch them.

use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::core::{Action, Effects, Event, Protocol, Setup, Wire};

pub(super) struct Withhold {
    favoured: Vec<usize>,
}

impl Withhold {
    pub fn new(setup: &Setup) -> Self {
        let committee = &setup.committee;
        let mut favoured = Vec::new();
        let mut left = committee.tolerated();
        for other in (0..committee.size()).filter(|validator| *validator != setup.me) {
            if let Some(rest) = left.checked_sub(committee.stake(other)) {
                favoured.push(other);
                left = rest;
            }
        }
        Self { favoured }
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
