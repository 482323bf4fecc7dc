//! Dumbo-MVBA (Lu, Lu, Tang and Wang, 2020), as section VI of the JUMBO paper uses it. It agrees on
//! a small certificate in place of a large vector. The figures are that paper's.
//!
//! # Rules
//!
//! The numbers are this module's own.
//!
//! 1. **Aggregate.** A validator merges the certificates of its vector into one (figure 13).
//! 2. **Disperse** (figure 15). It erasure-codes the vector and sends each validator one fragment.
//!    Recipients sign the Merkle root, and a quorum of signatures certifies the dispersal.
//! 3. **Agree.** [`super::smvba`] decides on one certified dispersal.
//! 4. **Recast** (figure 16). Everyone broadcasts its fragment of that dispersal, decodes the
//!    vector, and encodes it again to check the root.
//! 5. **Validate.** A valid vector is the decision. Otherwise rule 3 runs again.
//!
//! # Deviations from the paper
//!
//! - The recast has no `RCLOCK` message, because sMVBA gives every validator the certificate.
//! - It takes as many fragments to decode as the fewest validators that have n - 2f of the stake.
//!   That is the paper's f + 1 when stake is equal and n = 3f + 1.

use std::sync::Arc;

use bytes::Bytes;
use quorumbench_crypto::Digest;
use quorumbench_spec::weights::ErasureCode;

use super::{
    Admission, Agreement, Body, Input, Output, Predicate, Purpose, Step, Subject, Value, Vector,
    smvba::Smvba,
};
use crate::{
    core::{Kind, Payload, Task, TaskResult, encode},
    parts::coding,
    protocols::lane_based::messages::Audience,
};

pub(crate) struct DumboMvba {
    me: usize,
    epoch: u64,
    predicate: Predicate,
    /// This validator's vector, while its certificates are being aggregated.
    draft: Option<Arc<Vector>>,
    /// The certificate of this validator's dispersal, which is its input to sMVBA.
    dispersal: Option<Value>,
    /// This validator's fragment of each dealer's dispersal.
    fragments: Vec<Option<Fragment>>,
    inner: Smvba,
    recast: Option<Recast>,
    is_decided: bool,
}

#[derive(Clone)]
struct Fragment {
    root: Digest,
    proof: Bytes,
    bytes: Bytes,
}

struct Recast {
    root: Digest,
    shards: Vec<(usize, Bytes)>,
    vector: Option<Arc<Vector>>,
}

fn dispersal_of(dealer: u16) -> Subject {
    Subject {
        kind: Kind::Dispersed,
        attempt: 0,
        view: 0,
        of: dealer,
    }
}

impl DumboMvba {
    pub fn new(me: usize, epoch: u64, predicate: Predicate) -> Self {
        Self {
            me,
            epoch,
            draft: None,
            dispersal: None,
            fragments: vec![None; predicate.quorums.size],
            inner: Smvba::new(me, predicate.quorums.clone(), epoch, 0),
            predicate,
            recast: None,
            is_decided: false,
        }
    }

    fn code(&self) -> ErasureCode {
        self.predicate.quorums.code
    }

    /// Rules 2 (disperse) and 5 (validate), each of which takes two tasks in a row.
    fn on_computed(&mut self, purpose: Purpose, result: &TaskResult, out: &mut Output) {
        match (purpose, result) {
            (Purpose::Aggregate, TaskResult::Assembled(Ok(aggregate))) => {
                let draft = Arc::unwrap_or_clone(self.draft.take().unwrap_or_default());
                let payload = Payload::opaque(
                    encode(&Vector {
                        certificates: vec![aggregate.clone()],
                        ..draft
                    })
                    .into(),
                );
                out.tasks.push((
                    Purpose::Disperse,
                    Task::Encode {
                        payload,
                        code: self.code(),
                    },
                ));
            }
            (Purpose::Disperse, TaskResult::Encoded(coded)) => {
                for (to, (shard, proof)) in coded.shards.iter().enumerate() {
                    out.send(
                        Audience::One(to),
                        Step::Fragment {
                            root: coded.root,
                            proof: proof.clone(),
                            bytes: shard.bytes.clone(),
                        },
                    );
                }
            }
            (Purpose::Recast(attempt), TaskResult::Decoded(payload)) => {
                let Some((vector, check)) = self.parse_recast(payload.as_ref()) else {
                    return self.try_again(out);
                };
                if let Some(recast) = &mut self.recast {
                    recast.vector = Some(Arc::new(vector));
                }
                out.tasks.push((Purpose::CheckVector(attempt), check));
            }
            (Purpose::CheckVector(_), TaskResult::Verified(true)) => {
                out.decision = self.recast.take().and_then(|recast| recast.vector);
                self.is_decided = true;
                self.fragments.clear();
            }
            (Purpose::CheckVector(_), _) => self.try_again(out),
            _ => {}
        }
    }

    /// Rule 5 (validate): the vector in `payload`, and the task that verifies its certificate.
    /// `None` when the vector is invalid whatever that certificate is.
    fn parse_recast(&self, payload: Option<&Payload>) -> Option<(Vector, Task)> {
        let (vector, _padding) = postcard::take_from_bytes::<Vector>(&payload?.bytes).ok()?;
        let statements = self.predicate.statements(&vector)?;
        let aggregate = vector.certificates.first()?.clone();
        Some((vector, Task::VerifyAggregate(statements, aggregate)))
    }

