//! Dumbo-NG's agreement: sMVBA over the whole vector, with a certificate for each lane.

use super::{
    About, Admission, Agreement, Body, Input, Output, Predicate, Step, Value, smvba::Smvba,
};

pub(crate) struct DirectMvba {
    inner: Smvba,
    predicate: Predicate,
}

impl DirectMvba {
    pub fn new(me: usize, epoch: u64, predicate: Predicate) -> Self {
        Self {
            inner: Smvba::new(me, predicate.quorums, epoch, 0),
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

    fn admit_share(&self, from: usize, about: About) -> Admission {
        self.inner.admit_share(from, about)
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
