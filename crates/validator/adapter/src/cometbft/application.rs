//! The least that CometBFT asks of an application: to remember its height, and to refuse a
//! transaction that has committed, which the mempool's cache does only for a while.

use std::{
    fs::File,
    io::{Read, Write},
    ops::Range,
    path::Path,
    sync::Arc,
};

use parking_lot::Mutex;
use quorumbench_contract::ValidatorStatus;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::abci::Block;
use crate::ledger::{Ledger, Tag};

pub(super) struct Application {
    state: Mutex<State>,
    height: watch::Sender<u64>,
    ledger: Arc<Ledger>,
    status: Arc<Mutex<ValidatorStatus>>,
}

struct State {
    /// By [`key`].
    committed: RangeSet<u128>,
    /// A line for each height. Without it, a restart would replay the whole chain.
    journal: File,
    /// From `FinalizeBlock` until `Commit`.
    unsaved: Option<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    height: u64,
    transactions: Vec<Range<u128>>,
}

/// One validator's transactions have consecutive keys.
fn key(tag: Tag) -> u128 {
    u128::from(tag.origin) << 64 | u128::from(tag.id)
}

impl Application {
    pub fn open(
        home: &Path,
        ledger: Arc<Ledger>,
        status: Arc<Mutex<ValidatorStatus>>,
    ) -> anyhow::Result<Self> {
        let mut options = File::options();
        options.read(true).append(true).create(true);
        let mut journal = options.open(home.join("application.jsonl"))?;
        let mut text = String::new();
        journal.read_to_string(&mut text)?;
        // A crash may have cut the last line short. CometBFT replays that block.
        let whole = text.rfind('\n').map_or(0, |end| end + 1);
        journal.set_len(whole as u64)?;

        let mut height = 0;
        let mut committed = RangeSet::new();
        for line in text[..whole].lines() {
            let entry: Entry = serde_json::from_str(line)?;
            height = entry.height;
            committed.extend(entry.transactions);
        }
        Ok(Self {
            state: Mutex::new(State {
                committed,
                journal,
                unsaved: None,
            }),
            height: watch::Sender::new(height),
            ledger,
            status,
        })
    }

    /// The last that was saved.
    pub fn height(&self) -> u64 {
        *self.height.borrow()
    }

    pub fn heights(&self) -> watch::Receiver<u64> {
        self.height.subscribe()
    }

    pub fn is_new(&self, transaction: &[u8]) -> bool {
        Tag::of(transaction).is_some_and(|tag| !self.state.lock().committed.contains(&key(tag)))
    }

    /// The block is decided, and in CometBFT's store.
    pub fn finalize(&self, block: Block) {
        let mut state = self.state.lock();
        let mut tags: Vec<_> = block.txs.iter().filter_map(|tx| Tag::of(tx)).collect();
        tags.sort_unstable_by_key(|tag| key(*tag));
        tags.dedup();
        tags.retain(|tag| !state.committed.contains(&key(*tag)));
        let runs = tags.chunk_by(|a, b| key(*a) + 1 == key(*b));
        let added: Vec<_> = runs
            .map(|run| key(run[0])..key(run[0]) + run.len() as u128)
            .collect();
        state.committed.extend(added.iter().cloned());
        state.unsaved = Some(Entry {
            height: block.height,
            transactions: added,
        });
        self.ledger.commit(block.height, block.hash, &tags);

        // Each round before the one that decided the last block had failed.
        let mut status = self.status.lock();
        status.timeouts += block
            .decided_last_commit
            .map_or(0, |it| u64::from(it.round));
        status.round = block.height + status.timeouts;
    }

    pub fn commit(&self) -> anyhow::Result<()> {
        let mut state = self.state.lock();
        if let Some(entry) = state.unsaved.take() {
            let line = serde_json::to_string(&entry)? + "\n";
            state.journal.write_all(line.as_bytes())?;
            self.height.send_replace(entry.height);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;

    fn transaction(origin: u16, id: u64) -> Bytes {
        [&origin.to_be_bytes()[..], &id.to_be_bytes()]
            .concat()
            .into()
    }

    #[test]
    fn a_transaction_counts_once_and_a_restart_forgets_only_what_was_not_saved() {
        let home = tempfile::tempdir().unwrap();
        let open =
            || Application::open(home.path(), Ledger::new(0).into(), Arc::default()).unwrap();
        let block = |height, ids: &[u64]| Block {
            txs: ids.iter().map(|id| transaction(2, *id)).collect(),
            height,
            ..Block::default()
        };
        let application = open();
        application.finalize(block(1, &[5, 4, 5]));
        application.commit().unwrap();
        application.finalize(block(2, &[4, 6]));
        assert_eq!(application.ledger.transactions(), 3);
        application
            .state
            .lock()
            .journal
            .write_all(b"{\"height\":2,")
            .unwrap();

        let restarted = open();
        assert_eq!(restarted.height(), 1);
        let are_new = [(2, 4), (2, 5), (2, 6), (1, 4)]
            .map(|(origin, id)| restarted.is_new(&transaction(origin, id)));
        assert_eq!(are_new, [false, false, true, true]);
        restarted.finalize(block(2, &[4, 6]));
        restarted.commit().unwrap();
        assert_eq!(open().height(), 2);
    }
}
