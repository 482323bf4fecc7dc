//! The messages with which a validator fetches the blocks and batches that it lacks.

use std::sync::Arc;

use quorumbench_spec::weights::ErasureCode;
use serde::{Deserialize, Serialize};

use super::{Block, Checkpoint};
use crate::core::{ByteCounts, FamilyMessage, Item, Round};

/// Asks for `item`. The sender has committed everything up to round `have`.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetch {
    pub item: Item,
    pub have: Round,
}

/// A requested block and some of its ancestors, newest first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Blocks(pub Vec<Block>);

/// The sender does not have `item`, and offers its latest commit instead.
#[derive(Debug, Serialize, Deserialize)]
pub struct Pruned {
    pub item: Item,
    pub checkpoint: Arc<Checkpoint>,
}

impl FamilyMessage for Fetch {
    const TAG: u32 = 1;

    fn kind(&self) -> &'static str {
        "fetch"
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::default()
    }
}

impl FamilyMessage for Blocks {
    const TAG: u32 = 2;

    fn kind(&self) -> &'static str {
        "fetch"
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::default()
    }
}

impl FamilyMessage for Pruned {
    const TAG: u32 = 3;

    fn kind(&self) -> &'static str {
        "fetch"
    }

    fn byte_counts(&self, _: ErasureCode) -> ByteCounts {
        ByteCounts::of_authenticators(self.checkpoint.proof.qc.certificate.0.len())
    }
}
