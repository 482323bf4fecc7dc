//! Converts between the transport's [`Body`] and the protocol's [`Payload`]. Their bytes are
//! transactions, each after its length, exactly as a client sent them.

use std::ops::Range;

use quorumbench_consensus::Payload;
use quorumbench_crypto::Digest;
use quorumbench_transport::Body;

pub(crate) fn from_body(Body { bytes, digest }: Body) -> Payload {
    Payload::of_transactions(Digest(digest), bytes)
}

pub(crate) fn to_body(payload: &Payload) -> Body {
    Body {
        bytes: payload.bytes.clone(),
        digest: payload.handle.digest.0,
    }
}

/// The transactions' ids, which are their first 8 bytes, in runs of consecutive numbers.
pub(crate) fn ids(payload: &Payload) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = Vec::new();
    for transaction in payload.transactions() {
        let Some(id) = transaction.first_chunk() else {
            continue;
        };
        let id = u64::from_be_bytes(*id);
        match runs.last_mut() {
            Some(run) if run.end == id && id < u64::MAX => run.end += 1,
            // The length of a run is taken with wrapping, so the highest id works too.
            _ => runs.push(id..id.wrapping_add(1)),
        }
    }
    runs
}
