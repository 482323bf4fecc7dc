//! The fault `minimal-inputs`: a validator proposes the least that an agreement accepts, which is
//! one slot each from a bare quorum of lanes. Whenever such an input wins, everything else waits an
//! epoch longer. An input is signed or coded before it leaves, so a wrapper could not change it.

pub(crate) const SLOTS: u64 = 1;

/// Drops the first lanes, since faults pick the last validators.
pub(crate) fn shrink(advances: &mut [u64], quorum: usize) {
    let advancing = advances.iter_mut().rev().filter(|advance| **advance > 0);
    for advance in advancing.skip(quorum) {
        *advance = 0;
    }
}
