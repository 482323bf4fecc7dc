//! Votes with a well-formed signature on something else, which only a full verification exposes.
//! Its proposals are good, or it would be no different from a silent validator.

use quorumbench_crypto::{Digest, Signature};
use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::{
    Action, Effects, Event, Kind, Outcome, Protocol, Recipient, Setup, Statement, Task, TaskId,
};

#[derive(Default)]
pub(super) struct BadSignatures {
    signing: Option<TaskId>,
    forgery: Signature,
}

/// The same, by one of the faulty validators at a time. A collector then finds them one by one, and pays for each.
pub(super) struct InTurn {
    forger: BadSignatures,
    /// This validator's place among the faulty ones, and how many they are.
    place: usize,
    accomplices: usize,
    /// How many signatures each validator has got, with those to all last.
    sent: Vec<usize>,
}

impl BadSignatures {
    /// Forges the signatures that `should_forge` picks by their recipient.
    fn forge(
        &mut self,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
        mut should_forge: impl FnMut(Recipient) -> bool,
    ) {
        match &event {
            Event::Start => {
                let nonsense = Statement {
                    kind: Kind::Proposal,
                    round: 0,
                    value: Digest::default(),
                    detail: u64::MAX,
                };
                self.signing = Some(fx.compute(Task::Sign(nonsense)));
            }
            Event::Computed(task, Outcome::Signed(signature)) if self.signing == Some(*task) => {
                return self.forgery = signature.clone();
            }
            _ => {}
        }
        for mut action in intercept(inner, event, fx) {
            if let Action::Send(recipient, message) = &mut action
                && let Some(share) = message.share_mut()
                && should_forge(*recipient)
            {
                *share = self.forgery.clone();
            }
            fx.actions.push(action);
        }
    }
}

impl Behaviour for BadSignatures {
    const KIND: FaultKind = FaultKind::BadSignatures;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        self.forge(inner, event, fx, |_| is_active);
    }
}

impl InTurn {
    pub fn new(setup: &Setup) -> Self {
        let faulty = setup.spec.victims_of(|fault| fault.kind == Self::KIND);
        Self {
            forger: BadSignatures::default(),
            place: faulty.range(..setup.me).count(),
            accomplices: faulty.len(),
            sent: vec![0; setup.committee.size() + 1],
        }
    }
}

impl Behaviour for InTurn {
    const KIND: FaultKind = FaultKind::BadSignaturesInTurn;

    fn handle(
        &mut self,
        is_active: bool,
        inner: &mut dyn Protocol,
        event: Event,
        fx: &mut Effects,
    ) {
        let all = self.sent.len() - 1;
        self.forger.forge(inner, event, fx, |recipient| {
            let sent = &mut self.sent[if let Recipient::One(to) = recipient {
                to
            } else {
                all
            }];
            *sent += 1;
            is_active && *sent % self.accomplices == self.place
        });
    }
}