    /// Rule 5 (validate) has failed. Every correct validator recasts the same bytes or none, so all
    /// of them try again.
    fn try_again(&mut self, out: &mut Output) {
        self.inner = Smvba::new(
            self.me,
            self.predicate.quorums.clone(),
            self.epoch,
            self.inner.attempt.saturating_add(1),
        );
        self.recast = None;
        if let Some(value) = &self.dispersal {
            self.inner.propose(value.clone(), out);
        }
    }

    /// Rule 4 (recast), once sMVBA has decided: figure 16, lines 4 and 5.
    fn start_recast(&mut self, out: &mut Output) {
        if let Some(Value {
            body: Body::Dispersal { dealer, root, .. },
            ..
        }) = &self.inner.decision
        {
            self.recast = Some(Recast {
                root: *root,
                shards: Vec::new(),
                vector: None,
            });
            if let Some(Some(fragment)) = self.fragments.get(usize::from(*dealer))
                && fragment.root == *root
            {
                let Fragment { proof, bytes, .. } = fragment.clone();
                out.send(
                    Audience::All,
                    Step::Recast {
                        attempt: self.inner.attempt,
                        proof,
                        bytes,
                    },
                );
            }
        }
    }
}

impl Agreement for DumboMvba {
    fn admit(&self, from: usize, step: &Step) -> Admission {
        let proves = |proof: &Bytes, root: &Digest, index, bytes: &Bytes| {
            coding::proves(proof, root, index, &Digest::of(bytes), self.code().shards)
        };
        match step {
            _ if self.is_decided => Admission::Never,
            Step::Fragment { root, proof, bytes } => {
                Admission::now_if(proves(proof, root, self.me, bytes))
            }
            Step::Smvba {
                attempt,
                view,
                step,
            } => Admission::at_same_stage(*attempt, self.inner.attempt, || {
                self.inner.admit(from, *view, step, |value| {
                    let Body::Dispersal {
                        dealer,
                        root,
                        certificate,
                    } = &value.body
                    else {
                        return None;
                    };
                    Some(vec![(
                        dispersal_of(*dealer).statement(self.epoch, *root),
                        certificate.clone(),
                    )])
                })
            }),
            Step::Recast {
                attempt,
                proof,
                bytes,
            } => Admission::at_same_stage(*attempt, self.inner.attempt, || {
                let is_useful = |it: &Recast| {
                    it.shards.len() < self.code().needed && proves(proof, &it.root, from, bytes)
                };
                self.recast.as_ref().map_or(Admission::Later, |recast| {
                    Admission::now_if(is_useful(recast))
                })
            }),
            Step::Fin(_) | Step::Raba { .. } => Admission::Never,
        }
    }

    fn admit_share(&self, from: usize, subject: Subject) -> Admission {
        match subject.kind {
            Kind::Dispersed => {
                Admission::now_if(subject == dispersal_of(self.me as u16) && !self.is_decided)
            }
            _ => self.inner.admit_share(from, subject),
        }
    }

    fn apply(&mut self, input: &Input, out: &mut Output) {
        if self.is_decided {
            return;
        }
        if let Input::Propose(vector) = input {
            // Rule 1 (aggregate).
            self.draft = Some(vector.clone());
            out.tasks.push((
                Purpose::Aggregate,
                Task::Aggregate(vector.certificates.clone()),
            ));
        } else if let Some((from, Step::Fragment { root, proof, bytes })) = input.step() {
            // Rule 2 (disperse), as a recipient: figure 15, lines 12 to 15.
            self.fragments[from] = Some(Fragment {
                root: *root,
                proof: proof.clone(),
                bytes: bytes.clone(),
            });
            out.sign(Audience::One(from), dispersal_of(from as u16), *root);
        } else if let Some((subject, root, certificate)) = input.formed()
            && subject.kind == Kind::Dispersed
        {
            // Rule 3 (agree), on this validator's own dispersal.
            let value = Value::from(Body::Dispersal {
                dealer: subject.of,
                root,
                certificate: certificate.clone(),
            });
            self.dispersal = Some(value.clone());
            self.inner.propose(value, out);
        } else if let Some((from, Step::Recast { attempt, bytes, .. })) = input.step() {
            // Rule 4 (recast): figure 16, lines 16 to 18, and then lines 10 to 15 as a task.
            let code = self.code();
            let Some(Recast { root, shards, .. }) = &mut self.recast else {
                return;
            };
            shards.push((from, bytes.clone()));
            if shards.len() == code.needed {
                let task = Task::Recast {
                    root: *root,
                    shards: shards.clone(),
                    code,
                };
                out.tasks.push((Purpose::Recast(*attempt), task));
            }
        } else if let Input::Computed(purpose, result) = input
            && !matches!(purpose, Purpose::CheckFinish(..))
        {
            self.on_computed(*purpose, result, out);
        } else {
            self.inner.apply(input, out);
        }
        if self.recast.is_none() && !self.is_decided {
            self.start_recast(out);
        }
    }

    fn stage(&self) -> [u16; 4] {
        let [attempt, view, is_elected] = self.inner.stage();
        [attempt, view, is_elected, self.recast.is_some().into()]
    }
}
