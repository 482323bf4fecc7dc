//! Holds a validator's own messages until they are signed, and the voting state behind them is
//! stored. A validator that restarts from that state then never contradicts itself.

use quorumbench_crypto::Signature;

use crate::core::{Effects, FamilyMessage, Record, Task, TaskId};

/// A message that is built with an empty signature, on its [`FamilyMessage::statement`].
pub(crate) trait Signable: FamilyMessage {
    fn signature_mut(&mut self) -> Option<&mut Signature>;
}

pub(crate) struct Outbox<M> {
    stores_asked: u64,
    stores_done: u64,
    drafts: Vec<Draft<M>>,
}

/// A message that waits for its signature and for the first `stores` stores.
struct Draft<M> {
    message: M,
    signing: Option<TaskId>,
    stores: u64,
}

impl<M: Signable> Outbox<M> {
    pub fn new() -> Self {
        Self {
            stores_asked: 0,
            stores_done: 0,
            drafts: Vec::new(),
        }
    }

    /// Stores the voting state. Every later draft waits for it.
    pub fn store(&mut self, state: impl Into<Record>, fx: &mut Effects) {
        self.stores_asked += 1;
        fx.store(state);
    }

    pub fn draft(&mut self, message: M, fx: &mut Effects) {
        let signing = message
            .statement()
            .map(|statement| fx.compute(Task::Sign(statement)));
        self.drafts.push(Draft {
            message,
            signing,
            stores: self.stores_asked,
        });
    }

    pub fn waiting(&self) -> impl Iterator<Item = &M> {
        self.drafts.iter().map(|draft| &draft.message)
    }

    pub fn on_stored(&mut self) {
        self.stores_done += 1;
    }

    pub fn on_signed(&mut self, task: TaskId, signed: Signature) {
        if let Some(draft) = self
            .drafts
            .iter_mut()
            .find(|draft| draft.signing == Some(task))
            && let Some(signature) = draft.message.signature_mut()
        {
            *signature = signed;
            draft.signing = None;
        }
    }

    /// Takes a message that is signed and whose voting state is stored.
    pub fn release(&mut self) -> Option<M> {
        let ready = self
            .drafts
            .iter()
            .position(|draft| draft.signing.is_none() && draft.stores <= self.stores_done)?;
        Some(self.drafts.remove(ready).message)
    }
}
