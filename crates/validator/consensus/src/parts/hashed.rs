//! A value with its id, which is computed from the value and never taken from the wire.

use std::{ops::Deref, sync::Arc};

use quorumbench_crypto::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::core::encode;

/// A clone is cheap.
#[derive(Debug, PartialEq)]
pub struct Hashed<T> {
    id: Digest,
    contents: Arc<T>,
}

impl<T: Serialize> Hashed<T> {
    pub fn new(contents: T) -> Self {
        Self {
            id: Digest::of(&encode(&contents)),
            contents: Arc::new(contents),
        }
    }

    pub fn id(&self) -> Digest {
        self.id
    }
}

impl<T> Clone for Hashed<T> {
    fn clone(&self) -> Self {
        Self {
            id: self.id,
            contents: self.contents.clone(),
        }
    }
}

impl<T> Deref for Hashed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.contents
    }
}

impl<T: Serialize> Serialize for Hashed<T> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        self.contents.serialize(output)
    }
}

impl<'de, T: Serialize + Deserialize<'de>> Deserialize<'de> for Hashed<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        T::deserialize(input).map(Self::new)
    }
}
