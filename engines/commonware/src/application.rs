//! Builds blocks from the mempool, and tells the adapter of those that are final.

use std::{marker::PhantomData, time::Duration};

use commonware_actor::Feedback;
use commonware_consensus::{
    Reporter,
    marshal::{Update, ancestry::Ancestry},
};
use commonware_cryptography::{Digested, Digestible, certificate::Scheme};
use commonware_parallel::Sequential;
use commonware_runtime::tokio;
use commonware_utils::Acknowledgement;
use futures::StreamExt;

use crate::{
    adapter,
    block::{Block, Context},
    mempool::Mempool,
};

#[derive(Clone)]
pub struct Application<S> {
    mempool: Mempool,
    /// How long a leader waits for a batch, before it proposes an empty block.
    patience: Duration,
    scheme: PhantomData<S>,
}

impl<S> Application<S> {
    pub fn new(mempool: Mempool, leader_timeout: Duration) -> Self {
        Self {
            mempool,
            patience: leader_timeout / 4,
            scheme: PhantomData,
        }
    }
}

impl<S: Scheme> commonware_consensus::Application<tokio::Context> for Application<S> {
    type SigningScheme = S;
    type Context = Context;
    type Block = Block;
    type Input = ();

    async fn propose(
        &mut self,
        (_, context): (tokio::Context, Context),
        mut ancestry: impl Ancestry<Block>,
        (): (),
    ) -> Option<Digested<Block>> {
        let parent = ancestry.next().await?;
        let mut frontier = parent.inner().frontier.clone();
        let batches = self.mempool.select(&mut frontier, self.patience).await;
        let block = Block {
            context,
            height: parent.inner().height.next(),
            frontier,
            batches,
        };
        Some(Digested::compute(block, &Sequential).await)
    }

    /// Marshal checks the height and the parent. Transactions have no meaning to check, and batches
    /// are not signed, so a faulty leader could repeat or skip some.
    async fn verify(&mut self, _: (tokio::Context, Context), _: impl Ancestry<Block>) -> bool {
        true
    }
}

impl<S: Scheme> Reporter for Application<S> {
    type Activity = Update<Block>;

    /// Blocks come in order, once they are stored. After a restart some may come again.
    fn report(&mut self, update: Update<Block>) -> Feedback {
        if let Update::Block(digested, acknowledgement) = update {
            let block = digested.inner();
            if block.height.get() > 0 {
                adapter::commit(block.height.get(), &digested.digest(), block.transactions());
            }
            self.mempool.forget_up_to(&block.frontier);
            acknowledgement.acknowledge();
        }
        Feedback::Ok
    }
}
