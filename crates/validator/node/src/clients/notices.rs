//! Turns commits of this validator's batches into notices, and replays them.

use std::{collections::HashMap, io, ops::Range, sync::Arc, time::Instant};

use parking_lot::Mutex;
use quorumbench_consensus::{BatchRef, Handle, Item, Key, Payload, Wire};
use quorumbench_contract::Notice;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot, watch},
};

use crate::{payload, recent::Recent, store::Store};

/// The ids of a batch with more runs than this are read from the store and not kept in memory.
const MAX_KEPT_RUNS: usize = 256;

pub(crate) struct Notices {
    /// The transaction ids in each submitted batch, in runs.
    uncommitted_ids: Mutex<HashMap<Handle, Vec<Range<u64>>>>,
    /// The number of each notice that is to be written, with its batches.
    commits: mpsc::UnboundedSender<(u64, Vec<BatchRef>)>,
    recent: watch::Sender<Recent<Vec<u8>>>,
}

impl Notices {
    pub fn start(store: Store) -> Arc<Self> {
        let (commits, mut inbox) = mpsc::unbounded_channel();
        let notices = Arc::new(Self {
            uncommitted_ids: Mutex::default(),
            commits,
            recent: watch::Sender::default(),
        });
        let writer = notices.clone();
        tokio::spawn(async move {
            while let Some((number, batches)) = inbox.recv().await {
                let mut notice = Notice {
                    number,
                    ids: Vec::new(),
                };
                for batch in batches {
                    notice.ids.extend(writer.ids(batch, &store).await);
                }
                let mut encoded = Vec::new();
                notice.encode(&mut encoded);
                writer
                    .recent
                    .send_modify(|recent| recent.push(Instant::now(), notice.number, encoded));
            }
        });
        notices
    }

    pub fn remember_ids(&self, payload: &Payload) {
        let ids = payload::ids(payload);
        if ids.len() <= MAX_KEPT_RUNS {
            self.uncommitted_ids.lock().insert(payload.handle, ids);
        }
    }

    /// Call it after commits were skipped, or the ids of their batches would be kept for ever.
    pub fn forget_ids(&self) {
        self.uncommitted_ids.lock().clear();
    }

    /// `batches` are this validator's own. Numbers must rise, also across a restart.
    pub fn announce(&self, number: u64, batches: Vec<BatchRef>) {
        if !batches.is_empty() {
            _ = self.commits.send((number, batches));
        }
    }

    /// Writes every notice numbered above `after`, now and as they come.
    pub async fn stream_to(
        &self,
        mut client: impl AsyncWrite + Unpin,
        mut after: u64,
    ) -> io::Result<()> {
        let mut recent = self.recent.subscribe();
        loop {
            let mut output = Vec::new();
            for (number, notice) in recent.borrow_and_update().after(after) {
                output.extend(notice);
                after = number;
            }
            client.write_all(&output).await?;
            recent.changed().await.map_err(io::Error::other)?;
        }
    }

    async fn ids(&self, batch: BatchRef, store: &Store) -> Vec<Range<u64>> {
        if let Some(ids) = self.uncommitted_ids.lock().remove(&batch.handle) {
            return ids;
        }
        let (sender, loaded) = oneshot::channel();
        store.get(Key::Log(Item::Batch(batch)), |record| {
            _ = sender.send(record)
        });
        let Ok(Some(record)) = loaded.await else {
            return Vec::new();
        };
        record.payload().map(payload::ids).unwrap_or_default()
    }
}
