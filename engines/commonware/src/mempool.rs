//! Each validator sends its clients' transactions to all the others in batches, so that any leader
//! can propose them. A leader takes each member's batches in order, from its parent's frontier on,
//! so none is ordered twice. A batch that reached nobody waits for its author's own turn.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, SystemTime},
};

use bytes::{BufMut, Bytes};
use commonware_codec::{Decode, Encode, RangeCfg};
use commonware_cryptography::ed25519::PublicKey;
use commonware_p2p::{Receiver, Recipients, Sender};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, timeout, timeout_at},
};

use crate::adapter::Protocol;

/// A block takes no further batch once it has this much.
pub const FULL_BLOCK_BYTES: usize = 8 << 20;
/// The uncommitted batches of the whole committee: a block that is being finalised, one that is
/// being notarised, and one to propose.
const WINDOW_BYTES: usize = 3 * FULL_BLOCK_BYTES;

struct Batch {
    number: u64,
    /// The number of its author's batch before it, or 0 after a start.
    previous: u64,
    bytes: Bytes,
}

/// The uncommitted batches of each member, oldest first.
type Queues = Vec<VecDeque<Batch>>;

#[derive(Clone)]
pub struct Mempool(Arc<watch::Sender<Queues>>);

impl Mempool {
    pub fn new(members: usize) -> Self {
        let queues = (0..members).map(|_| VecDeque::new()).collect();
        Self(Arc::new(watch::Sender::new(queues)))
    }

    fn add(&self, author: usize, batch: Batch) {
        self.0.send_modify(|queues| queues[author].push_back(batch));
    }

    pub fn forget_up_to(&self, frontier: &[u64]) {
        self.0.send_modify(|queues| {
            for (queue, last) in std::iter::zip(queues, frontier) {
                queue.retain(|batch| batch.number > *last);
            }
        });
    }

    /// The batches for a block, as soon as there are any, and moves `frontier` past them.
    pub async fn select(&self, frontier: &mut [u64], patience: Duration) -> Vec<Bytes> {
        let mut queues = self.0.subscribe();
        let mut batches = Vec::new();
        let has_batches = queues.wait_for(|queues| {
            batches = select(queues, frontier);
            !batches.is_empty()
        });
        _ = timeout(patience, has_batches).await;
        batches
    }

    /// Batches the clients' transactions, and sends each batch to the peers.
    pub async fn send(
        self,
        me: usize,
        settings: Protocol,
        mut transactions: mpsc::Receiver<Vec<u8>>,
        mut peers: impl Sender<PublicKey = PublicKey>,
    ) -> anyhow::Result<()> {
        let mut queues = self.0.subscribe();
        let has_room = |queues: &Queues| {
            let own_bytes: usize = queues[me].iter().map(|batch| batch.bytes.len()).sum();
            own_bytes < WINDOW_BYTES / queues.len()
        };
        // From the clock, so that numbers rise across a restart.
        let mut number = SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64;
        let mut previous = 0;
        while let Some(bytes) = fill(&mut transactions, settings).await {
            queues.wait_for(has_room).await?;
            number += 1;
            peers.send(
                Recipients::All,
                (number, previous, bytes.clone()).encode(),
                false,
            );
            self.add(
                me,
                Batch {
                    number,
                    previous,
                    bytes,
                },
            );
            previous = number;
        }
        Ok(())
    }

    pub async fn receive(
        self,
        members: Vec<PublicKey>,
        mut peers: impl Receiver<PublicKey = PublicKey, Error: 'static>,
    ) -> anyhow::Result<()> {
        loop {
            let (peer, message) = peers.recv().await?;
            let (number, previous, bytes) =
                Decode::decode_cfg(message, &((), (), RangeCfg::from(..)))?;
            if let Some(author) = members.iter().position(|member| *member == peer) {
                self.add(
                    author,
                    Batch {
                        number,
                        previous,
                        bytes,
                    },
                );
            }
        }
    }
}

/// A batch closes when it is full, or `batch_delay` after its first transaction.
async fn fill(transactions: &mut mpsc::Receiver<Vec<u8>>, settings: Protocol) -> Option<Bytes> {
    let mut next = Some(transactions.recv().await?);
    let deadline = Instant::now() + settings.batch_delay;
    let mut batch = Vec::new();
    while let Some(transaction) = next.take() {
        batch.put_u32(transaction.len() as u32);
        batch.extend(transaction);
        if (batch.len() as u64) < settings.batch_size.as_u64() {
            next = timeout_at(deadline, transactions.recv())
                .await
                .ok()
                .flatten();
        }
    }
    Some(batch.into())
}

/// Takes one batch of each member in turn, so that a full block is fair.
fn select(queues: &Queues, frontier: &mut [u64]) -> Vec<Bytes> {
    let mut authors: Vec<_> = (0..queues.len()).collect();
    let mut batches = Vec::new();
    let mut bytes = 0;
    // The longest queue goes first, so that full blocks starve nobody.
    authors.sort_by_key(|author| std::cmp::Reverse(queues[*author].len()));
    while !authors.is_empty() {
        authors.retain(|author| {
            let last = &mut frontier[*author];
            let follows = |batch: &&Batch| batch.previous <= *last && *last < batch.number;
            let Some(batch) = queues[*author]
                .iter()
                .find(follows)
                .filter(|_| bytes < FULL_BLOCK_BYTES)
            else {
                return false;
            };
            *last = batch.number;
            bytes += batch.bytes.len();
            batches.push(batch.bytes.clone());
            true
        });
    }
    batches
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_are_taken_once_and_in_order_and_a_restart_ends_a_gap() {
        let queue = |batches: &[(u64, u64)]| {
            let batch = |&(previous, number): &(u64, u64)| Batch {
                number,
                previous,
                bytes: vec![number as u8].into(),
            };
            batches.iter().map(batch).collect()
        };
        let queues = vec![
            queue(&[(0, 1), (1, 2), (2, 3)]),
            queue(&[(11, 12)]),
            queue(&[(21, 22), (0, 30)]),
        ];
        let mut frontier = [1, 10, 20];
        assert_eq!(select(&queues, &mut frontier).concat(), [2, 30, 3]);
        assert_eq!(frontier, [3, 10, 30]);
        assert!(select(&queues, &mut frontier).is_empty());
    }
}
