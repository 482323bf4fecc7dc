//! Erasure-coded reliable broadcast (Cachin and Tessaro, 2005). The author sends each validator one shard,
//! which that one echoes to all. The echoes name the batch's digest, so a decoded batch need not be encoded again.

use quorumbench_crypto::Digest;

use super::{Lanes, Mode};
use crate::{
    Batch, BatchRef, Effects, Handle, Payload, Task, TaskId,
    asynchronous::{Message, core::Core, counting::Votes},
    coding,
};

/// A batch, and the root of its shards.
type Claim = (Handle, Digest);

#[derive(Default)]
pub(super) struct Shards {
    /// What this validator would echo.
    own: Option<(Handle, Digest, Message)>,
    echoes: Votes<Claim>,
    /// Each with its sender.
    heard: Vec<(Claim, Vec<(usize, Payload)>)>,
    is_decoding: bool,
}

impl Shards {
    pub fn root(&self) -> Digest {
        self.own
            .as_ref()
            .map(|(_, root, _)| *root)
            .unwrap_or_default()
    }

    pub fn echo(&self, handle: Handle, root: Digest) -> Option<Message> {
        self.own
            .as_ref()
            .filter(|own| (own.0, own.1) == (handle, root))
            .map(|(.., echo)| echo.clone())
    }
}

impl Lanes {
    pub fn on_shard(&mut self, from: usize, message: &Message, core: &mut Core, fx: &mut Effects) {
        let Message::Shard {
            batch,
            is_echo,
            root,
            proof,
            shard,
        } = message
        else {
            return;
        };
        let size = self.of.len();
        let claim = (batch.handle, *root);
        let is_sound = self.mode == Mode::Coded
            && u64::from(batch.handle.length) <= self.max_batch_bytes
            && self
                .of
                .get(batch.author)
                .is_some_and(|lane| batch.sequence > lane.ordered)
            && shard.handle.length as usize
                == coding::shard_length(batch.handle.length as usize, size)
            && coding::proves(
                proof,
                root,
                if *is_echo { from } else { self.me },
                &shard.handle.digest,
                size,
            );
        if !is_sound || !(*is_echo || (from == batch.author && self.take_offer(*batch))) {
            return;
        }
        let Some(slot) = self.slot(batch.author, batch.sequence) else {
            return;
        };
        if !is_echo {
            let echo = Message::Shard {
                batch: *batch,
                is_echo: true,
                root: *root,
                proof: proof.clone(),
                shard: shard.clone(),
            };
            return slot.shards.own = Some((batch.handle, *root, echo));
        }
        let count = slot.shards.echoes.add(from, claim);
        let heard = &mut slot.shards.heard;
        if count == 1 {
            heard.push((claim, Vec::new()));
        }
        if (1..=coding::data_shards(size)).contains(&count) {
            heard
                .iter_mut()
                .filter(|(known, _)| *known == claim)
                .for_each(|(_, shards)| shards.push((from, shard.clone())));
        }
        if count >= core.quorums.quorum {
            slot.bracha.supported.get_or_insert(batch.handle);
        }
        self.react(batch.author, batch.sequence, core, fx);
    }

    /// Decodes the batch, or pulls it if shards are missing or do not add up to it.
    pub(super) fn rebuild(&mut self, batch: BatchRef, core: &mut Core, fx: &mut Effects) {
        let validators = self.of.len();
        let Some(slot) = self
            .slot(batch.author, batch.sequence)
            .filter(|slot| !slot.shards.is_decoding)
        else {
            return;
        };
        let are_enough = |((handle, _), shards): &&(Claim, Vec<_>)| {
            *handle == batch.handle && shards.len() == coding::data_shards(validators)
        };
        let Some((_, shards)) = slot.shards.heard.iter().find(are_enough) else {
            return core.shelf.want(batch, true, fx);
        };
        let task = fx.compute(Task::Decode {
            whole: batch.handle,
            shards: shards.clone(),
            validators,
        });
        slot.shards.is_decoding = true;
        self.decoding.insert(task, batch);
    }

    pub fn on_decoded(
        &mut self,
        task: TaskId,
        payload: &Option<Payload>,
        core: &mut Core,
        fx: &mut Effects,
    ) {
        let Some(
            batch @ BatchRef {
                author, sequence, ..
            },
        ) = self.decoding.remove(&task)
        else {
            return;
        };
        match payload.clone() {
            Some(payload) => core.shelf.keep(
                Batch {
                    author,
                    sequence,
                    payload,
                },
                fx,
            ),
            None => core.shelf.want(batch, false, fx),
        }
    }
}
