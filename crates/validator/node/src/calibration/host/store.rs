//! Times appending to the store, and the wait for a sync.

use std::{path::Path, sync::Arc, time::Instant};

use quorumbench_consensus::{Batch, Record};
use quorumbench_spec::{Durability, Storage};
use quorumbench_stats::median;
use quorumbench_transport::Body;
use tokio::{
    runtime::Runtime,
    sync::{mpsc, oneshot},
};

use super::{BURST, SIZES, SPAN};
use crate::{calibration::time, payload, store::Store, usage::process_cpu};

fn with_store<T>(
    scratch: &Path,
    sync: Durability,
    work: impl FnOnce(&Store) -> T,
) -> anyhow::Result<T> {
    let folder = tempfile::Builder::new()
        .prefix(".store-")
        .tempdir_in(scratch)?;
    let (fail, mut failures) = mpsc::unbounded_channel();
    let settings = Storage {
        sync,
        ..Storage::default()
    };
    let (store, _) = Store::open(folder.path(), &settings, 0, &Arc::default(), &fail)?;
    let result = work(&store);
    match failures.try_recv() {
        Ok(failure) => Err(failure),
        Err(_) => Ok(result),
    }
}

fn put(runtime: &Runtime, store: &Store, record: Record) {
    let (done, stored) = oneshot::channel();
    store.put(record, |_| _ = done.send(()));
    _ = runtime.block_on(stored);
}

pub(super) fn time_store(runtime: &Runtime, scratch: &Path) -> anyhow::Result<[f64; 2]> {
    with_store(scratch, Durability::Votes, |store| {
        SIZES.map(|size| {
            let mut batch = Batch {
                author: 0,
                sequence: 0,
                payload: payload::from_body(Body::new(vec![1; size].into())),
            };
            let append = || {
                batch.sequence += 1;
                put(runtime, store, Record::Batch(batch.clone()));
            };
            time(process_cpu, SPAN / 2, append).micros
        })
    })
}

/// A small record, when the store's thread has others to write already.
pub(super) fn time_busy_store(runtime: &Runtime, scratch: &Path) -> anyhow::Result<f64> {
    let payload = payload::from_body(Body::new(vec![1; SIZES[0]].into()));
    let mut sequence = 0;
    let mut next = || {
        sequence += 1;
        Record::Batch(Batch {
            author: 0,
            sequence,
            payload: payload.clone(),
        })
    };
    with_store(scratch, Durability::Votes, |store| {
        let append = || {
            for _ in 1..BURST {
                store.put(next(), |_| {});
            }
            put(runtime, store, next());
        };
        time(process_cpu, SPAN / 2, append).micros / BURST as f64
    })
}

pub(super) fn time_sync(runtime: &Runtime, scratch: &Path) -> anyhow::Result<f64> {
    let waits = with_store(scratch, Durability::All, |store| {
        median((0..25).map(|value| {
            let start = Instant::now();
            put(runtime, store, Record::Lane(value));
            1e6 * start.elapsed().as_secs_f64()
        }))
    });
    Ok(waits?.unwrap_or_default())
}
