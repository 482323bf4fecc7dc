//! Turns commits of this validator's batches into notices, and replays them.

use std::{collections::HashMap, io, ops::Range, sync::Arc, time::Instant};

use parking_lot::Mutex;
use quorumbench_consensus::{BatchRef, Handle, Item, Key, Payload, Wire};
use quorumbench_contract::{BatchTimes, Notice, Recent, machine_clock};
use quorumbench_intake::Committed;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::{mpsc, oneshot, watch},
};

use crate::{payload, store::Store};

/// The ids of a batch with more runs than this are read from the store and not kept in memory.
const MAX_KEPT_RUNS: usize = 256;

/// A notice's number has its batch's place in the commit in these low bits, and the height above.
const PLACE_BITS: u32 = 24;

/// One of this validator's committed batches. Each gets a notice of its own.
pub(crate) struct Announcement {
    pub number: u64,
    pub batch: BatchRef,
    pub committed: Option<Committed>,
}

impl Announcement {
    /// Numbers rise, also across a restart.
    pub fn number(height: u64, place: u64) -> u64 {
        (height << PLACE_BITS) + place
    }
}

pub(crate) struct Notices {
    /// The transaction ids in each submitted batch, in runs.
    uncommitted_ids: Mutex<HashMap<Handle, Vec<Range<u64>>>>,
    commits: mpsc::UnboundedSender<Vec<Announcement>>,
    /// Each notice, encoded and followed by its times.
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
            while let Some(announcements) = inbox.recv().await {
                writer.publish(announcements, &store).await;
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

    pub fn announce(&self, announcements: Vec<Announcement>) {
        if !announcements.is_empty() {
            _ = self.commits.send(announcements);
        }
    }

    /// Writes every notice numbered above `after`, now and as they come.
    pub async fn stream_to(
        &self,
        mut client: impl AsyncWrite + Unpin,
        mut after: u64,
        with_times: bool,
    ) -> io::Result<()> {
        if with_times {
            client.write_u64(machine_clock().as_nanos() as u64).await?;
        }
        let left_out = if with_times { 0 } else { BatchTimes::BYTES };
        let mut recent = self.recent.subscribe();
        loop {
            let mut output = Vec::new();
            for (number, notice) in recent.borrow_and_update().after(after) {
                output.extend(&notice[..notice.len() - left_out]);
                after = number;
            }
            client.write_all(&output).await?;
            recent.changed().await.map_err(io::Error::other)?;
        }
    }

    async fn publish(&self, announcements: Vec<Announcement>, store: &Store) {
        let mut notices = Vec::new();
        for announcement in announcements {
            let notice = Notice {
                number: announcement.number,
                ids: self.ids(announcement.batch, store).await,
            };
            notices.push((notice, announcement.committed));
        }
        let now = machine_clock();
        self.recent.send_modify(|recent| {
            for (notice, committed) in notices {
                let times = committed.map(|committed| committed.announce(now));
                let mut encoded = Vec::new();
                notice.encode(&mut encoded);
                BatchTimes::encode(times.as_ref(), &mut encoded);
                recent.push(Instant::now(), notice.number, encoded);
            }
        });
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
