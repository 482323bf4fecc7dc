//! What every validator's store holds. A record that many hold is kept once.

use std::{cell::Cell, collections::VecDeque};

use quorumbench_consensus::{Key, MIN_RECORD_WEIGHT, Record, Wire};
use rustc_hash::FxHashMap;

/// A place in [`Records::shared`]. It is short, since every store lists every batch.
type Slot = u32;

pub(crate) struct Records {
    retention: u64,
    /// Only a restart reads them, and those of FIN take most of a simulation's memory.
    keeps_registers: bool,
    slots: FxHashMap<Key, Slot>,
    shared: Vec<SharedRecord>,
    /// For each slot, `words` words with a bit for each validator.
    holders: Vec<u64>,
    words: usize,
    /// Those that no store holds any more.
    free: Vec<Slot>,
    stores: Vec<Store>,
    /// How many records have had a slot.
    added: u64,
}

/// Remembers a record's slot and serial number, which saves every further store the search.
#[derive(Default)]
pub(crate) struct Hint(Cell<Option<(Slot, u64)>>);

struct SharedRecord {
    /// What it counts for towards the retention.
    weight: u64,
    /// It tells the records apart that have had this slot. `None` while the slot is free.
    serial: Option<u64>,
    record: Box<Record>,
}

#[derive(Default)]
struct Store {
    registers: Vec<Record>,
    /// Oldest first.
    log: VecDeque<Slot>,
    weight: u64,
}

impl Records {
    pub fn new(validators: usize, retention: u64, keeps_registers: bool) -> Self {
        Self {
            retention,
            keeps_registers,
            slots: FxHashMap::default(),
            shared: Vec::new(),
            holders: Vec::new(),
            words: validators.div_ceil(64),
            free: Vec::new(),
            stores: (0..validators).map(|_| Store::default()).collect(),
            added: 0,
        }
    }

    pub fn registers(&self, validator: usize) -> Vec<Record> {
        self.stores[validator].registers.clone()
    }

    pub fn get(&self, validator: usize, key: Key) -> Option<Record> {
        let slot = *self.slots.get(&key)?;
        let (word, bit) = self.bit(slot, validator);
        (self.holders[word] & bit != 0).then(|| (*self.shared[slot as usize].record).clone())
    }

    pub fn put(&mut self, validator: usize, key: &Key, record: Record) {
        if let Key::Register(_) = key {
            if self.keeps_registers {
                record.file_into(&mut self.stores[validator].registers);
            }
            return;
        }
        let slot = self.slot(key, record);
        self.hold(validator, slot);
    }

    /// For a record of the log. `hint` must never serve another record.
    #[inline]
    pub fn put_hinted(&mut self, validator: usize, hint: &Hint, record: impl FnOnce() -> Record) {
        let slot = match hint.0.get() {
            Some((slot, serial)) if self.shared[slot as usize].serial == Some(serial) => slot,
            _ => {
                let record = record();
                let slot = self.slot(&record.key(), record);
                let serial = self.shared[slot as usize].serial;
                hint.0.set(serial.map(|serial| (slot, serial)));
                slot
            }
        };
        self.hold(validator, slot);
    }

    fn slot(&mut self, key: &Key, record: Record) -> Slot {
        match self.slots.get(key) {
            Some(slot) => *slot,
            None => self.add(*key, record),
        }
    }

    #[inline]
    fn hold(&mut self, validator: usize, slot: Slot) {
        let (word, bit) = self.bit(slot, validator);
        if self.holders[word] & bit == 0 {
            self.holders[word] |= bit;
            let store = &mut self.stores[validator];
            store.weight += self.shared[slot as usize].weight;
            store.log.push_back(slot);
        }
        while self.stores[validator].weight > self.retention
            && let Some(oldest) = self.stores[validator].log.pop_front()
        {
            self.release(validator, oldest);
        }
    }

    /// The word of `holders` that says whether a validator holds a slot, and its bit there.
    fn bit(&self, slot: Slot, validator: usize) -> (usize, u64) {
        let word = slot as usize * self.words + validator / 64;
        (word, 1 << (validator % 64))
    }

    fn add(&mut self, key: Key, record: Record) -> Slot {
        self.added += 1;
        let shared = SharedRecord {
            serial: Some(self.added),
            weight: MIN_RECORD_WEIGHT.max(record.wire_size() as u64),
            record: Box::new(record),
        };
        let slot = if let Some(slot) = self.free.pop() {
            self.shared[slot as usize] = shared;
            slot
        } else {
            self.shared.push(shared);
            self.holders.resize(self.shared.len() * self.words, 0);
            self.shared.len() as Slot - 1
        };
        self.slots.insert(key, slot);
        slot
    }

    fn release(&mut self, validator: usize, slot: Slot) {
        let (word, bit) = self.bit(slot, validator);
        self.holders[word] &= !bit;
        let shared = &self.shared[slot as usize];
        self.stores[validator].weight -= shared.weight;
        let holders = &self.holders[slot as usize * self.words..][..self.words];
        if holders.iter().all(|word| *word == 0) {
            self.slots.remove(&shared.record.key());
            self.shared[slot as usize].serial = None;
            self.free.push(slot);
        }
    }
}
