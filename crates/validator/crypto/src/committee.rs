//! The validators' stakes, and the quorum that follows from them.

use std::sync::Arc;

use quorumbench_spec::weights::{ErasureCode, Weights};

/// The validators' weights. A validator is its index.
#[derive(Clone, Debug)]
pub struct Committee {
    stakes: Arc<[u128]>,
    total: u128,
    quorum: u128,
    weights: Weights,
    code: ErasureCode,
}

impl Committee {
    pub fn new(stakes: &[u128]) -> Self {
        let total: u128 = stakes.iter().sum();
        let weights = Weights::new(stakes);
        Self {
            code: weights.erasure_code(),
            weights,
            stakes: stakes.into(),
            total,
            quorum: total - total.saturating_sub(1) / 3,
        }
    }

    /// Overrides the quorum. The safety tests plant a wrong one, to show that they notice it.
    pub fn with_quorum(self, quorum: u128) -> Self {
        Self { quorum, ..self }
    }

    pub fn size(&self) -> usize {
        self.stakes.len()
    }

    /// Zero for anyone who is not a member.
    pub fn stake(&self, validator: usize) -> u128 {
        self.stakes.get(validator).copied().unwrap_or(0)
    }

    pub fn stake_of(&self, validators: impl IntoIterator<Item = usize>) -> u128 {
        validators
            .into_iter()
            .map(|validator| self.stake(validator))
            .sum()
    }

    pub fn total(&self) -> u128 {
        self.total
    }

    /// The stakes in lowest terms.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    pub fn erasure_code(&self) -> ErasureCode {
        self.code
    }

    /// f: the most stake that may be faulty.
    pub fn tolerated(&self) -> u128 {
        self.total.saturating_sub(1) / 3
    }

    /// n - f. The familiar 2f + 1 gives intersecting quorums only when n = 3f + 1.
    pub fn quorum(&self) -> u128 {
        self.quorum
    }
}
