//! Votes with a well-formed signature on something else, which only a full verification exposes.
//! Its proposals are good, or it would be no different from a silent validator.

use quorumbench_crypto::{Digest, Signature};
use quorumbench_experiment::spec::FaultKind;

use super::{Behaviour, intercept};
use crate::{Action, Effects, Event, Kind, Outcome, Protocol, Statement, Task, TaskId};

#[derive(Default)]
pub(super) struct BadSignatures {
    signing: Option<TaskId>,
    forgery: Signature,
}

impl Behaviour for BadSignatures {
    const KIND: FaultKind = FaultKind::BadSignatures;

    fn handle(&mut self, is_active: bool, inner: &mut dyn Protocol, event: Event, fx: &mut Effects) {
        match &event {
            Event::Start => {
                let nonsense = Statement { kind: Kind::Proposal, round: 0, value: Digest::default(), detail: u64::MAX };
                self.signing = Some(fx.compute(Task::Sign(nonsense)));
            }
            Event::Computed(task, Outcome::Signed(signature)) if self.signing == Some(*task) => {
                return self.forgery = signature.clone();
            }
            _ => {}
        }
        for mut action in intercept(inner, event, fx) {
            if is_active
                && let Action::Send(_, message) = &mut action
                && let Some(share) = message.share_mut()
            {
                *share = self.forgery.clone();
            }
            fx.actions.push(action);
        }
    }
}
