//! What a slot holds.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    core::{BatchRef, Handle},
    protocols::lane_based::dag::Vertex,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Batch(Handle),
    Vertex(Arc<Vertex>),
}

impl Content {
    /// `None` for a vertex, whatever batches it names.
    pub fn batch(&self) -> Option<Handle> {
        match self {
            Self::Batch(handle) => Some(*handle),
            Self::Vertex(_) => None,
        }
    }

    pub fn vertex(&self) -> Option<&Vertex> {
        match self {
            Self::Batch(_) => None,
            Self::Vertex(vertex) => Some(vertex),
        }
    }

    pub fn handles(&self) -> &[Handle] {
        match self {
            Self::Batch(handle) => std::slice::from_ref(handle),
            Self::Vertex(vertex) => &vertex.batches,
        }
    }

    pub fn references(&self, author: usize, slot: u64) -> impl Iterator<Item = BatchRef> {
        let alone = self.batch().map(|handle| BatchRef {
            author,
            sequence: slot,
            handle,
        });
        let vertex = self.vertex().into_iter();
        let named = vertex.flat_map(move |vertex| vertex.references(author, slot));
        alone.into_iter().chain(named)
    }

    pub fn has_transactions(&self) -> bool {
        self.handles().iter().any(|handle| handle.count > 0)
    }
}
