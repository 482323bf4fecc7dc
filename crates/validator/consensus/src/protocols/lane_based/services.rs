//! The journal, the store and the work on signatures, which the lanes and the ordering both use.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use quorumbench_crypto::Signature;

use super::{
    Message,
    batch_store::BatchStore,
    journal::Journal,
    lanes::max_batch_age,
    messages::{Audience, Outgoing},
    verifier::Verifier,
};
use crate::{
    core::{Effects, Setup, Statement, Task, TaskId},
    parts::{collector::Collector, counting::Quorums},
};

pub(crate) struct Services {
    pub me: usize,
    pub quorums: Quorums,
    /// Links may lose messages, so after this long without progress they are asked for again.
    pub timeout: Duration,
    pub journal: Journal,
    pub collector: Collector,
    pub verifier: Verifier,
    pub batch_store: BatchStore,
    /// What this validator sent to itself.
    pub loopback: VecDeque<crate::core::Message>,
    signing: BTreeMap<TaskId, (Audience, Statement)>,
}

impl Services {
    pub fn new(setup: &Setup) -> Self {
        let me = setup.me;
        let quorums = Quorums::of(&setup.committee);
        let timeout = setup.spec.protocol.timeout.0;
        Self {
            me,
            timeout,
            journal: Journal::default(),
            collector: Collector::new(setup),
            verifier: Verifier::new(quorums.size),
            batch_store: BatchStore::new(me, quorums.clone(), timeout, max_batch_age(setup)),
            quorums,
            loopback: VecDeque::new(),
            signing: BTreeMap::new(),
        }
    }

    /// Sends at once. What commits this validator to something goes through the journal instead.
    pub fn send_now(
        &mut self,
        audience: Audience,
        message: impl Into<crate::core::Message>,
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

    /// Stores the journal's open page if need be, and sends or signs what the journal has released.
    pub fn flush(&mut self, fx: &mut Effects) {
        for (audience, outgoing) in self.journal.flush(fx) {
            match outgoing {
                Outgoing::Message(message) => self.send_now(audience, message, fx),
                Outgoing::Sign(statement) => {
                    let task = fx.compute(Task::Sign(statement));
                    self.signing.insert(task, (audience, statement));
                }
            }
        }
    }

    pub fn on_signed(&mut self, task: TaskId, signature: Signature, fx: &mut Effects) {
        if let Some((audience, statement)) = self.signing.remove(&task) {
            self.send_now(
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
