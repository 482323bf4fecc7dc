//! The batches that a block names.

use std::{ops::Deref, sync::Arc};

use bytes::Bytes;
use quorumbench_crypto::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::core::{BatchRef, encode};

/// A large committee's block names thousands of batches, so the list is encoded and hashed only
/// once. A clone is cheap.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchList(Arc<Listed>);

#[derive(Debug, PartialEq)]
struct Listed {
    batches: Vec<BatchRef>,
    encoded: Bytes,
    digest: Digest,
}

impl BatchList {
    pub fn new(batches: Vec<BatchRef>) -> Self {
        let encoded = Bytes::from(encode(&batches));
        Self(Arc::new(Listed {
            batches,
            digest: Digest::of(&encoded),
            encoded,
        }))
    }

    pub fn digest(&self) -> Digest {
        self.0.digest
    }
}

impl Deref for BatchList {
    type Target = [BatchRef];

    fn deref(&self) -> &[BatchRef] {
        &self.0.batches
    }
}

impl Serialize for BatchList {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_bytes(&self.0.encoded)
    }
}

impl<'de> Deserialize<'de> for BatchList {
    /// It encodes the batches again, so that one list has one digest however a peer wrote it.
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        postcard::from_bytes(&Bytes::deserialize(input)?)
            .map(Self::new)
            .map_err(D::Error::custom)
    }
}
