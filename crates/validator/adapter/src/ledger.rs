//! Turns an engine's commits into notices and into the order that the runner audits.

use std::{io, ops::Range, time::Instant};

use quorumbench_contract::{Hex, Notice, OrderCheckpoint, Recent};
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::watch,
};

/// How a transaction starts inside an engine: the validator that was given it, and then its id. A
/// commit alone thus says whose clients to tell, also after a restart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tag {
    pub origin: u16,
    pub id: u64,
}

impl Tag {
    pub const ORIGIN_BYTES: usize = 2;

    pub fn of(transaction: &[u8]) -> Option<Self> {
        let (origin, rest) = transaction.split_first_chunk()?;
        Some(Self {
            origin: u16::from_be_bytes(*origin),
            id: u64::from_be_bytes(*rest.first_chunk()?),
        })
    }
}

pub struct Ledger {
    me: u16,
    commits: watch::Sender<Commits>,
}

#[derive(Default)]
struct Commits {
    height: u64,
    transactions: u64,
    hashes: Recent<Vec<u8>>,
    /// Encoded.
    notices: Recent<Vec<u8>>,
}

impl Ledger {
    pub fn new(me: u16) -> Self {
        Self {
            me,
            commits: watch::Sender::default(),
        }
    }

    /// A notice has its height as its number. When a restarted engine replays its blocks, clients
    /// therefore skip the notices that they have. A height that does not rise is such a replay too.
    pub fn commit(&self, height: u64, hash: Vec<u8>, transactions: &[Tag]) {
        let own = transactions.iter().filter(|tag| tag.origin == self.me);
        let notice = Notice {
            number: height,
            ids: ranges(own.map(|tag| tag.id)),
        };
        self.commits.send_if_modified(|commits| {
            if height <= commits.height {
                return false;
            }
            let now = Instant::now();
            commits.height = height;
            commits.transactions += transactions.len() as u64;
            commits.hashes.push(now, height, hash);
            if notice.ids.is_empty() {
                return false;
            }
            let mut encoded = Vec::new();
            notice.encode(&mut encoded);
            commits.notices.push(now, height, encoded);
            true
        });
    }

    pub fn height(&self) -> u64 {
        self.commits.borrow().height
    }

    pub fn transactions(&self) -> u64 {
        self.commits.borrow().transactions
    }

    pub fn order_after(&self, height: u64) -> Vec<OrderCheckpoint> {
        let checkpoint = |(height, hash): (u64, &Vec<u8>)| OrderCheckpoint {
            height,
            hash: Hex(hash.clone()),
            time: None,
        };
        let commits = self.commits.borrow();
        commits.hashes.after(height).map(checkpoint).collect()
    }

    /// Writes every notice numbered above `after`, now and as they come.
    pub async fn announce(
        &self,
        mut client: impl AsyncWrite + Unpin,
        mut after: u64,
    ) -> io::Result<()> {
        let mut commits = self.commits.subscribe();
        loop {
            let mut output = Vec::new();
            for (number, notice) in commits.borrow_and_update().notices.after(after) {
                output.extend(notice);
                after = number;
            }
            client.write_all(&output).await?;
            commits.changed().await.map_err(io::Error::other)?;
        }
    }
}

/// An id that comes twice stays twice, so that the generator sees an engine commit it twice.
fn ranges(ids: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort_unstable();
    let runs = ids.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    runs.map(|run| run[0]..run[0].wrapping_add(run.len() as u64))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_transactions_are_announced_and_a_replay_is_not() {
        let ledger = Ledger::new(1);
        let tags = [(1, 8), (0, 9), (1, 7), (1, 3), (1, 3)].map(|(origin, id)| Tag { origin, id });
        ledger.commit(5, vec![5], &tags);
        ledger.commit(5, vec![5], &tags);
        ledger.commit(6, vec![6], &tags[1..2]);

        let commits = ledger.commits.borrow();
        let notices: Vec<_> = commits.notices.after(0).collect();
        let (notice, _) = Notice::decode(notices[0].1).unwrap();
        assert_eq!((notices.len(), notice.number), (1, 5));
        assert_eq!(notice.ids, [3..4, 3..4, 7..9]);
        assert_eq!(
            (commits.transactions, commits.hashes.after(0).count()),
            (6, 2)
        );
    }
}
