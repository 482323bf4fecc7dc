//! Every validator's store. A record that many hold is kept once.

use std::{cell::RefCell, collections::VecDeque, rc::Rc};

use quorumbench_consensus::{Key, MIN_RECORD_WEIGHT, Record, Wire};
use rustc_hash::FxHashMap;

pub(crate) struct Disks {
    retention: u64,
    records: FxHashMap<Key, Rc<SharedRecord>>,
    disks: Vec<Disk>,
    /// By validator: how many times longer its disk takes than the costs say.
    pub slowdowns: Vec<u64>,
}

struct SharedRecord {
    record: Record,
    /// What it counts for towards the retention.
    weight: u64,
    /// A bit for each validator.
    holders: RefCell<Vec<u64>>,
}

#[derive(Default)]
struct Disk {
    registers: Vec<Record>,
    /// Oldest first.
    log: VecDeque<Rc<SharedRecord>>,
    weight: u64,
}

impl SharedRecord {
    fn is_held_by(&self, validator: usize) -> bool {
        let word = self.holders.borrow()[validator / 64];
        (word >> (validator % 64)) & 1 == 1
    }

    fn toggle(&self, validator: usize) {
        self.holders.borrow_mut()[validator / 64] ^= 1 << (validator % 64);
    }
}

impl Disks {
    pub fn new(validators: usize, retention: u64) -> Self {
        Self {
            retention,
            records: FxHashMap::default(),
            disks: (0..validators).map(|_| Disk::default()).collect(),
            slowdowns: vec![1; validators],
        }
    }

    pub fn registers(&self, validator: usize) -> Vec<Record> {
        self.disks[validator].registers.clone()
    }

    pub fn get(&self, validator: usize, key: Key) -> Option<Record> {
        self.records
            .get(&key)
            .filter(|shared| shared.is_held_by(validator))
            .map(|shared| shared.record.clone())
    }

    pub fn put(&mut self, validator: usize, key: Key, record: Record) {
        let words = self.disks.len().div_ceil(64);
        let disk = &mut self.disks[validator];
        if let Key::Register(_) = key {
            record.file_into(&mut disk.registers);
            return;
        }
        let shared = self.records.entry(key).or_insert_with(|| {
            let weight = MIN_RECORD_WEIGHT.max(record.wire_size() as u64);
            Rc::new(SharedRecord {
                record,
                weight,
                holders: vec![0; words].into(),
            })
        });
        if !shared.is_held_by(validator) {
            shared.toggle(validator);
            disk.weight += shared.weight;
            disk.log.push_back(shared.clone());
        }
        while disk.weight > self.retention
            && let Some(oldest) = disk.log.pop_front()
        {
            oldest.toggle(validator);
            disk.weight -= oldest.weight;
            // No disk holds it any more: the two references are `oldest` and the map's.
            if Rc::strong_count(&oldest) == 2 {
                self.records.remove(&oldest.record.key());
            }
        }
    }
}
