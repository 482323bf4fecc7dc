//! A payload's bytes are transactions, each after its length, exactly as a client sent them.

use std::ops::Range;

use quorumbench_consensus::{Handle, Payload};
use quorumbench_crypto::Digest;
use quorumbench_transport::Body;

/// Stops at the first that is cut short, which only a Byzantine author sends.
fn transactions(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = bytes.split_first_chunk()?;
        let transaction;
        (transaction, bytes) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        Some(transaction)
    })
}

pub(crate) fn from_body(Body { bytes, digest }: Body) -> Payload {
    let count = transactions(&bytes).count() as u32;
    Payload { handle: Handle { digest: Digest(digest), length: bytes.len() as u32, count }, bytes }
}

pub(crate) fn to_body(payload: &Payload) -> Body {
    Body { bytes: payload.bytes.clone(), digest: payload.handle.digest.0 }
}

/// The ids of the transactions, in runs.
pub(crate) fn ids(payload: &Payload) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = Vec::new();
    for id in transactions(&payload.bytes).filter_map(|bytes| bytes.first_chunk().copied().map(u64::from_be_bytes)) {
        match runs.last_mut() {
            Some(run) if run.end == id && id < u64::MAX => run.end += 1,
            // The length of a run is taken with wrapping, so the highest id works too.
            _ => runs.push(id..id.wrapping_add(1)),
        }
    }
    runs
}
