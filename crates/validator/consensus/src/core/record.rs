//! What a protocol stores, and under which keys. Records other than the mempool's belong to a
//! family, which describes them through [`FamilyRecord`].

use std::{any::Any, fmt::Debug, sync::Arc};

use quorumbench_crypto::Digest;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Batch, BatchRef, Decoder, Payload, Round, Wire, encode,
    wire::{decode_body, encoded_size},
};

/// Towards `storage.retention`, a record counts as at least this many bytes, which bounds the size
/// of a store's index.
pub const MIN_RECORD_WEIGHT: u64 = 4 << 10;

const BATCH_TAG: u32 = 0;
const LANE_TAG: u32 = 3;

/// A record of any protocol. A clone is cheap.
#[derive(Clone, Debug)]
pub enum Record {
    Batch(Batch),
    /// All of this validator's batches have sequence numbers below this one.
    Lane(u64),
    Family(Arc<dyn AnyRecord>),
}

/// A type of record that a family of protocols defines. The registry lists it for decoding.
pub trait FamilyRecord: Serialize + DeserializeOwned + Debug + Send + Sync + 'static {
    /// Names the type on disk. No other type of record may have the same.
    const TAG: u32;

    fn key(&self) -> Key;

    /// Whether it is added to the records in its register. Otherwise it replaces them.
    fn appends(&self) -> bool {
        false
    }

    /// A record that leaves the register as it is, for the fault `equivocate`. Only a type that
    /// may append needs one.
    fn no_op() -> Option<Self> {
        None
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Key {
    /// The record never changes, and the store may drop it once it is old.
    Log(Item),
    /// The store never drops the record, but the next one replaces it unless that one appends.
    Register(Register),
    /// Like `Log`, for a record that is looked up by its height in the commit order.
    Decision(u64),
}

/// Something that is named by its digest, and so can be fetched from any peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Item {
    Block(BlockRef),
    Batch(BatchRef),
}

/// Names one block, whatever a family puts in its blocks. The default is genesis.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct BlockRef {
    pub round: Round,
    pub id: Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Register {
    /// The only register on which safety depends.
    Voting,
    Checkpoint,
    Lane,
}

impl Register {
    pub const ALL: [Self; 3] = [Self::Voting, Self::Checkpoint, Self::Lane];
}

impl Key {
    pub fn digest(&self) -> Digest {
        Digest::of(&encode(self))
    }
}

impl Record {
    pub fn key(&self) -> Key {
        match self {
            Self::Batch(batch) => Key::Log(Item::Batch(batch.reference())),
            Self::Lane(_) => Key::Register(Register::Lane),
            Self::Family(record) => record.key(),
        }
    }

    /// See [`FamilyRecord::appends`].
    pub fn appends(&self) -> bool {
        self.family().is_some_and(|record| record.appends())
    }

    /// Updates `registers`, a list of every register's records, as a store would.
    pub fn file_into(self, registers: &mut Vec<Self>) {
        if !self.appends() {
            registers.retain(|other| other.key() != self.key());
        }
        registers.push(self);
    }

    /// The family's record inside, if it is an `R`.
    pub fn get<R: FamilyRecord>(&self) -> Option<&R> {
        let record: &dyn Any = self.family()?;
        record.downcast_ref()
    }

    /// Like [`Self::get`], for a caller that holds on to the record.
    pub(crate) fn shared<R: FamilyRecord>(&self) -> Option<Arc<R>> {
        let Self::Family(record) = self.clone() else {
            return None;
        };
        let record: Arc<dyn Any + Send + Sync> = record;
        record.downcast().ok()
    }

    /// See [`FamilyRecord::no_op`].
    pub(crate) fn no_op(&self) -> Option<Self> {
        self.family()?.no_op()
    }

    fn family(&self) -> Option<&dyn AnyRecord> {
        match self {
            Self::Family(record) => Some(&**record),
            Self::Batch(_) | Self::Lane(_) => None,
        }
    }
}

impl<R: FamilyRecord> From<R> for Record {
    fn from(record: R) -> Self {
        Self::Family(Arc::new(record))
    }
}

impl PartialEq for Record {
    fn eq(&self, other: &Self) -> bool {
        self.head() == other.head() && self.payload() == other.payload()
    }
}

impl Wire for Record {
    fn payload(&self) -> Option<&Payload> {
        match self {
            Self::Batch(batch) => Some(&batch.payload),
            Self::Lane(_) | Self::Family(_) => None,
        }
    }

    fn head(&self) -> Vec<u8> {
        match self {
            Self::Batch(batch) => encode(&(BATCH_TAG, batch)),
            Self::Lane(sequence) => encode(&(LANE_TAG, sequence)),
            Self::Family(record) => record.head(),
        }
    }

    fn head_size(&self) -> usize {
        match self {
            Self::Batch(batch) => encoded_size(&(BATCH_TAG, batch)),
            Self::Lane(sequence) => encoded_size(&(LANE_TAG, sequence)),
            Self::Family(record) => record.head_size(),
        }
    }
}

impl Decoder<Record> {
    pub const BATCH_RECORD: Self = Self {
        tag: BATCH_TAG,
        decode: |body, payload| decode_body(body, payload, Batch::payload_mut).map(Record::Batch),
    };

    pub const LANE: Self = Self {
        tag: LANE_TAG,
        decode: |body, payload| decode_body(body, payload, |_| None).map(Record::Lane),
    };

    pub const fn record<R: FamilyRecord>() -> Self {
        Self {
            tag: R::TAG,
            decode: |body, payload| decode_body::<R>(body, payload, |_| None).map(Record::from),
        }
    }
}

/// [`FamilyRecord`] in a form that allows `dyn`. Families never implement it themselves.
pub trait AnyRecord: Any + Debug + Send + Sync {
    fn head(&self) -> Vec<u8>;
    fn head_size(&self) -> usize;
    fn key(&self) -> Key;
    fn appends(&self) -> bool;
    fn no_op(&self) -> Option<Record>;
}

impl<R: FamilyRecord> AnyRecord for R {
    fn head(&self) -> Vec<u8> {
        encode(&(R::TAG, self))
    }

    fn head_size(&self) -> usize {
        encoded_size(&(R::TAG, self))
    }

    fn key(&self) -> Key {
        FamilyRecord::key(self)
    }

    fn appends(&self) -> bool {
        FamilyRecord::appends(self)
    }

    fn no_op(&self) -> Option<Record> {
        <R as FamilyRecord>::no_op().map(Record::from)
    }
}
