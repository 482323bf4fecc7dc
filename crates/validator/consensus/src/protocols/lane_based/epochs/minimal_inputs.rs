//! The fault `minimal-inputs`: a validator proposes the least that an agreement accepts, which is
//! one slot each from a bare quorum of lanes. Whenever such an input wins, everything else waits an
//! epoch longer. An input is signed or coded before it leaves, so a wrapper could not change it.

use crate::parts::counting::Quorums;

pub(crate) const SLOTS: u64 = 1;

/// Drops the first lanes, since faults pick the last validators.
pub(crate) fn shrink(advances: &mut [u64], quorums: &Quorums) {
    let mut kept = 0;
    for (lane, advance) in advances.iter_mut().enumerate().rev() {
        if kept >= quorums.quorum {
            *advance = 0;
        } else if *advance > 0 {
            kept += quorums.stake(lane);
        }
    }
}
