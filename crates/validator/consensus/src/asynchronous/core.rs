//! What the lanes and the ordering both use.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use quorumbench_crypto::Signature;

use super::{
    Message,
    counting::Quorums,
    journal::Journal,
    messages::{Audience, Word},
    shelf::Shelf,
    verifier::Verifier,
};
use crate::{Effects, Setup, Statement, Task, TaskId, collector::Collector};

pub(crate) struct Core {
    pub me: usize,
    pub quorums: Quorums,
    /// Links may lose messages, so after this long without progress they are asked for again.
    pub patience: Duration,
    pub journal: Journal,
    pub collector: Collector,
    pub verifier: Verifier,
    pub shelf: Shelf,
    /// What this validator sent to itself.
    pub loopback: VecDeque<crate::Message>,
    signing: BTreeMap<TaskId, (Audience, Statement)>,
}

impl Core {
    pub fn new(setup: &Setup) -> Self {
        let me = setup.me;
        let quorums = Quorums::of(&setup.committee);
        let patience = setup.spec.protocol.timeout.0;
        let collector = Collector::new(setup);
        let verifier = Verifier::new(quorums.size);
        let (journal, loopback, signing) = Default::default();
        Self {
            me,
            quorums,
            patience,
            journal,
            collector,
            verifier,
            shelf: Shelf::new(me, quorums, patience),
            loopback,
            signing,
        }
    }

    /// Sends at once. What commits this validator to something goes through the journal instead.
    pub fn tell(
        &mut self,
        audience: Audience,
        message: impl Into<crate::Message>,
        fx: &mut Effects,
    ) {
        let message = message.into();
        match audience {
            Audience::One(to) if to != self.me => return fx.send(to, message),
            Audience::One(_) => {}
            Audience::All => fx.broadcast(message.clone()),
        }
        self.loopback.push_back(message);
    }

    pub fn flush(&mut self, fx: &mut Effects) {
        for (audience, word) in self.journal.flush(fx) {
            match word {
                Word::Message(message) => self.tell(audience, message, fx),
                Word::Sign(statement) => {
                    _ = self
                        .signing
                        .insert(fx.compute(Task::Sign(statement)), (audience, statement))
                }
            }
        }
    }

    pub fn on_signed(&mut self, task: TaskId, signature: Signature, fx: &mut Effects) {
        if let Some((audience, statement)) = self.signing.remove(&task) {
            self.tell(
                audience,
                Message::Share {
                    statement,
                    signature,
                },
                fx,
            );
        }
    }
}
