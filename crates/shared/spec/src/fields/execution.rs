//! The manifest's `execution` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Spec, is_default};
use crate::quantity::{Cores, Span};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Execution {
    /// The CPU time that every validator spends on each committed transaction before its notice, up to 1s.
    pub per_transaction: Span,
    /// How many threads share that work, from 1 to 256.
    pub threads: usize,
    /// Whether the threads `spin` on real cores, or `wait` for as long as cores of their own would take. `auto`, the default, waits only where validators share a machine that has too few cores.
    #[serde(skip_serializing_if = "is_default")]
    pub mode: ExecutionMode,
}

impl Default for Execution {
    fn default() -> Self {
        Self {
            per_transaction: Span::default(),
            threads: 1,
            mode: ExecutionMode::Auto,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ExecutionMode {
    #[default]
    Auto,
    Spin,
    Wait,
}

impl Execution {
    pub fn takes_time(&self) -> bool {
        !self.per_transaction.0.is_zero()
    }

    /// Whether the threads wait and do not spin, where `validators` share a machine's `cores`.
    /// Spinning may take half of those, since consensus and the load generator need the rest.
    pub fn waits_on(&self, validators: usize, cores: Cores) -> bool {
        let is_crowded = validators > 1 && 2_000 * (validators * self.threads) as u64 > cores.0;
        self.takes_time()
            && match self.mode {
                ExecutionMode::Auto => is_crowded,
                ExecutionMode::Spin => false,
                ExecutionMode::Wait => true,
            }
    }
}

impl Spec {
    /// Simulated validators that share cores do as local ones would on such a machine.
    pub fn waits_out_simulated_execution(&self) -> bool {
        match self.simulation.shared_cores {
            Some(cores) => self.execution.waits_on(self.validators, cores),
            None => self.execution.mode == ExecutionMode::Wait,
        }
    }

    /// The most cores that this validator's execution can keep busy.
    pub fn execution_cores(&self, validator: usize) -> f64 {
        let cores = self.topology().cores(validator);
        let limit = cores.map_or(f64::MAX, |cores| cores.0 as f64 / 1e3);
        limit.min(self.execution.threads as f64)
    }

    /// The most transactions a second that the slowest validator with clients can execute. `None`
    /// if execution takes no time.
    pub fn execution_capacity(&self) -> Option<f64> {
        let weights = self.ingress_weights();
        let with_clients = (0..self.validators).filter(|validator| weights[*validator] > 0);
        let cores = with_clients
            .map(|validator| self.execution_cores(validator))
            .reduce(f64::min)?;
        self.execution
            .takes_time()
            .then(|| cores / self.execution.per_transaction.0.as_secs_f64())
    }
}
