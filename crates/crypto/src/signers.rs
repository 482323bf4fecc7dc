//! The bitmaps that open a certificate: one for each message, lowest validator in the lowest bit.

use crate::{Committee, Group};

/// Fails if a signer is not a member or appears twice in a group.
pub(crate) fn encode(committee: &Committee, groups: &[Group]) -> Option<Vec<u8>> {
    let width = committee.size().div_ceil(8);
    let mut bitmaps = vec![0; width * groups.len()];
    for (group, bitmap) in groups.iter().zip(bitmaps.chunks_mut(width)) {
        for signed in group.signatures {
            let (byte, bit) = (signed.signer / 8, 1 << (signed.signer % 8));
            if signed.signer >= committee.size() || bitmap[byte] & bit != 0 {
                return None;
            }
            bitmap[byte] |= bit;
        }
    }
    Some(bitmaps)
}

/// The rising signers of each message and the rest of the certificate, if they are distinct
/// members who hold a quorum and no message lacks a signer.
pub(crate) fn decode_quorum<'a>(
    committee: &Committee,
    messages: usize,
    certificate: &'a [u8],
) -> Option<(Vec<Vec<usize>>, &'a [u8])> {
    let width = committee.size().div_ceil(8);
    let (bitmaps, rest) = certificate.split_at_checked(width.checked_mul(messages)?)?;
    let mut seen = vec![false; committee.size()];
    let mut groups = Vec::new();
    for bitmap in bitmaps.chunks(width) {
        let signers: Vec<_> = (0..8 * width).filter(|bit| bitmap[bit / 8] >> (bit % 8) & 1 == 1).collect();
        for signer in &signers {
            if std::mem::replace(seen.get_mut(*signer)?, true) {
                return None;
            }
        }
        if signers.is_empty() {
            return None;
        }
        groups.push(signers);
    }
    let stake = committee.stake_of(groups.iter().flatten().copied());
    (stake >= committee.quorum()).then_some((groups, rest))
}
