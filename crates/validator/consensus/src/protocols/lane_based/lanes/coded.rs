//! Erasure-coded reliable broadcast (Cachin and Tessaro, 2005). The author sends each validator one
//! shard, which that one echoes to all. The echoes name the batch's digest, so a decoded batch need
//! not be encoded again.

use quorumbench_crypto::Digest;

use super::{Lanes, Mode};
use crate::{
    core::{Batch, BatchRef, Effects, Handle, Payload, Task, TaskId},
    parts::{coding, counting::Votes},
    protocols::lane_based::{Message, services::Services},
};

/// A batch's handle, and the Merkle root of its shards.
type CodedBatch = (Handle, Digest);

#[derive(Default)]
pub(super) struct Shards {
    /// The echo of this validator's own shard.
    own: Option<(CodedBatch, Message)>,
    echoes: Votes<CodedBatch>,
    /// The shards that have been echoed, each with its sender.
    collected: Vec<(CodedBatch, Vec<(usize, Payload)>)>,
    is_decoding: bool,
}

impl Shards {
    /// Keeps the first `needed` shards of each coded batch.
    fn collect(&mut self, coded: CodedBatch, shard: (usize, Payload), needed: usize) {
        match self.collected.iter_mut().find(|(known, _)| *known == coded) {
            None => self.collected.push((coded, vec![shard])),
            Some((_, shards)) if shards.len() < needed => shards.push(shard),
            Some(_) => {}
        }
    }

    pub fn root(&self) -> Digest {
        self.own
            .as_ref()
            .map(|((_, root), _)| *root)
            .unwrap_or_default()
    }

    pub fn echo(&self, handle: Handle, root: Digest) -> Option<Message> {
        self.own
            .as_ref()
            .filter(|(coded, _)| *coded == (handle, root))
            .map(|(_, echo)| echo.clone())
    }
}

impl Lanes {
    pub fn on_shard(
        &mut self,
        from: usize,
        message: &Message,
        services: &mut Services,
        fx: &mut Effects,
    ) {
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
        let code = services.quorums.code;
        let coded = (batch.handle, *root);
        let is_valid = self.mode == Mode::Coded
            && u64::from(batch.handle.length) <= self.max_batch_bytes
            && self
                .by_author
                .get(batch.author)
                .is_some_and(|lane| batch.sequence > lane.ordered)
            && shard.handle.length as usize
                == coding::shard_length(batch.handle.length as usize, code)
            && proof.proves(
                *root,
                if *is_echo { from } else { self.me },
                shard.handle.digest,
                code.shards,
            );
        if !is_valid || !(*is_echo || (from == batch.author && self.take_offer(*batch))) {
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
            slot.shards.own = Some((coded, echo));
            return;
        }
        let stake = slot.shards.echoes.add(from, coded, &services.quorums);
        if stake > 0 {
            slot.shards
                .collect(coded, (from, shard.clone()), code.needed);
        }
        if stake >= services.quorums.quorum {
            slot.bracha.supported.get_or_insert(batch.handle);
        }
        self.advance_broadcast(batch.author, batch.sequence, services, fx);
    }

    /// Decodes the batch, or pulls it if shards are missing or do not add up to it.
    pub(super) fn rebuild(&mut self, batch: BatchRef, services: &mut Services, fx: &mut Effects) {
        let code = services.quorums.code;
        let Some(slot) = self
            .slot(batch.author, batch.sequence)
            .filter(|slot| !slot.shards.is_decoding)
        else {
            return;
        };
        let are_enough = |((handle, _), shards): &&(CodedBatch, Vec<_>)| {
            *handle == batch.handle && shards.len() == code.needed
        };
        let Some((_, shards)) = slot.shards.collected.iter().find(are_enough) else {
            return services.batch_store.want(batch, true, fx);
        };
        let task = fx.compute(Task::Decode {
            whole: batch.handle,
            shards: shards.clone(),
            code,
        });
        slot.shards.is_decoding = true;
        self.decoding.insert(task, batch);
    }

    pub fn on_decoded(
        &mut self,
        task: TaskId,
        payload: &Option<Payload>,
        services: &mut Services,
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
            Some(payload) => services.batch_store.keep(
                Batch {
                    author,
                    sequence,
                    payload,
                },
                fx,
            ),
            None => services.batch_store.want(batch, false, fx),
        }
    }
}
