//! The safety properties, checked at every step of every scenario.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use quorumbench_crypto::Digest;

use crate::core::{
    Batch, Commit, Handle, Key, Kind, Message, Payload, Promise, Record, Round, Time,
};

#[derive(Default)]
pub struct Audit {
    label: String,
    pub order: BTreeMap<u64, Commit>,
    pub heights: Vec<u64>,
    /// From submission to the commit at the same validator.
    pub latencies: Vec<Time>,
    /// How often a Byzantine validator signed two different things.
    pub equivocations: usize,
    height_of: HashMap<Handle, u64>,
    /// Payloads whose validator has neither crashed nor skipped commits since it got them.
    owed: BTreeMap<Handle, (usize, Time)>,
    /// The validators of which nothing is expected.
    byzantine: BTreeSet<usize>,
    may_repeat: BTreeSet<usize>,
    stored: HashSet<(usize, Key)>,
    signed: HashMap<(usize, Kind, Round, u64), Digest>,
    promised: HashMap<(usize, Vec<u8>), Digest>,
}

impl Audit {
    pub fn new(validators: usize, label: String) -> Self {
        Self {
            label,
            heights: vec![0; validators],
            ..Self::default()
        }
    }

    pub fn excuse(&mut self, validator: usize) {
        self.byzantine.insert(validator);
        self.heights
            .resize(self.heights.len().max(validator + 1), 0);
    }

    pub fn is_correct(&self, validator: usize) -> bool {
        !self.byzantine.contains(&validator)
    }

    pub fn on_submit(&mut self, validator: usize, handle: Handle, now: Time) {
        if !self.byzantine.contains(&validator) {
            self.owed.insert(handle, (validator, now));
        }
    }

    pub fn on_crash(&mut self, validator: usize) {
        self.owed.retain(|_, (owner, _)| *owner != validator);
        self.may_repeat.insert(validator);
    }

    pub fn on_rejoin(&mut self, validator: usize, height: u64) {
        self.owed.retain(|_, (owner, _)| *owner != validator);
        self.heights[validator] = height;
    }

    pub fn on_store(&mut self, validator: usize, key: Key) {
        self.stored.insert((validator, key));
    }

    pub fn on_send(&mut self, from: usize, to: usize, message: &Message) {
        if let Some(Promise { subject, value }) = message.promise(to) {
            let is_contradiction = *self.promised.entry((from, subject)).or_insert(value) != value;
            assert!(
                !is_contradiction || !self.is_correct(from),
                "{from} contradicted itself: {message:?}; {}",
                self.label
            );
            self.equivocations += usize::from(is_contradiction);
        }
        if let Some(statement) = message.statement() {
            let first = self
                .signed
                .entry((from, statement.kind, statement.round, statement.detail))
                .or_insert(statement.value);
            let is_contradiction = *first != statement.value;
            assert!(
                !is_contradiction || !self.is_correct(from),
                "{from} contradicted itself: {statement:?}; {}",
                self.label
            );
            self.equivocations += usize::from(is_contradiction);
        }
    }

    pub fn on_commit(&mut self, validator: usize, commit: Commit, now: Time) {
        if self.byzantine.contains(&validator) {
            return;
        }
        let label = &self.label;
        let next = self.heights[validator] + 1;
        let repeats = self.may_repeat.remove(&validator) && commit.height < next;
        assert!(
            repeats || commit.height == next,
            "{validator} jumped to {}; {label}",
            commit.height
        );
        self.heights[validator] = commit.height;
        let agreed = self
            .order
            .entry(commit.height)
            .or_insert_with(|| commit.clone());
        assert!(
            *agreed == commit,
            "{validator} disagrees at height {}; {label}",
            commit.height
        );
        for batch in &commit.batches {
            if batch.handle.count > 0 {
                let height = *self.height_of.entry(batch.handle).or_insert(commit.height);
                assert_eq!(
                    height, commit.height,
                    "a payload was committed twice; {label}"
                );
            }
            let payload = Payload {
                handle: batch.handle,
                ..Payload::default()
            };
            let key = Record::Batch(Batch {
                author: batch.author,
                sequence: batch.sequence,
                payload,
            })
            .key();
            assert!(
                self.stored.contains(&(validator, key)),
                "{validator} committed a batch it lacks; {label}"
            );
            if batch.author == validator {
                self.latencies.extend(
                    self.owed
                        .remove(&batch.handle)
                        .map(|(_, since)| now - since),
                );
            }
        }
    }

    /// The rounds in which the instances `a` and `b` signed different things.
    pub fn contradictions(&self, a: usize, b: usize) -> usize {
        let own = self.signed.iter().filter(|((signer, ..), _)| *signer == a);
        own.filter(|((_, kind, round, detail), value)| {
            self.signed
                .get(&(b, *kind, *round, *detail))
                .is_some_and(|it| it != *value)
        })
        .count()
    }

    pub fn has_signed(&self, signer: usize, kind: Kind) -> bool {
        self.signed.keys().any(|it| (it.0, it.1) == (signer, kind))
    }

    pub fn committed(&self) -> usize {
        self.height_of.len()
    }

    /// Whether every payload owed is committed, and all of `live` have got that far.
    pub fn is_settled(&self, live: &[usize]) -> bool {
        let last = self.height_of.values().max().copied().unwrap_or(0);
        self.owed.is_empty()
            && live
                .iter()
                .all(|validator| self.heights[*validator] >= last)
    }

    pub fn describe(&self) -> String {
        let owed: Vec<_> = self.owed.values().take(8).collect();
        format!(
            "heights {:?}, {} owed, such as {owed:?}; {}",
            self.heights,
            self.owed.len(),
            self.label
        )
    }
}
