//! Multi-valued validated agreement (MVBA). Each is a deterministic machine over verified
//! [`Input`]s, which lets a restart replay them. Its caller signs, collects signatures, verifies
//! and drops repeats.

mod direct_mvba;
mod dumbo_mvba;
mod fin_mvba;
mod raba;
mod smvba;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use bytes::Bytes;
pub(crate) use direct_mvba::DirectMvba;
pub(crate) use dumbo_mvba::DumboMvba;
pub(crate) use fin_mvba::FinMvba;
use quorumbench_crypto::{Certificate, Digest};
use serde::{Deserialize, Serialize};
pub(crate) use value::{Body, Predicate, Value, Vector};

use super::{
    Message,
    messages::{Audience, MessageId, Outgoing},
    verifier::Claim,
};
use crate::core::{Kind, Statement, Task, TaskResult};

pub(crate) trait Agreement: Send {
    /// Says whether `step` may become an input, and what must be verified first.
    fn admit(&self, from: usize, step: &Step) -> Admission;

    /// The same for a signature that is meant for a certificate.
    fn admit_share(&self, from: usize, subject: Subject) -> Admission;

    fn apply(&mut self, input: &Input, out: &mut Output);

    /// A value that changes whenever something that had to wait may be admitted.
    fn stage(&self) -> [u16; 4];
}

pub(crate) enum Admission {
    Never,
    /// Ask again when the stage has changed.
    Later,
    /// Once these certificates are verified.
    Given(Vec<Claim>),
    /// Once this validator has settled every slot that the vector orders.
    Settled(Value),
}

impl Admission {
    const NOW: Self = Self::Given(Vec::new());

    /// Drops a message of an earlier stage than `ours`, holds one of a later stage, and leaves the
    /// rest to `then`.
    fn at_same_stage<T: Ord>(theirs: T, ours: T, then: impl FnOnce() -> Self) -> Self {
        match theirs.cmp(&ours) {
            std::cmp::Ordering::Less => Self::Never,
            std::cmp::Ordering::Equal => then(),
            std::cmp::Ordering::Greater => Self::Later,
        }
    }

    fn now_if(is_wanted: bool) -> Self {
        if is_wanted { Self::NOW } else { Self::Never }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Propose(Arc<Vector>),
    /// A [`Message::Step`] that was admitted.
    Message(usize, Arc<Message>),
    Formed(Box<Claim>),
    Computed(Purpose, Box<TaskResult>),
}

/// Names a task within an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Purpose {
    Aggregate,
    Disperse,
    Recast(u16),
    CheckVector(u16),
    CheckFinish(u16, u16),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Smvba {
        attempt: u16,
        view: u16,
        step: smvba::Step,
    },
    /// The recipient's part of the sender's dispersal.
    Fragment {
        root: Digest,
        proof: Bytes,
        bytes: Bytes,
    },
    /// The sender's part of the dispersal that this attempt chose.
    Recast {
        attempt: u16,
        proof: Bytes,
        bytes: Bytes,
    },
    Fin(fin_mvba::Step),
    Raba {
        iteration: u16,
        step: raba::Step,
    },
}

impl Step {
    pub(crate) fn id(&self) -> MessageId {
        match self {
            Self::Smvba {
                attempt,
                view,
                step,
            } => MessageId::Step(0, [*attempt, *view, step.number()]),
            Self::Fragment { .. } => MessageId::Step(1, [0; 3]),
            Self::Recast { attempt, .. } => MessageId::Step(2, [*attempt, 0, 0]),
            Self::Fin(step) => MessageId::Step(3, step.numbers()),
            Self::Raba { iteration, step } => {
                MessageId::Step(4, [*iteration, step.round().unwrap_or(0), step.number()])
            }
        }
    }

    pub(crate) fn authenticator_bytes(&self) -> usize {
        match self {
            Self::Smvba { step, .. } => step.authenticator_bytes(),
            // What JUMBO disperses is a vector of certificates, so its fragments count too.
            Self::Fragment { proof, bytes, .. } | Self::Recast { proof, bytes, .. } => {
                proof.len() + bytes.len()
            }
            Self::Fin(fin_mvba::Step::Propose(value) | fin_mvba::Step::Chosen(value)) => {
                value.certificate_bytes()
            }
            Self::Fin(_) | Self::Raba { .. } => 0,
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        use smvba::Step::{Propose, VoteNo, VoteYes};

        match self {
            Self::Smvba {
                step: Propose { .. },
                ..
            }
            | Self::Fragment { .. }
            | Self::Recast { .. } => "proposal",
            Self::Fin(fin_mvba::Step::Propose(_) | fin_mvba::Step::Chosen(_)) => "proposal",
            Self::Smvba {
                step: VoteYes { .. } | VoteNo(_),
                ..
            }
            | Self::Fin(_)
            | Self::Raba { .. } => "vote",
            Self::Smvba { .. } => "certificate",
        }
    }
}

/// Where in an epoch a statement belongs. For FIN, `attempt` is the iteration and `view` the round
/// of its RABA.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subject {
    pub kind: Kind,
    pub attempt: u16,
    pub view: u16,
    /// The validator whose value it concerns, or which of two coins it is.
    pub of: u16,
}

impl Subject {
    pub fn statement(self, epoch: u64, value: Digest) -> Statement {
        let detail =
            u64::from(self.attempt) << 32 | u64::from(self.view) << 16 | u64::from(self.of);
        Statement {
            kind: self.kind,
            round: epoch,
            value,
            detail,
        }
    }
}

impl From<&Statement> for Subject {
    fn from(&Statement { kind, detail, .. }: &Statement) -> Self {
        Self {
            kind,
            attempt: (detail >> 32) as u16,
            view: (detail >> 16) as u16,
            of: detail as u16,
        }
    }
}

/// What an agreement asks for in answer to one input.
#[derive(Default)]
pub(crate) struct Output {
    pub epoch: u64,
    pub sent: Vec<(Audience, Outgoing)>,
    pub tasks: Vec<(Purpose, Task)>,
    pub decision: Option<Arc<Vector>>,
}

impl Output {
    fn send(&mut self, audience: Audience, step: Step) {
        self.sent.push((
            audience,
            Message::Step {
                epoch: self.epoch,
                step,
            }
            .into(),
        ));
    }

    fn sign(&mut self, audience: Audience, subject: Subject, value: Digest) {
        self.sent.push((
            audience,
            Outgoing::Sign(subject.statement(self.epoch, value)),
        ));
    }
}

impl Input {
    /// The validator whose waiting signatures may be admitted after this input, though the stage
    /// stays the same.
    pub(crate) fn vouches_for(&self) -> Option<usize> {
        let (from, step) = self.step()?;
        matches!(
            step,
            Step::Smvba {
                step: smvba::Step::Finish(..),
                ..
            }
        )
        .then_some(from)
    }

    fn step(&self) -> Option<(usize, &Step)> {
        let Self::Message(from, message) = self else {
            return None;
        };
        let Message::Step { step, .. } = &**message else {
            return None;
        };
        Some((*from, step))
    }

    fn formed(&self) -> Option<(Subject, Digest, &Certificate)> {
        let Self::Formed(claim) = self else {
            return None;
        };
        Some((Subject::from(&claim.0), claim.0.value, &claim.1))
    }
}
