//! Dumbo-NG's agreement: [`super::smvba`] over the whole vector. A vector is valid if the
//! [`Predicate`] allows it, and it has a valid certificate for each lane that advances. The rules
//! and the deviations are those of sMVBA.

use super::{
    Admission, Agreement, Body, Input, Output, Predicate, Step, Subject, Value, smvba::Smvba,
};

pub(crate) struct DirectMvba {
    inner: Smvba,
    predicate: Predicate,
}

impl DirectMvba {
    pub fn new(me: usize, epoch: u64, predicate: Predicate) -> Self {
        Self {
            inner: Smvba::new(me, predicate.quorums.clone(), epoch, 0),
            predicate,
        }
    }
}

impl Agreement for DirectMvba {
    fn admit(&self, from: usize, step: &Step) -> Admission {
        let Step::Smvba {
            attempt: 0,
            view,
            step,
        } = step
        else {
            return Admission::Never;
        };
        self.inner.admit(from, *view, step, |value| {
            let vector = value
                .vector()
                .filter(|vector| vector.certificates.len() == vector.tips.len())?;
            Some(
                self.predicate
                    .statements(vector)?
                    .into_iter()
                    .zip(vector.certificates.iter().cloned())
                    .collect(),
            )
        })
    }

    fn admit_share(&self, from: usize, subject: Subject) -> Admission {
        self.inner.admit_share(from, subject)
    }

    fn apply(&mut self, input: &Input, out: &mut Output) {
        match input {
            Input::Propose(vector) => self.inner.propose(Body::Vector(vector.clone()).into(), out),
            _ => self.inner.apply(input, out),
        }
        out.decision = self
            .inner
            .decision
            .as_ref()
            .and_then(Value::vector)
            .cloned();
    }

    fn stage(&self) -> [u16; 4] {
        let [attempt, view, is_elected] = self.inner.stage();
        [attempt, view, is_elected, 0]
    }
}
