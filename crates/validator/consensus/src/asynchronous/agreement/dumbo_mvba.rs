//! Dumbo-MVBA (Lu, Lu, Tang and Wang, 2020), as JUMBO uses it. Everyone disperses its vector and gets a certificate
//! for that, sMVBA picks one certificate, and only that vector is recast. If it is invalid, sMVBA picks again.

use std::sync::Arc;

use bytes::Bytes;
use quorumbench_crypto::Digest;

use super::{
    About, Admission, Agreement, Body, Input, Output, Predicate, Purpose, Step, Value, Vector,
    smvba::Smvba,
};
use crate::{
    Kind, Outcome, Payload, Task, asynchronous::messages::Audience, coding, message::encode,
};

pub(crate) struct DumboMvba {
    me: usize,
    epoch: u64,
    predicate: Predicate,
    /// Its own vector while its certificates are aggregated, and then the certificate of its dispersal.
    draft: Option<Arc<Vector>>,
    dispersal: Option<Value>,
    /// This validator's part of each dispersal: the root, the proof and the bytes.
    fragments: Vec<Option<(Digest, Bytes, Bytes)>>,
    inner: Smvba,
    recast: Option<Recast>,
    is_decided: bool,
}

struct Recast {
    root: Digest,
    shards: Vec<(usize, Bytes)>,
    vector: Option<Arc<Vector>>,
}

fn dispersal_of(dealer: u16) -> About {
    About {
        kind: Kind::Dispersed,
        attempt: 0,
        view: 0,
        of: dealer,
    }
}

impl DumboMvba {
    pub fn new(me: usize, epoch: u64, predicate: Predicate) -> Self {
        let (inner, fragments) = (
            Smvba::new(me, predicate.quorums, epoch, 0),
            vec![None; predicate.quorums.size],
        );
        Self {
            me,
            epoch,
            predicate,
            draft: None,
            dispersal: None,
            fragments,
            inner,
            recast: None,
            is_decided: false,
        }
    }

    fn size(&self) -> usize {
        self.predicate.quorums.size
    }

    fn on_computed(&mut self, purpose: Purpose, outcome: &Outcome, out: &mut Output) {
        match (purpose, outcome) {
            (Purpose::Aggregate, Outcome::Assembled(Ok(aggregate))) => {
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
                        validators: self.size(),
                    },
                ));
            }
            (Purpose::Disperse, Outcome::Encoded(coded)) => {
                for (to, (shard, proof)) in coded.shards.iter().enumerate() {
                    out.say(
                        Audience::One(to),
                        Step::Fragment {
                            root: coded.root,
                            proof: proof.clone(),
                            bytes: shard.bytes.clone(),
                        },
                    );
                }
            }
            (Purpose::Recast(attempt), Outcome::Decoded(payload)) => {
                let vector = payload
                    .as_ref()
                    .and_then(|it| postcard::take_from_bytes::<Vector>(&it.bytes).ok());
                let check = |(vector, _)| {
                    Some((
                        self.predicate.statements(&vector)?,
                        vector.certificates.first()?.clone(),
                        vector,
                    ))
                };
                let Some((statements, aggregate, vector)) = vector.and_then(check) else {
                    return self.try_again(out);
                };
                self.recast
                    .iter_mut()
                    .zip([vector])
                    .for_each(|(recast, vector)| recast.vector = Some(Arc::new(vector)));
                out.tasks.push((
                    Purpose::CheckVector(attempt),
                    Task::VerifyAggregate(statements, aggregate),
                ));
            }
            (Purpose::CheckVector(_), Outcome::Verified(true)) => {
                out.decision = self.recast.take().and_then(|recast| recast.vector);
                self.is_decided = true;
                self.fragments.clear();
            }
            (Purpose::CheckVector(_), _) => self.try_again(out),
            _ => {}
        }
    }

    /// Every correct validator recasts the same bytes or none, so all come here alike.
    fn try_again(&mut self, out: &mut Output) {
        self.inner = Smvba::new(
            self.me,
            self.predicate.quorums,
            self.epoch,
            self.inner.attempt.saturating_add(1),
        );
        self.recast = None;
        self.dispersal
            .iter()
            .for_each(|value| self.inner.propose(value.clone(), out));
    }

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
            if let Some((_, proof, bytes)) = self
                .fragments
                .get(usize::from(*dealer))
                .cloned()
                .flatten()
                .filter(|it| it.0 == *root)
            {
                out.say(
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
            coding::proves(proof, root, index, &Digest::of(bytes), self.size())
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
            } => Admission::unless_elsewhere(*attempt, self.inner.attempt, || {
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
            } => Admission::unless_elsewhere(*attempt, self.inner.attempt, || {
                let is_useful = |it: &Recast| {
                    it.shards.len() < coding::data_shards(self.size())
                        && proves(proof, &it.root, from, bytes)
                };
                self.recast.as_ref().map_or(Admission::Later, |recast| {
                    Admission::now_if(is_useful(recast))
                })
            }),
            Step::Fin(_) | Step::Raba { .. } => Admission::Never,
        }
    }

    fn admit_share(&self, from: usize, about: About) -> Admission {
        match about.kind {
            Kind::Dispersed => {
                Admission::now_if(about == dispersal_of(self.me as u16) && !self.is_decided)
            }
            _ => self.inner.admit_share(from, about),
        }
    }

    fn apply(&mut self, input: &Input, out: &mut Output) {
        match (input, input.step(), input.formed()) {
            _ if self.is_decided => return,
            (Input::Propose(vector), ..) => {
                self.draft = Some(vector.clone());
                out.tasks.push((
                    Purpose::Aggregate,
                    Task::Aggregate(vector.certificates.clone()),
                ));
            }
            (_, Some((from, Step::Fragment { root, proof, bytes })), _) => {
                self.fragments[from] = Some((*root, proof.clone(), bytes.clone()));
                out.sign(Audience::One(from), dispersal_of(from as u16), *root);
            }
            (
                ..,
                Some((
                    About {
                        kind: Kind::Dispersed,
                        of: dealer,
                        ..
                    },
                    root,
                    certificate,
                )),
            ) => {
                let value = self.dispersal.insert(
                    Body::Dispersal {
                        dealer,
                        root,
                        certificate: certificate.clone(),
                    }
                    .into(),
                );
                self.inner.propose(value.clone(), out);
            }
            (_, Some((from, Step::Recast { attempt, bytes, .. })), _) => {
                let validators = self.size();
                let Some(Recast { root, shards, .. }) = &mut self.recast else {
                    return;
                };
                shards.push((from, bytes.clone()));
                if shards.len() == coding::data_shards(validators) {
                    out.tasks.push((
                        Purpose::Recast(*attempt),
                        Task::Recast {
                            root: *root,
                            shards: shards.clone(),
                            validators,
                        },
                    ));
                }
            }
            (Input::Computed(purpose, outcome), ..)
                if !matches!(purpose, Purpose::CheckFinish(..)) =>
            {
                self.on_computed(*purpose, outcome, out)
            }
            _ => self.inner.apply(input, out),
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
