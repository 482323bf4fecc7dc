//! Votes with a well-formed signature on something else, which only a full verification exposes.
//! Its proposals are good, or it would be no different from a silent validator.

use quorumbench_crypto::{Digest, Signature};
use quorumbench_spec::FaultKind;

use super::{Behaviour, intercept};
use crate::core::{
    Action, Effects, Event, Kind, Protocol, Recipient, Setup, Statement, Task, TaskId, TaskResult,
};

#[derive(Default)]
pub(super) struct BadSignatures {
    signing: Option<TaskId>,
    forgery: Signature,
}

/// Like [`BadSignatures`], but the faulty validators take turns. A collector then finds them one by
/// one, and pays for each.
pub(super) struct InTurn {
    forger: BadSignatures,
    /// This validator's place among the faulty ones, and how many they are.
    place: usize,
    accomplices: usize,
    /// How many signatures went to each validator. The last entry counts broadcasts.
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
            Event::Computed(task, TaskResult::Signed(signature)) if self.signing == Some(*task) => {
                self.forgery = signature.clone();
                return;
            }
            _ => {}
        }
        for mut action in intercept(inner, event, fx) {
            if let Action::Send(recipient, message) = &mut action
                && let Some(forged) = message.with_forged_share(&self.forgery)
                && should_forge(*recipient)
            {
                *message = forged;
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
            let sent = match recipient {
                Recipient::One(to) => &mut self.sent[to],
                Recipient::Others => &mut self.sent[all],
            };
            *sent += 1;
            is_active && *sent % self.accomplices == self.place
        });
    }
}
