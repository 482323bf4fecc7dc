//! A validator's disk. The voting state has a thread to itself, so a vote never waits behind batches.

mod log;
mod register;

use std::{
    collections::HashMap,
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
        mpsc,
    },
};

use anyhow::Context;
use log::Log;
use quorumbench_consensus::{Key, Record, Register, Wire};
use quorumbench_spec::{Durability, Storage};
use register::RegisterFile;

use crate::{Fail, counters::Counters};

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

impl Store {
    /// Also gives what each register holds.
    pub fn open(
        directory: &Path,
        settings: &Storage,
        counters: &Arc<Counters>,
        fail: &Fail,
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
        others.log = Some(
            Log::open(&directory.join("log"), settings.retention.0).context("opening the log")?,
        );
        (voting.sync, others.sync) = (
            settings.sync != Durability::None,
            settings.sync == Durability::All,
        );
        if voting.sync {
            std::fs::File::open(directory)?.sync_all()?;
        }
        let voting = voting.serve(counters, fail)?;
        let others = others.serve(counters, fail)?;
        Ok((
            Self {
                voting,
                others,
                queued_bytes: Arc::default(),
            },
            records,
        ))
    }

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
    fn serve(mut self, counters: &Arc<Counters>, fail: &Fail) -> io::Result<mpsc::Sender<Request>> {
        const REQUESTS_PER_SYNC: usize = 64;
        let (sender, requests) = mpsc::channel();
        let counters = counters.clone();
        let fail = fail.clone();
        std::thread::Builder::new()
            .name("store".into())
            .spawn(move || {
                while let Ok(first) = requests.recv() {
                    let group = std::iter::once(first)
                        .chain(requests.try_iter())
                        .take(REQUESTS_PER_SYNC);
                    if let Err(error) = counters.charge("store", || self.carry_out(group)) {
                        _ = fail.send(anyhow::Error::new(error).context("the store failed"));
                        return;
                    }
                }
            })?;
        Ok(sender)
    }

    fn carry_out(&mut self, requests: impl Iterator<Item = Request>) -> io::Result<()> {
        let mut unsynced = Vec::new();
        for request in requests {
            match request {
                Request::Get(key, loaded) => {
                    loaded(self.log.as_ref().map_or(Ok(None), |log| log.get(key))?)
                }
                Request::Put(record, stored) => match record.key() {
                    key @ Key::Register(register) => {
                        self.registers
                            .get_mut(&register)
                            .map_or(Ok(()), |file| file.write(&record, self.sync))?;
                        stored(key);
                    }
                    key => {
                        self.log
                            .as_mut()
                            .map_or(Ok(()), |log| log.append(key, &record, self.sync))?;
                        if self.sync {
                            unsynced.push((key, stored))
                        } else {
                            stored(key)
                        }
                    }
                },
            }
        }
        if let Some(log) = self.log.as_ref().filter(|_| !unsynced.is_empty()) {
            log.sync()?;
        }
        unsynced.into_iter().for_each(|(key, stored)| stored(key));
        Ok(())
    }
}
