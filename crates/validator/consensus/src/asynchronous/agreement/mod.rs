//! Multi-valued validated agreement. Each is a deterministic machine over verified [`Input`]s, which is what lets
//! a restart replay them. Signing, collecting signatures, verifying and dropping repeats are done for it.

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
    messages::{Audience, Place, Word},
    verifier::Claim,
};
use crate::{Kind, Outcome, Statement, Task};

pub(crate) trait Agreement: Send {
    fn admit(&self, from: usize, step: &Step) -> Admission;

    /// For a signature on a statement.
    fn admit_share(&self, from: usize, about: About) -> Admission;

    fn apply(&mut self, input: &Input, out: &mut Output);

    /// It changes whenever something that had to wait may be admitted.
    fn stage(&self) -> [u16; 4];
}

pub(crate) enum Admission {
    Never,
    Later,
    /// Once these certificates are verified.
    Given(Vec<Claim>),
    /// Once this validator has settled every slot that the vector orders.
    Settled(Value),
}

impl Admission {
    const NOW: Self = Self::Given(Vec::new());

    /// For what belongs to `theirs`, while this validator is at `ours`.
    fn unless_elsewhere<T: Ord>(theirs: T, ours: T, then: impl FnOnce() -> Self) -> Self {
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
    Computed(Purpose, Box<Outcome>),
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
    pub(crate) fn place(&self) -> Place {
        match self {
            Self::Smvba {
                attempt,
                view,
                step,
            } => Place::Step(0, [*attempt, *view, step.number()]),
            Self::Fragment { .. } => Place::Step(1, [0; 3]),
            Self::Recast { attempt, .. } => Place::Step(2, [*attempt, 0, 0]),
            Self::Fin(step) => Place::Step(3, step.numbers()),
            Self::Raba { iteration, step } => {
                Place::Step(4, [*iteration, step.round().unwrap_or(0), step.number()])
            }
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

/// Where in an epoch a statement belongs. For FIN, `attempt` is the iteration and `view` the round of its RABA.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct About {
    pub kind: Kind,
    pub attempt: u16,
    pub view: u16,
    /// The validator whose value it concerns, or which of two coins it is.
    pub of: u16,
}

impl About {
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

impl From<&Statement> for About {
    fn from(&Statement { kind, detail, .. }: &Statement) -> Self {
        Self {
            kind,
            attempt: (detail >> 32) as u16,
            view: (detail >> 16) as u16,
            of: detail as u16,
        }
    }
}

#[derive(Default)]
pub(crate) struct Output {
    pub epoch: u64,
    pub said: Vec<(Audience, Word)>,
    pub tasks: Vec<(Purpose, Task)>,
    pub decision: Option<Arc<Vector>>,
}

impl Output {
    fn say(&mut self, audience: Audience, step: Step) {
        self.said.push((
            audience,
            Message::Step {
                epoch: self.epoch,
                step,
            }
            .into(),
        ));
    }

    fn sign(&mut self, audience: Audience, about: About, value: Digest) {
        self.said
            .push((audience, Word::Sign(about.statement(self.epoch, value))));
    }
}

impl Input {
    /// The validator whose waiting signatures this may admit, though the stage stays the same.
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

    fn formed(&self) -> Option<(About, Digest, &Certificate)> {
        let Self::Formed(claim) = self else {
            return None;
        };
        Some((About::from(&claim.0), claim.0.value, &claim.1))
    }
}
