//! Verifies each certificate once, however many messages carry it, and holds those messages
//! meanwhile.

use std::{collections::BTreeMap, sync::Arc};

use quorumbench_crypto::Certificate;

use super::Message;
use crate::core::{Effects, Statement, Task, TaskId};

/// A statement, and a certificate which is said to prove that a quorum signed it.
pub(crate) type Claim = (Statement, Certificate);

/// A message with its authenticated sender.
#[derive(Clone)]
pub(crate) struct Received {
    pub from: usize,
    pub message: Arc<Message>,
}

pub(crate) struct Verifier {
    /// The certificates that are valid, or that are being verified by the task beside them.
    known: BTreeMap<Statement, Vec<(Certificate, Option<TaskId>)>>,
    tasks: BTreeMap<TaskId, (Statement, Vec<Received>)>,
    /// How many messages of each sender are held.
    pub held: Vec<usize>,
}

/// Simulated validators share a certificate's bytes, and a vector has megabytes of them.
fn is_same(a: &Certificate, b: &Certificate) -> bool {
    std::ptr::eq::<[u8]>(&*a.0, &*b.0) || a == b
}

impl Verifier {
    pub fn new(validators: usize) -> Self {
        Self {
            known: BTreeMap::new(),
            tasks: BTreeMap::new(),
            held: vec![0; validators],
        }
    }

    /// Notes a certificate that this validator formed itself.
    pub fn trust(&mut self, (statement, certificate): Claim) {
        self.known
            .entry(statement)
            .or_default()
            .push((certificate, None));
    }

    /// Whether all the claims are known to hold. If not, the message is held, and
    /// [`Self::on_verified`] may return it.
    pub fn check(&mut self, claims: Vec<Claim>, received: &Received, fx: &mut Effects) -> bool {
        let mut awaited = None;
        for (statement, certificate) in claims {
            let known = self.known.entry(statement).or_default();
            let task = match known.iter().find(|(other, _)| is_same(other, &certificate)) {
                Some((_, task)) => *task,
                None => {
                    let task = fx.compute(Task::VerifyCertificate(
                        vec![statement],
                        certificate.clone(),
                    ));
                    self.tasks.insert(task, (statement, Vec::new()));
                    known.push((certificate, Some(task)));
                    Some(task)
                }
            };
            awaited = awaited.max(task);
        }
        if let Some((_, waiting)) = awaited.and_then(|task| self.tasks.get_mut(&task)) {
            waiting.push(received.clone());
            self.held[received.from] += 1;
        }
        awaited.is_none()
    }

    /// Returns the messages that waited for `task`, unless its certificate is invalid.
    pub fn on_verified(&mut self, task: TaskId, is_valid: bool) -> Vec<Received> {
        let Some((statement, mut waiting)) = self.tasks.remove(&task) else {
            return Vec::new();
        };
        for received in &waiting {
            self.held[received.from] -= 1;
        }
        let known = self.known.entry(statement).or_default();
        if !is_valid {
            known.retain(|(_, other)| *other != Some(task));
            waiting.clear();
        } else if let Some((_, pending)) = known.iter_mut().find(|(_, other)| *other == Some(task))
        {
            *pending = None;
        }
        if known.is_empty() {
            self.known.remove(&statement);
        }

        waiting
    }

    pub fn retain(&mut self, is_needed: impl Fn(&Statement) -> bool) {
        self.known.retain(|statement, _| is_needed(statement));
    }
}
