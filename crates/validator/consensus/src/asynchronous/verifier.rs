//! Verifies each certificate once, however many messages carry it, and holds those messages meanwhile.

use std::{collections::BTreeMap, sync::Arc};

use quorumbench_crypto::Certificate;

use super::Message;
use crate::{Effects, Statement, Task, TaskId};

/// That a quorum signed the statement.
pub(crate) type Claim = (Statement, Certificate);
pub(crate) type Letter = (usize, Arc<Message>);

pub(crate) struct Verifier {
    /// Each with the task that is still at it.
    known: BTreeMap<Statement, Vec<(Certificate, Option<TaskId>)>>,
    tasks: BTreeMap<TaskId, (Statement, Vec<Letter>)>,
    /// How many messages of each sender are held.
    pub held: Vec<usize>,
}

impl Verifier {
    pub fn new(validators: usize) -> Self {
        Self {
            known: BTreeMap::new(),
            tasks: BTreeMap::new(),
            held: vec![0; validators],
        }
    }

    pub fn trust(&mut self, (statement, certificate): Claim) {
        self.known
            .entry(statement)
            .or_default()
            .push((certificate, None));
    }

    /// Whether all the claims are known to hold. If not, [`Self::on_verified`] may give the letter back.
    pub fn check(&mut self, claims: Vec<Claim>, letter: &Letter, fx: &mut Effects) -> bool {
        let mut awaited = None;
        for (statement, certificate) in claims {
            let known = self.known.entry(statement).or_default();
            let task = known
                .iter()
                .find(|(other, _)| *other == certificate)
                .map(|(_, task)| *task)
                .unwrap_or_else(|| {
                    let task = fx.compute(Task::VerifyCertificate(
                        vec![statement],
                        certificate.clone(),
                    ));
                    self.tasks.insert(task, (statement, Vec::new()));
                    known.push((certificate, Some(task)));
                    Some(task)
                });
            awaited = awaited.max(task);
        }
        if let Some((_, waiting)) = awaited.and_then(|task| self.tasks.get_mut(&task)) {
            waiting.push(letter.clone());
            self.held[letter.0] += 1;
        }
        awaited.is_none()
    }

    /// Gives the letters that are worth another look.
    pub fn on_verified(&mut self, task: TaskId, is_valid: bool) -> Vec<Letter> {
        let Some((statement, mut waiting)) = self.tasks.remove(&task) else {
            return Vec::new();
        };
        waiting.iter().for_each(|(from, _)| self.held[*from] -= 1);
        let known = self.known.entry(statement).or_default();
        known.retain_mut(|(_, other)| other.take_if(|other| *other == task).is_none() || is_valid);
        if known.is_empty() {
            self.known.remove(&statement);
        }
        waiting.retain(|_| is_valid);
        waiting
    }

    pub fn retain(&mut self, is_needed: impl Fn(&Statement) -> bool) {
        self.known.retain(|statement, _| is_needed(statement));
    }
}
