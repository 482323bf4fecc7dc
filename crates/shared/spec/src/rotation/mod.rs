//! Which validator leads which turn.

mod dead;
#[cfg(test)]
mod tests;

pub use dead::DeadLeaders;

use crate::{
    Leader, LeaderOrder, Spec,
    weights::{Weights, gcd},
};

/// A cycle is short if it has at most this many turns, or this many for each validator.
const SHORT_CYCLE: u128 = 1_000;
const SHORT_CYCLE_PER_VALIDATOR: u128 = 10;
/// The golden ratio's fraction, 0.618, in billionths.
const GOLDEN_BILLIONTHS: u128 = 618_033_989;
const BILLION: u128 = 1_000_000_000;

/// Gives each validator a share of the turns equal to its share of the stake.
///
/// The stakes lie end to end round a circle, and each turn falls somewhere on it. Unless turns are
/// drawn, each is about one average stake further on. With equal stake that is round robin.
#[derive(Clone, Debug)]
pub struct Rotation {
    /// The validator at each place.
    order: Vec<usize>,
    /// By place.
    weights: Weights,
    walk: Walk,
}

/// Where on the circle the turns fall.
#[derive(Clone, Copy, Debug)]
enum Walk {
    /// For small whole weights. The step is coprime to their total, so a cycle of that many turns
    /// visits each unit once. Faulty validators lead under a third of it, which leaves the three
    /// correct leaders in a row that a commit needs.
    Cycle { step: u128 },
    /// For stakes whose cycle no run would finish. The step, in 2^-64 of the circle, makes a lap
    /// n + 0.618 turns long. The golden ratio puts each lap's turns into the widest gaps that the
    /// earlier laps left, so small validators get their share too.
    Laps { step: u64 },
    /// Each turn is drawn by itself.
    Draws { seed: [u8; 32] },
}

impl Rotation {
    /// `order` has every validator once.
    pub fn new(stakes: &[u128], order: &[usize]) -> Self {
        let by_place: Vec<u128> = order.iter().map(|validator| stakes[*validator]).collect();
        let weights = Weights::new(&by_place);
        let size = order.len() as u128;
        let cycle = weights.total();
        let walk = if cycle <= SHORT_CYCLE.max(SHORT_CYCLE_PER_VALIDATOR * size) {
            let step = (cycle / size..cycle).find(|step| gcd(*step, cycle) == 1);
            Walk::Cycle {
                step: step.unwrap_or(1),
            }
        } else {
            let step = (BILLION << 64) / (size * BILLION + GOLDEN_BILLIONTHS);
            Walk::Laps { step: step as u64 }
        };
        Self {
            order: order.into(),
            weights,
            walk,
        }
    }

    /// Validators take turns in the order of the committee.
    pub fn listed(stakes: &[u128]) -> Self {
        Self::new(stakes, &Vec::from_iter(0..stakes.len()))
    }

    /// Each turn's leader is drawn by stake. The validator contract spells the draw out.
    pub fn drawn(stakes: &[u128], seed: [u8; 32]) -> Self {
        Self {
            walk: Walk::Draws { seed },
            ..Self::listed(stakes)
        }
    }

    pub fn leader(&self, turn: u64) -> usize {
        let place = match self.walk {
            Walk::Cycle { step } => self
                .weights
                .owner(u128::from(turn) * step % self.weights.total()),
            // Wrapping round is what makes it a circle.
            Walk::Laps { step } => self.weights.pick(turn.wrapping_mul(step)),
            Walk::Draws { seed } => {
                let hash = blake3::keyed_hash(&seed, &turn.to_be_bytes());
                let first = std::array::from_fn(|at| hash.as_bytes()[at]);
                self.weights.pick(u64::from_be_bytes(first))
            }
        };
        self.order[place]
    }
}

impl Spec {
    /// Whether each repeat has other leaders, and other victims of a fault that only counts them.
    pub fn varies_leaders(&self) -> bool {
        matches!(
            self.protocol.leader_order,
            Some(LeaderOrder::Shuffled | LeaderOrder::Stake | LeaderOrder::Reputation)
        )
    }

    /// The validator at each place of the rotation, in the repeat that has `seed`. Where leaders
    /// are drawn, only faults follow this order.
    pub fn leader_order(&self, seed: u64) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.validators).collect();
        if self.varies_leaders() {
            // Hashes give the same order in every release, which a library's shuffle does not
            // promise.
            order.sort_by_cached_key(|validator| {
                let input = [seed, *validator as u64].map(u64::to_be_bytes);
                *blake3::hash(input.as_flattened()).as_bytes()
            });
        }
        order
    }

    /// What the leaders are drawn from, in the repeat that has `seed`. `None` if they take turns.
    pub fn leader_seed(&self, seed: u64) -> Option<[u8; 32]> {
        let protocol = &self.protocol;
        (protocol.leader_order == Some(LeaderOrder::Stake) || protocol.has_reputation())
            .then(|| blake3::derive_key("quorumbench leaders", &seed.to_be_bytes()))
    }

    /// The leaders of the repeat that has `seed`.
    pub fn rotation(&self, seed: u64) -> Rotation {
        let stakes = self.topology().stakes();
        match self.leader_seed(seed) {
            Some(seed) => Rotation::drawn(&stakes, seed),
            None => Rotation::new(&stakes, &self.leader_order(seed)),
        }
    }

    /// Whether every validator is due to lead, whatever happens to the others.
    pub fn rotates_leaders(&self) -> bool {
        self.waits_for_dead_leaders() && self.protocol.leader != Some(Leader::Stable)
    }

    /// Whether a dead leader costs a timeout whenever its turn comes.
    fn waits_for_dead_leaders(&self) -> bool {
        let traits = self.protocol.name.traits();
        traits.has_leaders
            && !traits.skips_absent_leaders
            && !self.protocol.has_reputation()
            && !self.has_foreign_engine()
    }
}
