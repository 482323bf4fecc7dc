//! A validator's disk. The voting state has a thread to itself, so a vote never waits behind batches.

mod header;
mod log;
mod register;
mod reserve;
mod segment;

use std::{
    collections::HashMap,
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
    time::Instant,
};

use anyhow::Context;
use log::Log;
use quorumbench_consensus::{Key, Record, Register, Wire};
use quorumbench_spec::{Durability, Storage};
use register::RegisterFile;
pub(crate) use reserve::expected_bytes;

use crate::{FailureSender, counters::Counters};

#[derive(Clone)]
pub(crate) struct Store {
    voting: mpsc::Sender<Request>,
    others: mpsc::Sender<Request>,
    queued_bytes: Arc<AtomicUsize>,
}

enum Request {
    Put(Record, Box<dyn FnOnce(Key) + Send>),
    Get(Key, Box<dyn FnOnce(Option<Record>) + Send>),
}

impl Request {
    /// `None` for a read.
    fn bytes_to_write(&self) -> Option<u64> {
        let Self::Put(record, _) = self else {
            return None;
        };
        let payload_bytes = record.payload().map(|payload| payload.bytes.len());
        Some(payload_bytes.unwrap_or_else(|| record.wire_size()) as u64)
    }
}

impl Store {
    /// Also gives what each register holds.
    pub fn open(
        directory: &Path,
        settings: &Storage,
        expected_bytes: u64,
        counters: &Arc<Counters>,
        fail: &FailureSender,
    ) -> anyhow::Result<(Self, Vec<Record>)> {
        let mut voting = Files::default();
        let mut others = Files::default();
        let mut records = Vec::new();
        for register in Register::ALL {
            let (file, held) = RegisterFile::open(directory, register)
                .with_context(|| format!("opening {register:?}"))?;
            records.extend(held);
            let owner = if register == Register::Voting {
                &mut voting
            } else {
                &mut others
            };
            owner.registers.insert(register, file);
        }
        let log = Log::open(&directory.join("log"), settings.retention.0, expected_bytes);
        others.log = Some(log.context("opening the log")?);
        voting.sync = settings.sync != Durability::None;
        others.sync = settings.sync == Durability::All;
        if voting.sync {
            std::fs::File::open(directory)?.sync_all()?;
        }
        let store = Self {
            voting: voting.spawn(counters, fail)?,
            others: others.spawn(counters, fail)?,
            queued_bytes: Arc::default(),
        };
        Ok((store, records))
    }

    /// Calls `stored` on the store's thread, once the record is as durable as the settings ask.
    pub fn put(&self, record: Record, stored: impl FnOnce(Key) + Send + 'static) {
        let bytes = record.payload().map_or(0, |payload| payload.bytes.len());
        let queued = self.queued_bytes.clone();
        queued.fetch_add(bytes, Ordering::Relaxed);
        let thread = self.thread_for(record.key());
        let done = move |key| {
            queued.fetch_sub(bytes, Ordering::Relaxed);
            stored(key);
        };
        _ = thread.send(Request::Put(record, Box::new(done)));
    }

    /// From the log. Registers are read once, by [`Self::open`].
    pub fn get(&self, key: Key, loaded: impl FnOnce(Option<Record>) + Send + 'static) {
        _ = self
            .thread_for(key)
            .send(Request::Get(key, Box::new(loaded)));
    }

    /// The bytes of batches that wait to be written.
    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes.load(Ordering::Relaxed)
    }

    fn thread_for(&self, key: Key) -> &mpsc::Sender<Request> {
        if key == Key::Register(Register::Voting) {
            &self.voting
        } else {
            &self.others
        }
    }
}

/// What one thread writes.
#[derive(Default)]
struct Files {
    registers: HashMap<Register, RegisterFile>,
    log: Option<Log>,
    sync: bool,
}

impl Files {
    fn spawn(
        mut self,
        counters: &Arc<Counters>,
        fail: &FailureSender,
    ) -> io::Result<mpsc::Sender<Request>> {
        const REQUESTS_PER_SYNC: usize = 64;
        let (sender, requests) = mpsc::channel::<Request>();
        let counters = counters.clone();
        let fail = fail.clone();
        std::thread::Builder::new()
            .name("store".into())
            .spawn(move || {
                while let Ok(first) = requests.recv() {
                    let began = Instant::now();
                    let mut records = 0;
                    let mut bytes = 0;
                    let group = std::iter::once(first)
                        .chain(requests.try_iter())
                        .take(REQUESTS_PER_SYNC)
                        .inspect(|request| {
                            if let Some(length) = request.bytes_to_write() {
                                records += 1;
                                bytes += length;
                            }
                        });
                    if let Err(error) = counters.charge("store", || self.execute(group)) {
                        _ = fail.send(anyhow::Error::new(error).context("the store failed"));
                        return;
                    }
                    let is_vote = self.log.is_none();
                    let took = began.elapsed();
                    let resources = &mut counters.counts.lock().resources;
                    resources.stored(is_vote, records, bytes);
                    resources.used_disk(is_vote, took);
                }
            })?;
        Ok(sender)
    }

    /// The log is synced once, for all of the requests.
    fn execute(&mut self, requests: impl Iterator<Item = Request>) -> io::Result<()> {
        let mut unsynced = Vec::new();
        for request in requests {
            match request {
                Request::Get(key, loaded) => loaded(self.read(key)?),
                Request::Put(record, stored) => {
                    let key = record.key();
                    self.write(key, &record)?;
                    // A register syncs as it is written.
                    if self.sync && !matches!(key, Key::Register(_)) {
                        unsynced.push((key, stored));
                    } else {
                        stored(key);
                    }
                }
            }
        }
        if !unsynced.is_empty()
            && let Some(log) = &self.log
        {
            log.sync()?;
        }
        for (key, stored) in unsynced {
            stored(key);
        }
        Ok(())
    }

    fn read(&self, key: Key) -> io::Result<Option<Record>> {
        match &self.log {
            Some(log) => log.get(key),
            None => Ok(None),
        }
    }

    fn write(&mut self, key: Key, record: &Record) -> io::Result<()> {
        if let Key::Register(register) = key {
            if let Some(file) = self.registers.get_mut(&register) {
                file.write(record, self.sync)?;
            }
        } else if let Some(log) = &mut self.log {
            log.append(key, record, self.sync)?;
        }
        Ok(())
    }
}
