//! Which validator leads which turn, and what it costs when some of them are dead.

use std::{collections::BTreeSet, time::Duration};

use crate::{Leader, LeaderOrder, Spec, quantity::Span};

/// No protocol needs more live leaders in a row than this to commit.
const LEADERS_FOR_A_COMMIT: usize = 3;
/// With unequal stake a cycle can have billions of turns, but its pattern shows long before.
const TURNS_SCANNED_PER_VALIDATOR: u64 = 100;

/// Gives each validator a share of the turns equal to its share of the stake. With equal stake
/// that is round robin.
///
/// Faulty validators lead under a third of each cycle, so every cycle has the three correct leaders
/// in a row that a commit needs. Plain round robin loses that when many light validators fail.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// The validator at each place.
    order: Vec<usize>,
    /// Where each place's stretch of the cycle ends.
    ends: Vec<u64>,
    cycle: u64,
    /// Coprime to `cycle`, and about one validator long, so that leaders take turns.
    step: u64,
}

impl Rotation {
    /// `order` has every validator once.
    pub fn new(stakes: &[u64], order: &[usize]) -> Self {
        let unit = stakes.iter().copied().fold(0, gcd).max(1);
        let ends = order.iter().scan(0, |end, validator| {
            *end += stakes[*validator] / unit;
            Some(*end)
        });
        let cycle = (stakes.iter().sum::<u64>() / unit).max(1);
        let average = (cycle / order.len() as u64).max(1);
        let step = (average..).find(|step| gcd(*step, cycle) == 1).unwrap_or(1);
        Self {
            order: order.into(),
            ends: ends.collect(),
            cycle,
            step,
        }
    }

    pub fn leader(&self, turn: u64) -> usize {
        let position = (u128::from(turn) * u128::from(self.step) % u128::from(self.cycle)) as u64;
        self.order[self.ends.partition_point(|end| *end <= position)]
    }

    /// The most turns that time out between two commits while `dead` are down.
    pub fn timeouts_in_a_row(&self, dead: &BTreeSet<usize>) -> u32 {
        let turns = (2 * self.cycle).min(TURNS_SCANNED_PER_VALIDATOR * self.order.len() as u64);
        let mut live_in_a_row = 0;
        let mut timeouts = 0;
        let mut most = 0;
        for turn in 0..turns {
            if dead.contains(&self.leader(turn)) {
                // The turn before is lost too, since its votes go to this leader.
                timeouts += if live_in_a_row > 0 { 2 } else { 1 };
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

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The leaders that faults take for good, and how long one rotation then lasts.
pub struct DeadLeaders {
    pub count: usize,
    /// A rotation is shortest when the dead lead one after another, and longest when no two do.
    pub shortest_rotation: Duration,
    pub longest_rotation: Duration,
}

impl Spec {
    /// The validator at each place of the rotation, in the repeat that has `seed`.
    pub fn leader_order(&self, seed: u64) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.validators).collect();
        if self.protocol.leader_order == Some(LeaderOrder::Shuffled) {
            // Hashes give the same order in every release, which a library's shuffle does not
            // promise.
            order.sort_by_cached_key(|validator| {
                let input = [seed, *validator as u64].map(u64::to_be_bytes);
                *blake3::hash(input.as_flattened()).as_bytes()
            });
        }
        order
    }

    /// Whether every validator is due to lead, whatever happens to the others.
    pub fn rotates_leaders(&self) -> bool {
        self.protocol.name.traits().has_leaders && self.protocol.leader != Some(Leader::Stable)
    }

    /// `None` when no leader is dead for good, or when so many are that nothing commits.
    pub fn dead_leaders(&self) -> Option<DeadLeaders> {
        let dead = self.victims_of(|fault| fault.kind.silences() && fault.length.is_none());
        if dead.is_empty()
            || self.topology().exceeds_f(&dead)
            || !self.protocol.name.traits().has_leaders
        {
            return None;
        }
        let nearest = self.topology().shortest_round_trip();
        let farthest = self.topology().longest_round_trip();
        let live = (self.validators - dead.len()) as u32;
        let timeout = self.protocol.timeout.0;
        Some(DeadLeaders {
            count: dead.len(),
            shortest_rotation: timeout * (dead.len() as u32 + 1) + nearest * live,
            longest_rotation: timeout * (2 * dead.len() as u32) + farthest * live,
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
}
#[cfg(test)]
mod tests {
    use super::*;

    fn listed(stakes: &[u64]) -> Rotation {
        Rotation::new(stakes, &Vec::from_iter(0..stakes.len()))
    }

    #[test]
    fn equal_stake_is_round_robin_in_the_order_given() {
        let rotation = Rotation::new(&[7; 4], &[2, 0, 3, 1]);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|turn| rotation.leader(turn)),
            [2, 0, 3, 1, 2]
        );
    }

    #[test]
    fn turns_follow_stake() {
        let rotation = Rotation::new(&[10, 1, 10, 1, 10, 1], &[5, 0, 1, 4, 2, 3]);
        let led = |validator| {
            (0..33)
                .filter(|turn| rotation.leader(*turn) == validator)
                .count()
        };
        assert_eq!([0, 1, 2, 3, 4, 5].map(led), [10, 1, 10, 1, 10, 1]);
    }

    #[test]
    fn dead_leaders_cost_one_stretch_unless_three_live_ones_part_them() {
        let with =
            |dead: &[usize]| listed(&[1; 10]).timeouts_in_a_row(&dead.iter().copied().collect());
        assert_eq!(
            [
                with(&[]),
                with(&[7, 8, 9]),
                with(&[1, 5]),
                with(&[1, 4]),
                with(&[9, 0])
            ],
            [0, 4, 2, 4, 3]
        );
    }
}
