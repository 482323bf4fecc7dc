//! The validators' stakes, and the quorum that follows from them.

use std::sync::Arc;

/// The validators' weights. A validator is its index.
#[derive(Clone, Debug)]
pub struct Committee {
    stakes: Arc<[u64]>,
    total: u64,
    quorum: u64,
}

impl Committee {
    pub fn new(stakes: &[u64]) -> Self {
        let total: u64 = stakes.iter().sum();
        Self {
            stakes: stakes.into(),
            total,
            quorum: total - total.saturating_sub(1) / 3,
        }
    }

    /// Overrides the quorum. The safety tests plant a wrong one, to show that they notice it.
    pub fn with_quorum(self, quorum: u64) -> Self {
        Self { quorum, ..self }
    }

    pub fn size(&self) -> usize {
        self.stakes.len()
    }

    /// Zero for anyone who is not a member.
    pub fn stake(&self, validator: usize) -> u64 {
        self.stakes.get(validator).copied().unwrap_or(0)
    }

    pub fn stake_of(&self, validators: impl IntoIterator<Item = usize>) -> u64 {
        validators
            .into_iter()
            .map(|validator| self.stake(validator))
            .sum()
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// f: the most stake that may be faulty.
    pub fn tolerated(&self) -> u64 {
        self.total.saturating_sub(1) / 3
    }

    /// n - f. The familiar 2f + 1 gives intersecting quorums only when n = 3f + 1.
    pub fn quorum(&self) -> u64 {
        self.quorum
    }
}
