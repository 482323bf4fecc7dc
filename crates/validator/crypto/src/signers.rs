//! The bitmaps that open a certificate: one for each message, lowest validator in the lowest bit.

use crate::{Committee, Group};

/// Fails if a signer is not a member or appears twice in a group.
pub(crate) fn encode(committee: &Committee, groups: &[Group]) -> Option<Vec<u8>> {
    let width = committee.size().div_ceil(8);
    let mut bitmaps = vec![0; width * groups.len()];
    for (group, bitmap) in groups.iter().zip(bitmaps.chunks_mut(width)) {
        for signed in group.signatures {
            let byte = signed.signer / 8;
            let bit = 1 << (signed.signer % 8);
            if signed.signer >= committee.size() || bitmap[byte] & bit != 0 {
                return None;
            }
            bitmap[byte] |= bit;
        }
    }
    Some(bitmaps)
}

/// `None` unless the signers are distinct members who hold a quorum, and every message has one.
pub(crate) fn decode_quorum<'a>(
    committee: &Committee,
    messages: usize,
    certificate: &'a [u8],
) -> Option<Decoded<'a>> {
    let (groups, rest) = decode(committee, messages, certificate)?;
    let mut seen = vec![false; committee.size()];
    for signer in groups.iter().flatten() {
        if seen[*signer] {
            return None;
        }
        seen[*signer] = true;
    }
    let stake = committee.stake_of(groups.iter().flatten().copied());
    (stake >= committee.quorum()).then_some((groups, rest))
}

/// The same for an aggregate, in which every message has a quorum of its own.
pub(crate) fn decode_quorums<'a>(
    committee: &Committee,
    messages: usize,
    aggregate: &'a [u8],
) -> Option<Decoded<'a>> {
    let is_quorum =
        |signers: &Vec<usize>| committee.stake_of(signers.iter().copied()) >= committee.quorum();
    decode(committee, messages, aggregate)
        .filter(|(groups, _)| !groups.is_empty() && groups.iter().all(is_quorum))
}

/// Each message's signers in ascending order, and the bytes after the bitmaps.
pub(crate) type Decoded<'a> = (Vec<Vec<usize>>, &'a [u8]);

fn decode<'a>(committee: &Committee, messages: usize, bytes: &'a [u8]) -> Option<Decoded<'a>> {
    let width = committee.size().div_ceil(8);
    let (bitmaps, rest) = bytes.split_at_checked(width.checked_mul(messages)?)?;
    let groups = bitmaps.chunks(width).map(|bitmap| {
        let signers: Vec<_> = (0..8 * width)
            .filter(|bit| bitmap[bit / 8] >> (bit % 8) & 1 == 1)
            .collect();
        (*signers.last()? < committee.size()).then_some(signers)
    });
    Some((groups.collect::<Option<_>>()?, rest))
}
