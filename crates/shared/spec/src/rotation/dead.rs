//! What it costs when some of the leaders are dead.

use std::{collections::BTreeSet, time::Duration};

use super::{Rotation, Walk};
use crate::{Spec, plan::PlannedRun, quantity::Span};

/// No protocol needs more live leaders in a row than this to commit.
const LEADERS_FOR_A_COMMIT: usize = 3;
/// A dead leader loses its own turn and the one before, whose votes go to it.
const TIMEOUTS_FOR_ONE: u32 = 2;
/// Laps never repeat, but their pattern shows within this many, or this many turns if that is more.
const LAPS_SCANNED: u64 = 100;
const FEWEST_TURNS_SCANNED: u64 = 2_000;
/// Draws have no worst case, so their bound is one that only this share of outages passes.
const UNLUCKY_DRAWS: f64 = 1e-4;
/// Where nearly all the stake is dead, no outage ends.
const MAX_TIMEOUTS: u32 = 10_000;

impl Rotation {
    /// The most turns that time out between two commits while `dead` are down.
    pub fn timeouts_in_a_row(&self, dead: &BTreeSet<usize>) -> u32 {
        if dead.is_empty() {
            return 0;
        }
        match self.walk {
            Walk::Cycle { .. } => self.scan(dead, 2 * self.weights.total() as u64),
            Walk::Laps { .. } => {
                let turns = FEWEST_TURNS_SCANNED.max(LAPS_SCANNED * self.order.len() as u64);
                // A very light validator may have its first turn beyond the scan.
                self.scan(dead, turns).max(TIMEOUTS_FOR_ONE)
            }
            Walk::Draws { .. } => {
                let weight: u128 = dead.iter().map(|it| self.weights.of(*it)).sum();
                timeouts_by_chance(weight as f64 / self.weights.total() as f64)
            }
        }
    }

    fn scan(&self, dead: &BTreeSet<usize>, turns: u64) -> u32 {
        let mut live_in_a_row = 0;
        let mut timeouts = 0;
        let mut most = 0;
        for turn in 0..turns {
            if dead.contains(&self.leader(turn)) {
                timeouts += if live_in_a_row > 0 {
                    TIMEOUTS_FOR_ONE
                } else {
                    1
                };
                live_in_a_row = 0;
            } else {
                live_in_a_row += 1;
            }
            most = most.max(timeouts);
            if live_in_a_row >= LEADERS_FOR_A_COMMIT {
                timeouts = 0;
            }
        }
        most
    }
}

/// The timeouts that an outage stays within but for [`UNLUCKY_DRAWS`], when each turn's leader is
/// dead with the chance `dead`.
fn timeouts_by_chance(dead: f64) -> u32 {
    let live = 1.0 - dead;
    // After a dead leader, another at once adds one timeout. One that comes before the live ones
    // have committed adds two.
    let adds_one = dead;
    let adds_two = live - live.powi(LEADERS_FOR_A_COMMIT as i32);
    // The chances that the outage has more than `timeouts`, and more than one fewer.
    let mut beyond = 1.0;
    let mut beyond_one_fewer = 1.0;
    let mut timeouts = TIMEOUTS_FOR_ONE - 1;
    while beyond > UNLUCKY_DRAWS && timeouts < MAX_TIMEOUTS {
        let next = adds_one * beyond + adds_two * beyond_one_fewer;
        beyond_one_fewer = beyond;
        beyond = next;
        timeouts += 1;
    }
    timeouts
}

/// The leaders that faults take for good, and how long one rotation then lasts. A rotation is as
/// many turns as there are validators, and the dead have their stake's share of them.
pub struct DeadLeaders {
    pub count: usize,
    /// A rotation is shortest when the dead lead one after another, and longest when no two do.
    pub shortest_rotation: Duration,
    pub longest_rotation: Duration,
}

impl Spec {
    fn dead_for_good(&self) -> BTreeSet<usize> {
        self.victims_of(|fault| fault.kind.silences() && fault.length.is_none())
    }

    /// `None` when no leader is dead for good, when the dead lose their turns, or when so many are
    /// dead that nothing commits.
    pub fn dead_leaders(&self) -> Option<DeadLeaders> {
        let topology = self.topology();
        let dead = self.dead_for_good();
        if dead.is_empty() || topology.exceeds_f(&dead) || !self.waits_for_dead_leaders() {
            return None;
        }
        let share = topology.stake_of(dead.iter().copied()) as f64
            / topology.stake_of(topology.validators()) as f64;
        let dead_turns = ((share * self.validators as f64).round() as u32).max(1);
        let live_turns = self.validators as u32 - dead_turns;
        let timeout = self.protocol.timeout.0;
        Some(DeadLeaders {
            count: dead.len(),
            shortest_rotation: timeout * (dead_turns + 1)
                + topology.shortest_round_trip() * live_turns,
            longest_rotation: timeout * (TIMEOUTS_FOR_ONE * dead_turns)
                + topology.longest_round_trip() * live_turns,
        })
    }

    /// A warning if the window is shorter than one rotation with its dead leaders.
    pub fn rotation_warning(&self) -> Option<String> {
        let dead = self
            .dead_leaders()
            .filter(|dead| self.rotates_leaders() && self.duration.0 < dead.shortest_rotation)?;
        Some(format!(
            "a window of {} cannot hold the turns of {} dead leaders among {}, so the figures depend on whose turns it has; \
             use a duration of {} or more, or a shorter protocol.timeout",
            self.duration,
            dead.count,
            self.validators,
            Span::secs(dead.longest_rotation.as_secs() + 1),
        ))
    }

    /// The same for the repeat whose victims have the most stake, and so the most turns.
    pub(crate) fn worst_rotation_warning(&self) -> Option<String> {
        let topology = self.topology();
        if self.faults.is_empty() || topology.has_equal_stake() {
            return self.rotation_warning();
        }
        let mut repeat = self.clone();
        let draws = (0..self.repeats).filter_map(|number| {
            let order = self.leader_order(PlannedRun::seed_of(self, number));
            repeat.faults = self.drawn_faults(&order);
            let dead = repeat.dead_for_good();
            (!topology.exceeds_f(&dead)).then(|| (topology.stake_of(dead), repeat.faults.clone()))
        });
        let (_, faults) = draws.max_by_key(|(stake, _)| *stake)?;
        Self { faults, ..repeat }.rotation_warning()
    }
}
