//! Sizes that both the manifest's rules and the validators must agree on.

use crate::quantity::Span;

/// Transactions a second.
pub const MAX_RATE: u64 = 100_000_000;
pub const LONGEST_WINDOW: Span = Span::secs(6 * 3_600);

/// A transaction starts with its id, which is a big-endian `u64`.
pub const MIN_TRANSACTION_BYTES: usize = 8;
pub const MAX_TRANSACTION_BYTES: usize = 1 << 20;

/// On a client's connection and in a batch, each transaction follows its length, which is a
/// big-endian `u32`.
pub const LENGTH_PREFIX_BYTES: usize = 4;

/// On a chain or a DAG, the most batches that an author may have waiting to commit.
pub const MEMPOOL_BATCHES: usize = 1_024;

/// The default of `protocol.headerBatches`. The digests of so many batches fill Narwhal's default
/// header of 1,000 bytes.
pub const FULL_VERTEX_BATCHES: usize = 32;

/// `protocol.timeoutBackoff` makes the timer at most this many times as long.
pub const MAX_BACKOFF: f64 = 32.0;

/// The most that a message between validators may hold besides its batch.
pub const MAX_HEAD_BYTES: usize = 8 << 20;
