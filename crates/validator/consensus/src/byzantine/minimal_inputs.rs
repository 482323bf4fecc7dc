//! Proposes the least that an agreement accepts: one slot each from a bare quorum of lanes. Whenever such an input wins,
//! everything else waits an epoch longer. An input is signed or coded before it leaves, so the protocol calls this.

pub(crate) const SLOTS: u64 = 1;

/// Drops the first lanes, since faults pick the last validators.
pub(crate) fn shrink(advances: &mut [u64], quorum: usize) {
    advances
        .iter_mut()
        .rev()
        .filter(|advance| **advance > 0)
        .skip(quorum)
        .for_each(|advance| *advance = 0);
}
